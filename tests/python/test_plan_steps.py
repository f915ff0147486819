"""Steps that stand for several nodes or write in place, against the interpreter."""

import numpy as np
import pytest
from support import DTYPES, assert_same_bits, uniform

import isobit
from isobit import graph as G

# Images, channels, outputs, side, window, and conv2d's options
CONVOLUTIONS = [
    (1, 3, 20, 9, 3, {"padding": 1}),
    (3, 4, 18, 19, 3, {"padding": 1, "stride": 2}),
    (5, 6, 6, 17, 3, {"padding": 1, "groups": 6}),
    (2, 6, 9, 8, 2, {"dilation": 2, "groups": 3, "stride": (1, 3)}),
    (2, 20, 300, 3, 1, {}),
]


def gradients_of(case, dtype):
    images, channels, outputs, side, size, options = case
    x = uniform((images, channels, side, side + 1), dtype)
    weights = uniform((outputs, channels // options.get("groups", 1), size, size), dtype, 1)
    g = G.Graph(dtype)
    values = g.input("x", x.shape), g.input("weights", weights.shape)
    y = G.conv2d(*values, **options)
    inputs = {"x": x, "weights": weights, "seed": uniform(y.shape, dtype, 2)}
    return g, [y, *g.gradients(y, values, g.input("seed", y.shape))], inputs


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CONVOLUTIONS)
@pytest.mark.parametrize("special", [False, True])
def test_a_convolutions_gradients_have_the_nodes_bits_and_unfold_nothing(case, dtype, special):
    g, outputs, inputs = gradients_of(case, dtype)
    random = np.random.default_rng(0)
    for array in inputs.values():
        if special:
            array[random.random(array.shape) < 0.5] = 0
            array.flat[random.integers(array.size)] = np.inf
    expected, plan = g.evaluate(outputs, **inputs), g.compile(outputs)
    assert (plan.step_count, plan.buffer_bytes) == (3, 0) and "elsewhere" not in str(plan)
    for got, wanted in zip(plan(**inputs), expected, strict=True):
        assert_same_bits(got, wanted)
    for backend in ("auto", "reference"):
        with isobit.using(backend=backend):
            direct = isobit.conv2d_gradients(*inputs.values(), **case[-1])
        for got, wanted in zip(direct, expected[1:], strict=True):
            assert_same_bits(got, wanted)


def test_a_gradient_of_the_wrong_shape_is_refused():
    x, weights = np.ones((1, 2, 5, 5)), np.ones((3, 2, 3, 3))
    with pytest.raises(ValueError, match=r"gradient needs the shape \(1, 3, 3, 3\)"):
        isobit.conv2d_gradients(x, weights, np.ones((1, 3, 5, 5)))


def test_second_derivatives_of_a_convolution():
    g, (_, by_x, by_weights), inputs = gradients_of(CONVOLUTIONS[1], np.float64)
    (again,) = g.gradients((by_weights * by_weights).sum(), [by_weights])
    outputs = [by_x, again, *g.gradients((by_x * by_x).sum() + by_weights.sum(), [by_x])]
    for got, wanted in zip(
        g.compile(outputs)(**inputs), g.evaluate(outputs, **inputs), strict=True
    ):
        assert_same_bits(got, wanted)


def test_a_transposed_product_is_one_step():
    g = G.Graph()
    x, w = g.input("x", (5, 40)), g.parameter("w", uniform((33, 40)))
    (gradient,) = g.gradients(G.tanh(x @ w.T).sum(), [w])
    plan, given = g.compile(gradient), uniform((5, 40), np.float32)
    assert "one node: fused covers no group here\n    %" not in str(plan).split("step")[-1]
    assert_same_bits(plan(x=given), g.evaluate(gradient, x=given))


UPDATES = {
    "in turn": lambda a, b, c: {a: (n := a * 0.5 + b), b: (k := b * b - n), c: c + k / (n + 9)},
    "an old value is read later": lambda a, b, c: {a: a + 1, b: a * b, c: c - a - b},
    "a swap": lambda a, b, c: {a: b, b: a, c: c + a},
    "a sum comes between": lambda a, b, c: {a: a * 2, b: b + a.sum(), c: G.exp(c) * b},
    "one value twice": lambda a, b, c: {a: (n := a + b), b: n, c: c * n},
    "a row is broadcast": lambda a, b, c: {a: a - a[0], b: b + a[1], c: (c.T + 1).T},
}


@pytest.mark.parametrize("name", UPDATES)
@pytest.mark.parametrize("shape", [(3, 5), (301, 257)])
def test_updates_see_the_values_from_before_the_run(name, shape):
    g = G.Graph()
    parameters = [g.parameter("p", uniform(shape, seed=i)) for i in range(3)]
    updates = UPDATES[name](*parameters)
    plan = g.compile([parameters[0]], updates)
    for _ in range(2):
        before, *expected = g.evaluate([parameters[0], *updates.values()])
        with isobit.using(threads=3):
            assert_same_bits(plan()[0], before)
        for parameter, wanted in zip(updates, expected, strict=True):
            assert_same_bits(parameter.array, wanted)
        plan = g.compile([parameters[0] + 0], updates)


@pytest.mark.parametrize("order", [(1, 0, 2), (2, 1, 0), (0, 2, 1), (2, 0, 1), (1, 2, 0)])
def test_permutations_on_threads(order):
    x, g = uniform((37, 70, 83), np.float32), G.Graph()
    with isobit.using(threads=3):
        assert_same_bits(
            g.evaluate(g.input("x", x.shape).permute(order), x=x), x.transpose(order).copy()
        )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mirrored", [False, True])
def test_every_end_of_a_layer_has_the_nodes_bits(dtype, mirrored):
    random = np.random.default_rng(0)
    numbers = np.array([0.0, -0.0, 0.0, -0.0, 1, -1, 0.3, -6, np.inf, -np.inf, np.nan], dtype)
    whole, channels = (2, 40, 3, 7), (40, 1, 1)
    steps = [
        (channels, lambda a, b: a - b),
        (channels, lambda a, b: a * b),
        (channels, lambda a, b: a + b),
        (whole[1:], lambda a, b: a + b),
        (channels, G.maximum),
        (channels, None),
    ]
    for chosen in range(1, 64):
        g = G.Graph(dtype)
        y, inputs = g.input("x", whole), {"x": random.choice(numbers, whole)}
        for i, (shape, step) in enumerate(steps):
            if chosen >> i & 1:
                # The first channels have plain bounds, and the last one a NaN.
                inputs[f"v{i}"] = values = random.choice(numbers[:-1], shape)
                values[-1] = np.nan
                if not step:
                    values[:30][values[:30] == 0] = -0.5
                other = g.input(f"v{i}", shape)
                if step:
                    y = step(other, y) if mirrored else step(y, other)
                else:
                    y = -G.maximum(-y, other)
        assert_same_bits(g.compile(y)(**inputs), g.evaluate(y, **inputs))
