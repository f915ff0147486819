"""The cuda backend's gates, records and cache, each in a new process with the stand-in GPU."""

import json
import os
import subprocess

import pytest
from support import BUILD, COMMAND, command, python, run

import isobit


def info(variables):
    return json.loads(command("info", "--json", env=variables).stdout)


def cuda(variables):
    backend = info(variables)["backends"]["cuda"]
    return f"{backend['status']}: {backend['detail']}"


@pytest.mark.parametrize(
    ("variables", "status", "words"),
    [
        ({}, "ready", "Host twin 90 (sm_90), NVRTC 13.99"),
        ({"ISOBIT_CUDA": "OFF"}, "override", "ISOBIT_CUDA is off"),
        ({"ISOBIT_CUDA": "auto"}, "unmeasured", "isobit verify --record"),
        ({"STAND_IN_INIT": "34"}, "library", "stub"),
        ({"STAND_IN_INIT": "803"}, "library", "does not match"),
        ({"STAND_IN_VERSION": "11080"}, "library", "too old: it is for CUDA 11.8"),
        ({"STAND_IN_VERSION": "12020"}, "library", "isobit[cuda12]"),
        ({"STAND_IN_VERSION": "14000"}, "ready", "NVRTC 13"),
        ({"ISOBIT_CUDA_PATH": "/nonexistent"}, "library", "no libnvrtc.so.13"),
        ({"STAND_IN_ARCH": "130"}, "library", "cannot compile for sm_130"),
        ({"STAND_IN_ARCH": "121"}, "ready", "sm_121"),
        ({"STAND_IN_INIT": "100"}, "device", "sees no GPU"),
        ({"STAND_IN_DEVICES": "0"}, "device", "sees no GPU"),
        ({"STAND_IN_INIT": "999"}, "device", "CUDA_ERROR_UNKNOWN"),
        ({"STAND_IN_ARCH": "70"}, "device", "sm_75 or later"),
        ({"STAND_IN_POOLS": "0"}, "device", "no memory pools"),
        ({"STAND_IN_BROKEN": "self_check.cu"}, "device", "planted error"),
        ({"STAND_IN_SPOIL": "self_check"}, "self-check", "wrong answer"),
    ],
)
def test_each_gate_has_its_answer(gpu_variables, variables, status, words):
    answer = cuda(gpu_variables | variables)
    assert answer.startswith(f"{status}: ") and words in answer


def test_without_a_driver_the_gate_is_library():
    if isobit.hardware().system != "linux" or isobit.hardware().devices:
        pytest.skip("needs Linux without a GPU")
    for name in ("cuda", "cublas"):
        assert isobit.backends()[name].gates in (
            ("library", "unmeasured"),
            ("device", "unmeasured"),
        )
    with isobit.using(backend="cuda"), pytest.raises(isobit.BackendError, match="was named"):
        isobit.exp([1.0])


def test_the_profile_lists_the_devices(gpu_variables):
    two = gpu_variables | {"STAND_IN_DEVICES": "2", "STAND_IN_ARCH": "90,75", "ISOBIT_CUDA": ""}
    devices = info(two)["profile"]["devices"]
    assert [
        (it["index"], it["name"], it["architecture"], it["memory_bytes"]) for it in devices
    ] == [
        (0, "Host twin 90", "sm_90", 2**32),
        (1, "Host twin 75", "sm_75", 2**32),
    ]
    code = "import isobit, json; print(json.dumps(list(map(vars, isobit.hardware().devices))))"
    assert json.loads(python(code, env=two).stdout) == devices
    assert "cuda 1: Host twin 75 (sm_75), 4096 MiB" in command("info", env=two).stdout
    assert info(two | {"ISOBIT_CUDA": "0"})["profile"]["devices"] == []


def test_a_record_admits_that_device_and_build_until_it_fails(gpu_variables, tmp_path):
    auto = gpu_variables | {"ISOBIT_CUDA": ""}
    large = ("explain", "gemm", "f32", 65536, 65536, 65536)
    records = tmp_path / "state" / "isobit" / "records"
    assert "skipped: unmeasured" in command("verify", env=auto).stdout
    assert "declines     unmeasured" in command(*large, env=auto).stdout
    assert not records.exists()

    like_an_h100 = auto | {"STAND_IN_PROCESSORS": "132", "STAND_IN_LIST_IDLE": "1"}
    result = command("verify", "--record", "--report", tmp_path / "report.json", env=like_an_h100)
    assert result.stderr == "", "the pinned cases do not reach these kernels"
    printed = result.stdout
    assert "cuda is admitted on Host twin 90" in printed and "cublas is admitted" in printed
    paths = json.loads((tmp_path / "report.json").read_text())["paths"]
    assert {it["result"] for it in paths if it["backend"] in ("cuda", "cublas")} == {"passed"}
    assert cuda(auto).startswith("ready")
    assert "cuda       takes" in command(*large, env=auto).stdout
    assert cuda(auto | {"STAND_IN_ARCH": "80"}).startswith("unmeasured")

    written = records.read_text()
    assert written.startswith("isobit-records 1\n")
    for other in (
        written.replace("kernels ", "kernels 0"),
        written.replace("records 1", "records 2"),
    ):
        records.write_text(other)
        assert cuda(auto).startswith("unmeasured")
    records.write_text(written + "metal\t0.0\tkept")

    spoiled = auto | {"STAND_IN_SPOIL": "maps_erf_f64"}
    assert "cuda is not admitted" in command("verify", "--record", env=spoiled, status=1).stdout
    assert cuda(auto).startswith("unmeasured")
    assert "\nmetal\t0.0\tkept\n" in records.read_text()


def test_a_later_formats_records_are_left_alone(gpu_variables, tmp_path):
    records = tmp_path / "state" / "isobit" / "records"
    records.parent.mkdir(parents=True)
    records.write_text("isobit-records 2\n")
    failing = gpu_variables | {"STAND_IN_MEMORY": "8192"}  # so that the run is short
    assert "later isobit" in command("verify", "--record", env=failing, status=1).stderr
    assert records.read_text() == "isobit-records 2\n"


def test_recording_fails_on_a_gpu_that_fails_its_self_check(gpu_variables, tmp_path):
    spoiled = gpu_variables | {"STAND_IN_SPOIL": "self_check"}
    assert "failed: self-check" in command("verify", "--record", env=spoiled, status=1).stdout
    assert not (tmp_path / "state").exists()


def test_recording_without_a_gpu_says_so(gpu_variables):
    output = command("verify", "--record", env=gpu_variables | {"ISOBIT_CUDA": "off"}).stdout
    assert "nothing is recorded" in output


def test_a_module_that_does_not_compile_declines_its_calls(gpu_variables):
    code = """
import isobit, pytest
with isobit.using(backend="cuda"):
    for _ in range(2):
        with pytest.raises(isobit.BackendError, match="maps_f64.cu .*planted error"):
            isobit.exp([0.0])
    assert isobit.matmul([2.0], [3.0]) == 6
"""
    python(code, env=gpu_variables | {"STAND_IN_BROKEN": "maps_f64.cu"})


def test_the_cache_serves_only_whole_files_for_the_same_target(gpu_variables, tmp_path):
    no_compiler = gpu_variables | {"STAND_IN_BROKEN": "self_check.cu"}
    assert cuda(gpu_variables).startswith("ready") and cuda(no_compiler).startswith("ready")
    assert cuda(no_compiler | {"STAND_IN_ARCH": "80"}).startswith("device")
    (cubin,) = (tmp_path / "cache").rglob("*.cubin")
    whole = cubin.read_bytes()
    for damaged in (
        b"",
        whole[:9],
        whole[:-1],
        b"S" + whole[1:],
        whole.replace(b"bin 1", b"bin 2"),
    ):
        cubin.write_bytes(damaged)
        assert cuda(no_compiler).startswith("device")
        assert cuda(gpu_variables).startswith("ready")
        assert cubin.read_bytes() == whole


def test_processes_may_fill_the_cache_at_once(gpu_variables, tmp_path):
    options = {"env": {**os.environ, **gpu_variables}, "stdout": subprocess.PIPE}
    started = [subprocess.Popen([COMMAND, "info", "--json"], **options) for _ in range(8)]
    for process in started:
        assert json.loads(process.communicate()[0])["backends"]["cuda"]["status"] == "ready"
    files = [path.name for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert files == ["self_check.cubin"]


@pytest.mark.parametrize(
    "variables", [{"XDG_CACHE_HOME": "/dev/null"}, {"XDG_CACHE_HOME": "", "HOME": ""}]
)
def test_it_works_without_a_cache(gpu_variables, variables):
    assert cuda(gpu_variables | variables).startswith("ready")


def test_the_c_example_runs_on_the_gpu_or_says_why_not(gpu_variables):
    example = BUILD / "bin" / "example_resident"
    assert run(example, env=gpu_variables).stdout == "4 10\n5 14\n"
    assert "unmeasured" in run(example, env=gpu_variables | {"ISOBIT_CUDA": "auto"}).stdout
