"""`executor=` with the executors of concurrent.futures."""

import concurrent.futures as futures
import multiprocessing
import pickle
import random
import re
import signal
import tempfile
import threading
import time
import tracemalloc

import numpy as np
import pytest
from executor_support import CALLS, assert_as_if_local, derivatives
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DTYPES, ROOT, assert_same_bits, python, uniform
from wave_support import rich, shot_of

import isobit
from isobit import topology, wave
from isobit._executor import run_tasks, task_settings
from isobit.topology import _tiles

pytestmark = pytest.mark.filterwarnings("ignore::isobit.wave.SamplingWarning")


class Shuffling(futures.Executor):
    """Takes tasks and results through pickles, and finishes those that wait in a random order."""

    def __init__(self, slots=3):
        self._max_workers, self.waiting, self.random = slots, [], random.Random(0)

    def submit(self, *call):
        future = futures.Future()
        self.waiting.append((future, pickle.dumps(call)))
        return future

    def finish_one(self, share):
        future, call = self.waiting.pop(self.random.randrange(len(self.waiting)))
        function, *arguments = pickle.loads(call)
        future.set_result(pickle.loads(pickle.dumps(function(*arguments))))


class Counting(futures.Executor):
    """Another executor in a class that isobit does not know."""

    def __init__(self, inner):
        self.inner, self.sent = inner, []

    def submit(self, *call):
        self.sent.append(len(pickle.dumps(call)))
        return self.inner.submit(*call)


@pytest.fixture(scope="module")
def threads():
    with futures.ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.fixture(scope="module")
def processes():
    with futures.ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture
def shuffling(monkeypatch):
    """It works whenever the caller waits."""
    executor = Shuffling()
    monkeypatch.setattr("isobit._executor.progress_reporter", lambda: executor.finish_one)
    return executor


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("kind", ["threads", "processes", "shuffling"])
def test_results_have_the_bits_of_a_local_run(call, kind, request):
    assert_as_if_local(call, request.getfixturevalue(kind))


@pytest.mark.parametrize("shots", [0, 1, 20])
def test_gradients_of_any_number_of_shots(shuffling, shots):
    empty = {"receivers": np.zeros((0, 3, 2), int)} if shots == 0 else {}
    assert_as_if_local(derivatives, shuffling, shots=shots, storage="disk", **empty)


def test_gradients_that_overflow_have_the_canonical_nan(threads):
    def overflowing(executor):
        arguments = rich(2, shots=4, dtype=np.float32)
        op = wave.linearize(**arguments, executor=executor)
        gradient = op.vjp(uniform(op.traces.shape) * 3e38)
        assert np.isnan(gradient.eps_r).any()
        return [gradient.eps_r, gradient.sigma]

    assert_as_if_local(overflowing, threads)


def test_gradients_are_added_in_the_standard_rounding_mode():
    code = """
import concurrent.futures, ctypes.util, platform
import numpy as np
from support import assert_same_bits
from wave_support import rich
from isobit import wave

arguments = rich(2, shots=5, dtype=np.float32)
pool = concurrent.futures.ThreadPoolExecutor(2)
local, apart = (wave.linearize(**arguments, executor=it) for it in (None, pool))
upward = 0x800 if platform.machine() == "x86_64" else 0x400000
assert ctypes.CDLL(ctypes.util.find_library("m")).fesetround(upward) == 0
assert_same_bits(apart.vjp(local.traces).eps_r, local.vjp(local.traces).eps_r)
"""
    python(code, cwd=ROOT / "tests" / "python")


@settings(max_examples=30)
@given(
    sizes=st.tuples(st.integers(0, 40), st.integers(0, 40), st.sampled_from([0, 1, 3, 100])),
    dtypes=st.tuples(st.sampled_from(DTYPES), st.sampled_from(DTYPES)),
    metric=st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "cosine"]),
    odd=st.sampled_from([0, 1e-40, np.inf, -np.nan]),
)
def test_tiles_of_any_shape(threads, sizes, dtypes, metric, odd):
    x, y = (uniform((sizes[k], sizes[2]), dtypes[k], k) for k in range(2))
    radius = np.median(np.r_[0, np.nan_to_num(topology.distances(x, y, metric)).ravel()])
    spoiled = x.copy()
    spoiled[::7] = odd

    def call(executor):
        options = {"metric": metric, "executor": executor}
        return [
            topology.distances(spoiled, **options),
            topology.distances(spoiled, y, **options),
            topology.distances(spoiled, condensed=True, **options),
            *topology.edges(x, radius, **options),
            *topology.edges(x, radius, y=x, **options),
            *topology.edges(x, radius, y=y, **options),
        ]

    assert_as_if_local(call, threads)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shapes", [[(2000, 2)], [(2000, 2), (2000, 2)], [(1, 1), (4 * 10**6, 1)]])
def test_tiles_take_little_beside_the_result(threads, monkeypatch, shapes):
    monkeypatch.setattr(_tiles, "MAX_TILE_ELEMENTS", 2**14)
    clouds = [uniform(shape, np.float32) for shape in shapes]
    assert peak_bytes(lambda: topology.distances(*clouds, executor=threads)) < 17 * 10**6


def test_a_slow_first_task_holds_back_only_a_few_results(threads):
    begun, taken = [], []

    def work(inputs, part):
        begun.append(part)
        time.sleep(0 if part else 0.2)
        return len(begun)

    run_tasks(threads, work, None, range(50), lambda *result: taken.append(result), in_order=True)
    assert [part for part, _ in taken] == list(range(50))
    assert all(count <= part + 4 for part, count in taken)


def test_processes_map_the_inputs_from_a_file_that_then_goes(processes, monkeypatch, tmp_path):
    sent, submit = [], processes.submit

    def counting(*call):
        sent.append((len(pickle.dumps(call)), [it.stat().st_size for it in tmp_path.iterdir()]))
        return submit(*call)

    monkeypatch.setattr(processes, "submit", counting)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    x = uniform((100, 2000))[:, ::2]
    assert_same_bits(topology.distances(x, executor=processes), topology.distances(x))
    assert len(sent) >= 16
    assert all(size < 1000 and x.nbytes < file < x.nbytes + 1000 for size, (file,) in sent)
    with pytest.raises(MemoryError):
        topology.edges(x, 99, memory_limit=999, executor=processes)
    assert not list(tmp_path.iterdir())


def test_other_executors_are_sent_the_inputs_when_they_ask():
    with futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for seed in range(2):
            executor, x = Counting(pool), uniform((100, 1000), seed=seed)
            assert_same_bits(topology.distances(x, executor=executor), topology.distances(x))
            *others, largest = sorted(executor.sent)
            assert len(others) > 100 and max(others) < 1000 and largest > x.nbytes


def test_workers_that_each_lack_the_inputs_all_get_them(processes):
    x = uniform((100, 1000))
    assert_same_bits(topology.distances(x, executor=Counting(processes)), topology.distances(x))


def test_tasks_run_with_the_callers_settings_on_one_thread(threads):
    def settings_in_a_task():
        found = []
        run_tasks(threads, lambda *_: task_settings(), None, [0], lambda _, it: found.append(it))
        return found[0]

    plain = {"backend": None, "isa": None, "threads": 1, "fidelity": "identical"}
    chosen = {"backend": "reference", "isa": "scalar", "threads": 3, "fidelity": "envelope"}
    with isobit.using(**chosen):
        assert settings_in_a_task() == chosen
    assert settings_in_a_task() == plain
    with isobit.using(backend="blas"), pytest.raises(isobit.BackendError):
        topology.distances(uniform((9, 2)), executor=threads)


def test_an_error_cancels_the_other_tasks():
    begun, gate = [], threading.Event()

    def work(inputs, part):
        begun.append(part)
        if part == 1:
            raise ZeroDivisionError
        gate.wait(60)

    with futures.ThreadPoolExecutor(2) as pool:
        with pytest.raises(ZeroDivisionError):
            run_tasks(pool, work, None, range(50), print)
        gate.set()
    assert set(begun) <= {0, 1, 2}


ENDLESS = {  # many minutes a shot
    "eps_r": np.ones((1500, 1500), np.float32),
    "spacing": 0.01,
    "dt": 1e-11,
    "sources": np.ones((9, 1, 2), int),
    "receivers": np.ones((9, 1, 2), int),
    "currents": np.ones((9, 1, 1000)),
    "substeps": 1000,
}


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_ctrl_c_stops_the_call_and_its_running_tasks(kind, request):
    pool = request.getfixturevalue(kind)
    pool.submit(int).result()
    main = threading.main_thread().ident
    threading.Timer(0.4, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        wave.simulate(**ENDLESS, executor=pool)
    assert pool.submit(int).result(timeout=60) == 0


def test_progress_rises_on_the_callers_thread_and_may_stop_the_call(threads):
    seen = []

    def watch(share):
        seen.append((share, threading.current_thread()))
        if share > 0.01:
            raise InterruptedError

    with isobit.progress(watch), pytest.raises(InterruptedError):
        run_tasks(threads, lambda *_: time.sleep(0.01), None, range(1000), lambda *_: None)
    assert [share for share, _ in seen] == sorted(share for share, _ in seen)
    assert seen[-1][0] < 1 and {thread for _, thread in seen} == {threading.current_thread()}


def test_progress_covers_a_whole_batch(monkeypatch):
    monkeypatch.setattr("isobit._executor._REPORT_SECONDS", 0)
    seen = []
    with isobit.progress(seen.append):
        topology.rips_batch([uniform((9, 2))] * 4)
    assert seen == sorted(seen) and {0.25, 0.5, 0.75} <= set(seen)


def test_errors_give_their_place_in_the_whole_call(processes):
    good, bad = uniform((50, 2)), uniform((50, 2))
    bad[41, 1] = np.nan
    with pytest.raises(ValueError, match="point 41 of x"):
        topology.edges(bad, 1, executor=processes)
    with pytest.raises(ValueError, match="point 41 of y"):
        topology.edges(good, 1, y=bad, executor=processes)
    with pytest.raises(ValueError, match=r"(?s)point 41 of x.*In cloud 33 of"):
        topology.rips_batch([good] * 33 + [bad, good], executor=processes)
    op = wave.linearize(**rich(2, shots=4), executor=processes)
    weights = op.traces.copy()
    weights[3, 1, 2] = np.nan
    with pytest.raises(ValueError, match=r"(?s)weights\[0, 1, 2\].*the call's shot 3"):
        op.vjp(weights)
    op.close()
    with pytest.raises(ValueError, match="closed"):
        op.vjp(op.traces)


def test_a_wrong_state_is_refused_as_in_a_local_run(threads):
    arguments = rich(2, shots=3)
    problem = wave.Problem(**arguments)
    state = problem.run(keep_state=True).state
    other_step = wave.Problem(**arguments | {"dt": 9e-12}).run(keep_state=True).state
    one_shot = wave.Problem(**shot_of(arguments, 0)).run(keep_state=True).state
    miscounted = state.copy()
    miscounted[24] = 2
    for wrong in (state[:-1], state[:9], state[::-1], other_step, one_shot, miscounted):
        with pytest.raises(ValueError) as local:
            problem.run(state=wrong)
        with pytest.raises(ValueError, match=re.escape(str(local.value))):
            problem.run(state=wrong, executor=threads)


def test_limits_hold_for_all_edges_and_for_one_shots_gradient(threads):
    x = uniform((2000, 2))
    size = 16 * len(topology.edges(x, 0.3).lengths)
    topology.edges(x, 0.3, memory_limit=size, executor=threads)
    with pytest.raises(MemoryError, match="the edges need more"):
        topology.edges(x, 0.3, memory_limit=size - 1, executor=threads)

    arguments = rich(2, shots=6) | {"storage": "memory"}
    needed = wave.linearize(**arguments, executor=threads).needs.gradient_bytes
    op = wave.linearize(**arguments, budget=needed, executor=threads)
    assert op.vjp(op.traces).eps_r.any()
    for executor, budget in ((threads, needed - 1), (None, needed)):
        with pytest.raises(MemoryError, match="budget"):
            wave.linearize(**arguments, budget=budget, executor=executor)


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("wrong", [4, 0, "threads", futures.ThreadPoolExecutor])
def test_what_is_no_executor_is_refused(call, wrong):
    with pytest.raises(TypeError, match="executor must be"):
        call(wrong)


def test_a_transformer_with_an_executor_can_be_cloned_and_pickled(threads, need_module):
    clone = need_module("sklearn.base").clone
    counting = Counting(threads)
    original = topology.RipsDiagrams(max_dim=2, executor=counting)
    cloned, loaded = clone(original), pickle.loads(pickle.dumps(original))
    assert (original.executor, cloned.executor, loaded.executor) == (counting, counting, None)
    clouds = [uniform((20, 3), seed=seed) for seed in range(3)]
    for it in (cloned, loaded):
        assert_same_bits(it.transform(clouds)[2][2], topology.rips(clouds[2], 2).diagrams[2])
    assert len(counting.sent) == 3


def test_a_batch_takes_sparse_distances(processes, need_module):
    sparse = need_module("scipy.sparse").csr_array(topology.distances(uniform((20, 2))))
    (got,) = topology.rips_batch([sparse], metric="precomputed", executor=processes)
    assert_same_bits(got.diagrams[1], topology.rips(sparse, metric="precomputed").diagrams[1])


def test_a_gradients_tasks_keep_their_field_as_the_caller_asked(threads, monkeypatch, tmp_path):
    keeping = {
        "storage": "disk",
        "budget": 2**30,
        "bf16": True,
        "folder": tmp_path,
        "on_host": True,
    }
    op = wave.linearize(**rich(2, shots=2), **keeping, executor=threads)
    seen, keeping_of = [], wave._gradient.keeping_of
    monkeypatch.setattr(
        wave._gradient, "keeping_of", lambda *it: seen.append(it) or keeping_of(*it)
    )
    op.vjp(op.traces)
    assert seen == [(*keeping.values(), ())] * 2
