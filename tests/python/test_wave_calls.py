"""Arguments, states, progress, plots, and the flat functions of isobit.native."""

import re
import signal
import struct
import threading

import numpy as np
import pytest
from support import DTYPES, assert_same_bits, command, has_simd, uniform
from wave_support import rich

import isobit
from isobit import native, wave


def spoiled(key, place, value, axes=2):
    array = np.array(rich(axes)[key])
    array[place] = value
    return {key: array}


@pytest.mark.parametrize(
    ("changes", "error", "words"),
    [
        (spoiled("eps_r", (3, 7), np.nan), ValueError, "eps_r[3, 7] is NaN"),
        (spoiled("eps_r", (8, 0), 0), ValueError, "eps_r[8, 0] is 0, but must be positive"),
        (spoiled("eps_r", (0, 0), np.inf), ValueError, "eps_r[0, 0] is inf"),
        (spoiled("sigma", (1, 2), -1e-3), ValueError, "sigma[1, 2] is -0.001"),
        (spoiled("mu_r", (1, 2), -1), ValueError, "mu_r[1, 2] is -1"),
        (spoiled("currents", (0, 1, 5), np.inf), ValueError, "currents[0, 1, 5] is inf"),
        (spoiled("sources", (0, 1, 1), 12), ValueError, "sources[0, 1] is outside the grid: its y"),
        (spoiled("receivers", (0, 2, 0), -1), ValueError, "receivers[0, 2] is outside the grid"),
        ({"debye": [(1, 1e-9), (-1, 1e-9)]}, ValueError, "pole_strengths[1, 0, 0] is -1"),
        ({"debye": [(1, 0)]}, ValueError, "pole_times[0] is 0"),
        ({"debye": [(1, 1e-9)] * 17}, ValueError, "poles is 17"),
        ({"debye": (1, 1e-9)}, TypeError, "(strength, time) pairs"),
        ({"eps_r": np.ones(9)}, ValueError, "2 or 3 axes"),
        ({"eps_r": np.ones((9, 12), complex)}, TypeError, "real numbers"),
        ({"sigma": np.zeros(12)}, ValueError, "sigma has shape (12,)"),
        ({"sources": [[(1.5, 2), (1, 2)]]}, TypeError, "must hold integers"),
        ({"sources": [(1, 2), (1, 2)]}, ValueError, "[shots, points, 2]"),
        ({"currents": np.zeros(70)}, ValueError, "[1 shots, 2 sources, nt]"),
        ({"receivers": np.zeros((2, 1, 2), int)}, ValueError, "1 shots, but receivers 2"),
        ({"source_components": "x"}, ValueError, "must be ez, hx or hy in 2-D"),
        ({"receiver_components": "w"}, ValueError, "choose from ex, ey, ez"),
        ({"order": 3}, ValueError, "choose from 2, 4, 6, 8"),
        ({"order": 2**32 + 2}, ValueError, "order is 4294967298, outside"),
        ({"order": 2.0}, TypeError, "must be an integer"),
        ({"spacing": (0.01, 0)}, ValueError, "spacing along y is 0"),
        ({"spacing": (0.01,) * 3}, ValueError, "3 entries"),
        ({"spacing": {0.01, 0.02}}, TypeError, "not a set"),
        ({"pml": dict.fromkeys(range(4), 10)}, TypeError, "not a dict"),
        ({"conductors": np.full((9, 12), np.nan)}, ValueError, "conductors has a NaN"),
        ({"source_components": np.ma.masked_array(["z", "z"], [0, 1])}, TypeError, "masked"),
        ({"dt": np.nan}, ValueError, "dt is nan"),
        ({"dt": "1e-11"}, TypeError, "must be a number"),
        ({"pml": (1, 2, -1, 2)}, ValueError, "width at low y is -1"),
        ({"pml": (1, 2)}, ValueError, "pml has 2 entries"),
        ({"pml": wave.Layer(4, 1.0, 0.5)}, ValueError, "kappa must be from 1"),
        ({"pml": 10**5}, MemoryError, "this machine has"),
        ({"substeps": 0}, ValueError, "positive integer or 'auto'"),
        ({"substeps": "auto", "dt": 1.0}, ValueError, "substeps=4096"),
        ({"dtype": np.float16}, TypeError, "float32 or float64"),
    ],
)
def test_bad_arguments_are_named(changes, error, words):
    with pytest.raises(error, match=re.escape(words)):
        wave.simulate(**rich(2) | changes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("cell", [0, 255, 256, 599])
def test_one_odd_cell_is_found_wherever_it_lies(dtype, cell):
    def problem(value):
        eps_r = np.full((30, 20), 4, dtype)
        eps_r.flat[cell] = value
        point = [[(1, 1)]]
        return wave.Problem(
            eps_r, spacing=0.01, dt=1e-12, sources=point, receivers=point, currents=[[[1.0]]]
        )

    assert problem(1).max_dt == problem(4).max_dt / 2
    for value in (np.nan, 0, 1e13):
        with pytest.raises(ValueError, match=re.escape(f"eps_r[{cell // 20}, {cell % 20}] is")):
            problem(value)


def test_an_unstable_dt_is_refused_with_the_largest_stable_one():
    arguments = rich(3, order=6, dt=5e-11)
    with pytest.raises(ValueError, match="largest stable dt") as refusal:
        wave.simulate(**arguments)
    limit = float(re.search(r"stable dt is (\S+) s", str(refusal.value))[1])
    assert wave.Problem(**arguments | {"dt": limit}).max_dt == limit
    with pytest.raises(ValueError, match="largest stable dt"):
        wave.Problem(**arguments | {"dt": np.nextafter(limit, 1)})
    assert wave.Problem(**arguments, substeps="auto").substeps == np.ceil(5e-11 / limit) > 1
    slower = arguments | {"mu_r": 4 * arguments["mu_r"], "dt": limit}
    assert wave.Problem(**slower).max_dt == 2 * limit


def test_too_few_cells_per_wavelength_warn_at_the_callers_line():
    arguments = rich(2, currents=[[wave.ricker(1e9, 400, 1e-11)] * 2], mu_r=None, debye=[])
    arguments["eps_r"][:] = 16
    with pytest.warns(wave.SamplingWarning, match="6.7 cells per wavelength") as caught:
        wave.simulate(**arguments)
    assert caught[0].filename == __file__
    wave.simulate(**arguments | {"order": 4})


def test_any_layout_or_type_of_array_gives_the_same_bits():
    arguments = rich(3, dtype=np.float32)
    expected = wave.simulate(**arguments)
    odd = {
        "eps_r": np.asfortranarray(arguments["eps_r"]).astype(">f4"),
        "sigma": np.repeat(arguments["sigma"], 2, axis=1)[:, ::2],
        "conductors": 5 * arguments["conductors"].astype(int),
        "sources": arguments["sources"].astype(np.uint8),
        "currents": arguments["currents"].tolist(),
        "receiver_components": [["Ez", "X", "ey"]],
    }
    assert_same_bits(wave.simulate(**arguments | odd), expected)
    assert isobit.last_run().formula == "maxwell_3d" and expected.dtype == np.float32


@pytest.mark.parametrize(
    ("shots", "sources", "receivers", "nt"),
    [(0, 1, 1, 5), (2, 0, 1, 5), (2, 1, 0, 5), (2, 1, 1, 0)],
)
@pytest.mark.parametrize("storage", ["memory", "checkpoints", "disk"])
def test_an_empty_survey_gives_zeros(shots, sources, receivers, nt, storage):
    survey = {
        "sources": np.zeros((shots, sources, 2), int),
        "receivers": np.zeros((shots, receivers, 2), int),
        "currents": np.ones((shots, sources, nt)),
    }
    op = wave.linearize(**rich(2, **survey), storage=storage)
    for traces in (op.traces, op.problem.run().traces, op.jvp(eps_r=1, currents=1)):
        assert traces.shape == (shots, receivers, nt) and not traces.any()
    assert not op.vjp(1).eps_r.any()


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("substeps", [1, 2])
@pytest.mark.filterwarnings("ignore::isobit.wave.SamplingWarning")
def test_a_resumed_run_has_the_same_bits(axes, dtype, substeps):
    arguments = rich(axes, shots=2, dtype=dtype, substeps=substeps)
    arguments["currents"][..., :25] *= np.r_[np.zeros(3), np.geomspace(1e-30, 1, 22)]
    problem = wave.Problem(**arguments)
    whole = problem.run(snapshots=[60], keep_state=True)
    for cut in (0, 2, 14, 50):
        first = problem.run(stop=cut, keep_state=True)
        rest = problem.run(start=cut, state=first.state.tobytes(), snapshots=[60], keep_state=True)
        assert_same_bits(np.concatenate([first.traces, rest.traces], axis=2), whole.traces)
        assert_same_bits(rest.snapshots["ez"], whole.snapshots["ez"])
        assert_same_bits(rest.state, whole.state)
    if substeps == 1:  # then neither part needs the other's currents
        early = wave.Problem(**arguments | {"currents": arguments["currents"][..., :14]})
        late = wave.Problem(**arguments | {"currents": arguments["currents"][..., 14:]})
        traces = late.run(state=early.run(keep_state=True).state).traces
        assert_same_bits(traces, whole.traces[..., 14:])


def test_a_state_of_format_1_opens():
    """A model of one cell, with bare walls: a grid of 2 x 2, whose last node is the cell."""
    header = struct.pack("<8s13q4d", b"isobitWV", 1, 8, 1, 0, 1, 1, *[0] * 7, 1, 1, 0, 2**-31)
    values = np.zeros(20)
    values[12 + 3] = 8  # Ez comes after Hx and Hy, each with its slab
    survey = {"sources": [[(0, 0)]], "receivers": [[(0, 0)]], "currents": [[[0.0]]]}
    problem = wave.Problem([[1.0]], spacing=1, dt=2**-31, pml=0, **survey)
    trace = problem.run(state=header + struct.pack("<q", 3) + values.tobytes()).traces.item()
    assert trace == pytest.approx((1 - 4 * (299792458 * 2**-31) ** 2) * 2**-31 / 8.8541878128e-12)


def test_a_foreign_or_damaged_state_is_refused():
    problem = wave.Problem(**rich(2))
    state = problem.run(keep_state=True).state.tobytes()
    damaged = {
        "not a state": b"",
        "format version 2": state[:8] + b"\2" + state[9:],
        f"has {len(state) - 1} bytes": state[:-1],
        "shot 0 is damaged": state[:-8] + struct.pack("d", np.nan),
    }
    for words, data in damaged.items():
        with pytest.raises(ValueError, match=words):
            problem.run(state=data)
    with pytest.raises(TypeError, match="state is a masked array"):
        problem.run(state=np.ma.masked_equal(np.frombuffer(state, np.uint8), 0))
    others = {"CPML width": {"pml": 3}, "dt": {"substeps": 2}, "precision": {"dtype": "f4"}}
    for words, changes in others.items():
        with pytest.raises(ValueError, match=f"another {words}"):
            wave.Problem(**rich(2) | changes).run(state=state)


def test_snapshots_hold_what_the_receivers_see():
    problem = wave.Problem(**rich(2, shots=2, substeps=2))
    result = problem.run(snapshots=range(0, 70, 9))
    assert_same_bits(result.snapshots["ez"][:, :, 2, 2], result.traces[:, 2, ::9])
    for bad, words in (({"snapshots": [3, 3]}, "must increase"), ({"snapshots": [70]}, "0 to 69")):
        with pytest.raises(ValueError, match=words):
            problem.run(**bad)
    with pytest.raises(ValueError, match="ez, hx or hy in 2-D"):
        problem.run(snapshots=[1], fields="hz")


def long_problem(shots, nt):
    points = np.full((shots, 1, 2), 5)
    survey = {"sources": points, "receivers": points, "currents": np.ones((shots, 1, nt))}
    return wave.Problem(np.ones((500, 500), np.float32), spacing=0.01, dt=1e-11, **survey)


@pytest.mark.parametrize("shots", [1, 3])
def test_progress_rises_and_ctrl_c_stops_a_run(shots):
    seen = []

    def watch(fraction):
        seen.append(fraction)
        if len(seen) == 3:
            threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()

    with isobit.progress(watch), pytest.raises(KeyboardInterrupt):
        long_problem(shots, 10**6).run()
    assert seen == sorted(seen) and 0 < seen[-1] < 1


def test_the_progress_bar_and_the_plots(capsys):
    from matplotlib.figure import Figure

    with wave.progress_bar(desc="survey"):
        traces = long_problem(2, 30).run().traces
    assert "survey: 100%" in capsys.readouterr().err
    left, right = Figure().subplots(1, 2)
    model = uniform((4, 3))
    wave.plot_model(model, (0.5, 2), sources=[[(1, 2)]], ax=left)
    assert left.images[0].get_extent() == [-0.25, 1.75, -1, 5]
    assert (left.images[0].get_array() == model.T).all()
    assert left.lines[0].get_xydata().tolist() == [[0.5, 4]]
    assert wave.plot_bscan(traces[:, 0], 1e-9, ax=right).get_ylim() == pytest.approx((30.5, 0.5))
    with pytest.raises(ValueError, match="traces\\[shot\\]"):
        wave.plot_bscan(traces, 1e-9)
    with pytest.raises(ValueError, match="two coordinates"):
        wave.plot_model(model, 1, receivers=[[(1, 2, 3), (3, 2, 1)]], ax=left)


def test_the_command_knows_both_propagators():
    assert "takes" in command("explain", "maxwell_3d", "f64", 9, 9, 9, 100, 2).stdout
    assert "NX NY NT SHOTS" in command("explain", "maxwell_tm", "f32", 9, status=2).stderr
    assert {"maxwell_tm", "maxwell_3d"} <= set(re.findall(r"\w+", command("info").stdout))


@pytest.mark.parametrize(("propagator", "axes"), [("maxwell_tm", 2), ("maxwell_3d", 3)])
def test_bound_functions_run_each_pass_on_plain_buffers(propagator, axes):
    survey = ("eps_r", "spacing", "dt", "sources", "receivers", "currents")
    given = {key: value for key, value in rich(axes).items() if key in survey}
    op = wave.linearize(**given, order=4, pml=3)
    values = given | {"substeps": 1, "pml": 3, "poles": 0, "shots": 1, "nt": 70, "storage": "auto"}
    values |= {"source_points": given["sources"], "sources": 2, "receivers": 3}
    values["receiver_points"] = native.tensor_to_ptr(given["receivers"])
    values["average"] = False
    for axis, size, step in zip("xyz", given["eps_r"].shape, given["spacing"], strict=False):
        values |= {"n" + axis: size, "d" + axis: step}

    def call(pass_name, accuracy=4, **buffers):
        names = native.backend_signature(propagator, pass_name)
        bound = native.get_backend_function(
            propagator, pass_name, accuracy, "f64", "cpu", "reference"
        )
        return bound(*((values | buffers).get(name) for name in names))

    traces, gradient = np.empty_like(op.traces), np.empty_like(given["eps_r"])
    call("forward", traces=traces)
    assert isobit.last_run().backend == "reference"
    assert_same_bits(traces, op.traces)
    kept = call("forward_with_storage", traces=traces)
    call("backward", linearization=kept, weights=traces, grad_sigma=gradient)
    assert_same_bits(gradient, op.vjp(op.traces).sigma)
    call("born", change_sigma=gradient, traces=traces)
    assert_same_bits(traces, op.jvp(sigma=gradient))
    with pytest.raises(ValueError, match="matching forward_with_storage"):
        call("backward", 2, linearization=kept, weights=traces)
    with pytest.raises(TypeError, match="traces is float32"):
        call("forward", traces=traces.astype("f4"))
    with pytest.raises(ValueError, match="eps_r is not contiguous"):
        call("forward", traces=traces, eps_r=given["eps_r"].T)
    with pytest.raises(TypeError, match="eps_r is a masked array"):
        call("forward", traces=traces, eps_r=np.ma.masked_less(given["eps_r"], 1.5))
    traces.flags.writeable = False
    with pytest.raises(ValueError, match="traces is read-only"):
        call("forward", traces=traces)


@pytest.mark.parametrize(
    ("position", "value", "part"),
    [
        (0, "acoustic", "propagator"),
        (1, "hessian", "pass"),
        (2, 3, "accuracy"),
        (3, np.float16, "dtype"),
        (4, "mps", "device"),
        (5, "sse", "variant"),
    ],
)
def test_the_unsupported_part_of_a_combination_is_named(position, value, part):
    words = ["maxwell_tm", "forward", 2, np.float32, "cpu", None]
    with pytest.raises(TypeError, match="takes, once each: eps_r, sigma"):
        native.get_backend_function(*words)()
    words[position] = value
    with pytest.raises(ValueError, match=f"unsupported {part}"):
        native.get_backend_function(*words)


def test_a_variant_that_cannot_run_here_is_refused():
    foreign = "neon" if isobit.hardware().architecture == "x86_64" else "avx2"
    with pytest.raises(isobit.BackendError, match="cannot run here"):
        native.get_backend_function("maxwell_3d", "born", 8, "float32", "cpu", foreign)
    if has_simd():
        assert native.get_backend_function("maxwell_3d", "born", 8, np.dtype("f4"), "cpu", "simd")


def test_pointers_and_contiguous_copies():
    array = uniform((3, 4))
    assert native.tensor_to_ptr(None) == 0 and native.ensure_contiguous(None) is None
    assert native.tensor_to_ptr(array[1]) == array.ctypes.data + 32
    assert native.ensure_contiguous(array) is array
    copy = native.ensure_contiguous(array.T)
    assert copy.flags.c_contiguous and (copy == array.T).all()
    with pytest.raises(TypeError, match="list has no address"):
        native.tensor_to_ptr([1.0])
