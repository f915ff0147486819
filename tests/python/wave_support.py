import numpy as np

from isobit import wave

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


def shot_of(arguments, shot):
    survey = {key: arguments[key][shot : shot + 1] for key in ("sources", "receivers", "currents")}
    return arguments | survey
