"""Recovers a buried pipe from radar traces, by full-waveform inversion with L-BFGS.

pip install 'isobit[wave]'
python examples/inversion.py inversion.png
"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import minimize

from isobit import wave

SPACING, DT, NT, SURFACE = 0.01, 2e-11, 600, 50

# Air over soil, and in the soil a pipe.
x, y = np.indices((100, 60))
soil, pipe = y < SURFACE, (x - 56) ** 2 + (y - 28) ** 2 <= 6**2
background = np.where(soil, 6, 1).astype(np.float32)
truth = np.where(pipe, 9, background)

# Antennas on the surface, and in a borehole on either side.
surface = [(i, SURFACE) for i in range(4, 100, 4)]
boreholes = [(i, j) for i in (3, 96) for j in range(3, SURFACE, 4)]
receivers = np.array(surface + boreholes)
sources = np.array(
    [(20, SURFACE), (50, SURFACE), (80, SURFACE), (3, 9), (3, 33), (96, 9), (96, 33)]
)
survey: dict[str, Any] = {
    "sigma": 0.002 * soil,
    "spacing": SPACING,
    "dt": DT,
    "sources": sources[:, None],
    "receivers": np.tile(receivers, (len(sources), 1, 1)),
    "currents": np.tile(wave.ricker(6e8, NT, DT), (len(sources), 1, 1)),
}
survey["pml"] = wave.Problem(background, **survey).pml  # held fixed while the model changes
observed = wave.simulate(truth, **survey)
echoes = observed - wave.simulate(background, **survey)
scale = float(np.sum(echoes**2))
unknown = (y < SURFACE - 3) & (x > 6) & (x < 93)


def model_of(values: NDArray[Any]) -> NDArray[Any]:
    eps_r = background.copy()
    eps_r[unknown] = values
    return eps_r


def misfit_and_gradient(values: NDArray[Any]) -> tuple[float, NDArray[Any]]:
    with wave.linearize(model_of(values), **survey) as op:
        residual = op.traces - observed
        gradient = op.vjp(2 * residual / scale).eps_r
    return float(np.sum(residual**2)) / scale, gradient[unknown].astype(float)


start = background[unknown]
bounds, options = [(3, 15)] * len(start), {"maxiter": 30}
found = minimize(
    misfit_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
)
recovered = model_of(found.x)
print(f"misfit, as a share of the first: {found.fun:.1e}")
print(f"permittivity in the object (true 9): {recovered[pipe].mean():.2f}")

figure = Figure((12, 2.8), layout="constrained")
axes = figure.subplots(1, 3)
wave.plot_model(truth, SPACING, sources=sources, receivers=receivers, ax=axes[0], vmin=1, vmax=10)
wave.plot_bscan(echoes[1, : len(surface)], DT, ax=axes[1])
wave.plot_model(recovered, SPACING, ax=axes[2], vmin=1, vmax=10)
for ax, title in zip(axes, ("True", "The pipe's echo, in one shot", "Recovered"), strict=True):
    ax.set_title(title)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "inversion.png", dpi=80)
