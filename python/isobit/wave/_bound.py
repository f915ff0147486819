"""The passes as flat functions of raw buffers, for framework adapters."""

from collections.abc import Callable
from typing import Any

import numpy as np

from isobit._abi.wave import WaveForwardArgs, WaveProblem
from isobit._arrays import F32, F64, PRECISIONS, precision_of
from isobit._buffers import ensure_contiguous, tensor_to_ptr
from isobit._errors import BackendError
from isobit._inspect import explain
from isobit._settings import long_call, using
from isobit.wave._gradient import Recording
from isobit.wave._storage import keeping_of
from isobit.wave._structs import problem_struct, struct_of

AXES = {"maxwell_tm": "xy", "maxwell_3d": "xyz"}
VARIANTS = ("reference", "simd", "avx2", "avx512", "neon")

# The element type of each buffer; None for the precision.
_PROBLEM_BUFFERS: dict[str, str | None] = {
    "eps_r": None,
    "sigma": None,
    "mu_r": None,
    "conductors": "bool",
    "pole_times": "float64",
    "pole_strengths": None,
    "source_points": "int64",
    "source_fields": "int32",
    "receiver_points": "int64",
    "receiver_fields": "int32",
    "currents": None,
}
_PARAMETERS = ("dt", "substeps", "pml", "average", "poles", "shots", "sources", "receivers", "nt")
_KEEPING = ("storage", "budget", "bf16", "folder")
_PASS_BUFFERS = {
    "forward": ("traces",),
    "forward_with_storage": ("traces",),
    "backward": ("weights", "grad_eps_r", "grad_sigma", "grad_currents"),
    "born": ("change_eps_r", "change_sigma", "change_currents", "traces"),
}


def _supported(part: str, value: Any, choices: Any) -> Any:
    value = value.lower() if isinstance(value, str) else value
    if not any(value == known for known in choices):
        listed = ", ".join(map(str, choices))
        raise ValueError(f"unsupported {part} {value!r}: choose from {listed}")
    return value


def signature(propagator: str, pass_name: str) -> tuple[str, ...]:
    axes = AXES[_supported("propagator", propagator, AXES)]
    pass_name = _supported("pass", pass_name, _PASS_BUFFERS)
    if pass_name == "backward":
        return ("linearization", *_PASS_BUFFERS[pass_name])
    geometry = [kind + axis for kind in "nd" for axis in axes]
    keeping = _KEEPING if pass_name == "forward_with_storage" else ()
    return (*_PROBLEM_BUFFERS, *geometry, *_PARAMETERS, *keeping, *_PASS_BUFFERS[pass_name])


def _dtype_name(dtype: Any) -> str:
    """The name of a NumPy or PyTorch type."""
    return dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")


def _pointer(value: Any, name: str, element: str) -> int:
    if value is None or isinstance(value, int):
        return value or 0
    pointer = tensor_to_ptr(value)
    if _dtype_name(value.dtype) != element:
        raise TypeError(f"{name} is {value.dtype}, but must be {element}")
    if str(getattr(value, "device", "cpu")) != "cpu":
        raise ValueError(f"{name} is on {value.device}, but must be on the cpu")
    if ensure_contiguous(value) is not value:
        raise ValueError(f"{name} is not contiguous: pass it through ensure_contiguous")
    return pointer


def _settings_for(variant: str | None, propagator: str, precision: str) -> dict[str, Any]:
    if variant is None:
        return {}
    variant = _supported("variant", variant, VARIANTS)
    is_backend = variant in VARIANTS[:2]
    settings: dict[str, Any] = {"backend": variant if is_backend else "simd"}
    settings["isa"] = None if is_backend else variant
    with using(**settings):
        path = explain(propagator, precision, (1,) * (len(AXES[propagator]) + 2))
    if not any(it.verdict == "takes" and variant in (it.backend, it.isa) for it in path.offers):
        raise BackendError(f"unsupported variant {variant!r}: it cannot run here\n{path}")
    return settings


def _run(pass_name: str, problem: WaveProblem, given: dict[str, Any]) -> Recording | None:
    buffers = [given[name] for name in _PASS_BUFFERS[pass_name]]
    if pass_name == "forward_with_storage":
        return Recording(problem, keeping_of(*(given[name] for name in _KEEPING)), *buffers)
    if pass_name == "forward":
        long_call("isobit_wave_forward", problem, struct_of(WaveForwardArgs, traces=buffers[0]))
    else:
        long_call("isobit_wave_born", problem, *buffers)
    return None


def bind(
    propagator: str, pass_name: str, accuracy: int, dtype: Any, device: Any, variant: str | None
) -> Callable[..., Any]:
    names = signature(propagator, pass_name)
    propagator, pass_name = propagator.lower(), pass_name.lower()
    axes, order = AXES[propagator], int(_supported("accuracy", accuracy, (2, 4, 6, 8)))
    dtypes: dict[str, np.dtype[Any]] = {"float32": F32, "float64": F64, "f32": F32, "f64": F64}
    real = dtypes[_supported("dtype", _dtype_name(dtype), dtypes)]
    _supported("device", str(device), ("cpu",))
    settings = _settings_for(variant, propagator, PRECISIONS[real])
    elements = _PROBLEM_BUFFERS | dict.fromkeys(_PASS_BUFFERS[pass_name])
    kind = len(axes), order, precision_of(real)

    def call(*values: Any, **named: Any) -> Recording | None:
        given = dict(zip(names, values, strict=False)) | named
        if len(values) + len(named) != len(names) or set(given) != set(names):
            raise TypeError(f"{propagator} {pass_name} takes, once each: {', '.join(names)}")
        for name in filter(elements.__contains__, names):
            given[name] = _pointer(given[name], name, elements[name] or real.name)
        with using(**settings):
            if pass_name == "backward":
                recording, *buffers = (given[name] for name in names)
                if not isinstance(recording, Recording) or recording.kind != kind:
                    raise ValueError("linearization is not from the matching forward_with_storage")
                long_call("isobit_wave_backward", recording.handle, *buffers)
                return None
            problem = problem_struct(
                [given["n" + axis] for axis in axes],
                real,
                spacing=[given["d" + axis] for axis in axes],
                order=order,
                **{name: given[name] for name in (*_PROBLEM_BUFFERS, *_PARAMETERS)},
            )
            return _run(pass_name, problem, given)

    return call
