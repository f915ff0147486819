"""The model builder, against closed forms and counted cells, and the pictures."""

import hashlib

import numpy as np
import pytest
import yee
from wave_support import misfit

from isobit import wave

PULSE = wave.Waveform("ricker", 1e9)


def line_field(scipy, model, distance, eps_r, sigma=0, mu_r=1, sigma_m=0, debye=(), magnetic=False):
    """Along a line of electric or magnetic current, at the times of that field's samples."""
    count = 8 * model.iterations
    w = 2 * np.pi * np.fft.rfftfreq(count, model.dt)[1:]
    eps = yee.EPS0 * (eps_r + sum(a / (1 + 1j * w * time) for a, time in debye)) + sigma / (1j * w)
    mu = yee.MU0 * mu_r + sigma_m / (1j * w)
    green = -w * (eps if magnetic else mu) / 4 * scipy.hankel2(0, w * np.sqrt(eps * mu) * distance)
    drive = np.fft.rfft(PULSE.at((np.arange(count) + 1 - magnetic / 2) * model.dt, model.dt))
    return np.fft.irfft(drive * np.append(0, green), count)[: model.iterations - 1]


@pytest.mark.parametrize("mode", ["TM", "TE"])
@pytest.mark.parametrize(
    "medium",
    [
        {"eps_r": 2, "mu_r": 1.5, "sigma": 0.01, "sigma_m": 500},
        {"eps_r": 2, "debye": [(2, 1e-10), (1, 3e-12)]},
    ],
)
def test_a_line_source_has_the_closed_form(mode, medium, need_module):
    model = wave.Model((0.2, 0.16), 0.002, 4e-9, mode=mode)
    model.material("medium", **medium)
    model.box((0, 0), (0.2, 0.16), "medium")
    (model.hertzian_dipole if mode == "TM" else model.magnetic_dipole)((0.06, 0.08), "z", PULSE)
    model.receiver((0.14, 0.08), "ez" if mode == "TM" else "hz")
    expected = line_field(
        need_module("scipy.special"), model, 0.08, **medium, magnetic=mode == "TE"
    )
    assert (
        misfit(wave.simulate(**model.arguments())[0], [expected / (0.002 if mode == "TE" else 1)])
        < 3e-3
    )


def test_a_slow_voltage_source_divides_its_volts_with_a_resistor():
    model = wave.Model((0.016,) * 3, 0.002, 4e-9, pml=0)
    model.material("resistor", sigma=0.002 / (30 * 0.002 * 0.002))
    model.edge((0.008, 0.008, 0.008), (0.008, 0.008, 0.01), "resistor")
    model.voltage_source((0.008, 0.008, 0.008), "z", 10, wave.Waveform("gaussian", 3e8, 2))
    model.receiver((0.008, 0.008, 0.008))
    volts = -0.002 * wave.simulate(**model.arguments())
    assert volts.max() == pytest.approx(2 * 30 / (30 + 10), rel=1e-4)


def test_shapes_take_their_volumes():
    model = wave.Model((1, 1, 1), 0.01, iterations=2)
    model.material("a", 2)
    shapes = [
        (lambda: model.sphere((0.5, 0.5, 0.5), 0.3, "a"), 4 / 3 * np.pi * 0.027),
        (lambda: model.sphere((0, 1, 0.5), 0.3, "a"), np.pi / 3 * 0.027),
        (
            lambda: model.cylinder((0.3, 0.3, 0.2), (0.7, 0.61, 0.8), 0.2, "a"),
            np.pi * 0.04 * np.linalg.norm([0.4, 0.31, 0.6]),
        ),
        (
            lambda: model.triangle((0.1, 0.2, 0), (0.93, 0.2, 0.1), (0.4, 0.2, 0.9), 0.5, "a"),
            0.717 / 4,
        ),
    ]
    for draw, volume in shapes:
        model.box((0, 0, 0), (1, 1, 1), "free_space")
        draw()
        assert np.count_nonzero(model.geometry.cells) * 1e-6 == pytest.approx(volume, rel=0.01)


def test_interfaces_are_smoothed_unless_pinned():
    model = wave.Model((8, 8, 8), 1, iterations=2, pml=0)
    model.material("a", 5, 0.4, 3)
    model.box((2, 2, 2), (6, 6, 6), "a")
    arrays = model.materials()
    assert arrays["eps_r"][0, 3, 1:4, 2].tolist() == [1, 2, 3] and arrays["eps_r"][0, 3, 3, 3] == 5
    assert arrays["mu_r"][2, 3, 3, 1:4].tolist() == [1, 1.5, 3] and "conductors" not in arrays
    model.box((2, 2, 2), (6, 6, 6), "a", smooth=False)
    model.plate((1, 1, 4), (7, 7, 4), "pec")
    arrays = model.materials()
    assert arrays["eps_r"][0, 3, 1:4, 2].tolist() == [1, 5, 5]
    assert arrays["conductors"].sum(axis=(1, 2, 3)).tolist() == [42, 42, 0]
    model.box((0, 0, 0), (8, 8, 8), "free_space")
    assert (model.materials()["eps_r"] == 1).all() and not model.materials()["conductors"].any()


def scan(order=2):
    model = wave.Model((0.2, 0.16), 0.004, 3e-9, order=order)
    model.material("soil", 4, 0.01, debye=[(1, 1e-10)])
    model.box((0, 0), (0.2, 0.1), "soil")
    model.cylinder((0.1, 0.06), (0.1, 0.06), 0.012, "pec")
    model.hertzian_dipole((0.06, 0.1), "z", PULSE)
    model.receiver((0.08, 0.1))
    model.receiver((0.08, 0.1), "hx")
    model.steps((0.008, 0), (0.012, 0))
    return model


@pytest.mark.parametrize("order", [2, 8])
def test_a_survey_by_steps_feeds_every_pass(order):
    model = scan(order)
    arguments = model.arguments(3)
    assert arguments["sources"][:, 0].tolist() == [[15, 25], [17, 25], [19, 25]]
    assert arguments["receivers"][:, 1, 0].tolist() == [20, 23, 26]
    op = wave.linearize(**arguments, by="debye")
    assert op.problem.max_dt == pytest.approx(model.dt, rel=1e-14)
    assert np.array_equal(op.traces[2:], wave.simulate(**model.arguments([2])))
    assert op.vjp(op.traces).debye.shape == (1, 1, 50, 40)
    with pytest.raises(ValueError, match="receiver 1 is outside the model in shot 12"):
        model.arguments(12)


def test_a_built_model_has_the_same_bits_everywhere():
    traces = wave.simulate(**scan().arguments(2))
    assert hashlib.sha256(traces.tobytes()).hexdigest()[:16] == "d5ad13e6aec036e6"


def test_the_limit_itself_is_stable_in_a_long_closed_model():
    model = wave.Model((4000, 2.6), (1, 0.013), iterations=3000, pml=0)
    model.hertzian_dipole((2000, 1.3), "z", wave.SampledWaveform([1, -1, 1, -1]))
    model.receiver((2000, 1.3))
    with pytest.warns(wave.SamplingWarning):
        trace = wave.simulate(**model.arguments())[0, 0]
    assert np.abs(trace[1500:]).max() < 2 * np.abs(trace[:1500]).max()


@pytest.mark.parametrize("kind", ["linear", "cubic", "nearest", "previous", "next"])
def test_sampled_waveforms_interpolate_as_scipy_does(kind, need_module):
    rng = np.random.default_rng(0)
    for count in (4, 9):
        knots, values = np.sort(rng.random(count)), rng.random(count)
        times = np.append(np.linspace(0, 1, 50), knots)
        for fill in (0.5, "extrapolate")[: 1 + (kind in ("linear", "cubic"))]:
            peer = need_module("scipy.interpolate").interp1d(
                knots, values, kind, bounds_error=False, fill_value=fill
            )
            assert np.allclose(
                wave.SampledWaveform(values, knots, kind=kind, fill=fill).at(times, 1), peer(times)
            )


@pytest.fixture
def ax(need_module):
    return need_module("matplotlib.figure").Figure().subplots()


def test_a_models_picture_shows_and_names_what_it_is_given(ax):
    scan().plot(3, ax=ax)
    assert [it.get_text() for it in ax.get_legend().get_texts()] == [
        "conductors",
        "receivers",
        "sources",
    ]
    opacity = ax.images[1].get_array()[..., 3]
    assert opacity[15, 25] == 1 and opacity[30, 25] == 0 and ax.images[0].get_array()[5, 5] == 4
    assert np.allclose(ax.lines[1].get_xdata(), [0.06, 0.068, 0.076])
    assert ax.figure.axes[1].get_ylabel() == "relative permittivity"
    wave.plot_model(np.full((3, 3), 0.01), 1, ax=ax, axis_names="xz")
    assert (ax.figure.axes[2].get_ylabel(), ax.get_ylabel()) == ("value", "z (m)")


def test_a_bscan_has_a_distance_axis_and_gain(ax):
    wave.plot_bscan(np.ones((5, 4)), 1e-9, step=0.1, start=2, gain=2, ax=ax)
    assert ax.get_xlabel() == "distance (m)" and np.allclose(ax.get_xlim(), (1.95, 2.45))
    assert np.allclose(ax.images[0].get_array()[:, 0], [1 / 16, 1 / 4, 9 / 16, 1])
    wave.plot_bscan(np.ones((5, 4)), 1e-9, gain=[1, 2, 3, 5], ax=ax)
    assert ax.images[1].get_clim() == (-5, 5)
    with pytest.raises(ValueError, match="a power or 4 factors"):
        wave.plot_bscan(np.ones((5, 4)), 1e-9, gain=[1, 2], ax=ax)


def test_tensors_that_require_gradients_reach_the_helpers_and_the_builders_arrays(ax, need_module):
    torch, it = need_module("torch"), need_module("isobit.torch")
    arguments = scan().arguments(2)
    eps_r = torch.tensor(arguments.pop("eps_r"), requires_grad=True)
    traces = it.simulate(eps_r, **arguments)
    traces.square().sum().backward()
    op = wave.linearize(eps_r.detach(), **arguments)
    assert np.array_equal(eps_r.grad, op.vjp(2 * op.traces).eps_r)
    wave.plot_model(eps_r[0], 0.004, ax=ax)
    wave.plot_bscan(traces[:, 0], 1e-11, ax=ax)
    assert np.array_equal(ax.images[1].get_array(), op.traces[:, 0].T)
    frequency = torch.tensor(2.0**30, requires_grad=True)
    assert np.array_equal(wave.ricker(frequency, 9, 1e-10), wave.ricker(2.0**30, 9, 1e-10))


@pytest.mark.parametrize("call", [wave.simulate, wave.linearize])
def test_a_model_in_place_of_its_arguments_is_named(call):
    with pytest.raises(TypeError, match=r"model\.arguments"):
        call(wave.Model((0.1, 0.1), 0.01, time_window=1e-9, pml=2))
