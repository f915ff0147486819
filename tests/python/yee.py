"""The scheme of docs/wave-formula.md in physical units and whole arrays, sharing nothing with the
library: a 2-D model is a 3-D one that is uniform along z."""

import numpy as np

C, EPS0 = 299792458.0, 8.8541878128e-12
MU0 = 1 / (EPS0 * C**2)


def stencil(order):
    """The weights that differentiate odd powers exactly."""
    reach = np.arange(order // 2) + 0.5
    powers = 2 * np.arange(order // 2) + 1
    return np.linalg.solve(2 * reach ** powers[:, None], powers == 1)


def shifted(array, by, axis, mode="constant"):
    widths = [(abs(by), abs(by)) if a == axis else (0, 0) for a in range(3)]
    return np.pad(array, widths, mode).take(np.arange(array.shape[axis]) + abs(by) + by, axis)


class Stretch:
    """Solves (kappa + sigma / (alpha + eps0 d/dt)) y = x by the trapezoidal rule."""

    def __init__(self, low, high, cells, axis, offset, dt):
        place = np.arange(-low.width - 1, cells + high.width) + offset
        self.kappa, self.sigma, self.alpha = np.ones(len(place)), 0 * place, 0 * place
        for layer, beyond in ((low, -0.5 - place), (high, place - cells + 0.5)):
            inside, depth = beyond > 0, beyond / max(layer.width, 1)
            self.kappa = np.where(inside, 1 + (layer.kappa - 1) * depth**3, self.kappa)
            self.sigma = np.where(inside, layer.sigma * depth**2, self.sigma)
            self.alpha = np.where(inside, layer.alpha * (1 - depth), self.alpha)
        self.live = place > -low.width - 1
        self.axis, self.dt, self.y, self.z = axis, dt, 0, 0

    def __call__(self, x):
        x = np.moveaxis(x, self.axis, -1)
        scale = 2 * EPS0 / self.dt + self.alpha
        known = ((2 * EPS0 / self.dt - self.alpha) * self.z + self.sigma * self.y) / scale
        self.y = self.live * (x - known) / (self.kappa + self.sigma / scale)
        self.z = known + self.sigma * self.y / scale
        return np.moveaxis(self.y, -1, self.axis)


def solve(eps_r, sigma, *, spacing, dt, sources, currents, receivers, order, pml, **more):
    """One shot's traces, and its last fields. `pml` has the layers' coefficients."""
    axes, weights = eps_r.ndim, stencil(order)
    widths = [(pml[2 * a].width + 1, pml[2 * a + 1].width) for a in range(axes)]
    lengths = [*spacing, 1.0][:3]

    def on_grid(values, means=()):
        array = np.pad(np.broadcast_to(values, eps_r.shape) * 1.0, widths, "edge")
        array = array.reshape((*array.shape, 1)[:3])
        for axis in means:
            array = (array + shifted(array, 1, axis, "edge")) / 2
        return array

    def on_e(values):
        return np.array([on_grid(values, [c] if more.get("average") else []) for c in range(3)])

    stretches = {
        (ahead, c, a): Stretch(*pml[2 * a : 2 * a + 2], eps_r.shape[a], a, ahead / 2, dt)
        for ahead in (0, 1)
        for c in range(3)
        for a in range(axes)
    }

    def curl(field, ahead):
        result = np.zeros_like(field)
        for c in range(3):
            for sign, a in ((1, (c + 1) % 3), (-1, (c + 2) % 3)):
                if a < axes:
                    part = field[3 - c - a]
                    slope = sum(
                        w * (shifted(part, m + ahead, a) - shifted(part, ahead - 1 - m, a))
                        for m, w in enumerate(weights)
                    )
                    result[c] += sign * stretches[ahead, c, a](slope / spacing[a])
        return result

    def places(points, key):
        names = np.broadcast_to(more.get(key, "z"), len(points[0]))
        cells = [(*(point + np.array(widths)[:, 0]), 0)[:3] for point in points[0]]
        return [("xyz".index(name), *cell) for name, cell in zip(names, cells, strict=True)]

    eps, loss = EPS0 * on_e(eps_r), on_e(sigma)
    mu = MU0 * np.array([on_grid(more.get("mu_r", 1), {0, 1, 2} - {c}) for c in range(3)])
    free = on_e(more.get("conductors", 0)) < 1
    poles = [
        (EPS0 * on_e(s) * dt / (2 * t + dt), (2 * t - dt) / (2 * t + dt))
        for s, t in more.get("debye", ())
    ]
    e, h, polarizations = 0 * eps, 0 * eps, [0] * len(poles)
    loss = loss / 2 + sum(gain for gain, _ in poles) / dt
    traces = []
    for samples in currents[0].T:
        h -= dt / mu * curl(e, 1)
        drive = curl(h, 0)
        for place, current in zip(places(sources, "source_components"), samples, strict=True):
            drive[place] -= current * lengths[place[0]] / np.prod(lengths)
        drive += sum((1 - kept) * p for (_, kept), p in zip(poles, polarizations, strict=True)) / dt
        old, e = e, free * ((eps / dt - loss) * e + drive) / (eps / dt + loss)
        polarizations = [
            k * p + g * (e + old) for (g, k), p in zip(poles, polarizations, strict=True)
        ]
        traces.append([e[place] for place in places(receivers, "receiver_components")])
    inside = tuple(slice(low, low + n) for (low, _), n in zip(widths, eps_r.shape, strict=True))
    names = ("ex", "ey", "ez", "hx", "hy", "hz")
    fields = {name: f[inside].reshape(eps_r.shape) for name, f in zip(names, [*e, *h], strict=True)}
    return np.transpose(traces), fields
