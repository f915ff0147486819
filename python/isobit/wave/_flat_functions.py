"""The passes as flat functions of raw buffers, for framework adapters."""

import contextlib
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from isobit._abi.wave import WaveForwardArgs, WaveProblem
from isobit._arrays import F32, F64, check_unmasked, gpu_of, precision_name, precision_of
from isobit._errors import BackendError
from isobit._inspect import explain
from isobit._places import Place, layout_of, place_of
from isobit._pointers import ensure_contiguous, tensor_to_ptr
from isobit._settings import long_call, using
from isobit._types import DLPackTensor, DType
from isobit.cuda._call import wrapped_buffer
from isobit.wave._gradient import Recording
from isobit.wave._storage import keeping_of
from isobit.wave._structs import problem_struct, struct_of

_Buffer = DLPackTensor | int | None  # an array or tensor, an address, or null

AXES = {"maxwell_tm": "xy", "maxwell_3d": "xyz"}
VARIANTS = {"cpu": ("reference", "simd", "avx2", "avx512", "neon"), "cuda": ("cuda",)}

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


def _dtype_name(dtype: object) -> str:
    """The name of a NumPy or PyTorch type."""
    return dtype.__name__ if isinstance(dtype, type) else str(dtype).removeprefix("torch.")


def _is_output(name: str) -> bool:
    return name.startswith(("traces", "grad_"))


def _pointer(value: _Buffer, name: str, element: str) -> int:
    if value is None or isinstance(value, int):
        return value or 0
    if gpu_of(value) is not None:
        raise ValueError(f"{name} is on a GPU, but must be on the cpu")
    check_unmasked(value, name)
    pointer = tensor_to_ptr(value)
    if _is_output(name) and isinstance(value, np.ndarray) and not value.flags.writeable:
        raise ValueError(f"{name} is read-only")
    if _dtype_name(dtype := getattr(value, "dtype", None)) != element:
        raise TypeError(f"{name} is {dtype}, but must be {element}")
    if (device := str(getattr(value, "device", "cpu"))) != "cpu":
        raise ValueError(f"{name} is on {device}, but must be on the cpu")
    if ensure_contiguous(value) is not value:
        raise ValueError(f"{name} is not contiguous: pass it through ensure_contiguous")
    return pointer


def _device_of(device: object) -> tuple[str, int | None]:
    numbered = re.fullmatch(r"cuda:([0-9]{1,9})", str(device).lower())
    if numbered:
        return "cuda", int(numbered[1])
    return _supported("device", str(device), VARIANTS), None


def _gpu_pointer(value: _Buffer, name: str, element: str, number: int | None, place: Place) -> int:
    if value is None or gpu_of(value) is None:
        return _pointer(value, name, element)
    if number not in (None, gpu_of(value)):
        raise ValueError(f"{name} is on GPU {gpu_of(value)}, but must be on cuda:{number}")
    layout_of(value, name, np.dtype(element))
    return place.address(value, name, writing=_is_output(name)) or 0


def _lengths(problem: WaveProblem) -> dict[str, int]:
    """Of each buffer, by the end of its name."""
    cells = math.prod(problem.shape[: problem.axes])
    sources, receivers = problem.shots * problem.sources, problem.shots * problem.receivers
    return {
        **dict.fromkeys(("eps_r", "sigma", "mu_r", "conductors"), cells),
        **dict.fromkeys(("traces", "weights"), receivers * problem.nt),
        "pole_times": problem.poles,
        "pole_strengths": problem.poles * cells,
        "source_points": sources * problem.axes,
        "source_fields": sources,
        "receiver_points": receivers * problem.axes,
        "receiver_fields": receivers,
        "currents": sources * problem.nt,
    }


def _wrap_addresses(
    stack: contextlib.ExitStack,
    problem: WaveProblem,
    gpu: int,
    addresses: dict[str, tuple[int, str]],
) -> None:
    """Makes known those of the bare addresses that are on the GPU. The library takes any other for
    the host's, and refuses sizes that make no sense."""
    lengths = _lengths(problem)
    for name, (address, element) in addresses.items():
        length = lengths[name.removeprefix("grad_").removeprefix("change_")]
        size = min(max(length, 0) * np.dtype(element).itemsize, 2**48)
        with contextlib.suppress(ValueError):
            stack.enter_context(wrapped_buffer(gpu, address, size))


def _settings_for(
    variant: str | None, device: str, propagator: str, precision: str
) -> dict[str, Any]:
    if variant is None and device == "cpu":
        return {}
    variant = _supported("variant", device if variant is None else variant, VARIANTS[device])
    is_backend = variant in ("reference", "simd", "cuda")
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
    if pass_name == "backward":
        long_call("isobit_wave_backward", given["linearization"].handle, *buffers)
    elif pass_name == "forward":
        long_call("isobit_wave_forward", problem, struct_of(WaveForwardArgs, traces=buffers[0]))
    else:
        long_call("isobit_wave_born", problem, *buffers)
    return None


def bind(
    propagator: str,
    pass_name: str,
    accuracy: int,
    dtype: object,
    device: object,
    variant: str | None,
) -> Callable[..., Any]:
    names = signature(propagator, pass_name)
    propagator, pass_name = propagator.lower(), pass_name.lower()
    axes, order = AXES[propagator], int(_supported("accuracy", accuracy, (2, 4, 6, 8)))
    dtypes: dict[str, DType] = {"float32": F32, "float64": F64, "f32": F32, "f64": F64}
    real = dtypes[_supported("dtype", _dtype_name(dtype), dtypes)]
    kind, number = _device_of(device)
    settings = _settings_for(variant, kind, propagator, precision_name(real))
    buffers = _PROBLEM_BUFFERS | dict.fromkeys(_PASS_BUFFERS[pass_name])
    elements = {name: buffers[name] or real.name for name in names if name in buffers}

    def problem_of(given: dict[str, Any]) -> WaveProblem:
        if pass_name != "backward":
            return problem_struct(
                [given["n" + axis] for axis in axes],
                real,
                spacing=[given["d" + axis] for axis in axes],
                order=order,
                **{name: given[name] for name in (*_PROBLEM_BUFFERS, *_PARAMETERS)},
            )
        if isinstance(recording := given["linearization"], Recording):
            it = recording.problem
            if (it.axes, it.order, it.precision) == (len(axes), order, precision_of(real)):
                return it
        raise ValueError("linearization is not from the matching forward_with_storage")

    def run_on_gpu(given: dict[str, Any]) -> Recording | None:
        values = {name: given[name] for name in elements}
        found = [gpu for gpu in (number, *map(gpu_of, values.values())) if gpu is not None]
        bare = {
            name: (it, elements[name]) for name, it in values.items() if isinstance(it, int) and it
        }
        with place_of(values) as place, contextlib.ExitStack() as stack:
            for name, element in elements.items():
                given[name] = _gpu_pointer(given[name], name, element, number, place)
            problem = problem_of(given)
            _wrap_addresses(stack, problem, found[0] if found else 0, bare)
            return _run(pass_name, problem, given)

    def call(*values: Any, **named: Any) -> Recording | None:
        given = dict(zip(names, values, strict=False)) | named
        if len(values) + len(named) != len(names) or set(given) != set(names):
            raise TypeError(f"{propagator} {pass_name} takes, once each: {', '.join(names)}")
        with using(**settings):
            if kind == "cuda":
                return run_on_gpu(given)
            given |= {name: _pointer(given[name], name, it) for name, it in elements.items()}
            return _run(pass_name, problem_of(given), given)

    return call
