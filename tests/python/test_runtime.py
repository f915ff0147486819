"""Settings, variables, the record of the last run, and the questions about backends."""

import ctypes.util
import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import command, gemm_reason, has_simd, native_backends, python, uniform

import isobit

A = uniform((200, 200), np.float32)


def backend_used():
    isobit.matmul(A, A)
    return isobit.last_run().backend


def test_using_nests_restores_and_stays_on_its_thread():
    usual = backend_used()
    with pytest.raises(KeyError), isobit.using(backend="Reference"):
        with isobit.using(threads=2):
            assert backend_used() == "reference"
        with isobit.using(backend="auto"):
            assert backend_used() == usual
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(isobit.last_run).result() is None
            assert pool.submit(backend_used).result() == usual
        raise KeyError
    assert backend_used() == usual


def test_last_run_says_what_ran(need):
    need(has_simd(), "a CPU with FMA")
    with isobit.using(threads=3):
        isobit.matmul(A, A)
    isa = isobit.hardware().isas[-1]
    assert isobit.last_run() == isobit.Run("gemm", "f32", "simd", isa, 3, "identical")


@pytest.mark.parametrize(
    ("settings", "error", "words"),
    [
        ({"backend": "gpu"}, ValueError, "choose from auto, reference, simd"),
        ({"backend": "simd\0x"}, ValueError, "unknown backend"),
        ({"isa": 2}, TypeError, "isa must be a string"),
        ({"threads": 0}, ValueError, "threads is 0"),
        ({"threads": 2**64 + 1}, ValueError, "outside 1 to 1024"),
        ({"threads": 1.5}, TypeError, "integer"),
    ],
)
def test_bad_settings(settings, error, words):
    with pytest.raises(error, match=words), isobit.using(**settings):
        pass


def test_a_named_backend_fails_with_its_gates_and_leaves_out():
    out = np.ones_like(A)
    with isobit.using(backend="simd", isa="scalar"):
        assert isobit.explain("rips", "f32", (9, 1)).backend == "simd"  # it needs no vectors
        assert isobit.explain("gemm", "f32", (1, 1, 1)).backend is None
        with pytest.raises(isobit.BackendError, match="override"):
            isobit.matmul(A, A)
        with pytest.raises(isobit.BackendError, match="override"):
            isobit.matmul(A, A, out=out)
    assert (out == 1).all()


@pytest.mark.linux
def test_avx_runs_only_where_envelope_is_allowed(need):
    need("avx" in isobit.hardware().isas, "AVX")
    with isobit.using(isa="avx"):
        assert gemm_reason("simd", (9, 9, 9)).startswith("fidelity")
        identical = isobit.matmul(A, A)
        assert isobit.last_run().backend == "reference"
        with isobit.using(fidelity="envelope"):
            loose = isobit.matmul(A, A)
    assert (isobit.last_run().isa, isobit.last_run().fidelity) == ("avx", "envelope")
    assert 0 < np.abs(loose - identical).max() < 1e-5


def test_python_and_the_command_give_the_same_answers():
    info = json.loads(command("info", "--json").stdout)
    profile = {**vars(isobit.hardware()), "devices": list(map(vars, isobit.hardware().devices))}
    assert info["profile"] == json.loads(json.dumps(profile))
    assert info["build"]["version"] == isobit.__version__
    for name, backend in native_backends().items():
        assert info["backends"][name]["status"] == backend.status
        assert len(info["backends"][name]["paths"]) == len(backend.paths)
        offered = backend.dispatch == "offered" and backend.coverage("gemm") is not None
        assert (name in info["chains"]["gemm"]) == offered
    assert isobit.backends()["simd"].serves("gemm", "f64")
    explained = command("explain", "gemm", "F64", 3, 4, 5).stdout
    assert explained == f"{isobit.explain('gemm', 'f64', (3, 4, 5))}\n"


@pytest.mark.parametrize("shape", [(1, 2), (1, 2, -3), (1, 2, 2**64 + 1)])
def test_explain_refuses_bad_shapes(shape):
    with pytest.raises(ValueError):
        isobit.explain("gemm", "f32", shape)


def settings_under(**variables):
    result = command("info", "--json", env={"OMP_NUM_THREADS": "", **variables})
    return json.loads(result.stdout)["settings"], result.stderr


def test_variables_in_any_letter_case():
    assert settings_under(
        ISOBIT_BACKEND="REFERENCE",
        isobit_isa="Avx2",
        ISOBIT_THREADS="5",
        ISOBIT_FIDELITY="Envelope",
    ) == ({"backend": "reference", "isa": "avx2", "threads": 5, "fidelity": "envelope"}, "")


def test_omp_num_threads_counts_only_without_isobit_threads():
    assert settings_under(OMP_NUM_THREADS="6,2")[0]["threads"] == 6
    assert settings_under(OMP_NUM_THREADS="6", ISOBIT_THREADS="3")[0]["threads"] == 3


@pytest.mark.parametrize("name", ["BACKEND", "ISA", "THREADS", "FIDELITY", "TRACE"])
@pytest.mark.parametrize("value", ["%s%n", "-1", "99999999999999999999"])
def test_a_bad_variable_warns_once_and_acts_as_the_default(name, value):
    settings, warning = settings_under(**{f"ISOBIT_{name}": value})
    assert settings == settings_under()[0]
    assert warning.startswith(f"isobit: ignoring ISOBIT_{name}={value}: ")
    assert warning.count("\n") == 1


def test_the_trace_has_a_line_a_call_and_is_off_by_default():
    code = "import isobit; [isobit.matmul([[1.0, 2, 3]], [[1.0, 2]] * 3) for _ in 'ab']"
    assert python(code).stderr == ""
    line = "isobit: gemm f64 1x2x3: backend=reference isa=scalar threads=1 fidelity=identical\n"
    assert python(code, env={"ISOBIT_TRACE": "On", "ISOBIT_ISA": "scalar"}).stderr == 2 * line


def test_affinity_limits_the_cores(need):
    need(hasattr(os, "sched_setaffinity"), "CPU affinity")
    python("""
import os, isobit
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
assert isobit.hardware().cores == 1
""")


def test_a_pinned_first_caller_does_not_confine_the_pool(need):
    need(hasattr(os, "sched_setaffinity") and isobit.hardware().cores > 1, "two cores")
    python("""
import os, threading, numpy as np, isobit
everywhere, before = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))
def pinned():
    before.add(str(threading.get_native_id()))
    os.sched_setaffinity(0, [min(everywhere)])
    isobit.matmul(np.ones((300, 300)), np.ones((300, 300)))
thread = threading.Thread(target=pinned)
thread.start()
thread.join()
assert isobit.hardware().cores > 1
for helper in set(os.listdir("/proc/self/task")) - before:
    while os.sched_getaffinity(int(helper)) != everywhere:
        pass
""")


def test_idle_threads_go_to_sleep(need):
    need(os.path.isdir("/proc/self/task") and has_simd(), "/proc, and a CPU with FMA")
    python("""
import os, time, numpy as np, isobit
before = set(os.listdir("/proc/self/task"))
with isobit.using(threads=3):
    isobit.matmul(np.ones((300, 300)), np.ones((300, 300)))
helpers = set(os.listdir("/proc/self/task")) - before
assert len(helpers) == 2
while any(open(f"/proc/self/task/{t}/stat").read().split()[2] != "S" for t in helpers):
    time.sleep(0.01)
""")


@pytest.mark.linux
@pytest.mark.parametrize("variable", ["OMP_PROC_BIND=true", "OMP_PLACES=threads"])
@pytest.mark.parametrize("first", ["", "isobit.hardware()"])
def test_a_bound_openmp_runtime_does_not_confine_the_pool(need, variable, first):
    """libgomp pins the main thread as it loads, as it does in `import torch`."""
    need(isobit.hardware().cores > 1 and ctypes.util.find_library("gomp"), "two cores and libgomp")
    code = f"""
import ctypes, os, time, numpy, isobit
everywhere, before = os.sched_getaffinity(0), set(os.listdir("/proc/self/task"))
{first}
ctypes.CDLL("libgomp.so.1")
assert os.sched_getaffinity(0) < everywhere
assert isobit.hardware().cores == {isobit.hardware().cores}
isobit.exp(numpy.ones(1 << 20))
helper = min(set(os.listdir("/proc/self/task")) - before)
# Until it sleeps, a helper may narrow its own mask for a moment, to leave the caller's CPU.
while open(f"/proc/self/task/{{helper}}/stat").read().split()[2] != "S":
    time.sleep(0.01)
assert os.sched_getaffinity(int(helper)) == everywhere
"""
    python(code, env=dict([variable.split("=")]))


@pytest.mark.linux
def test_openmp_places_do_not_widen_a_process_that_was_confined(need):
    need(ctypes.util.find_library("gomp"), "libgomp")
    code = """
import ctypes, os, isobit
os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
ctypes.CDLL("libgomp.so.1")
assert isobit.hardware().cores == 1
"""
    python(code, env={"OMP_PROC_BIND": "true"})
