import os
import pickle
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from support import DTYPES, assert_same_bits, python, reference, uniform

import isobit

SHAPES = mutually_broadcastable_shapes(
    signature=np.matmul.signature, max_dims=3, min_side=0, max_side=5
)


def misaligned(x):
    moved = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def in_a_record(x):
    records = np.zeros(x.shape, [("value", x.dtype), ("tag", "u1")])
    records["value"] = x
    return records["value"]


STORAGES = [
    np.copy,
    lambda x: np.copy(x, order="F"),
    lambda x: np.flip(np.flip(x).copy()) if x.ndim else x.copy(),
    lambda x: np.stack([x, x], axis=-1)[..., 0],
    lambda x: x.astype(x.dtype.newbyteorder()),
    misaligned,
    in_a_record,
]


class Tensor:
    """Offers DLPack and nothing else."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


@settings(max_examples=600)
@given(SHAPES, st.sampled_from(DTYPES), st.lists(st.sampled_from(STORAGES), min_size=3, max_size=3))
def test_shapes_follow_numpy_and_storage_changes_no_bit(shapes, dtype, storages):
    a, b = (uniform(shape, dtype, seed) for seed, shape in enumerate(shapes.input_shapes))
    expected = reference(a, b)
    assert type(expected) is type(a @ b)
    np.testing.assert_allclose(expected, a @ b, atol=1e-6, strict=True)
    assert_same_bits(isobit.matmul(storages[0](a), storages[1](b)), expected)
    out = storages[2](np.full(shapes.result_shape, np.nan, dtype))
    assert isobit.matmul(a, b, out=out) is out
    assert_same_bits(out.astype(dtype), np.asarray(expected))


@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_columns_and_elements_agree_with_the_whole(dtype):
    a, b = uniform((300, 777), dtype, 1), uniform((777, 301), dtype, 2)
    whole = isobit.matmul(a, b)
    assert_same_bits(whole, reference(a, b))
    assert_same_bits(isobit.matmul(a[7], b), whole[7])
    assert_same_bits(isobit.matmul(a, b[:, 9]), whole[:, 9])
    assert_same_bits(isobit.matmul(a[7], b[:, 9]), whole[7, 9])
    assert_same_bits(isobit.matmul(b.T, a.T), whole.T)


def test_dtypes_promote_as_in_numpy():
    single, double = uniform((3, 3), np.float32), uniform((3, 3))
    assert_same_bits(isobit.matmul(single, double), isobit.matmul(single.astype("f8"), double))
    assert isobit.matmul(single, np.ones((3, 3), np.int8)).dtype == np.float32
    assert isobit.matmul([[1.0, 2]], [[3], [4]]).tolist() == [[11]]


@pytest.mark.parametrize(
    ("a", "b", "out", "error", "words"),
    [
        (np.ones((2, 3)), np.ones((4, 2)), None, ValueError, r"\(2, 3\) and \(4, 2\)"),
        (np.ones((2, 1, 1)), np.ones((3, 1, 1)), None, ValueError, "broadcast"),
        (2.0, np.ones(1), None, ValueError, "scalar"),
        (np.ones(2, int), np.ones(2, int), None, TypeError, "a is int64.* float32 or float64:"),
        (np.ones(2), np.ones(2, complex), np.ones(()), TypeError, "the result is complex128"),
        (np.ones(2, "f2"), np.ones(2, "f2"), None, TypeError, "float16"),
        (["x"], np.ones(1), None, TypeError, "a is <U1"),
        (np.ma.ones(2), np.ones(2), None, TypeError, "masked"),
        (np.eye(2), np.eye(2), np.ones((2, 3)), ValueError, "shape"),
        (np.eye(2), np.eye(2), np.ones((2, 2), "f4"), TypeError, "out is float32"),
        (np.eye(2), np.eye(2), [[0.0, 0], [0, 0]], TypeError, "list"),
        (np.eye(2), np.eye(2), np.broadcast_to(0.0, (2, 2)), ValueError, "read-only"),
    ],
)
def test_bad_arguments_are_named(a, b, out, error, words):
    with pytest.raises(error, match=words):
        isobit.matmul(a, b, out=out)


@pytest.mark.parametrize("call", [isobit.exp, isobit.linalg.inv, lambda x: isobit.matmul(x, x)])
def test_a_sparse_matrix_is_named(call, need_module):
    with pytest.raises(TypeError, match="is sparse"):
        call(need_module("scipy.sparse").csr_array(np.eye(2)))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shapes", [((700,), (700,)), ((5, 300), (300,)), ((2, 1, 9, 30), (3, 30, 21)), ((4, 0), (0, 3))]
)
def test_a_complex_product_is_four_real_ones(dtype, shapes):
    (p, q), (r, s) = (uniform((2, *shape), dtype, seed) for seed, shape in enumerate(shapes))
    product = isobit.matmul(p + 1j * q, r + 1j * s)
    assert_same_bits(product.real, reference(p, r) - reference(q, s))
    assert_same_bits(product.imag, reference(p, s) + reference(q, r))


def test_complex_operands_promote_and_may_lie_in_records():
    records = np.zeros((2, 3, 3), [("z", np.complex128), ("gap", np.float64)])
    a, out = records["z"]
    a[...] = np.arange(9).reshape(3, 3) * (2 - 1j)
    assert np.array_equal(isobit.matmul(a, a), a @ a)
    assert isobit.matmul(a, a.real.astype("f4"), out=out) is out
    assert np.array_equal(out, a @ a.real) and not records["gap"].any()
    assert isobit.matmul(a.astype("c8"), a.real).dtype == np.complex128
    with pytest.raises(TypeError, match="only real matrices"):
        isobit.pack(a)


def test_batch_axes_broadcast_to_out():
    a, out = uniform((1, 3, 3)), np.empty((2, 4, 3))
    isobit.matmul(a, a[0, 0], out=out)
    assert (out == isobit.matmul(a, a[0, 0])).all()


def test_a_result_past_memory_is_refused():
    column = np.broadcast_to(1.0, (2**26, 1))
    with pytest.raises((MemoryError, ValueError)):
        isobit.matmul(column, column.T)


@pytest.mark.parametrize("shape", [(40, 40), (3, 9, 9), (3, 4, 9, 9)])
def test_out_may_overlap_an_input(shape):
    a = uniform(shape)
    expected = isobit.matmul(a, a[::-1])
    assert_same_bits(isobit.matmul(a, a[::-1], out=a), expected)


@pytest.mark.parametrize("wrap", [np.asarray, Tensor])
def test_inputs_are_read_in_place(wrap):
    a, b = uniform((3, 2, 40000))[:, ::-1], uniform((6, 80000))[:, ::2].T
    expected = reference(a, b)
    tracemalloc.start()
    got = isobit.matmul(wrap(a), wrap(b))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same_bits(got, expected)
    assert peak < a.nbytes / 10


def test_dlpack_output_and_refusal():
    out = np.zeros((2, 2))
    isobit.matmul(np.eye(2), 3 * np.eye(2), out=Tensor(out))
    assert out.tolist() == [[3, 0], [0, 3]]
    with pytest.raises(TypeError, match="DLPack"):
        isobit.matmul(Tensor(np.ones(2, ">f8")), np.ones(2))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(300,), (5, 300), (2, 3, 5, 300), (0, 300)])
def test_a_packed_matrix_gives_the_same_bits(dtype, shape):
    x, w = uniform(shape, dtype), uniform((300, 45), dtype)
    assert_same_bits(isobit.matmul(x, isobit.pack(w)), isobit.matmul(x, w))
    xt = np.swapaxes(x, -1, -2) if x.ndim > 1 else x
    assert_same_bits(isobit.matmul(isobit.pack(w.T, "a"), xt), isobit.matmul(w.T, xt))


def test_packed_misuse():
    packed = isobit.pack(np.eye(2, dtype="f4"))
    with pytest.raises(ValueError, match="other operand"):
        isobit.matmul(packed, np.eye(2, dtype="f4"))
    with pytest.raises(TypeError, match="packed matrix is float32"):
        isobit.matmul(np.eye(2), packed)
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(packed)


ENDLESS = np.broadcast_to(np.float32(1), (16, 2**44))


def test_ctrl_c_stops_a_long_call_which_has_released_the_gil():
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        isobit.matmul(ENDLESS, ENDLESS.T)
    assert isobit.matmul([2.0], [3.0]) == 6


def test_progress_rises_and_its_exception_stops_the_call():
    seen = []

    def watch(fraction):
        seen.append(fraction)
        if len(seen) == 3:
            raise TimeoutError

    with isobit.progress(watch), pytest.raises(TimeoutError):
        isobit.matmul(ENDLESS, ENDLESS.T)
    assert 0 < seen[0] < seen[1] < seen[2] < 1


def test_a_forked_child_multiplies():
    python("""
import os, numpy as np, isobit
a = np.random.default_rng(0).random((300, 300))
with isobit.using(threads=3):
    expected, threads = isobit.matmul(a, a), isobit.last_run().threads
    if os.fork() == 0:
        os._exit((isobit.matmul(a, a) != expected).any() or isobit.last_run().threads != threads)
assert os.wait()[1] == 0
""")


def test_a_child_forked_by_the_callback_is_cancelled():
    python("""
import os, numpy as np, isobit
endless, parent = np.broadcast_to(1.0, (16, 2**44)), os.getpid()
def fork_then_stop(fraction):
    if os.fork():
        os._exit(os.wait()[1] != 0)
try:
    with isobit.using(threads=3), isobit.progress(fork_then_stop):
        isobit.matmul(endless, endless.T)
except RuntimeError as error:
    os._exit(os.getpid() == parent or "cancelled" not in str(error))
""")


def test_conversion_ignores_the_rounding_mode():
    python("""
import ctypes, ctypes.util, platform, numpy as np, isobit
upward = 0x800 if platform.machine() == "x86_64" else 0x400000
assert ctypes.CDLL(ctypes.util.find_library("m")).fesetround(upward) == 0
assert int(isobit.matmul(np.array([2**53 + 1]), np.ones(1))) == 2**53
""")


def test_ctrl_c_stops_a_batch_of_many_short_calls():
    a = np.broadcast_to(np.ones((1024, 1, 1, 1), "f4"), (1024, 1, 1, 2**11))
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    out = np.zeros((1024, 1024, 1, 1), "f4")
    with pytest.raises(KeyboardInterrupt), isobit.using(backend="reference"):
        isobit.matmul(a, a.transpose(1, 0, 3, 2), out=out)
    assert 0 < np.count_nonzero(out) < out.size
