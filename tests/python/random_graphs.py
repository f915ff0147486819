"""Seeded random graphs, with every operation. Their values stay of moderate size."""

import numpy as np

from isobit import graph as G


class RandomGraph:
    def __init__(self, seed, dtype, steps=14, smooth=False):
        self.rng, self.graph, self.inputs = np.random.default_rng(seed), G.Graph(dtype), {}
        self.smooth, self.variables = smooth, []
        self.values = [self.leaf((2, 4, *self.rng.integers(3, 7, 2)), "input")]
        for _ in range(steps):
            x = self.pick(self.values[-2:] if self.rng.random() < 0.8 else self.values)
            step = self.pick(
                [self.arithmetic] * 3
                + [self.map, self.product, self.reduce, self.move]
                + [self.image] * 3
            )
            y = step(x)
            self.values.append(y if y.size < 3000 and 0 < y.ndim < 6 else self.map(x))
        self.outputs = [self.values[-1], *(v for v in self.values if self.rng.random() < 0.1)]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def leaf(self, shape, kind=None, low=-1):
        kind, array = (
            kind or self.pick(["input", "parameter", "constant"]),
            self.rng.uniform(low, 1, shape),
        )
        if kind == "constant":
            return self.graph.constant(array)
        name = f"v{len(self.variables)}"
        if kind == "input":
            self.inputs[name] = array
        self.variables.append(
            self.graph.input(name, shape) if kind == "input" else self.graph.parameter(name, array)
        )
        return self.variables[-1]

    def arithmetic(self, x):
        peers = [v for v in self.values if v.shape == x.shape and v is not x]
        shape = [self.pick([size, size, 1]) for size in x.shape][self.rng.integers(x.ndim + 1) :]
        y = self.pick(peers) if peers and self.rng.random() < 0.4 else self.leaf(shape)
        a, b = self.pick([(x, y), (y, x)])
        options = [
            lambda: a + b,
            lambda: a - b,
            lambda: a * b,
            lambda: a / (b * b + 1),
            lambda: (a * a + 1) ** G.tanh(b),
            lambda: -x * x,
        ]
        return self.pick(
            options + [lambda: G.maximum(a, b), lambda: G.relu(x) + 0.25][: 1 if self.smooth else 2]
        )()

    def map(self, x):
        if self.rng.random() < 0.5:
            return self.pick([G.tanh, G.sin, G.cos, G.erf])(x)
        return self.pick([G.exp, G.expm1, G.log, G.log1p, G.sqrt])(G.sin(x) + 1.5)

    def product(self, x):
        k, n = x.shape[-1], int(self.rng.integers(1, 9))
        return (
            self.pick(
                [
                    lambda: x @ self.leaf((k, n)),
                    lambda: x @ self.leaf((n, k)).T,
                    lambda: x @ self.leaf((k,)),
                    lambda: self.leaf((n, x.shape[max(x.ndim - 2, 0)])) @ x,
                    lambda: x @ self.leaf((*(self.pick([size, 1]) for size in x.shape[:-2]), k, n)),
                    lambda: x.permute(*range(x.ndim - 2), *[-1, -2][: x.ndim]) @ x,
                ]
            )()
            * 0.5
        )

    def reduce(self, x):
        axes = tuple(self.rng.permutation(x.ndim)[: self.rng.integers(1, 3)])
        if self.rng.random() < 0.4:
            return self.pick([G.softmax, G.log_softmax])(x, axes[0])
        return self.pick([G.Value.mean, G.Value.max, G.logsumexp])(
            x, axes, keepdims=self.rng.random() < 0.7
        )

    def move(self, x):
        axis = int(self.rng.integers(x.ndim))
        indices = self.rng.integers(x.shape[axis], size=self.pick([(3,), (2, 2), ()]))
        cuts = [
            slice(None),
            slice(None, None, -1),
            slice(None, None, 2),
            slice(-1, None, -2),
            slice(-2, None),
        ]
        return self.pick(
            [
                lambda: x.permute(self.rng.permutation(x.ndim)),
                lambda: x.reshape(x.shape[::-1]),
                lambda: x[tuple(self.pick(cuts) for _ in x.shape)],
                lambda: G.pad(x, self.rng.integers(0, 2, (x.ndim, 2)), 0.125),
                lambda: x[..., None].broadcast_to((*x.shape, 2)),
                lambda: G.gather(x, indices, axis),
                lambda: G.scatter(G.gather(x, indices, axis), indices, x.shape, axis),
            ]
        )()

    def image(self, x):
        x = x.reshape(*(1,) * (4 - x.ndim), *x.shape[:3], *[-1][: x.ndim > 3])
        channels, size = (
            x.shape[1],
            [int(self.rng.integers(1, min(it, 3) + 1)) for it in x.shape[2:]],
        )
        dilation = [
            2 if 2 * s <= it and self.rng.random() < 0.3 else 1
            for s, it in zip(size, x.shape[2:], strict=True)
        ]
        window = (
            tuple(self.rng.integers(1, 3, 2)),
            tuple(int(s > 1) * self.pick([0, 1]) for s in size),
            dilation,
        )
        groups = self.pick([g for g in (1, 2, channels) if channels % g == 0])
        outputs = groups * self.pick([1, 4, 5])

        def vector(low=-1):
            return self.leaf((channels,), low=low)

        return self.pick(
            [
                lambda: G.conv2d(
                    x,
                    self.leaf((outputs, channels // groups, *size)),
                    self.leaf((outputs,)),
                    *window,
                    groups,
                ),
                lambda: G.conv2d(x, self.leaf((4, channels, *size)), None, *window),
                lambda: G.max_pool2d(x, size, *window),
                lambda: G.mean_pool2d(x, size, *window),
                lambda: G.fold(G.unfold(x, size, *window) * 0.5, x.shape, size, *window),
                lambda: G.batch_norm(x, vector(), vector(), vector(), vector(0.5)),
                lambda: self.train(x, vector(), vector()),
            ]
        )()

    def train(self, x, scale, bias):
        y, *statistics = G.batch_norm_training(x, scale, bias, 0.1)
        self.values[:0] = statistics
        return y

    def with_gradients(self):
        return self.outputs + self.graph.gradients(self.values[-1], self.variables, self.values[-1])
