"""The derivatives, and where the backward pass keeps the field."""

import contextlib
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import DTYPES, assert_same_bits, python, uniform
from wave_support import ORDERS, misfit, rich, shot_of

import isobit
from isobit import wave

PARTS = ("eps_r", "sigma", "currents")
VARIANTS = [(2, {}), (2, {"substeps": 3}), (3, {}), (3, {"average": True, "substeps": 2})]


def gradient_of(arguments, **options):
    with wave.linearize(**arguments, **options) as op:
        return op.vjp(uniform(op.traces.shape))


def assert_same_gradient(got, expected):
    for part in PARTS:
        assert_same_bits(getattr(got, part), getattr(expected, part))


@pytest.mark.parametrize(("axes", "changes"), VARIANTS)
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.filterwarnings("ignore::isobit.wave.SamplingWarning")
def test_the_backward_pass_is_the_transpose_of_borns(axes, changes, order):
    arguments = rich(axes, shots=2, nt=200, order=order, **changes)
    arguments["currents"][0, :, :30] *= 1e-14  # so that the fields change their scale
    op = wave.linearize(**arguments)
    assert_same_bits(op.traces, wave.simulate(**arguments))
    weights = uniform(op.traces.shape)
    gradient = op.vjp(weights)
    directions = {part: uniform(arguments[part].shape, seed=1) for part in PARTS}
    for parts in (*zip(PARTS, strict=True), PARTS):
        forward = np.vdot(op.jvp(**{part: directions[part] for part in parts}), weights)
        backward = sum(np.vdot(getattr(gradient, part), directions[part]) for part in parts)
        assert backward == pytest.approx(forward, rel=1e-11)


@pytest.mark.parametrize(("axes", "changes"), VARIANTS)
@pytest.mark.parametrize("order", ORDERS)
def test_gradients_match_finite_differences_in_edge_cells_too(axes, changes, order):
    arguments = rich(axes, order=order, **changes)
    op = wave.linearize(**arguments)
    weights = uniform(op.traces.shape)
    gradient = op.vjp(weights)
    fixed = arguments | {"pml": op.pml, "substeps": op.substeps}
    cells = [(0,) * axes, (-1,) * axes, (2,) * axes, (0, 2, 3)[:axes], (1, -1, 0)[:axes]]
    for part, places in (("eps_r", cells), ("sigma", cells), ("currents", [(0, 0, 0), (0, 1, 30)])):
        for place in places:
            step = np.zeros(arguments[part].shape)
            step[place] = 1e-5 if part == "sigma" else 1e-4
            ahead, behind = (
                wave.simulate(**fixed | {part: arguments[part] + sign * step}) for sign in (1, -1)
            )
            slope = np.vdot(ahead - behind, weights) / (2 * step[place])
            assert getattr(gradient, part)[place] == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize(
    ("residual", "current"), [(1e-20, 1), (1, 1e-20), (1e20, 1e-30), (1, 1e25)]
)
def test_f32_derivatives_are_right_at_any_scale(axes, residual, current):
    arguments = rich(axes)
    arguments["currents"] *= current
    exact, single = (wave.linearize(**arguments, dtype=dtype) for dtype in DTYPES[::-1])
    weights = residual * uniform(exact.traces.shape)
    assert misfit(single.traces[0], exact.traces[0]) < 1e-5
    for part in PARTS:
        got, expected = (getattr(op.vjp(weights), part)[None] for op in (single, exact))
        assert misfit(got, expected) < 1e-5
    assert misfit(single.jvp(eps_r=residual), exact.jvp(eps_r=residual)) < 1e-4


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_storage_gives_the_same_bits(axes, dtype):
    arguments = rich(axes, shots=3, nt=150, dtype=dtype)
    exact, rounded = (gradient_of(arguments, storage="memory", bf16=it) for it in (False, True))
    for storage in ("checkpoints", "DISK"):
        assert_same_gradient(gradient_of(arguments, storage=storage), exact)
        assert_same_gradient(gradient_of(arguments, storage=storage, bf16=True), rounded)
    assert 1e-5 < misfit(rounded.eps_r[None], exact.eps_r[None]) < 1e-2


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_batch_is_its_shots_added_in_order(axes, threads):
    arguments = rich(axes, shots=3, dtype=np.float32)
    arguments["currents"][1] *= 1e-3
    with isobit.using(threads=threads):
        batch = wave.linearize(**arguments)
        gradient = batch.vjp(batch.traces)
    with isobit.using(backend="reference"):
        shots = [wave.linearize(**shot_of(arguments, shot)) for shot in range(3)]
        parts = [op.vjp(op.traces) for op in shots]
    assert_same_bits(batch.traces, np.concatenate([op.traces for op in shots]))
    assert_same_bits(gradient.currents, np.concatenate([it.currents for it in parts]))
    assert_same_bits(gradient.eps_r, sum(it.eps_r for it in parts))
    assert_same_bits(gradient.sigma, sum(it.sigma for it in parts))


def test_a_linearization_is_unchanged_by_its_inputs_threads_and_backends():
    arguments = rich(2, shots=2)
    op = wave.linearize(**arguments, storage="disk")
    expected, scattered = op.vjp(op.traces), op.jvp(eps_r=1)
    for key in ("eps_r", "sigma", "currents", "sources"):
        arguments[key][...] = 3
    with ThreadPoolExecutor(3) as pool:
        for gradient in pool.map(op.vjp, [op.traces] * 3):
            assert_same_gradient(gradient, expected)
    with isobit.using(backend="reference"):
        assert_same_gradient(op.vjp(op.traces), expected)
    assert_same_bits(op.jvp(eps_r=1), scattered)
    assert_same_bits(pickle.loads(pickle.dumps(op.problem)).run().traces, op.traces)
    with pytest.raises(TypeError, match="send its problem"):
        pickle.dumps(op)


def test_auto_takes_the_first_storage_that_fits():
    arguments = rich(2, nt=3000, shots=2)
    sizes = {"shots": 2, "sources": 2, "receivers": 3, "poles": 2, "magnetic": True}
    sizes |= {"dtype": np.float64, "pml": arguments["pml"]}
    with isobit.using(threads=1):
        for storage in ("memory", "checkpoints", "disk"):
            needs = wave.estimate_memory((9, 12), 3000, storage=storage, **sizes)
            assert wave.linearize(**arguments, budget=needs.gradient_bytes).needs == needs
            assert (needs.disk_bytes > 0) == (storage == "disk")
        with pytest.raises(MemoryError, match=f"at least {needs.gradient_bytes} bytes"):
            wave.linearize(**arguments, budget=needs.gradient_bytes - 1)
        with pytest.raises(MemoryError, match="over the budget"):
            wave.linearize(**arguments, storage="memory", budget=float(needs.gradient_bytes))


def test_without_a_budget_only_a_small_recording_is_kept_whole():
    assert wave.estimate_memory((200, 200), 1000).storage == "memory"
    assert wave.estimate_memory((200, 200), 2000).storage == "checkpoints"
    assert wave.estimate_memory((200, 200), 2000, budget=10**9).storage == "memory"


def test_estimates_pass_32_bits_and_checkpoints_grow_as_a_square_root():
    def size(nt, storage):
        return wave.estimate_memory((2000,) * 3, nt, storage=storage).gradient_bytes

    assert 1 < size(10**5, "memory") / (2020**3 * 12 * 10**5) < 1.02
    assert 9 < size(10**6, "checkpoints") / size(10**4, "checkpoints") <= 10
    assert not wave.estimate_memory((2000,) * 3, 1000).fits
    with pytest.raises(ValueError, match="2\\^62 bytes"):
        size(2**40, "memory")


def open_files(folder):
    names = []
    for entry in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(os.readlink(entry))
    return [name for name in names if name.startswith(str(folder))]


def test_the_temporary_file_has_no_name_and_goes_with_the_run(tmp_path, need):
    need(Path("/proc/self/fd").exists(), "/proc")
    op = wave.linearize(**rich(2), storage="disk", folder=tmp_path)
    assert len(open_files(tmp_path)) == 1 and not list(tmp_path.iterdir())
    op.close()
    assert not open_files(tmp_path)
    with pytest.raises(ValueError, match="closed"):
        op.vjp(op.traces)
    with pytest.raises(OSError, match=r"No such file.*absent"):
        wave.linearize(**rich(2), storage="disk", folder=tmp_path / "absent")
    with isobit.progress(lambda _: 1 / 0), isobit.using(backend="reference"):
        with pytest.raises(ZeroDivisionError):
            wave.linearize(**rich(2, nt=50_000), storage="disk", folder=tmp_path)
        assert not open_files(tmp_path)


@pytest.mark.parametrize(("early", "words"), [(True, "no space"), (False, "temporary file failed")])
def test_a_disk_that_is_full_or_fills_up_is_a_clean_error(tmp_path, early, words):
    code = f"""
import resource, isobit, wave_support
def fill(_=0): resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
if {early}: fill()
with isobit.progress(fill), isobit.using(backend="reference"):
    isobit.wave.linearize(**wave_support.rich(2, nt=50_000), storage="disk")
"""
    failed = python(code, status=1, cwd=Path(__file__).parent, env={"TMPDIR": str(tmp_path)})
    last = failed.stderr.splitlines()[-1]
    assert last.startswith("OSError") and words in last and not list(tmp_path.iterdir())
