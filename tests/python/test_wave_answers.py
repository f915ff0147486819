"""Traces against other codes, closed forms, larger grids and symmetry."""

import importlib.util
import sys

import numpy as np
import pytest
import yee
from support import DTYPES, ROOT, assert_same_bits, run
from wave_support import ORDERS, misfit, rich

from isobit import wave


@pytest.fixture
def load(shared):
    return lambda name: np.load(shared / "maxwell" / f"{name}.npy")


def one_shot(eps_r, sigma, source, receivers, current, **others):
    survey = {"sources": [[source]], "receivers": [receivers], "currents": current[None, None]}
    return wave.simulate(eps_r, sigma, **survey, **others)[0]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_buried_cylinder_agrees_with_gprmax(load, dtype):
    model = [load("cylinder2d_eps"), load("cylinder2d_sigma")]
    survey = (50, 85), [(70, 85), (90, 85), (60, 20)], load("cylinder2d_source")
    traces, background = (
        one_shot(*it, *survey, spacing=2e-3, dt=4e-12, dtype=dtype)
        for it in (model, [np.broadcast_to(part[0], part.shape) for part in model])
    )
    expected, expected_background = load("cylinder2d_ez"), load("cylinder2d_ez_background")
    assert misfit(traces, expected) < 3e-4
    assert misfit(background, expected_background) < 3e-4
    assert misfit(traces - background, expected - expected_background) < 1e-3


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_debye_soil_agrees_with_gprmax_and_the_closed_form(load, dtype):
    survey = (40, 45), [(65, 45), (100, 45), (90, 85)], load("debye2d_source")
    eps_r = np.full((140, 110), 4, dtype)
    traces = one_shot(eps_r, 0.005, *survey, spacing=2e-3, dt=4e-12, debye=[(5, 1e-10)])
    assert misfit(traces, load("debye2d_ez")) < 3e-4
    assert misfit(traces, load("debye2d_ez_analytic")) < 5e-3


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_dipole_agrees_with_gprmax_and_the_closed_form(load, dtype):
    receivers = np.repeat([(40, 20, 20), (36, 30, 33), (20, 20, 38)], 3, axis=0)
    survey = (20, 20, 20), receivers, load("dipole3d_source")
    options = {"spacing": 5e-3, "dt": 8e-12, "receiver_components": list("xyz" * 3)}
    traces = one_shot(np.ones((56, 48, 52), dtype), None, *survey, **options).reshape(3, 3, -1)
    assert misfit(traces, load("dipole3d_e")) < 3e-4
    assert misfit(traces, load("dipole3d_e_analytic")) < 8e-3


@pytest.mark.parametrize(("axes", "average"), [(2, False), (3, False), (3, True)])
@pytest.mark.parametrize("order", ORDERS)
def test_traces_and_snapshots_follow_the_documented_scheme(axes, average, order):
    arguments = rich(axes, nt=40, order=order, average=average)
    problem = wave.Problem(**arguments)
    names = ("ez", "hx", "hy", "ex", "ey", "hz")[: 3 * axes - 3]
    result = problem.run(snapshots=[5, 39], fields=names)
    traces, fields = yee.solve(**arguments | {"pml": problem.pml})
    assert misfit(result.traces[0], traces) < 1e-11
    for name in names:
        assert misfit(result.snapshots[name][:, 1], fields[name][None]) < 1e-11


def layered_ground(shape, surface):
    eps_r, sigma = np.ones(shape, np.float32), np.zeros(shape, np.float32)
    eps_r[:, :surface], sigma[:, :surface] = 6, 0.005
    eps_r[:, : surface // 2], sigma[:, : surface // 2] = 12, 0.02
    return eps_r, sigma


@pytest.mark.parametrize(
    ("shape", "surface", "frequency", "order"),
    [((200, 70), 50, 1.5e9, 2), ((240, 90), 50, 1e9, 2), ((200, 60), 45, 2e9, 4)],
)
def test_the_default_layer_absorbs_grazing_waves(shape, surface, frequency, order):
    model = layered_ground(shape, surface)
    points = np.array([(20, surface + 1), (shape[0] - 20, surface + 1), (110, surface), (150, 9)])
    current = wave.ricker(frequency, 1200, 4e-12)

    def traces(margin, pml):
        larger = [np.pad(part, margin, "edge") for part in model]
        source, *receivers = points + margin
        options = {"spacing": 2e-3, "dt": 4e-12, "order": order, "pml": pml}
        return one_shot(*larger, source, receivers, current, **options)

    assert misfit(traces(0, 10), traces(100, 60)) < 1e-3


@pytest.mark.parametrize(("axes", "axis"), [(2, 0), (2, 1), (3, 0), (3, 1), (3, 2)])
def test_a_mirrored_model_gives_the_mirrored_traces(axes, axis):
    component = "z" if axes == 2 or axis < 2 else "x"  # one that lies on the mirror's nodes
    options = {"source_components": component, "receiver_components": component}
    given = rich(axes, order=4, average=True, **options)
    given["eps_r"][(slice(None),) * axis + (0,)] += 1.5
    mirrored = given | {
        k: np.flip(given[k], axis) for k in ("eps_r", "sigma", "mu_r", "conductors")
    }
    mirrored["debye"] = [(np.flip(given["debye"][0][0], axis), 5e-11), given["debye"][1]]
    mirrored["pml"] = np.reshape(given["pml"], (axes, 2))
    mirrored["pml"][axis] = mirrored["pml"][axis, ::-1].copy()
    mirrored["pml"] = mirrored["pml"].ravel()
    for key in ("sources", "receivers"):
        mirrored[key] = given[key].copy()
        mirrored[key][..., axis] = given["eps_r"].shape[axis] - 1 - given[key][..., axis]
    problem = wave.Problem(**given)
    assert problem.pml[2 * axis].sigma < 0.8 * problem.pml[2 * axis + 1].sigma
    assert_same_bits(wave.simulate(**mirrored), problem.run().traces)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.filterwarnings("ignore::isobit.wave.LayerWarning")
def test_each_order_converges_at_its_rate_in_space(order):
    """The source is a smooth blob, and the time step is the same on every grid."""

    def trace(cells, order):
        x = np.linspace(-1, 1, 2 * cells + 1)
        blob = np.exp(-(x[:, None] ** 2 + x**2) / 0.12**2) / cells**2
        points = np.argwhere(blob > 1e-16 * blob.max())
        currents = blob[tuple(points.T)][:, None] * wave.ricker(1e8, 60, 1e-11, 3e-10)
        survey = {
            "sources": [points],
            "currents": [currents],
            "receivers": [[(cells + cells // 8, cells)]],
        }
        return wave.simulate(np.ones_like(blob), spacing=1 / cells, dt=1e-11, order=order, **survey)

    exact = trace(128, 8)
    rate = np.log2(misfit(trace(32, order), exact) / misfit(trace(64, order), exact))
    assert order - 0.5 < rate < order + 0.3


@pytest.mark.parametrize("shape", [(40, 44), (6, 7, 8)])
def test_order_8_just_under_its_limit_dies_away_in_20000_steps(shape):
    eps_r = np.ones(shape, np.float32)
    eps_r[:, :3] = 2
    options = {"spacing": 0.01, "order": 8, "pml": 10 if len(shape) == 2 else 4}
    point, current = [4] * len(shape), np.zeros(20_000)
    survey = {"sources": [[point]], "receivers": [[point]], "currents": [[current]]}
    limit = wave.Problem(eps_r, dt=1e-12, **survey, **options).max_dt
    assert limit == pytest.approx(0.01 / (yee.C * len(shape) ** 0.5 * abs(yee.stencil(8)).sum()))
    current[:3] = 1, -2, 1  # all frequencies, and no charge left behind
    with pytest.warns(wave.SamplingWarning):
        trace = one_shot(eps_r, None, point, [point], current, dt=limit, **options)[0]
    assert abs(trace[-2000:]).max() < 0.05 * abs(trace[:100]).max()


def test_a_conducting_plane_acts_as_a_negative_image():
    eps_r, current = np.full((41, 30), 2.0), wave.ricker(1e9, 300, 1e-11)
    conductors = np.zeros(eps_r.shape, bool)
    conductors[20] = True
    common = {"spacing": 0.005, "dt": 1e-11, "receivers": [[(8, 9), (19, 20)]]}
    walled = wave.simulate(
        eps_r, conductors=conductors, sources=[[(14, 15)]], currents=[[current]], **common
    )
    imaged = wave.simulate(
        eps_r, sources=[[(14, 15), (26, 15)]], currents=[[current, -current]], **common
    )
    assert misfit(walled[0], imaged[0]) < 1e-13


@pytest.mark.parametrize("substeps", [3, 4])
def test_substeps_give_the_traces_of_a_finer_dt(substeps):
    model, points, dt = layered_ground((40, 40), 30), ((10, 31), [(30, 31), (20, 5)]), 3e-11
    coarse = wave.ricker(1e9, 150, dt, 2e-9)
    fine = wave.ricker(1e9, 150 * substeps, dt / substeps, 2e-9 + dt / 2 - dt / substeps / 2)
    traces = one_shot(*model, *points, coarse, spacing=0.005, dt=dt, substeps=substeps)
    expected = one_shot(*model, *points, fine, spacing=0.005, dt=dt / substeps)
    assert misfit(traces, expected[:, substeps - 1 :: substeps]) < 1e-5


def test_the_ricker_pulse(load):
    a = (np.pi * 1.5e9 * (np.arange(3000) * 4e-12 - 2**0.5 / 1.5e9)) ** 2
    pulse = wave.ricker(1.5e9, 3000, 4e-12)
    np.testing.assert_allclose(pulse, (1 - 2 * a) * np.exp(-a), rtol=1e-11, atol=1e-290)
    np.testing.assert_allclose(pulse[:1000], load("cylinder2d_source"), atol=1e-7)


def test_the_example_recovers_both_pockets(tmp_path):
    output = run(sys.executable, ROOT / "examples" / "inversion.py", tmp_path / "it.png").stdout
    figures = dict(line.split(": ") for line in output.splitlines())
    assert float(figures["misfit, as a share of the first"]) < 1e-2
    assert abs(float(figures["permittivity in the wet pocket (true 7, from 5)"]) - 7) < 0.6
    assert abs(float(figures["mS/m in the salty pocket (true 20, from 3)"]) - 20) < 8
    assert (tmp_path / "it.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
def test_a_layered_3d_model_agrees_with_tide(monkeypatch):
    if not importlib.util.find_spec("tide"):
        pytest.skip("needs tide-GPR, of the `bench` extra, under Python 3.12")
    monkeypatch.syspath_prepend(ROOT / "bench")
    from maxwell_peers import tide_traces

    eps_r, sigma = layered_ground((50, 48, 46), 28)
    arguments = {
        "eps_r": eps_r,
        "sigma": sigma,
        "spacing": 0.005,
        "dt": 8e-12,
        "sources": np.array([[(18, 29, 22)]]),
        "receivers": np.array([[(30, 29, 22), (26, 20, 28), (22, 10, 18)]]),
        "currents": wave.ricker(1e9, 450, 8e-12, dtype=np.float32)[None, None],
    }
    assert misfit(wave.simulate(**arguments)[0], tide_traces(arguments, threads=1)[0]) < 1e-3
