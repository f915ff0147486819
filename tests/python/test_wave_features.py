"""Materials per component, points on H, resistances, the TE mode, images at conductors, and the
derivatives of all that."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import yee
from support import assert_same_bits, uniform
from wave_support import LAYOUTS, misfit, rich, richer, shot_of

import isobit
from isobit import wave

PARTS = ("eps_r", "sigma", "currents", "mu_r", "debye")
EXTRAS = {"by": ("mu_r", "debye")}
SIZES = {"eps_r": 1, "sigma": 0.01, "currents": 1, "mu_r": 1, "debye": 0.1}
layouts = pytest.mark.parametrize("layout", LAYOUTS)
pytestmark = pytest.mark.filterwarnings("ignore::isobit.wave.SamplingWarning")


def weights_for(traces):
    """H counts as much as E."""
    return uniform(traces.shape) / np.abs(traces).max(axis=2, keepdims=True)


def directions_for(gradient, seed=1):
    return {it: SIZES[it] * uniform(getattr(gradient, it).shape, seed=seed) for it in PARTS}


def moved(arguments, op, changes, step):
    def shift(name, value):
        return value + step * changes.get(name, 0)

    strengths, times = zip(*arguments["debye"], strict=True)
    debye = list(zip(shift("debye", np.array(strengths)), times, strict=True))
    others = {name: shift(name, arguments[name]) for name in PARTS[:-1]}
    return arguments | others | {"debye": debye, "pml": op.pml, "substeps": op.substeps}


def dot(gradient, changes):
    return sum(np.vdot(getattr(gradient, name), change) for name, change in changes.items())


@layouts
@pytest.mark.parametrize("order", [2, 4, 8])
def test_traces_and_fields_are_those_of_an_independent_solver(layout, order):
    arguments = richer(layout, order=order, nt=40)
    problem = wave.Problem(**arguments)
    traces, fields = yee.solve(**arguments | {"pml": problem.pml})
    names = sorted({*arguments["source_components"], *arguments["receiver_components"]})
    result = problem.run(snapshots=[39], fields=names)
    assert misfit(result.traces[0], traces) < 1e-11
    assert all(misfit(result.snapshots[it], fields[it][None]) < 1e-11 for it in names)


@layouts
@pytest.mark.parametrize(("order", "substeps"), [(2, 1), (6, 2)])
def test_each_gradient_is_the_transpose_of_borns_and_a_slope(layout, order, substeps):
    arguments = richer(layout, shots=2, order=order, substeps=substeps)
    arguments["currents"][0, :, :15] *= 1e-14  # so that the fields change their scale
    op = wave.linearize(**arguments, **EXTRAS, storage="checkpoints")
    weights = weights_for(op.traces)
    gradient = op.vjp(weights)
    for part, direction in directions_for(gradient).items():
        change = {part: direction}
        born = op.jvp(**change)
        assert dot(gradient, change) == pytest.approx(np.vdot(born, weights), rel=1e-10)
        ahead, behind = (wave.simulate(**moved(arguments, op, change, it)) for it in (1e-4, -1e-4))
        assert misfit((born * weights)[None], ((ahead - behind) * weights)[None] / 2e-4) < 1e-6


@layouts
@pytest.mark.parametrize(("order", "substeps"), [(2, 1), (4, 2)])
def test_the_hessian_is_symmetric_and_the_slope_of_the_gradient(layout, order, substeps):
    arguments = richer(layout, shots=2, order=order, substeps=substeps)
    arguments["currents"][0, :, :15] *= 1e-14
    op = wave.linearize(**arguments, **EXTRAS)
    observed = op.traces * uniform(op.traces.shape)
    changes, others = (directions_for(op.vjp(observed), seed) for seed in (1, 2))
    weights = weights_for(op.traces)
    one, other = (op.problem.hvp(weights, **it, **EXTRAS) for it in (changes, others))
    assert dot(one, others) == pytest.approx(dot(other, changes), rel=1e-9)

    def gradient_at(step):
        near = wave.linearize(**moved(arguments, op, changes, step), **EXTRAS)
        return near.vjp(near.traces - observed)

    product = op.hessian(op.traces - observed, **changes)
    ahead, behind = gradient_at(1e-4), gradient_at(-1e-4)
    for part in PARTS:
        slope = (getattr(ahead, part) - getattr(behind, part)) / 2e-4
        assert misfit(getattr(product, part)[None], slope[None]) < 1e-6
    born = op.jvp(**changes)
    assert dot(op.gauss_newton(**changes), changes) == pytest.approx(np.vdot(born, born), rel=1e-10)


@pytest.mark.parametrize(
    ("residual", "current", "change"), [(1e-20, 1, 1), (1, 1e20, 1e-20), (1, 0, 1)]
)
def test_f32_products_are_right_at_any_scale(residual, current, change):
    arguments = richer("TE")
    arguments["currents"] *= current
    problems = [wave.Problem(**arguments, dtype=it) for it in (np.float32, np.float64)]
    changes = {"eps_r": change, "mu_r": change, "currents": uniform(arguments["currents"].shape)}
    weights = residual * uniform(problems[0].traces_shape)
    single, exact = (it.hvp(weights, **changes, **EXTRAS) for it in problems)
    assert all(misfit(getattr(single, it)[None], getattr(exact, it)[None]) < 1e-4 for it in PARTS)


def test_a_model_without_mu_r_has_the_gradient_of_a_uniform_one():
    arguments = rich(2, mu_r=None)
    plain, given = (wave.linearize(**arguments | {"mu_r": it}, by="mu_r") for it in (None, 1))
    assert_same_bits(plain.vjp(plain.traces).mu_r, given.vjp(plain.traces).mu_r)
    assert_same_bits(plain.jvp(mu_r=1), given.jvp(mu_r=1))
    gradient = wave.linearize(**arguments).vjp(plain.traces)
    assert gradient.mu_r is None and gradient.debye is None
    assert_same_bits(gradient.eps_r, plain.vjp(plain.traces).eps_r)


@pytest.mark.parametrize("layout", ["TE, layers_inside", "3-D, per_component"])
def test_storages_executors_and_saved_states_keep_the_bits(layout):
    arguments = richer(layout, shots=3, dtype=np.float32)
    op = wave.linearize(**arguments, **EXTRAS, storage="memory")
    weights = weights_for(op.traces)
    changes = directions_for(gradient := op.vjp(weights))
    with ThreadPoolExecutor(2) as pool:
        spread = wave.linearize(**arguments, **EXTRAS, executor=pool)
        pairs = [(spread.hessian(weights, **changes), op.hessian(weights, **changes))]
        pairs.append((spread.vjp(weights), gradient))
    for storage in ("checkpoints", "disk"):
        pairs.append(
            (wave.linearize(**arguments, **EXTRAS, storage=storage).vjp(weights), gradient)
        )
    for got, expected in pairs:
        for part in PARTS:
            assert_same_bits(getattr(got, part), getattr(expected, part))
    state = op.problem.run(stop=20, keep_state=True).state
    assert_same_bits(op.problem.run(start=20, state=state).traces, op.traces[..., 20:])
    with isobit.using(backend="reference"):
        assert_same_bits(wave.simulate(**shot_of(arguments, 2)), op.traces[2:])


def test_a_state_of_one_mode_is_refused_by_the_other():
    state = wave.Problem(**richer("TM")).run(keep_state=True).state
    with pytest.raises(ValueError, match="another mode"):
        wave.Problem(**richer("TE")).run(state=state)


@pytest.mark.parametrize("order", [4, 6, 8])
@pytest.mark.parametrize(
    ("axes", "options"), [(2, {}), (2, {"mode": "TE"}), (3, {}), (3, {"average": True})]
)
def test_a_closed_box_with_thin_walls_lets_nothing_in(order, axes, options):
    walls = np.zeros((18,) * axes, bool)
    walls[(slice(6, 14),) * axes] = True
    walls[(slice(7, 13),) * axes] = False
    component = "x" if options else "z"
    traces = wave.simulate(
        np.ones(walls.shape, np.float32),
        conductors=walls,
        spacing=0.01,
        dt=1e-11,
        order=order,
        pml=4,
        sources=[[(3, 9, 9)[:axes]]],
        receivers=[[(8, 9, 9)[:axes], (16, 9, 9)[:axes]]],
        currents=[[wave.ricker(2e9, 150, 1e-11)]],
        source_components=component,
        receiver_components=component,
        **options,
    )
    assert not traces[0, 0].any() and traces[0, 1].any()


@pytest.mark.parametrize("walls", ["bare", "conductors"])
def test_a_cavitys_resonance_gets_no_worse_with_the_order(walls):
    spacing, dt, nt, sides = 0.01, 2e-12, 20_000, np.array([14, 11])
    exact = yee.C / 2 * np.hypot(*(1 / (sides * spacing)))
    shape, options = sides - 1, {"pml": 0}
    if walls == "conductors":
        shape = sides + 1
        options = {
            "pml": 2,
            "conductors": np.pad(np.zeros(sides - 1, bool), 1, constant_values=True),
        }
    errors = []
    for order in (2, 4, 6, 8):
        time = np.arange(nt) * dt
        burst = np.sin(2 * np.pi * exact * time) * np.exp(-(((time - 1e-8) / 2e-9) ** 2))
        ringing = wave.simulate(
            np.ones(shape),
            spacing=spacing,
            dt=dt,
            order=order,
            sources=[[(6, 5)]],
            receivers=[[(5, 4)]],
            currents=[[burst]],
            **options,
        )[0, 0, -5000:]
        cosine = np.vdot(ringing[2:] + ringing[:-2], ringing[1:-1]) / (
            2 * np.vdot(ringing[1:-1], ringing[1:-1])
        )
        errors.append(abs(np.arccos(cosine) / (2 * np.pi * dt) / exact - 1))
    assert errors[0] > 1e-3 and max(errors[1:]) < 3e-5


@pytest.mark.parametrize("order", [4, 8])
def test_images_are_stable_at_the_largest_step(order):
    conductors = np.random.default_rng(order).random((3, 10, 10, 10)) < 0.02
    conductors[:, 5, 5, 5] = False
    arguments = {
        "eps_r": np.ones(conductors.shape, np.float32),
        "conductors": conductors,
        "per_component": True,
        "spacing": 0.01,
        "order": order,
        "pml": 0,
        "sources": [[(5, 5, 5)]],
        "receivers": [[(5, 5, 5)]],
        "currents": [[np.pad([1, -1], (0, 4000))]],
    }
    trace = wave.simulate(**arguments, dt=wave.Problem(**arguments, dt=1e-12).max_dt)[0, 0]
    assert np.abs(trace[2000:]).max() < 2 * np.abs(trace[:2000]).max()


def line_source(frequency, **changes):
    dt = 4e-12
    pulse = wave.ricker(frequency, round(3 / frequency / dt), dt)
    survey = {"sources": [[(10, 10)]], "receivers": [[(12, 10)]], "currents": [[pulse]]}
    return wave.Problem(np.ones((20, 20)), spacing=0.002, dt=dt, **survey | changes)


def test_a_layer_that_is_too_thin_for_the_wavelength_is_warned_of():
    with pytest.warns(wave.LayerWarning, match="too thin for the wavelength"):
        line_source(5e7)
    with warnings.catch_warnings(action="error"):
        line_source(5e7, pml=30), line_source(5e7, pml=0), line_source(1e9), line_source(3e9, pml=2)


def test_a_source_in_a_conductor_is_warned_of():
    mask = np.zeros((20, 20), bool)
    mask[10, 10] = True
    with pytest.warns(wave.SourceWarning, match=r"sources\[0, 0\] lies inside a conductor"):
        assert not line_source(1e9, conductors=mask).run().traces.any()
    edge = {"mode": "TE", "average": True, "source_components": "x", "receiver_components": "x"}
    assert line_source(1e9, conductors=mask, **edge).run().traces.any()


@pytest.mark.parametrize(
    ("layout", "changes", "message"),
    [
        ("TE", {"receiver_components": "z"}, "must be ex, ey or hz"),
        ("3-D", {"mode": "TE"}, "only a 2-D model"),
        ("TM", {"mode": "TEM"}, "mode"),
        ("TM", {"resistances": -1}, r"resistances\[0, 0\] is -1"),
        ("TM", {"resistances": 50}, r"sources\[0, 3\] is on H"),
        ("TM", {"resistances": [1, 2]}, "resistances has shape"),
        ("TM", {"sigma_m": -1}, r"sigma_m\[0, 0\] is -1"),
        ("TE, per_component", {"eps_r": np.ones((3, 9, 12))}, r"must have \(2, 9, 12\)"),
        ("TE, per_component", {"average": True}, "per component"),
        ("TM, layers_inside", {"pml": 5}, "the layers take 10 cells along x"),
        ("TM, layers_inside", {"pml": 2}, "lies in the absorbing layer"),
        ("TM", {"by": "sigma_m"}, "by"),
    ],
)
def test_bad_arguments_are_named(layout, changes, message):
    with pytest.raises(ValueError, match=message):
        wave.linearize(**richer(layout, **changes))


def test_the_estimate_covers_the_new_layouts():
    arguments = richer("TE, per_component", sigma_m=None, conductors=None)
    sizes = {"sources": 4, "receivers": 3, "poles": 2, "magnetic": True, "dtype": np.float64}
    needs = wave.estimate_memory(
        (9, 12), 50, pml=arguments["pml"], mode="TE", per_component=True, **sizes, **EXTRAS
    )
    found = wave.linearize(**arguments | {"resistances": None}, **EXTRAS).needs
    assert found == needs
    assert needs.gradient_bytes > wave.linearize(**arguments).needs.gradient_bytes
