"""A wavelet, a progress bar and plots. The last two need the `wave` extra."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from isobit._arrays import as_array, integer, number, readable, real_dtype
from isobit._imports import is_instance, require
from isobit._library import calls, get_function
from isobit._settings import progress
from isobit._types import ArrayLike, HostArray, Reals
from isobit.wave._structs import spacing_of

_PERMITTIVITY = "relative permittivity"


def _plain(value: Any) -> Any:
    """A PyTorch tensor's values, on the host and without their history."""
    return value.detach().cpu() if is_instance(value, "torch", "Tensor") else value


def ricker(
    frequency: float, nt: int, dt: float, delay: float | None = None, dtype: DTypeLike = np.float64
) -> Reals:
    """`nt` samples of a Ricker pulse that peaks at 1, `delay` seconds after the first sample. The
    default, `sqrt(2) / frequency`, starts it from rest. The bits are the same on every machine."""
    frequency, dt = number(_plain(frequency), "frequency"), number(_plain(dt), "dt")
    if delay is None:
        delay = calls().in_standard_mode(lambda: math.sqrt(2) / frequency if frequency else 0.0)
    samples = np.empty(max(integer(nt, "nt"), 0))
    get_function("isobit_wave_ricker")(
        frequency, number(_plain(delay), "delay"), dt, nt, samples.ctypes.data
    )
    with np.errstate(under="ignore"):
        return readable(samples, real_dtype(dtype, "maxwell_tm"))


@contextlib.contextmanager
def progress_bar(**options: Any) -> Iterator[None]:
    """Inside the block, this thread's long calls show a tqdm bar, which takes the `options`."""
    options = {"bar_format": "{l_bar}{bar}| {elapsed}<{remaining}", **options}
    with require("tqdm.auto", "wave").tqdm(total=1.0, **options) as bar:

        def show(fraction: float) -> None:
            if fraction < bar.n:  # the next call has begun
                bar.reset()
            bar.update(fraction - bar.n)

        with progress(show):
            yield
        show(1.0)


def _picture(values: ArrayLike, name: str, hint: str) -> HostArray:
    array = as_array(_plain(values), name)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"{name} has shape {array.shape}, but a plot needs two axes: {hint}")
    return array


def _plane_points(points: ArrayLike | None, name: str) -> HostArray | None:
    if points is None:
        return None
    array = as_array(_plain(points), name)
    if array.ndim > 1 and array.shape[-1] != 2:
        raise ValueError(f"{name} has shape {array.shape}: pass the plot's two coordinates only")
    return array.reshape(-1, 2)


def _show(ax: Any, array: HostArray, labels: tuple[str, str, str], **options: Any) -> Any:
    if ax is None:
        ax = require("matplotlib.pyplot", "wave").subplots(layout="constrained")[1]
    ax.figure.colorbar(ax.imshow(array.T, **options), ax=ax, label=labels[2])
    ax.set(xlabel=labels[0], ylabel=labels[1])
    return ax


def plot_model(
    values: ArrayLike,
    spacing: float | Sequence[float],
    *,
    sources: ArrayLike | None = None,
    receivers: ArrayLike | None = None,
    label: str = _PERMITTIVITY,
    conductors: ArrayLike | None = None,
    axis_names: Sequence[str] = "xy",
    ax: Any = None,
    **options: Any,
) -> Any:
    """Draws [nx, ny] values with y upwards, and returns the axes. A legend names the sources, the
    receivers and the mask of `conductors`. Values under 1 are no permittivity, and are only called
    values unless there is a `label`. `options` go to `imshow`."""
    array = _picture(values, "values", "take a slice of a 3-D model")
    steps = np.array(spacing_of(_plain(spacing), 2))
    extent = np.stack([-steps / 2, (np.array(array.shape) - 0.5) * steps], axis=1).ravel()
    options = {"origin": "lower", "extent": extent, **options}
    marks = {
        "receivers": ("wv", _plane_points(receivers, "receivers")),
        "sources": ("r*", _plane_points(sources, "sources")),
    }
    mask = (
        np.zeros(array.shape, bool)
        if conductors is None
        else as_array(_plain(conductors), "conductors") != 0
    )
    if mask.shape != array.shape:
        raise ValueError(f"conductors has shape {mask.shape}, but values {array.shape}")
    if label is _PERMITTIVITY and (array < 1).any():
        label = "value"
    ax = _show(ax, array, (f"{axis_names[0]} (m)", f"{axis_names[1]} (m)", label), **options)
    entries = []
    if mask.any():
        shading = np.multiply.outer(mask.T, [0.6, 0.6, 0.6, 1])
        placing = {it: options[it] for it in ("origin", "extent", "aspect") if it in options}
        ax.imshow(shading, interpolation="nearest", **placing)
        entries.append(require("matplotlib.patches", "wave").Patch(color="0.6", label="conductors"))
    for name, (style, points) in marks.items():
        if points is not None and len(points):
            entries += ax.plot(*(points * steps).T, style, markersize=4, label=name)
    if entries:
        ax.legend(handles=entries, fontsize="small", facecolor="0.85")
    return ax


def plot_bscan(
    traces: ArrayLike,
    dt: float,
    *,
    clip: float = 1.0,
    step: float | None = None,
    start: float = 0.0,
    gain: float | ArrayLike = 0.0,
    label: str = "field (V/m)",
    ax: Any = None,
    **options: Any,
) -> Any:
    """Draws [traces, nt] with time downwards, and returns the axes. `options` go to `imshow`.

    - `clip`: the colours span this times the largest value.
    - `step`, `start`: the metres between traces and at the first, for an axis of distance.
    - `gain`: a power of the time over the last one, or [nt] factors, to multiply the traces by.
    """
    array = _picture(traces, "traces", "pass traces[:, receiver] or traces[shot]")
    count, nt = array.shape
    factors, dt = as_array(_plain(gain), "gain"), number(_plain(dt), "dt")
    if factors.shape not in ((), (nt,)):
        raise ValueError(f"gain has shape {factors.shape}, but must be a power or {nt} factors")
    if factors.ndim or factors:
        array = array * (factors if factors.ndim else (np.arange(1, nt + 1) / nt) ** factors)
        label += ", with gain"
    peak = clip * float(np.abs(array).max()) or 1.0
    ends = np.array([-0.5, count - 0.5])
    if step is not None:
        ends = number(_plain(start), "start") + number(_plain(step), "step") * ends
    extent = (*ends, (nt + 0.5) * dt * 1e9, 0.5 * dt * 1e9)
    defaults = {"cmap": "RdBu_r", "vmin": -peak, "vmax": peak, "aspect": "auto", "extent": extent}
    labels = "trace" if step is None else "distance (m)", "time (ns)", label
    return _show(ax, array, labels, **(defaults | options))
