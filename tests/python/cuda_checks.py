"""Tests that need the stand-in GPU from the start of their process. test_cuda.py runs them."""

import copy
import ctypes
import gc
import sys
import threading
import types

import numpy as np
import pytest
from cuda_support import (
    OldTensor,
    Tensor,
    Versioned,
    framework,
    live_tensors,
    new_stream,
    queue_copy,
    read,
    state,
    take,
    wait,
)
from support import DTYPES, assert_same_bits, reference, uniform

import isobit
from isobit.cuda import Array

SIDE, OTHER = new_stream(), new_stream()
MAPS = ["exp", "log", "log1p", "expm1", "sqrt", "tanh", "sin", "cos", "erf"]
A, B = uniform((5, 7), np.float32), uniform((7, 3), np.float32, seed=1)


@pytest.fixture(autouse=True)
def leaves_nothing_behind():
    yield
    isobit.cuda.synchronize()
    gc.collect(1)
    assert not any(tensor.lent for tensor in live_tensors)
    live_tensors.clear()
    assert not state.pushed_contexts
    assert not isobit.native.get_function("isobit_cuda_get_stream")()


def on_cpu(name, *operands):
    with isobit.using(backend="reference"):
        return np.asarray(getattr(isobit, name)(*operands))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", ">f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 1, 4)])
def test_values_come_back(dtype, shape):
    values = np.asarray(100 * abs(uniform(shape).T)).astype(dtype)
    expected = values.astype(values.dtype.newbyteorder("="))
    array = Array(values, device=1)
    assert (array.shape, array.dtype, array.device) == (values.shape, expected.dtype, 1)
    assert (array.ndim, array.size, array.nbytes) == (values.ndim, values.size, values.nbytes)
    assert_same_bits(array.numpy(), expected)
    twin = copy.copy(array)
    array.write(np.zeros_like(values))
    assert not array.numpy().any()

    managed = take(twin.__dlpack__())
    assert_same_bits(read(managed.tensor), expected)
    assert bool(managed.tensor.data) == bool(values.size)
    managed.deleter(ctypes.addressof(managed))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Array(["text"]), TypeError, "numbers or booleans"),
        (lambda: Array(A, device=2), isobit.BackendError, "GPU"),
        (lambda: Array(A, device=2**32), ValueError, "device is"),
        (lambda: Array(Array(A)), TypeError, "values is on a GPU"),
        (lambda: Array.empty((2, -1)), ValueError, "negative"),
        (lambda: Array.empty((2**40, 2**40, 0)), ValueError, "size in bytes"),
        (lambda: Array.empty(2**40), MemoryError, "out of memory"),
        (lambda: Array(A).write(B), ValueError, "shape"),
        (lambda: Array(A).write(A.astype("f8")), TypeError, "float64"),
        (lambda: np.asarray(Array(A)), TypeError, r"\.numpy\(\)"),
        (lambda: Array(A).__dlpack__(stream=0), ValueError, "forbids"),
        (lambda: Array(A).__dlpack__(stream=-2), ValueError, "stream"),
        (lambda: Array(A).__dlpack__(copy=True), BufferError, "only to the CPU"),
        (lambda: Array(A).__dlpack__(dl_device=(2, 1)), BufferError, "GPU 0"),
        (lambda: Array(A).__dlpack__(dl_device=(1, 0), copy=False), BufferError, "GPU 0"),
        (lambda: isobit.cuda.stream("default").__enter__(), TypeError, "integer"),
        (lambda: isobit.matmul(Array(A), Array(B, device=1)), ValueError, "b is on GPU 1"),
        (lambda: isobit.matmul(Array(A), B.astype("f8")), TypeError, "a is float32.*not converted"),
        (lambda: isobit.matmul(Array(A), Array(A)), ValueError, "inner size"),
        (lambda: isobit.matmul(Array(A), 2.0), ValueError, "b is a scalar"),
        (lambda: isobit.matmul(A, B, out=Array.empty((5, 3), "f8")), TypeError, "out is float64"),
        (lambda: isobit.matmul(A, B, out=Array.empty((3, 5))), ValueError, "out has the shape"),
        (lambda: isobit.exp(Array(A), out=A.tolist()), TypeError, "out must be an array"),
        (lambda: isobit.exp(Array(A), out=np.broadcast_to(A, A.shape)), ValueError, "read-only"),
        (lambda: isobit.exp(Array(A), out=Tensor(A.T, np.transpose)), ValueError, "out is not con"),
        (lambda: isobit.exp(Array(A.astype("f2"))), TypeError, "x is float16"),
        (lambda: isobit.exp(Array([1, 2])), TypeError, "x is int64"),
        (lambda: isobit.exp(Tensor(A, np.transpose)), ValueError, "x is not contiguous"),
        (lambda: isobit.pow(Array(A), Array(A[0])), ValueError, "exponent has the shape"),
        (lambda: isobit.sum(Array(A)), TypeError, "x is on a GPU"),
        (lambda: isobit.softmax(Tensor(A)), TypeError, "x is on a GPU"),
        (lambda: isobit.pack(Array(A)), TypeError, "matrix is on a GPU"),
        (lambda: isobit.topology.rips(Array(A)), TypeError, "on a GPU"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"flags": 1}, ValueError, "out is read-only"),
        ({"flags": 2}, ValueError, "out is read-only"),  # writes would go to a copy
        ({"major": 2}, TypeError, "version is 2"),
        ({"code": 4}, TypeError, "cannot read"),
        ({"device": 1}, ValueError, "out: the address is not on that GPU"),
    ],
)
def test_capsules_that_cannot_be_written(change, error, message):
    out = Tensor(A)
    vars(out).update(change)
    with pytest.raises(error, match=message):
        isobit.exp(A, out=out)
    out.device = 0
    assert_same_bits(out.numpy(), A)
    if "flags" in change:
        assert_same_bits(isobit.exp(out).numpy(), on_cpu("exp", A))


def test_a_named_cpu_backend_does_not_take_a_gpu_array():
    with isobit.using(backend="reference"), pytest.raises(isobit.BackendError):
        isobit.matmul(Array(A), B)


def scattered(values, rng):
    """The values in a larger tensor, with gaps, reversed axes and the axes in any order."""
    order = rng.permutation(values.ndim)
    steps = rng.choice([1, 1, 2, -1], values.ndim)
    cuts = [slice(1, 1 + abs(s) * n, abs(s)) for s, n in zip(steps, values.shape, strict=True)]
    flips = [slice(None, None, np.sign(step)) for step in steps]

    def select(whole):
        return whole.transpose(np.argsort(order))[(*cuts, ...)][(*flips, ...)]

    whole = np.full([2 * values.shape[axis] + 1 for axis in order], 7, values.dtype)
    select(whole)[...] = values
    return (Tensor if rng.random() < 0.5 else OldTensor)(whole, select)


def placed(values, place, rng):
    return [np.array, Array, OldTensor, lambda x: scattered(x, rng)][place](values)


def test_matmul_follows_numpy_wherever_its_arguments_are():
    rng = np.random.default_rng(8)
    for case in range(120):
        m, n, k = rng.choice([0, 1, 2, 5, 19], 3, p=[0.04, 0.2, 0.26, 0.35, 0.15])
        batch = rng.integers(1, 4, rng.integers(4))

        def shape(*core, batch=batch):
            own = [size if rng.random() < 0.7 else 1 for size in batch]
            return (*own[rng.integers(2) :], *core)

        dtype = DTYPES[case % 2]
        a = uniform((k,) if rng.random() < 0.2 else shape(m, k), dtype, seed=case)
        b = uniform((k,) if rng.random() < 0.2 else shape(k, n), dtype, seed=case + 1000)
        expected = np.asarray(reference(a, b))
        assert expected.shape == np.matmul(a, b).shape
        places = rng.integers(4, size=3)
        places[rng.integers(2)] = rng.integers(1, 4)
        out = placed(np.zeros_like(expected), places[2], rng) if rng.random() < 0.6 else None
        result = isobit.matmul(placed(a, places[0], rng), placed(b, places[1], rng), out=out)
        assert result is out or (out is None and isinstance(result, Array))
        assert_same_bits(result if isinstance(result, np.ndarray) else result.numpy(), expected)
        if isinstance(out, Tensor):  # and nothing around it was written
            out.host[...] = 7
            assert (out.whole == 7).all()


def test_resident_arguments_are_not_copied():
    a, b = Array(A, device=1), Tensor(B.T, np.transpose, device=1)
    copied = state.uploaded_bytes, state.downloaded_bytes
    result = isobit.tanh(isobit.matmul(a, b))
    assert (state.uploaded_bytes, state.downloaded_bytes) == copied
    assert (result.device, isobit.last_run().backend) == (1, "cuda")
    assert_same_bits(result.numpy(), on_cpu("tanh", reference(A, B)))


def test_negative_strides_may_be_given_modulo_the_address_space():
    a = Tensor(A, np.flip)
    a.unsigned = True
    assert_same_bits(isobit.matmul(a, B).numpy(), reference(np.flip(A), B))


def test_a_tensor_s_address_is_forgotten_even_if_the_call_fails(monkeypatch):
    """The host may be given that address later."""
    names, get_function = [], isobit.native.get_function
    monkeypatch.setattr(
        isobit.cuda._call,
        "get_function",
        lambda name: lambda *words: (names.append(name), get_function(name)(*words)),
    )
    isobit.matmul(Tensor(A), Tensor(B))
    with pytest.raises(ValueError, match="inner size"):
        isobit.matmul(Tensor(A), Tensor(A))
    assert names.count("isobit_buffer_wrap") == names.count("isobit_buffer_free") == 4


def test_a_dense_batch_is_one_call():
    a, b = uniform((2, 3, 2, 4, 4)), uniform((4, 4))
    counts = []
    for stack in (a.reshape(12, 4, 4), a):
        before = state.launches
        isobit.matmul(Array(stack), Array(b))
        counts.append(state.launches - before)
    assert counts[0] == counts[1]


def test_host_operands_are_converted_or_packed():
    whole = np.arange(21, dtype=np.int8).reshape(7, 3)
    assert_same_bits(isobit.matmul(Array(A), whole).numpy(), reference(A, whole))
    assert_same_bits(isobit.matmul(Array(A), isobit.pack(B)).numpy(), reference(A, B))
    assert_same_bits(isobit.matmul(isobit.pack(A, "a"), Array(B)).numpy(), reference(A, B))
    wider = isobit.matmul(A, B, out=Array.empty((2, 5, 3)))
    assert_same_bits(wider.numpy(), np.stack([reference(A, B)] * 2))


def test_out_may_overlap_an_operand_within_one_batch_axis():
    values = uniform((2, 3, 4, 4))
    x = Array(values)
    assert_same_bits(isobit.matmul(x, x, out=x).numpy(), reference(values, values))
    x.write(values)
    with pytest.raises(ValueError, match="overlaps"):
        isobit.matmul(x, values[:, :1], out=x)
    assert_same_bits(x.numpy(), values)


@pytest.mark.parametrize("dtype", DTYPES)
def test_maps(dtype):
    x = 3 * uniform((3, 11), dtype)
    for name in MAPS:
        function, expected = getattr(isobit, name), on_cpu(name, x)
        assert_same_bits(function(Tensor(x)).numpy(), expected)
        assert_same_bits(function(x, out=Array(x)).numpy(), expected)
        assert_same_bits(function(Array(x), out=np.empty_like(x)), expected)
        in_place = Array(x)
        assert_same_bits(function(in_place, out=in_place).numpy(), expected)
    assert isobit.exp(Tensor(x[:0])).shape == (0, 11)


def test_a_named_backend_that_reads_no_strides_is_given_copies():
    x, out = abs(A).T, np.empty_like(A).T
    expected = on_cpu("exp", x), on_cpu("pow", x, x[0])
    with isobit.using(backend="cuda"):
        assert_same_bits(isobit.exp(x, out=out), expected[0])
        assert_same_bits(isobit.pow(x, x[0]), expected[1])
    assert isobit.last_run().backend == "cuda"
    with pytest.raises(isobit.BackendError):
        isobit.sigmoid(Array(A))


@pytest.mark.parametrize("dtype", DTYPES)
def test_pow(dtype):
    x, y = abs(uniform((3, 11), dtype)), uniform((3, 11), dtype, seed=1)
    for other in (y, y[0], y[:1, :1], 2, 0.3):
        assert_same_bits(isobit.pow(Array(x), other).numpy(), on_cpu("pow", x, other))
        assert_same_bits(isobit.pow(other, Tensor(x)).numpy(), on_cpu("pow", other, x))
    for other in (y, y[None], y[0, 0]):
        assert_same_bits(isobit.pow(Array(x), Array(other)).numpy(), on_cpu("pow", x, other))


def test_calls_on_arrays_are_queued_on_the_chosen_stream():
    a, b, out = Array(A), Array(B), Array.empty((5, 3))
    protocol = types.SimpleNamespace(__cuda_stream__=lambda: (0, OTHER))
    with isobit.cuda.stream(SIDE):
        for handle, expected in ((0, None), (protocol, OTHER)):
            with isobit.cuda.stream(handle):
                isobit.matmul(a, b, out=out)
                assert state.last_stream == expected
        isobit.matmul(a, b, out=out)
        assert state.last_stream == SIDE
        assert state.queued
        thread = threading.Thread(target=isobit.matmul, args=(a, b, out))
        thread.start()
        thread.join()
        assert state.last_stream is None
    isobit.cuda.synchronize()
    assert not state.queued


def test_an_array_keeps_its_order_across_streams():
    x, y, z = Array(A), Array(A), Array(A)
    with isobit.cuda.stream(SIDE):
        isobit.exp(x, out=y)
    with isobit.cuda.stream(OTHER):
        isobit.sin(y, out=z)  # a read after a write
    y.write(A)  # a write after a read
    assert_same_bits(z.numpy(), on_cpu("sin", on_cpu("exp", A)))


def test_streams_that_only_read_an_array_do_not_wait_for_each_other():
    x, outs = Array(A), {SIDE: Array(A), OTHER: Array(A)}
    for _ in range(2):
        for stream, out in outs.items():
            with isobit.cuda.stream(stream):
                isobit.exp(x, out=out)
    assert state.queued == 3  # the first call on OTHER waited for the upload of its `out`


@pytest.mark.parametrize("stream", [None, 1, SIDE, OTHER])
def test_an_export_is_ready_on_the_consumer_s_stream(stream):
    x, y = Array(A), Array(A)
    with isobit.cuda.stream(SIDE):
        isobit.exp(x, out=y)
    y.__dlpack__(stream=-1)
    assert state.queued
    managed = take(y.__dlpack__(stream=stream, max_version=(1, 3)))
    assert bool(state.queued) == (stream == SIDE)
    assert (isinstance(managed, Versioned), managed.version[0], managed.flags) == (True, 1, 0)
    assert (managed.tensor.data, managed.tensor.strides[:2]) == (y.address, [7, 1])
    assert_same_bits(read(managed.tensor, stream or 0), on_cpu("exp", A))
    queue_copy(y.address, A.ctypes.data, A.nbytes, stream or 0)  # the consumer writes
    assert_same_bits(y.numpy(), A)
    managed.deleter(ctypes.addressof(managed))


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="from_dlpack's device")
def test_numpy_can_ask_for_a_copy():
    assert_same_bits(np.from_dlpack(Array(A), device="cpu"), A)


@pytest.mark.parametrize("max_version", [None, (0, 8), (1, 0)])
def test_memory_lasts_until_the_last_export_is_deleted(max_version):
    gc.collect()
    before = state.allocations
    array = Array(A)
    unused, capsule = (array.__dlpack__(max_version=max_version) for _ in range(2))
    managed = take(capsule)
    assert isinstance(managed, Versioned) == (max_version == (1, 0))
    del array, unused, capsule
    assert state.allocations == before + 1
    assert_same_bits(read(managed.tensor), A)

    # On a thread that Python does not know, while this one holds the GIL.
    libc, thread = ctypes.PyDLL(None), ctypes.c_ulong()
    assert not libc.pthread_create(
        ctypes.byref(thread), None, managed.deleter, ctypes.byref(managed)
    )
    assert not libc.pthread_join(thread, None)
    assert state.allocations == before


def test_a_dropped_input_outlasts_the_work_that_reads_it():
    out = Array.empty(A.shape)
    with isobit.cuda.stream(SIDE):
        isobit.exp(Array(A), out=out)
    assert_same_bits(out.numpy(), on_cpu("exp", A))


@pytest.mark.parametrize(("chosen", "number"), [(0, 1), (1, 1), (2, 2), (SIDE, SIDE)])
def test_another_library_s_tensor_is_ordered_and_held(chosen, number):
    out = Array.empty(A.shape)
    x = Tensor(A, stream=OTHER)
    with isobit.cuda.stream(chosen):
        isobit.exp(x, out=out)
    assert (x.asked, x.lent, x.launches_run) == ([number], 0, state.launches)
    assert_same_bits(out.numpy(), on_cpu("exp", A))


@pytest.mark.parametrize("current", [0, SIDE])
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_framework_gives_the_stream_and_the_result(name, current, monkeypatch):
    module = framework(name)
    monkeypatch.setitem(sys.modules, name, module)
    module.current = current
    a, b = Array(A, device=1), module.Own(B, stream=current, device=1)
    wait(current)
    isobit.matmul(a, b)  # which waits once, for the upload of a
    result = isobit.matmul(a, b)
    assert (type(result), result.device, module.device) == (module.Own, 1, 0)
    assert state.queued
    assert state.last_stream == (current or None)
    assert_same_bits(result.numpy(), reference(A, B))

    late = module.Own(B, stream=current, device=1)
    with isobit.cuda.stream(OTHER):
        result = isobit.matmul(A, late)
    assert (late.asked, late.launches_run, state.last_stream) == ([OTHER], state.launches, OTHER)
    assert_same_bits(result.numpy(), reference(A, B))
