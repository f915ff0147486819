"""Tests that need Triton's interpreter on, or off, from the start. test_triton.py runs them."""

import numpy as np
import pytest
import torch
import triton
from support import DTYPES, assert_same_bits, uniform
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import isobit
from isobit import _triton_gates, topology
from isobit._abi.core import Settings, Switch
from isobit.triton import _kernel, distances, explain, last_run

X = torch.from_numpy(uniform((5, 3), np.float32))


@pytest.fixture(autouse=True)
def envelope():
    with isobit.using(fidelity="envelope"):
        yield


def check_bound(x, y):
    got = distances(torch.from_numpy(x), torch.from_numpy(y), fallback=False).numpy()
    assert (got.shape, got.dtype) == ((len(x), len(y)), x.dtype)
    wide = np.longdouble
    exact = np.sqrt(((x.astype(wide)[:, None] - y.astype(wide)) ** 2).sum(axis=2))
    d, limits = x.shape[1], np.finfo(x.dtype)
    rounding = wide(d + 2) * limits.eps / 2
    bound = rounding / (1 - rounding) * exact + 2 * np.sqrt(wide(d) * limits.tiny)
    assert (abs(got - exact) <= bound).all()
    return got


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (70, 131, 3), (129, 64, 7), (3, 5, 300), (0, 4, 2), (4, 0, 2), (2, 3, 0)]
)
def test_the_bound_holds(shape, dtype):
    n, m, d = shape
    x, y = uniform((n, d), dtype), uniform((m, d), dtype, seed=1)
    check_bound(x, y)
    assert last_run() == isobit.Run(
        "distances", f"f{8 * x.itemsize}", "triton", "auto", 0, "envelope"
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_near_points_far_away_and_tiny_points_and_strides(dtype):
    x = uniform((20, 12), dtype)
    far = check_bound(x + 1e4, x + 1e4)
    assert (far == far.T).all() and not far.diagonal().any()
    tiny = x * np.sqrt(np.finfo(dtype).tiny) / 1000
    check_bound(tiny, tiny[:3])
    check_bound(x[::2, ::3], x.T[:, :4])


@pytest.mark.filterwarnings("ignore:overflow")  # in the interpreter's NumPy
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sign", [1, -1])
def test_squares_may_overflow_or_underflow(dtype, sign):
    unit = 2.0 ** (sign * np.finfo(dtype).maxexp * 5 // 8)
    x = torch.from_numpy(np.array([[0, 0], [3 * unit, 4 * unit]], dtype))
    assert distances(x, fallback=False).tolist() == [[0, 5 * unit], [5 * unit, 0]]


def test_a_call_is_traced(capsys):
    isobit.native.get_function("isobit_set_overrides")(Settings(trace=Switch.ON))
    with isobit.using(fidelity="envelope"):
        distances(X, X[:2])
    assert "distances f32 5x2x3: backend=triton" in capsys.readouterr().err


def test_special_values_reach_only_their_own_pairs():
    x = X.clone()
    x[1, 0], x[2, 2] = torch.nan, torch.inf
    with np.errstate(invalid="ignore"):
        got = distances(x, fallback=False)
    np.testing.assert_allclose(got, topology.distances(x), rtol=1e-6)


@pytest.mark.parametrize(
    ("x", "settings", "reason"),
    [
        (X, {"fidelity": "identical"}, "fidelity: envelope is not allowed"),
        (X, {"backend": "reference"}, "the reference backend was named"),
        (X.numpy(), {}, "PyTorch tensors"),
        (X.half(), {}, "precision"),
        (X[:, 0], {}, "two matrices"),
        (X.clone().requires_grad_(), {}, "no derivative"),
    ],
)
def test_a_declined_call_has_the_library_s_bits(x, settings, reason):
    with isobit.using(**settings):
        assert reason in explain(x).reason
        with pytest.raises(isobit.BackendError, match=reason):
            distances(x, fallback=False)
        got = distances(x)
    assert last_run().fidelity == "identical" and type(got) is type(x)
    assert getattr(got, "requires_grad", None) == getattr(x, "requires_grad", None)
    got, x = (isobit.torch.to_numpy(it) if torch.is_tensor(it) else it for it in (got, x))
    assert_same_bits(got, topology.distances(x))


def test_bad_arguments_get_the_library_s_error():
    with pytest.raises(ValueError, match="differ in their points alone"):
        distances(X, X[:, :2])
    assert "size" in explain(X[:1, :1].expand(1, 2**22)).reason


@pytest.mark.parametrize(
    ("launch", "reason"),
    [(lambda x, y: -torch.cdist(x, y), "wrong answer"), (None, "could not run")],
)
def test_a_failed_self_check_closes_the_gate(launch, reason, monkeypatch):
    monkeypatch.setattr(_kernel, "launch", launch)
    _triton_gates.self_checks.clear()
    try:
        assert_same_bits(distances(X).numpy(), topology.distances(X))
        row = isobit.backends()["triton"]
        assert row.gates == ("self-check",) and reason in row.detail
    finally:
        _triton_gates.self_checks.clear()


def test_a_tensor_on_a_gpu_that_the_library_cannot_use_goes_through_the_host(monkeypatch):
    class OnGpu(torch.Tensor):
        is_cuda = True

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    def host_only(x, y):
        if x.is_cuda:
            raise isobit.BackendError("unmeasured")
        return on_host(x, y)

    on_host = isobit.torch.distances
    monkeypatch.setattr(isobit.torch, "distances", host_only)
    with isobit.using(fidelity="identical"):
        assert_same_bits(distances(X.as_subclass(OnGpu)).numpy(), topology.distances(X))


@pytest.mark.parametrize("arch", [75, 80, 90, 120])
@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("sizes", ["i32", "constexpr"])
def test_triton_compiles_the_kernel(arch, bits, sizes):
    """At a launch, Triton makes a constant of each size that is 1."""
    signature = dict.fromkeys(("x", "y", "out"), f"*fp{bits}")
    signature |= dict.fromkeys(("n", "m"), sizes)
    signature |= dict.fromkeys(("coordinates", "TILE"), "constexpr")
    constants = {name: 1 for name, kind in signature.items() if kind == "constexpr"}
    source = ASTSource(
        _kernel.euclidean, signature, constants | {"coordinates": 67, "TILE": _kernel.TILE}
    )
    built = triton.compile(source, GPUTarget("cuda", arch, 32), _kernel.OPTIONS).asm
    assert built["cubin"].startswith(b"\x7fELF") and f".target sm_{arch}" in built["ptx"]
    assert "sqrt.rn." in built["ptx"] and ".approx" not in built["ptx"]
