"""Emitted modules, compiled and run by XLA."""

import numpy as np
import pytest
from random_graphs import RandomGraph
from support import DTYPES, uniform
from xla import on_xla

from isobit import graph as G


def assert_within_envelope(got, expected):
    """docs/graph.md bounds each node. These graphs are short and well conditioned."""
    for result, wanted in zip(got, expected, strict=True):
        bound = (
            500
            * np.finfo(wanted.dtype).eps
            * max(1, np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        )
        np.testing.assert_allclose(result, wanted, 0, bound, strict=True)


@pytest.mark.parametrize(
    "seeds", [range(24), pytest.param(range(24, 400), marks=pytest.mark.long)], ids=str
)
def test_random_plans(seeds):
    modules = ""
    for seed in seeds:
        it = RandomGraph(seed, DTYPES[seed % 2], 10, smooth=True)
        plan = it.graph.compile(it.with_gradients() if seed % 4 == 1 else it.outputs)
        assert_within_envelope(on_xla(plan, **it.inputs), plan(**it.inputs))
        modules += plan.stablehlo()
    for name in ("convolution", "reduce_window", "gather", "scatter", "reverse", "concatenate"):
        assert f'"stablehlo.{name}"' in modules


@pytest.mark.parametrize("dtype", DTYPES)
def test_groups_are_single_operations(dtype):
    g = G.Graph(dtype)
    x, v = g.input("x: %1 \\", (2, 4, 6, 6)), g.parameter("v", uniform(4) + 1)
    y, mean, variance = G.batch_norm_training(
        G.conv2d(x, uniform((4, 2, 3, 3)) / 100, groups=2), v, v
    )
    z = G.batch_norm(G.mean_pool2d(G.max_pool2d(y, 2, 1), 2, padding=1), v, v, mean, variance)
    plan, inputs = g.compile([z, variance], {v: v + mean}), {"x: %1 \\": uniform(x.shape)}
    module = plan.stablehlo()
    for name in ("convolution", "batch_norm_training", "batch_norm_inference", "reduce_window"):
        assert name in module
    assert "concatenate" not in module and "sqrt" not in module
    got = on_xla(plan, **inputs)
    assert_within_envelope(got, [*plan(**inputs), v.array])


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_node_is_within_its_own_bound(dtype):
    g, unit = G.Graph(dtype), np.finfo(dtype).eps / 2
    a, b = uniform((40, 300), dtype) * 8, uniform((300, 30), dtype, 1)
    x, y = g.parameter("x", a), g.parameter("y", b)
    maps = [f(x) for f in (G.exp, G.expm1, G.tanh, G.sin, G.cos, G.erf)]
    maps += [
        f(G.maximum(x, -x)) for f in (G.log, G.log1p, G.sqrt, lambda v: v**1.5, lambda v: 3 / v)
    ]
    plan = g.compile([x @ y, x.sum(1), *maps])
    got, expected = on_xla(plan), plan()
    assert (abs(got[0] - expected[0]) <= 2 * 303 * unit * (abs(a) @ abs(b))).all()
    assert (abs(got[1] - expected[1]) <= 2 * 303 * unit * abs(a).sum(1)).all()
    for result, wanted in zip(got[2:], expected[2:], strict=True):
        assert (abs(result - wanted) <= 16 * np.spacing(abs(wanted))).all()


def test_nans_infinities_indices_and_empty_arrays():
    g = G.Graph()
    x, i = g.input("x", (1, 1, 2, 40)), g.input("i", 2, indices=True)
    a = np.tile([[np.nan, 1, -np.inf, 2], [3, 4, -np.inf, np.inf]], 10)[None, None]
    outputs = [
        G.relu(x),
        G.maximum(0, x),
        x.max(2),
        x.max(),
        G.max_pool2d(x, 2),
        G.logsumexp(x, 2),
        G.step(x, 1),
        G.gather(x, i, 3),
        x[:, :0].sum(1),
        x[:, :0],
        x,
    ]
    plan = g.compile(outputs)
    assert_within_envelope(on_xla(plan, x=a, i=[3, 1]), plan(x=a, i=[3, 1]))


def test_a_window_past_the_limit_is_refused():
    g = G.Graph()
    with pytest.raises(ValueError, match="65536 taps"):
        g.compile(G.unfold(g.input("x", (1, 1, 1, 1)), 257, padding=128)).stablehlo()
