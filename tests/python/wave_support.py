import numpy as np

from isobit import wave
from isobit.wave._structs import field_names

ORDERS = [2, 4, 6, 8]


def misfit(traces, expected):
    """The worst receiver's relative L2 distance."""
    a, b = (np.reshape(it, (len(it), -1)).astype(float) for it in (traces, expected))
    return (np.linalg.norm(a - b, axis=1) / np.linalg.norm(b, axis=1)).max()


def rich(axes, *, shots=1, nt=70, dtype=np.float64, seed=0, **changes):
    """The arguments of a small problem that has everything, and whose waves reach every layer."""
    rng = np.random.default_rng(seed)
    shape = (9, 12) if axes == 2 else (5, 4, 6)
    corners = [[0] * axes, [n - 1 for n in shape]]
    conductors = np.zeros(shape, bool)
    conductors[3:5, :2] = True
    pulses = [wave.ricker(1.2e9, nt, 1e-11, delay) for delay in (2e-10, 4e-10)]
    arguments = {
        "eps_r": (1 + rng.random(shape)).astype(dtype),
        "sigma": 0.01 + 0.05 * rng.random(shape),
        "mu_r": 1 + 0.5 * rng.random(shape),
        "debye": [(0.5 * rng.random(shape), 5e-11), (0.3, 4e-10)],
        "conductors": conductors,
        "spacing": (0.008, 0.01, 0.009)[:axes],
        "dt": 1e-11,
        "order": 2,
        "pml": (3, 2, 0, 4, 2, 3)[: 2 * axes],
        "sources": rng.integers(0, 3, (shots, 2, axes)),
        "receivers": np.array([[*corners, [2] * axes]] * shots),
        "currents": rng.uniform(0.5, 2, (shots, 2, 1)) * pulses,
    }
    if axes == 3:
        arguments |= {"source_components": ["x", "y"], "receiver_components": ["z", "x", "y"]}
    return arguments | changes


LAYOUTS = {
    f"{name}{', ' if option else ''}{option}": (axes, mode, {option: True} if option else {})
    for name, axes, mode in (("TM", 2, None), ("TE", 2, "TE"), ("3-D", 3, None))
    for option in ("", "average", "per_component", "layers_inside")
    if (name, option) != ("TM", "average")
}


def richer(layout, *, shots=1, nt=50, **changes):
    """As `rich`, in one of the LAYOUTS, with points on H, magnetic loss and resistances."""
    axes, mode, options = LAYOUTS[layout]
    rng = np.random.default_rng(1)
    electric, magnetic = field_names(axes, mode)
    arguments = rich(axes, shots=shots, nt=nt, **options) | ({"mode": mode} if mode else {})
    shape = arguments["eps_r"].shape
    if "layers_inside" in options:
        shape, arguments["pml"] = (9, 12, 8)[:axes], (1, 2, 0, 3, 1, 2)[: 2 * axes]
    on_e, on_h = (
        (len(it), *shape) if "per_component" in options else shape for it in (electric, magnetic)
    )
    conductors = np.zeros(on_e, bool)
    conductors[..., 2:, :] = rng.random(conductors[..., 2:, :].shape) < 0.15
    conductors[(..., *[slice(3)] * axes)] = False
    sources = rng.integers(1, 3, (shots, 4, axes))
    sources[:, 1] = sources[:, 0]  # two resistors in parallel
    return (
        arguments
        | {
            "eps_r": 1 + rng.random(on_e),
            "sigma": 0.01 + 0.05 * rng.random(on_e),
            "mu_r": 1 + 0.5 * rng.random(on_h),
            "sigma_m": 3000 * rng.random(on_h),
            "debye": [(0.1 + 0.5 * rng.random(on_e), 5e-11), (np.full(on_e, 0.3), 4e-10)],
            "conductors": conductors,
            "sources": sources,
            "source_components": [electric[0], electric[0], electric[-1], magnetic[-1]],
            "resistances": [0.9, 2, 0, 0],
            "currents": rng.uniform(0.5, 2, (shots, 4, 1))
            * wave.ricker(1.2e9, nt, 1e-11, 2e-10)
            * [[1], [1], [1], [300]],
            "receivers": rng.integers(1, 3, (shots, 3, axes)),
            "receiver_components": [electric[-1], magnetic[0], magnetic[-1]],
        }
        | changes
    )


def shot_of(arguments, shot):
    survey = {key: arguments[key][shot : shot + 1] for key in ("sources", "receivers", "currents")}
    return arguments | survey
