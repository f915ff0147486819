"""Recovers permittivity and conductivity together, by full-waveform inversion with L-BFGS.

pip install 'isobit[gpr]'
python examples/inversion.py inversion.png
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import minimize

from isobit import gpr, wave

SHOTS = 8
UNITS = {"eps_r": 1.0, "sigma": 0.05}  # changes of these sizes change the traces about as much
BOUNDS = {"eps_r": (3, 12), "sigma": (0, 0.1)}

model = gpr.read(Path(__file__).with_name("crosshole.in")).model
model.receivers = [it for it in model.receivers if it.field == "ez"]
truth = model.arguments(SHOTS)
observed = wave.simulate(**truth)

# The first guess is plain sand.
model.box((0, 0), (1.2, 0.8), "sand")
guess = model.arguments(SHOTS)
scale = float(np.sum((observed - wave.simulate(**guess)) ** 2))
unknown = np.zeros(guess["eps_r"].shape, bool)  # [component, x, y]
unknown[:, 22:100, 14:75] = True


def materials_of(values: NDArray[Any]) -> dict[str, NDArray[Any]]:
    materials = {name: guess[name].copy() for name in UNITS}
    for name, part in zip(UNITS, np.split(values, 2), strict=True):
        materials[name][unknown] = part * UNITS[name]
    return materials


def misfit_and_gradient(values: NDArray[Any]) -> tuple[float, NDArray[Any]]:
    with wave.linearize(**guess | materials_of(values)) as op:
        residual = op.traces - observed
        gradient = op.vjp(2 * residual / scale)
    parts = [getattr(gradient, name)[unknown] * unit for name, unit in UNITS.items()]
    return float(np.sum(residual**2)) / scale, np.concatenate(parts, dtype=float)


start = np.concatenate([guess[name][unknown] / unit for name, unit in UNITS.items()])
bounds = np.repeat([np.divide(BOUNDS[it], UNITS[it]) for it in UNITS], unknown.sum(), axis=0)
found = minimize(
    misfit_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 40}
)
recovered = materials_of(found.x)
wet, salty = truth["eps_r"] == 7, truth["sigma"] > 0.019
print(f"misfit, as a share of the first: {found.fun:.1e}")
print(f"permittivity in the wet pocket (true 7, from 5): {recovered['eps_r'][wet].mean():.2f}")
print(f"mS/m in the salty pocket (true 20, from 3): {1e3 * recovered['sigma'][salty].mean():.1f}")

figure = Figure((9, 6), layout="constrained")
survey = {"sources": truth["sources"], "receivers": truth["receivers"][0]}
styles: dict[str, dict[str, Any]] = {
    "eps_r": {"vmin": 4, "vmax": 7.5},
    "sigma": {"vmin": 0, "vmax": 0.022, "label": "conductivity (S/m)"},
}
for (left, right), (name, style) in zip(figure.subplots(2, 2), styles.items(), strict=True):
    wave.plot_model(truth[name][0], truth["spacing"], **survey, ax=left, **style).set_title("True")
    wave.plot_model(recovered[name][0], truth["spacing"], ax=right, **style).set_title("Recovered")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "inversion.png", dpi=80)
