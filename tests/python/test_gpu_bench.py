"""bench/gpu.py from end to end, on the stand-in GPU, and with stand-ins for its other tools."""

import json
import os
import re
import shutil
import sys
import tarfile
import types
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import BUILD, ROOT, STAND_INS, run, stand_in_gpu

TOOLS = ["memcheck", "initcheck", "synccheck", "racecheck"]
TARGETS = {
    "gemm": 0.8, "gemm_f64": 0.8, "matvec": 0.7, "mul_mm": 2, "mul_mm_bf16": 1, "fdtd": 0.7,
    "distances": 3,
}  # fmt: skip

# It runs the program only with RUNS set: that would repeat the step `verify`.
SANITIZER = """#!/bin/sh
[ "$1 $3" = "--tool --error-exitcode" ] || exit 9
tool=$2 status=$4
shift 4
if [ $tool = "$RUNS" ]; then "$@"; else cp "$(dirname "$6")/verify.json" "$6"; fi
if [ $tool = "$FINDS" ]; then echo "========= ERROR SUMMARY: 1 error"; exit $status; fi
"""

TORCH = """
import types
import numpy as np

__version__ = "stand-in"
cuda = types.SimpleNamespace(is_available=lambda: True)

def from_dlpack(array):
    assert array.__dlpack__(stream=1)
    return array.numpy()

def cdist(x, y, *, compute_mode):
    assert compute_mode == "donot_use_mm_for_euclid_dist"
    found = np.linalg.norm(x[:, None] - y, axis=2)
    return types.SimpleNamespace(numpy=lambda force: found)
"""


def variables_for(folder):
    (folder / "torch.py").write_text(TORCH)
    sanitizer = folder / "compute-sanitizer"
    sanitizer.write_text(SANITIZER)
    sanitizer.chmod(0o755)
    paths = {
        name: os.pathsep.join([str(folder), *filter(None, [os.environ.get(name)])])
        for name in ("PATH", "PYTHONPATH")
    }
    return stand_in_gpu(folder, ISOBIT_CUDA="auto", ISOBIT_BUILD=str(BUILD), **paths)


def archived(path):
    with tarfile.open(path) as archive:
        return {Path(it.name).name: archive.extractfile(it).read().decode() for it in archive}


def run_bench(folder, *flags, status=0, **variables):
    """Gives its output, and the record in its archive."""
    words = ROOT / "bench" / "gpu.py", "--tiny", "--pairs", 2, "--folder", folder / "out"
    done = run(sys.executable, *words, *flags, env=variables_for(folder) | variables, status=status)
    archive = folder / "out" / "isobit-gpu.tar.gz"
    record = archive.exists() and json.loads(archived(archive)["record.json"])
    return done.stdout + done.stderr, record


def steps_run(output):
    return re.findall(r"^(?:passed|failed|skipped|unfinished) +(\w+)", output, flags=re.M)


def results(record):
    return {name: step["result"] for name, step in record["steps"].items()}


@pytest.fixture(scope="module")
def verified(need, tmp_path_factory):
    need((STAND_INS / "libcuda.so.1").exists(), "the host twin: x86-64 Linux and a C++ compiler")
    folder = tmp_path_factory.mktemp("verified")
    output, record = run_bench(folder, "--only")
    assert (steps_run(output), record["result"]) == (["verify"], "partial")
    assert "Host twin 90" in (folder / "state" / "isobit" / "records").read_text()
    return folder


@pytest.fixture
def bench(verified, tmp_path):
    """Goes on from a run in which `verify` has passed."""
    shutil.copytree(verified / "out", tmp_path / "out")
    return partial(run_bench, tmp_path)


def test_every_step_runs_once_and_the_record_says_that_it_is_emulated(bench, tmp_path):
    output, record = bench()
    assert steps_run(output) == ["verify_cublas", *TARGETS, *TOOLS]
    assert (record["format"], record["format_version"]) == ("isobit-gpu", 1)
    assert (record["result"], record["evidence"], record["sizes"]) == ("passed", "emulated", "tiny")
    assert (record["device"]["name"], record["driver"]) == ("Host twin 90", 13000)
    assert {path["backend"] for path in record["report"]["paths"]} == {"cuda"}
    assert set(record["peers"]) == {"copy_bytes_per_second", "torch"}
    for name, least in TARGETS.items():
        step = record["steps"][name]
        assert (step["target"], step["met"], bool(step["cases"])) == (least, None, True)
    assert "stand-in" in output
    assert "lowest ratio" not in output
    assert {f"{name}.log" for name in record["steps"]} <= set(
        archived(tmp_path / "out" / "isobit-gpu.tar.gz")
    )

    output, again = bench("--archive", tmp_path / "new" / "copy.tar.gz")
    assert (steps_run(output), again) == ([], record)
    assert os.listdir(tmp_path / "new") == ["copy.tar.gz"]


@pytest.mark.parametrize(
    ("fault", "result"), [("STAND_IN_TF32", "skipped"), ("STAND_IN_CUBLAS_CRASH", "failed")]
)
def test_a_cublas_that_is_wrong_or_crashes_leaves_us_our_own_times(bench, fault, result):
    _, record = bench("--only", "verify_cublas", "gemm", "memcheck", status=1, **{fault: "1"})
    expected = {"verify": "passed", "verify_cublas": "failed", "gemm": result, "memcheck": "passed"}
    assert results(record) == expected
    (case,) = record["steps"]["gemm"]["cases"]
    assert case["ours"] > 0
    assert "ratio" not in case


def test_a_sanitizer_s_finding_fails_the_run(bench):
    output, record = bench("--only", "racecheck", "initcheck", status=1, FINDS="racecheck")
    assert steps_run(output) == ["initcheck", "racecheck"]
    assert (record["result"], results(record)["initcheck"]) == ("failed", "passed")
    assert "ERROR SUMMARY: 1 error (see racecheck.log)" in record["steps"]["racecheck"]["detail"]


def test_a_step_that_hangs_is_ended_with_its_children(tmp_path):
    """The pipe has no writer left, and so ends, only once the child has gone."""
    from gpu_steps import Task

    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        os.set_blocking(reader.fileno(), True)
        seconds, heard = 0.1, ""
        while not heard:  # until it has had the time to start its child
            seconds *= 2
            script = '(echo started; sleep 100; echo survived) >"$0" & wait'
            step = Task(tmp_path, "step", seconds).run("sh", "-c", script, pipe)
            assert step["result"] == "unfinished"
            heard = reader.read()
    assert heard == "started\n"


def test_each_part_keeps_its_deadline_and_a_hang_starves_no_step(monkeypatch, tmp_path):
    import gpu

    now, given = [0], {}

    def run_step(name, options, package, seconds):
        hangs = name in ("gemm", "memcheck", "racecheck")
        given[name] = seconds
        now[0] += seconds if hangs else 10
        return {"result": "unfinished" if hangs else "passed", "detail": ""}

    def run_parts(*only):
        given.clear()
        options = types.SimpleNamespace(only=only, minutes=7.5, build=False, again=False)
        facts = dict.fromkeys(["evidence", "driver", "sizes", "pairs"], "any")
        gpu.run(options, gpu.Record(tmp_path, tmp_path / "out.tar.gz", facts))
        return list(given.items())

    device = {"name": "a GPU", "architecture": "sm_90"}
    monkeypatch.setattr(gpu, "run_step", run_step)
    monkeypatch.setattr(gpu, "describe", lambda: (None, {"device": device}))
    monkeypatch.setattr(gpu, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    assert run_parts("racecheck", "memcheck", "gemm", "fdtd") == [
        ("verify", 450), ("gemm", 220), ("fdtd", 220), ("memcheck", 225), ("racecheck", 225),
    ]  # fmt: skip
    assert run_parts("sanitizers") == [
        ("initcheck", 225), ("synccheck", 220), ("memcheck", 215), ("racecheck", 215),
    ]  # fmt: skip


@pytest.mark.parametrize("change", [("--again",), ("--pairs", 3)])
def test_another_run_s_steps_are_not_taken_over(bench, change):
    _, record = bench("--only", "--minutes", 1e-6, *change, status=1)
    assert results(record) == {"verify": "unfinished"}


def test_a_build_that_fails_loses_no_results(bench, tmp_path):
    (tmp_path / "scikit_build_core.py").write_text("raise SystemExit('no compiler')")
    (tmp_path / "cmake.py").touch()
    _, record = bench("--build", status=1)
    assert results(record) == {"verify": "passed", "build": "failed"}
    assert "no compiler (see build.log)" in record["steps"]["build"]["detail"]
    output, record = bench("--only")
    assert (steps_run(output), results(record)) == ([], {"verify": "passed"})


@pytest.mark.long
def test_a_wrong_kernel_is_named_and_the_rest_goes_on(gpu_variables, tmp_path):
    flags = "--only", "gemm", "memcheck"
    _, record = run_bench(
        tmp_path, *flags, status=1, STAND_IN_SPOIL="maps_erf_f64", RUNS="memcheck"
    )
    assert results(record) == {"verify": "failed", "gemm": "passed", "memcheck": "failed"}
    assert record["steps"]["verify"]["detail"].startswith("erf f64 failed")


@pytest.mark.long
def test_make_gpu_builds_and_runs_with_no_package_index(gpu_variables, need_module, tmp_path):
    need_module("scikit_build_core")
    flags = f"--tiny --pairs 2 --minutes 60 --only gemm --folder {tmp_path / 'out'}"
    variables = variables_for(tmp_path) | {"PIP_NO_INDEX": "1", "ISOBIT_BUILD": "/nowhere"}
    variables["CMAKE_ARGS"] = "-DISOBIT_WITH_SIMD=OFF -DISOBIT_WITH_FUSED=OFF"  # to build quickly
    run("make", "gpu", f"PYTHON={sys.executable}", f"GPU_FLAGS={flags}", env=variables, cwd=ROOT)
    files = archived(tmp_path / "out" / "isobit-gpu.tar.gz")
    assert results(json.loads(files["record.json"])) == {"verify": "passed", "gemm": "passed"}
    assert "build.log" in files


def test_without_a_gpu_it_says_so_and_neither_builds_nor_writes(gpu_variables, tmp_path):
    output, _ = run_bench(tmp_path, "--build", status=1, STAND_IN_INIT="100")
    assert "no GPU to run on" in output
    assert not (tmp_path / "out").exists()


def test_a_python_that_cannot_build_is_told_what_it_lacks(gpu_variables, tmp_path):
    words = sys.executable, "-S", ROOT / "bench" / "gpu.py", "--build", "--folder", tmp_path / "out"
    assert "lacks NumPy, scikit-build-core" in run(*words, env=gpu_variables, status=1).stderr


def test_a_missing_sanitizer_is_named(tmp_path):
    from gpu_steps import Task, sanitize

    step = sanitize(Task(tmp_path, "memcheck", 1), None, None)
    assert step["result"] == "skipped"
    assert "compute-sanitizer was not found" in step["detail"]


def time_cases(folder, **cases):
    from gpu_speeds import TINY, Bench, Target, time_target

    target = Target(lambda _: cases.items(), "a peer", 0.8)
    return time_target(target, Bench(TINY), 2, folder / "report.json", judged=True)


def at_ratio(ratio):
    return lambda: (lambda: 1, lambda: lambda: ratio)


@pytest.mark.parametrize(("lowest", "met"), [(0.7, False), (0.8, True)])
def test_a_target_is_judged_by_its_lowest_case(lowest, met, capsys, tmp_path):
    assert time_cases(tmp_path, first=at_ratio(0.9), second=at_ratio(lowest))["met"] is met
    assert ("MISSED" in capsys.readouterr().out) is not met


def test_a_wrong_result_fails_its_case_alone_and_only_that_is_tried_again(tmp_path):
    from gpu_speeds import check_bits, check_peer

    right = np.float32([0, 1])
    for check in (
        lambda: check_bits(np.float32([-0.0, 1]), right),
        lambda: check_peer(np.float32([0, 1.001]), right, 2e-5),
        lambda: check_peer(np.float32([0, np.nan]), right, 2e-5),
    ):
        step = time_cases(tmp_path, wrong=check, right=at_ratio(2))
        assert (step["result"], step["met"]) == ("failed", None)
        assert step["detail"].startswith("wrong: ")
    step = time_cases(tmp_path, wrong=at_ratio(3), right=at_ratio(4))
    assert {case["name"]: case["ratio"] for case in step["cases"]} == {"wrong": 3, "right": 2}
