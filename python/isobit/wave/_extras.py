"""A wavelet, a progress bar and plots. The last two need the `wave` extra."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from isobit._arrays import as_array, integer, number, readable, real_dtype
from isobit._imports import require
from isobit._library import calls, get_function
from isobit._settings import progress
from isobit._types import ArrayLike, HostArray, Reals
from isobit.wave._structs import spacing_of


def ricker(
    frequency: float, nt: int, dt: float, delay: float | None = None, dtype: DTypeLike = np.float64
) -> Reals:
    """`nt` samples of a Ricker pulse that peaks at 1, `delay` seconds after the first sample. The
    default, `sqrt(2) / frequency`, starts it from rest. The bits are the same on every machine."""
    frequency, dt = number(frequency, "frequency"), number(dt, "dt")
    if delay is None:
        delay = calls().in_standard_mode(lambda: math.sqrt(2) / frequency if frequency else 0.0)
    samples = np.empty(max(integer(nt, "nt"), 0))
    get_function("isobit_wave_ricker")(
        frequency, number(delay, "delay"), dt, nt, samples.ctypes.data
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
    array = as_array(values, name)
    if array.ndim != 2 or not array.size:
        raise ValueError(f"{name} has shape {array.shape}, but a plot needs two axes: {hint}")
    return array


def _plane_points(points: ArrayLike | None, name: str) -> HostArray | None:
    if points is None:
        return None
    array = as_array(points, name)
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
    label: str = "relative permittivity",
    ax: Any = None,
    **options: Any,
) -> Any:
    """Draws [nx, ny] values with y upwards, and returns the axes. `options` go to `imshow`."""
    array = _picture(values, "values", "take a slice of a 3-D model")
    steps = np.array(spacing_of(spacing, 2))
    extent = np.stack([-steps / 2, (np.array(array.shape) - 0.5) * steps], axis=1).ravel()
    options = {"origin": "lower", "extent": extent, **options}
    marks = {"wv": _plane_points(receivers, "receivers"), "r*": _plane_points(sources, "sources")}
    ax = _show(ax, array, ("x (m)", "y (m)", label), **options)
    for style, points in marks.items():
        if points is not None:
            ax.plot(*(points * steps).T, style, markersize=4)
    return ax


def plot_bscan(
    traces: ArrayLike, dt: float, *, clip: float = 1.0, ax: Any = None, **options: Any
) -> Any:
    """Draws [traces, nt] with time downwards, and returns the axes. The colours span `clip` times
    the largest value. `options` go to `imshow`."""
    array = _picture(traces, "traces", "pass traces[:, receiver] or traces[shot]")
    count, nt = array.shape
    peak = clip * float(np.abs(array).max()) or 1.0
    extent = (-0.5, count - 0.5, (nt + 0.5) * dt * 1e9, 0.5 * dt * 1e9)
    defaults = {"cmap": "RdBu_r", "vmin": -peak, "vmax": peak, "aspect": "auto", "extent": extent}
    return _show(ax, array, ("trace", "time (ns)", "field (V/m)"), **(defaults | options))
