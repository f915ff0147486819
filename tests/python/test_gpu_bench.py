"""bench/gpu.py from end to end, on the stand-in GPU, and with stand-ins for its other tools."""

import json
import os
import sys

import numpy as np
import pytest
from support import ROOT, run

TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]
TARGETS = {"gemm": 0.8, "matvec": 0.7, "mul_mm": 2, "fdtd": 0.7, "distances": 3}

# Only memcheck runs the program: the others would repeat it.
SANITIZER = """#!/bin/sh
[ "$1 $3" = "--tool --error-exitcode" ] || exit 9
tool=$2 status=$4
shift 4
if [ $tool = memcheck ]; then "$@"; else cp "$(dirname "$4")/verify.json" "$4"; fi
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


@pytest.fixture
def bench(gpu_variables, tmp_path):
    """Runs it, and gives its output and its record."""
    (tmp_path / "torch.py").write_text(TORCH)
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text(SANITIZER)
    sanitizer.chmod(0o755)
    paths = {
        name: os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get(name)])])
        for name in ("PATH", "PYTHONPATH")
    }

    def call(*flags, status=0, **variables):
        words = ROOT / "bench" / "gpu.py", "--tiny", "--pairs", 2, "--folder", tmp_path / "out"
        env = {**gpu_variables, "ISOBIT_CUDA": "auto", **paths, **variables}
        done = run(sys.executable, *words, *flags, env=env, status=status)
        record = tmp_path / "out" / "record.json"
        return done.stdout + done.stderr, record.exists() and json.loads(record.read_text())

    return call


def test_every_step_runs_and_the_record_says_that_it_is_emulated(bench, tmp_path):
    output, record = bench()
    assert (record["format"], record["format_version"]) == ("isobit-gpu", 1)
    assert (record["result"], record["evidence"], record["sizes"]) == ("passed", "emulated", "tiny")
    assert (record["device"]["name"], record["driver"]) == ("Host twin 90", 13000)
    assert list(record["steps"]) == ["verify", *TOOLS, *TARGETS]
    assert {path["backend"] for path in record["report"]["paths"]} == {"cuda", "cublas"}
    assert set(record["peers"]) == {"copy_bytes_per_second", "torch"}
    for name, least in TARGETS.items():
        step = record["steps"][name]
        assert (step["target"], step["met"], bool(step["cases"])) == (least, None, True)
    assert "stand-in" in output
    assert "lowest ratio" not in output
    assert "Host twin 90" in (tmp_path / "state" / "isobit" / "records").read_text()


def test_a_sanitizer_s_finding_fails_the_run(bench):
    _, record = bench("--only", "racecheck", "initcheck", status=1, FINDS="racecheck")
    results = [record["steps"][tool]["result"] for tool in TOOLS]
    assert (record["result"], results) == ("failed", ["skipped", "failed", "passed", "skipped"])
    assert "ERROR SUMMARY: 1 error (see racecheck.log)" in record["steps"]["racecheck"]["detail"]


@pytest.mark.long
def test_a_wrong_kernel_stops_it_before_anything_is_timed(bench):
    _, record = bench(status=1, STAND_IN_SPOIL="erf_f64")
    assert (record["result"], list(record["steps"])) == ("failed", ["verify"])
    assert record["steps"]["verify"]["detail"].startswith("erf f64 failed")


def test_without_a_gpu_it_says_so_and_writes_nothing(bench):
    output, record = bench(status=1, STAND_IN_INIT="100")
    assert "no GPU to run on" in output
    assert not record


def test_a_missing_sanitizer_is_named(tmp_path):
    import gpu

    step = gpu.sanitize(tmp_path, "memcheck", None)
    assert step["result"] == "skipped"
    assert "compute-sanitizer was not found" in step["detail"]


@pytest.mark.parametrize(("ratios", "met"), [((0.9, 0.7), False), ((0.9, 0.8), True)])
def test_a_target_is_judged_by_its_lowest_case(ratios, met, capsys):
    import gpu
    from gpu_speeds import Target
    from measure import Comparison

    cases = [(str(it), Comparison(it, it, it, 1, it)) for it in ratios]
    assert gpu.speed(Target(lambda _: cases, "a peer", 0.8), None, judged=True)["met"] is met
    assert ("MISSED" in capsys.readouterr().out) is not met


def test_a_wrong_result_fails_its_step_instead_of_being_timed():
    import gpu
    from gpu_speeds import Target, check_bits, check_peer

    right = np.float32([0, 1])
    for check in (
        lambda _: check_bits("it", np.float32([-0.0, 1]), right),
        lambda _: check_peer("it", np.float32([0, 1.001]), right, 2e-5),
        lambda _: check_peer("it", np.float32([0, np.nan]), right, 2e-5),
    ):
        assert gpu.speed(Target(check, "a peer", 1), None, judged=True)["result"] == "failed"
