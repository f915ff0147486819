"""Gradients against finite differences and JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from random_graphs import RandomGraph
from support import DTYPES, assert_same_bits, uniform
from xla import on_xla

import isobit
from isobit import graph as G


@pytest.mark.parametrize("order", [1, 2])
def test_random_graphs_against_finite_differences(order):
    informative = 0
    for seed in range(60):
        it = RandomGraph(seed, np.float64, 8, smooth=True)
        g, x = it.graph, it.variables[0]
        loss = sum((G.sin(y) * it.rng.normal(size=y.shape)).sum() for y in it.outputs)
        if order == 2:
            loss = (g.gradients(loss, [x])[0] * it.rng.normal(size=x.shape)).sum()
        directions = [it.rng.normal(size=v.shape) for v in it.variables]
        gradients = g.evaluate(g.gradients(loss, it.variables), **it.inputs)
        slope = sum((a * b).sum() for a, b in zip(gradients, directions, strict=True))

        plan, ends = g.compile(loss), []
        for step in (1e-6, -2e-6):
            for i, (variable, direction) in enumerate(zip(it.variables, directions, strict=True)):
                array = variable.array if isinstance(variable, G.Parameter) else it.inputs[f"v{i}"]
                array += step * direction
            ends.append(plan(**it.inputs))
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-5, abs=1e-6), seed
        informative += abs(slope) > 1e-2
    assert informative > 45


def jax_pool(x, start, combine):
    return jax.lax.reduce_window(
        x, start, combine, (1, 1, 3, 3), (1, 1, 2, 2), [(0, 0), (0, 0), (1, 1), (1, 1)]
    )


def jax_norm(x, v):
    centred = x - x.mean((0, 2, 3), keepdims=True)
    return (
        centred / jnp.sqrt(x.var((0, 2, 3), keepdims=True) + 1e-5) * v[:, None, None]
        + v[:, None, None]
    )


INDICES = np.array([[1, 3], [1, 0]])
PAIRS = {
    "arithmetic": (lambda x, w: (x - w[0, 0, 0, :1]) / (2 + x * x),) * 2,
    "powers": (lambda x, w: (x + 1) ** w[0, 0, 0, 0] + (x * 0) ** 2 + (x * 0) ** 0,) * 2,
    "maps": (
        lambda x, w: G.erf(x) * G.log1p(x)
        + G.expm1(x) * G.tanh(x)
        + G.sqrt(G.exp(x)) * G.cos(G.log(x + 2)),
        lambda x, w: jax.lax.erf(x) * jnp.log1p(x)
        + jnp.expm1(x) * jnp.tanh(x)
        + jnp.sqrt(jnp.exp(x)) * jnp.cos(jnp.log(x + 2)),
    ),
    "ties": (
        lambda x, w: G.maximum(x, x[:1]) + G.maximum(x, 0.3).max(3, keepdims=True),
        lambda x, w: jnp.maximum(x, x[:1]) + jnp.maximum(x, 0.3).max(3, keepdims=True),
    ),
    "products": (lambda x, w: x[:, :1, ::-2, 1:4] @ w[:, 0] @ w[0, 0].T,) * 2,
    "softmax": (
        lambda x, w: G.log_softmax(x, 1) * G.softmax(x, 2) + G.logsumexp(x, (0, 2), keepdims=True),
        lambda x, w: jax.nn.log_softmax(x, 1) * jax.nn.softmax(x, 2)
        + jax.nn.logsumexp(x, (0, 2), keepdims=True),
    ),
    "gather": (
        lambda x, w: G.gather(G.pad(x, [(0, 1)] * 4), INDICES, 2) * G.stop_gradient(w).sum(),
        lambda x, w: jnp.take(jnp.pad(x, [(0, 1)] * 4), INDICES, 2)
        * jax.lax.stop_gradient(w).sum(),
    ),
    "convolution": (
        lambda x, w: G.conv2d(x, w, None, (2, 1), 1, (1, 2), 2),
        lambda x, w: jax.lax.conv_general_dilated(
            x, w, (2, 1), [(1, 1)] * 2, None, (1, 2), feature_group_count=2
        ),
    ),
    "pooling": (
        lambda x, w: G.max_pool2d(x, 3, 2, 1) * G.mean_pool2d(x, 3, 2, 1),
        lambda x, w: jax_pool(x, -jnp.inf, jax.lax.max) * jax_pool(x, 0.0, jax.lax.add) / 9,
    ),
    "batch norm": (
        lambda x, w: G.batch_norm_training(x, w[:4, 0, 0, 0], w[:4, 0, 0, 0])[0],
        lambda x, w: jax_norm(x, w[:4, 0, 0, 0]),
    ),
}


@pytest.mark.parametrize("name", PAIRS)
def test_against_jax(name):
    ours, theirs = PAIRS[name]
    x, w = uniform((2, 4, 5, 6)), uniform((6, 2, 3, 3), seed=1)
    g = G.Graph(np.float64)
    variables = [g.parameter("x", x), g.parameter("w", w)]
    y = ours(*variables)
    seed = uniform(y.shape, seed=2)

    def with_gradients(x, w):
        value, pull_back = jax.vjp(theirs, x, w)
        return value, *pull_back(seed)

    got = g.compile([y, *g.gradients(y, variables, seed)])()
    for result, expected in zip(got, jax.jit(with_gradients)(x, w), strict=True):
        np.testing.assert_allclose(result, expected, 1e-11, 1e-13, equal_nan=False, strict=True)


def test_a_view_has_a_gradient_of_its_own():
    g = G.Graph()
    x = g.parameter("x", np.ones((2, 3)))
    turned, same, summed = x.T, x[:], x.sum(())
    loss = (turned @ np.ones((2, 4))).sum() + (2 * same + 3 * summed + 5 * x).sum()
    gradients = g.evaluate(g.gradients(loss, [turned, same, summed, x]))
    assert [np.unique(it).tolist() for it in gradients] == [[4], [2], [3], [14]]


INF, NAN = np.inf, np.nan
MASKED = [[-INF, -INF], [1, 1]]
MAPS = [G.exp, G.log, G.log1p, G.expm1, G.sqrt, G.tanh, G.sin, G.cos, G.erf]
# A function, where it is differentiated, and the gradient of its sum.
STRONG_ZEROS = {
    "relu": (lambda x: G.sqrt(G.relu(x)), [-2, 4, -3], [0, 0.25, 0]),
    "mask": (lambda x: G.sqrt(x * [0, 1]), [3, 4], [0, 0.25]),
    "max": (lambda x: G.sqrt(x.max()), [-1, 0], [0, INF]),
    "pool": (lambda x: G.sqrt(G.max_pool2d(x[None, None], (1, 2))), [[-1, 0]], [[0, INF]]),
    "norm": (lambda x: G.sqrt((x * x).sum()) + G.sqrt(x**2), [0, 0], [0, 0]),
    "quotient": (lambda x: G.sqrt(1 / x + 0 / x), [INF, 4], [0, -1 / 16]),
    "power": (lambda x: (INF**x + G.sqrt(0 ** (x + 2))), [-1], [0]),
    "logsumexp": (lambda x: G.logsumexp(G.logsumexp(x, 1)), MASKED, [[0, 0], [0.5, 0.5]]),
    "softmax": (lambda x: G.softmax(x)[1, 0], MASKED, [[0, 0], [0.25, -0.25]]),
    "masked softmax": (lambda x: G.sqrt(G.softmax(x)), [-INF, 1], [0, 0]),
    "log_softmax": (lambda x: G.log_softmax(x)[1, 0], MASKED, [[0, 0], [0.5, -0.5]]),
    "weights": (lambda w: ([[NAN, INF], [2, 3]] @ w)[1], [[1], [1]], [[2], [3]]),
    "rows": (lambda x: (x @ [[NAN, 2], [INF, 3]])[:, 1], [[1, 1]] * 5, [[2, 3]] * 5),
    "infinite sums": (
        lambda w: ([[NAN] * 4, [-INF, INF, NAN, INF], [1, INF, 1, -INF]] @ w)[1:],
        [1, 1, 1, 1],
        [-INF, INF, NAN, NAN],
    ),
    "convolution": (
        lambda w: G.conv2d([[[[NAN, 2, 3]]]], w[None, None])[..., 1],
        [[1, 1]],
        [[2, 3]],
    ),
    "second order": (
        lambda x: x.graph.gradients(G.sqrt(G.relu(x)).sum(), [x])[0],
        [-2, 4],
        [0, -1 / 32],
    ),
    "no zero": (lambda x: G.sqrt(x), [-1, 0, NAN], [NAN, INF, NAN]),
    "max of a NaN": (lambda x: x.max(1)[:1], [[NAN, 1], [NAN, 1]], [[NAN, NAN], [0, 0]]),
    "unused results": (
        lambda x: sum(y[:0].sum() for y in (*(f(x) for f in MAPS), x * x, x / x, x**x, x.max(()))),
        [0, -1, INF, -INF, NAN, 1e30],
        [0] * 6,
    ),
}


@pytest.mark.parametrize("name", STRONG_ZEROS)
def test_what_the_output_does_not_depend_on_has_no_gradient(name):
    function, at, expected = STRONG_ZEROS[name]
    for dtype in DTYPES:
        g = G.Graph(dtype)
        x = g.parameter("x", at)
        (slope,) = g.gradients(function(x).sum(), [x])
        defined, plan = g.evaluate(slope), g.compile(slope)
        np.testing.assert_array_equal(defined, np.array(expected, dtype), strict=True)
        for isa in isobit.hardware().isas:
            with isobit.using(isa=isa):
                assert_same_bits(plan(), defined)
    np.testing.assert_allclose(on_xla(plan)[0], defined, 1e-14)


def test_strong_zeros_keep_the_order_of_a_sum_and_the_sign_of_a_zero():
    g, a, seed = G.Graph(), uniform((3, 700, 9), np.float32), uniform((3, 700, 2), np.float32, 1)
    seed[:, 300] = 0
    x, w = g.input("x", a.shape), g.parameter("w", np.ones((3, 9, 2)))
    plan = g.compile(g.gradients(x @ w, [w], seed)[0])
    expected = isobit.matmul(a.swapaxes(1, 2), seed)
    a[1:, 300] = np.inf
    assert_same_bits(plan(x=a), expected)
    (slope,) = g.gradients(w * -1, [w], 0)
    assert np.signbit(g.evaluate(slope)).all()
