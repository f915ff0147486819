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


def line_slopes(conducting, weights):
    """The matrix from E on a line's nodes to its slope between them. Past a conducting node, E
    goes on as its odd image. `conducting` has one more node than the line."""
    count, ends = len(conducting) - 1, np.flatnonzero(conducting)
    matrix = np.zeros((count, count))
    for row in range(count):
        low, high = max(ends[ends <= row], default=-99), min(ends[ends > row], default=count + 99)
        for m, weight in enumerate(weights):
            for node, sign in ((row + 1 + m, 1), (row - m, -1)):
                turns, rest = divmod(node - low, high - low)
                image = high - rest if turns % 2 else low + rest
                if 0 <= image < count and rest:
                    matrix[row, image] += sign * weight * (-1.0) ** turns
    return matrix


class Stretch:
    """Solves (kappa + sigma / (alpha + eps0 d/dt)) y = x by the trapezoidal rule."""

    def __init__(self, low, high, length, axis, offset, dt, inside):
        place, gap = np.arange(length) + offset, 0 if inside else 0.5
        self.kappa, self.sigma, self.alpha = np.ones(length), 0 * place, 0 * place
        edges = (low, low.width + gap - place), (high, place - (length - high.width - gap))
        for layer, beyond in edges:
            within, depth = beyond > 0, beyond / max(layer.width, 1)
            self.kappa = np.where(within, 1 + (layer.kappa - 1) * depth**3, self.kappa)
            self.sigma = np.where(within, layer.sigma * depth ** (4 if inside else 2), self.sigma)
            self.alpha = np.where(within, layer.alpha * (1 - depth), self.alpha)
        self.live = place > 0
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
    axes, weights, inside = len(spacing), stencil(order), more.get("layers_inside", False)
    shape, lengths = eps_r.shape[-axes:], [*spacing, 1.0][:3]
    widths = [
        (0, 0) if inside else (pml[2 * a].width + 1, pml[2 * a + 1].width) for a in range(axes)
    ]
    flat = ([0, 1], [2]) if more.get("mode") == "TE" else ([2], [0, 1])

    def on_grid(values, c, magnetic):
        means = {0, 1, 2} - {c} if magnetic else [c] if more.get("average") else []
        if more.get("per_component"):
            kept, means = flat[magnetic] if axes == 2 else [0, 1, 2], []
            values = values[kept.index(c) if c in kept else 0] if np.ndim(values) else values
        array = np.pad(np.broadcast_to(values, shape) * 1.0, widths, "edge")
        array = array.reshape((*array.shape, 1)[:3])
        for axis in means:
            array = (array + shifted(array, 1, axis, "edge")) / 2
        return array

    def on_e(values):
        return np.array([on_grid(values, c, False) for c in range(3)])

    def on_h(values):
        return np.array([on_grid(values, c, True) for c in range(3)])

    eps, loss = EPS0 * on_e(eps_r), on_e(sigma)
    mu, magnetic_loss = MU0 * on_h(more.get("mu_r", 1)), on_h(more.get("sigma_m", 0)) / 2
    free = on_e(more.get("conductors", 0)) < 1
    stretches = {
        (ahead, c, a): Stretch(*pml[2 * a : 2 * a + 2], eps.shape[1 + a], a, ahead / 2, dt, inside)
        for ahead in (0, 1)
        for c in range(3)
        for a in range(axes)
    }

    def slopes_of(c, a):
        lines = np.pad(np.moveaxis(~free[c], a, -1), [(0, 0), (0, 0), (0, 1)])
        lines[..., 0] |= pml[2 * a].width == 0
        lines[..., -1] = pml[2 * a + 1].width == 0
        return np.apply_along_axis(line_slopes, -1, lines, weights)

    slopes = {(c, a): slopes_of(c, a) for c in range(3) for a in range(axes) if a != c}

    def curl(field, ahead):
        result = np.zeros_like(field)
        for c in range(3):
            for sign, a in ((1, (c + 1) % 3), (-1, (c + 2) % 3)):
                if a < axes:
                    matrix = slopes[3 - c - a, a] if ahead else -slopes[c, a].swapaxes(2, 3)
                    slope = (matrix @ np.moveaxis(field[3 - c - a], a, -1)[..., None])[..., 0]
                    slope = np.moveaxis(slope, -1, a) / spacing[a]
                    result[c] += sign * stretches[ahead, c, a](slope)
        return result

    def places(points, key):
        """In E and H together."""
        names = np.broadcast_to(more.get(key, "z"), len(points[0]))
        cells = [(*(point + np.array(widths)[:, 0]), 0)[:3] for point in points[0]]
        return [
            ("xyz".index(it[-1]) + 3 * (it[0] == "h"), *at)
            for it, at in zip(names, cells, strict=True)
        ]

    emitters, volume = places(sources, "source_components"), np.prod(lengths)
    ohms = np.broadcast_to(more.get("resistances", 0), len(emitters))
    for place, resistance in zip(emitters, ohms, strict=True):
        if resistance:
            loss[place] += lengths[place[0]] ** 2 / (resistance * volume)
    poles = [
        (EPS0 * on_e(s) * dt / (2 * t + dt), (2 * t - dt) / (2 * t + dt))
        for s, t in more.get("debye", ())
    ]
    e, h, polarizations = 0 * eps, 0 * eps, [0] * len(poles)
    loss = loss / 2 + sum(gain for gain, _ in poles) / dt
    traces = []
    for samples in currents[0].T:
        densities = np.zeros((6, *eps.shape[1:]))
        for place, current in zip(emitters, samples / np.where(ohms, ohms, 1), strict=True):
            densities[place] += current * lengths[place[0] % 3] / volume
        h = ((mu / dt - magnetic_loss) * h - curl(e, 1) - densities[3:]) / (mu / dt + magnetic_loss)
        drive = curl(h, 0) - densities[:3]
        drive += sum((1 - kept) * p for (_, kept), p in zip(poles, polarizations, strict=True)) / dt
        old, e = e, free * ((eps / dt - loss) * e + drive) / (eps / dt + loss)
        polarizations = [
            k * p + g * (e + old) for (g, k), p in zip(poles, polarizations, strict=True)
        ]
        both = np.concatenate([e, h])
        traces.append([both[place] for place in places(receivers, "receiver_components")])
    model = tuple(slice(low, low + n) for (low, _), n in zip(widths, shape, strict=True))
    names = ("ex", "ey", "ez", "hx", "hy", "hz")
    fields = {name: f[model].reshape(shape) for name, f in zip(names, both, strict=True)}
    return np.transpose(traces), fields
