"""`executor=` on a real cluster on loopback, whose workers differ and die."""

import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from executor_support import assert_as_if_local, barcodes, resumed_runs, shots, tiles
from support import assert_same_bits, has_simd, uniform
from wave_support import rich

import isobit
from isobit import topology, wave
from isobit._executor import run_tasks, task_settings

pytestmark = pytest.mark.filterwarnings("ignore::isobit.wave.SamplingWarning")

ANY_PORT = "127.0.0.1:0"
VARIABLES = [  # two of these workers are killed
    {"ISOBIT_ISA": "scalar"},
    {"ISOBIT_ISA": "avx2"},
    {"ISOBIT_ISA": "avx512", "ISOBIT_FIDELITY": "envelope"},
]


@pytest.fixture(scope="module")
def workers():
    """Each one's process, by its id."""
    processes = {}
    yield processes
    for process in processes.values():
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def client(need_module, workers, tmp_path_factory):
    distributed = need_module("distributed")
    folder = tmp_path_factory.mktemp("dask")
    with (
        distributed.LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            scheduler_kwargs={"dashboard": False, "dashboard_address": ANY_PORT},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        words = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        words += ["--host=127.0.0.1", "--no-dashboard", f"--dashboard-address={ANY_PORT}"]
        words += ["--nthreads=1", "--no-nanny", f"--local-directory={folder}"]
        for variables in VARIABLES:
            process = subprocess.Popen(words, env=os.environ | variables, cwd=Path(__file__).parent)
            workers[process.pid] = process
        client.wait_for_workers(len(VARIABLES), timeout=120)
        yield client


@pytest.fixture
def on_submit(client, monkeypatch):
    """on_submit(action) calls action(futures so far) after each. The first is the inputs'."""

    def install(action):
        submit, futures = client.submit, []

        def watched(*call, **options):
            futures.append(submit(*call, **options))
            action(futures)
            return futures[-1]

        monkeypatch.setattr(client, "submit", watched)

    return install


def kill(client, workers, address):
    process = workers[client.run(os.getpid, workers=[address])[address]]
    process.kill()
    process.wait()


def tasks_left(client):
    for _ in range(600):
        if not (count := client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))):
            break
        time.sleep(0.05)
    return count


@pytest.mark.parametrize(
    "call",
    [barcodes, *(pytest.param(it, marks=pytest.mark.long) for it in (shots, resumed_runs, tiles))],
)
def test_results_have_the_bits_of_a_local_run(client, call):
    assert_as_if_local(call, client)
    assert tasks_left(client) == 0


def test_every_worker_takes_part_with_its_own_cap_and_the_callers_fidelity(client, tmp_path):
    count = len(client.nthreads())

    def work(inputs, part):
        (tmp_path / str(os.getpid())).touch()
        for _ in range(600):
            if len(os.listdir(tmp_path)) < count:
                time.sleep(0.05)
        topology.distances(inputs)
        return os.getpid(), isobit.last_run().isa, task_settings()["fidelity"]

    found = []
    run_tasks(client, work, uniform((50, 3)), range(2 * count), lambda _, it: found.append(it))
    processes, isas, fidelities = map(set, zip(*found, strict=True))
    assert len(processes) == count and fidelities == {"identical"}
    assert len(isas) > 1 or not has_simd()


def test_large_inputs_reach_the_scheduler_once_and_with_no_warning(client, monkeypatch):
    submit, sizes = client.submit, []

    def measured(*call, **options):
        sizes.append(len(pickle.dumps(call)))
        return submit(*call, **options)

    monkeypatch.setattr(client, "submit", measured)
    x, y = uniform((2, 300)), uniform((5000, 300))
    assert_same_bits(topology.distances(x, y, executor=client), topology.distances(x, y))
    assert sizes[0] > y.nbytes > 10**7 and len(sizes) > 16 and max(sizes[1:]) < 2000


def test_an_error_surfaces_and_leaves_no_task(client, on_submit):
    seen = []
    on_submit(lambda futures: seen.append(futures[-1]))
    clouds = [np.full((3, 2), np.nan), *[uniform((30, 2))] * 99]
    with pytest.raises(ValueError, match=r"(?s)has a NaN.*In cloud 0 of"):
        topology.rips_batch(clouds, executor=client)
    assert seen[0].cancelled() and tasks_left(client) == 0


@pytest.mark.long
def test_a_clients_own_executor_serves_too(client):
    x = uniform((30, 400))
    got = topology.distances(x, executor=client.get_executor())
    assert_same_bits(got, topology.distances(x))


def test_a_worker_dies_in_the_middle_of_a_gradient(client, workers, on_submit):
    def kill_a_busy_worker(futures):
        if len(futures) == 11:
            busy = client.processing()
            kill(client, workers, max(busy, key=lambda address: len(busy[address])))

    before, arguments = len(client.nthreads()), rich(2, shots=20, dtype=np.float32)
    local, apart = (wave.linearize(**arguments, executor=it) for it in (None, client))
    on_submit(kill_a_busy_worker)
    got, expected = apart.vjp(apart.traces), local.vjp(local.traces)
    for name in ("eps_r", "sigma", "currents"):
        assert_same_bits(getattr(got, name), getattr(expected, name))
    assert len(client.nthreads()) == before - 1


def test_the_only_worker_with_the_inputs_dies(client, workers, on_submit):
    def lose_the_inputs(futures):
        if len(futures) == 1:
            futures[0].exception()  # waits
            ((holder,),) = client.who_has(futures).values()
            kill(client, workers, holder)

    before, x = len(client.nthreads()), uniform((90, 4))
    on_submit(lose_the_inputs)
    assert_same_bits(topology.distances(x, executor=client), topology.distances(x))
    assert len(client.nthreads()) == before - 1
