"""`isobit.wave` on the stand-in GPU. test_cuda.py runs these in a process of their own."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda_support import Tensor, framework, new_stream, state
from support import assert_same_bits
from wave_support import rich

import isobit
from isobit import native, wave
from isobit.cuda import Array

NT = 12
MOVED = ("eps_r", "sigma", "mu_r", "conductors", "sources", "receivers", "currents")


def arguments(axes, dtype=np.float64):
    given = rich(axes, shots=2, nt=NT, dtype=dtype)
    given["currents"] = np.ones_like(given["currents"])
    return given | {name: given[name].astype(dtype) for name in ("sigma", "mu_r", "currents")}


def moved(given, kind):
    poles = [(kind(np.asarray(strength)), time) for strength, time in given["debye"]]
    return given | {name: kind(given[name]) for name in MOVED} | {"debye": poles}


def assert_same_gradient(found, expected):
    for name in ("eps_r", "sigma", "currents"):
        assert_same_bits(getattr(found, name).numpy(), getattr(expected, name))


@pytest.mark.parametrize(
    ("axes", "dtype", "kind"), [(2, np.float32, Array), (3, np.float64, Tensor)]
)
def test_every_pass_leaves_the_cpus_bits_on_the_gpu(axes, dtype, kind):
    given = arguments(axes, dtype)
    host, gpu = wave.Problem(**given), wave.Problem(**moved(given, kind))
    assert (gpu.pml, gpu.max_dt) == (host.pml, host.max_dt)
    first, expected = (it.run(stop=5, keep_state=True) for it in (gpu, host))
    assert isobit.last_run().backend != "cuda"
    assert_same_bits(first.state.numpy(), expected.state)

    options = {"start": 5, "snapshots": [6, 9], "fields": ("hx", "ez")}
    expected = host.run(state=expected.state, **options)
    for problem, on_host in ((gpu, False), (host, False), (gpu, True)):
        rest = problem.run(state=first.state, on_host=on_host, **options)
        assert isobit.last_run().backend == "cuda"
        assert_same_bits(rest.traces.numpy(), expected.traces)
        for name, pictures in expected.snapshots.items():
            assert pictures.any()
            assert_same_bits(
                rest.snapshots[name] if on_host else rest.snapshots[name].numpy(), pictures
            )

    op, expected = wave.Linearization(gpu), wave.Linearization(host)
    assert (op.needs.gpu_bytes > 0, expected.needs.gpu_bytes) == (True, 0)
    gradient = expected.vjp(expected.traces)
    assert_same_gradient(op.vjp(op.traces), gradient)
    assert_same_gradient(op.vjp(expected.traces), gradient)
    assert_same_gradient(expected.vjp(op.traces), gradient)
    born = op.jvp(eps_r=kind(given["mu_r"]), sigma=0.5, currents=kind(given["currents"]))
    assert_same_bits(born.numpy(), expected.jvp(eps_r=given["mu_r"], sigma=0.5, currents=1))


def test_a_linearization_holds_its_own_model_and_frees_its_field():
    given = arguments(2)
    eps_r = Array(given["eps_r"])
    op = wave.linearize(**given | {"eps_r": eps_r})
    eps_r.write(9 * given["eps_r"])
    assert_same_bits(op.jvp(eps_r=1).numpy(), wave.Problem(**given).jvp(eps_r=1))
    before = state.allocated_bytes
    op.close()
    assert before - state.allocated_bytes == op.needs.gpu_bytes
    assert wave.linearize(**given | {"eps_r": eps_r}, on_host=True).needs.gpu_bytes == 0


def test_a_framework_gives_the_stream_the_device_and_the_results(monkeypatch):
    torch = framework("torch")
    torch.current = new_stream()
    monkeypatch.setitem(sys.modules, "torch", torch)
    given = arguments(2)
    eps_r = torch.Own(given["eps_r"], stream=torch.current, device=1)
    traces = wave.simulate(**given | {"eps_r": eps_r})
    assert (type(traces), traces.device, state.last_stream) == (torch.Own, 1, torch.current)
    assert_same_bits(traces.numpy(), wave.simulate(**given))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda x: {"sigma": Array(x.astype("f4"))}, TypeError, "sigma is float32"),
        (lambda x: {"sigma": Array(x.T)}, ValueError, "sigma has shape"),
        (lambda x: {"sigma": Tensor(x.T, np.transpose)}, ValueError, "sigma is not contiguous"),
        (lambda x: {"sigma": Array(-x)}, ValueError, r"sigma\[0, 0\] is -"),
        (lambda x: {"sigma": Array(x), "mu_r": Array(x, 1)}, ValueError, "mu_r is on GPU 1"),
        (lambda x: {"mu_r": Array(x), "executor": ThreadPoolExecutor()}, TypeError, "executor"),
    ],
)
def test_refusals(change, error, message):
    given = arguments(2)
    with pytest.raises(error, match=message):
        wave.simulate(**given | change(given["eps_r"]))


@pytest.mark.parametrize("bare", [False, True])
def test_bound_functions_take_tensors_and_addresses(bare):
    survey = ("eps_r", "spacing", "dt", "sources", "receivers", "currents")
    given = {key: value for key, value in arguments(2).items() if key in survey}
    op = wave.linearize(**given, pml=3)
    values = given | {"substeps": 1, "pml": 3, "poles": 0, "shots": 2, "nt": NT, "storage": "auto"}
    values |= {"source_points": given["sources"], "sources": 2, "receivers": 3, "average": False}
    values |= dict(zip(("nx", "ny", "dx", "dy"), (9, 12, *given["spacing"]), strict=True))
    values["receiver_points"] = native.tensor_to_ptr(given["receivers"])
    eps_r, traces, gradient = (
        Tensor(it, device=1) for it in (given["eps_r"], 0 * op.traces, given["eps_r"])
    )

    def call(pass_name, device="cuda:1", linearization=None, **buffers):
        buffers["eps_r"] = eps_r
        if bare:
            buffers = {name: native.tensor_to_ptr(it) for name, it in buffers.items()}
        known = values | buffers | {"linearization": linearization}
        bound = native.get_backend_function("maxwell_tm", pass_name, 2, "f64", device)
        return bound(*map(known.get, native.backend_signature("maxwell_tm", pass_name)))

    call("forward", traces=traces)
    assert isobit.last_run().backend == "cuda"
    assert_same_bits(traces.numpy(), op.traces)
    kept = call("forward_with_storage", traces=traces)
    call("backward", linearization=kept, weights=traces, grad_sigma=gradient)
    assert_same_bits(gradient.numpy(), op.vjp(op.traces).sigma)
    call("born", change_sigma=gradient, traces=traces)
    assert_same_bits(traces.numpy(), op.jvp(sigma=gradient.numpy()))
    if bare:
        return
    on_host = np.empty_like(given["eps_r"])
    call("backward", "cuda", linearization=kept, weights=op.traces, grad_sigma=on_host)
    assert_same_bits(on_host, gradient.numpy())
    with pytest.raises(ValueError, match="eps_r is on GPU 1, but must be on cuda:0"):
        call("forward", "cuda:0", traces=traces)
    with pytest.raises(ValueError, match="traces does not fit"):
        call("forward", "cuda", traces=Tensor(op.traces[:1], device=1))
    with pytest.raises(ValueError, match="linearization is on GPU 1"):
        call("backward", "cuda", linearization=kept, weights=Tensor(op.traces))
    with pytest.raises(ValueError, match="must be on the cpu"):
        call("forward", "cpu", traces=traces)


@pytest.mark.parametrize(
    ("changes", "feature"),
    [
        ({"mode": "TE", "source_components": "x", "receiver_components": "y"}, "the TE mode"),
        (
            {
                "layers_inside": True,
                "pml": 0,
                "receivers": [[(2, 2)]] * 2,
                "sources": [[(1, 1)] * 2] * 2,
            },
            "layers inside",
        ),
        (
            {
                "eps_r": np.ones((1, 9, 12)),
                "sigma": 0,
                "mu_r": 1,
                "conductors": 0,
                "debye": (),
                "per_component": True,
            },
            "materials per component",
        ),
        ({"sigma_m": 1}, "magnetic loss"),
        ({"resistances": 50}, "resistive sources"),
        ({"source_components": "hx"}, "magnetic sources"),
        ({"receiver_components": "hx"}, "receivers on H"),
        ({"by": "mu_r"}, "derivatives by mu_r"),
        ({"by": "debye"}, "derivatives by the poles"),
        ({"order": 4}, "conductors or bare walls above order 2"),
        ({}, "second derivatives"),
    ],
)
def test_what_the_kernels_lack_is_declined_by_name(changes, feature):
    with (
        isobit.using(backend="cuda"),
        pytest.raises(isobit.BackendError, match=f"no kernel for {feature}"),
    ):
        wave.linearize(**arguments(2) | changes).problem.hvp(1.0, eps_r=1)
