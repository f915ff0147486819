"""Apple's backends as a user meets them: elsewhere, and through the command on stand-ins."""

import json
import re

import numpy as np
import pytest
from support import BUILD, ROOT, gemm_reason, run

import isobit

LARGE = "gemm", "f32", 2000, 2000, 2000


@pytest.fixture
def mac(need, tmp_path):
    """mac(*words, **variables) gives the command's output."""
    program = BUILD / "bin" / "isobit_on_stand_ins"
    need(program.exists(), "the host twin: x86-64 Linux and a C++ compiler")

    def call(*words, status=0, **variables):
        env = {"XDG_STATE_HOME": str(tmp_path), "ISOBIT_ISA": "scalar", **variables}
        return run(program, *words, status=status, env=env).stdout

    return call


def metal(mac, **variables):
    row = json.loads(mac("info", "--json", **variables))["backends"]["metal"]
    return f"{row['status']}: {row['detail']}"


def metal_offer(mac, *call, **variables):
    return re.search(r"metal +(.*)", mac("explain", *call, **variables))[1]


@pytest.mark.parametrize("name", ["accelerate", "metal"])
@pytest.mark.linux
def test_elsewhere_they_answer_every_question(name):
    row = isobit.backends()[name]
    assert (row.status, row.dispatch, row.compiled) == ("platform", "offered", True)
    assert row.coverage("gemm") == row.coverage("pow") == "envelope" and not row.coverage("sum")
    assert row.serves("gemm", "f32") and row.serves("gemm", "f64") == (name == "accelerate")
    assert row.serves("erf", "f32") == (name == "metal")
    assert "Never run on Apple hardware" in row.claim and row.verification.startswith(
        "isobit verify"
    )
    assert gemm_reason(name, (9, 9, 9)).startswith("platform")
    with (
        isobit.using(backend=name, fidelity="envelope"),
        pytest.raises(isobit.BackendError, match="platform"),
    ):
        isobit.exp(np.ones(3, np.float32))


def test_each_part_has_its_evidence_and_its_place():
    rows = isobit.backends()
    assert {path.evidence for path in rows["accelerate"].paths} == {"compiled"}
    evidence = {(path.isa, path.evidence) for path in rows["metal"].paths}
    assert evidence == {("nax", "compiled"), ("auto", "emulated")}
    offers = isobit.explain("gemm", "f32", (9, 9, 9)).offers
    assert [offer.backend for offer in offers[:2]] == ["accelerate", "metal"]


@pytest.mark.parametrize(
    ("system", "gpu", "facts", "status"),
    [
        ("15.1", "applegpu_g16s", ("applegpu_g16s", 16, "s"), "unmeasured"),
        ("14.0", "applegpu_g13", ("applegpu_g13", 13, ""), "unmeasured"),
        ("13.6", "applegpu_g13", ("", 0, ""), "unmeasured"),
        ("15.1", "Paravirtual", ("Paravirtual", 0, ""), "device, unmeasured"),
    ],
)
def test_info_has_the_devices_facts(mac, system, gpu, facts, status):
    info = json.loads(mac("info", "--json", STAND_IN_OS=system, STAND_IN_GPU=gpu))
    (device,) = info["profile"]["devices"]
    assert (device["architecture"], device["generation"], device["class_letter"]) == facts
    assert (device["name"], device["threads_per_group"]) == ("Stand-in GPU", 1024)
    assert device["working_set_bytes"] == 2**31
    assert device["memory_bytes"] == info["profile"]["memory_bytes"] > 0
    assert info["backends"]["metal"]["status"] == status


def test_info_and_explain_give_the_reason_about_nax(mac):
    info = mac("info", STAND_IN_GPU="applegpu_g16s")
    assert "generation 16, class s, working set 2048 MiB" in info
    assert "NAX is off (generation)" in info
    assert metal_offer(mac, *LARGE).count("NAX is off (unmeasured)") == 1
    allowed = {"ISOBIT_METAL": "on", "ISOBIT_FIDELITY": "envelope", "STAND_IN_FAIL": "Accelerate"}
    taken = metal_offer(mac, *LARGE, ISOBIT_NAX="0", **allowed)
    assert re.fullmatch(r"takes .*NAX is off \(override\).*\(auto, envelope\)", taken)
    taken = metal_offer(mac, *LARGE, ISOBIT_NAX="On", **allowed)
    assert re.fullmatch(r"takes .*NAX is active \(nax, envelope\)", taken)
    assert re.match("declines +size", metal_offer(mac, "gemm", "f32", 9, 9, 9, **allowed))
    assert re.match("declines +precision", metal_offer(mac, "gemm", "f64", 9, 9, 9, **allowed))
    assert "NAX" not in metal_offer(mac, "erf", "f32", 2**22, **allowed)


def test_verify_admits_metal_and_nax_for_this_gpu_and_system(mac):
    assert "metal      nax     envelope   skipped: unmeasured" in mac("verify")
    output = mac("verify", "--record")
    results = re.findall(r"(?:metal|accelerate) +\w+ +envelope +(\w+)", output)
    assert results == ["passed"] * 32
    assert "metal is admitted" in output and "nax is admitted" in output
    assert re.match("ready.*NAX is active$", metal(mac))
    for other in ({"STAND_IN_OS": "26.3"}, {"STAND_IN_GPU": "applegpu_g17d"}):
        assert re.match(r"unmeasured.*NAX is off \(unmeasured\)", metal(mac, **other))

    # The kernel goes wrong after its self-check.
    fault = {"STAND_IN_FAIL": "idle isobit_gemm_nax", "STAND_IN_AFTER": "1"}
    assert "nax is not admitted" in mac("verify", "--record", status=1, **fault)
    assert re.match(r"ready.*NAX is off \(unmeasured\)", metal(mac))


@pytest.mark.parametrize(
    "variables", [{"ISOBIT_NAX": "off"}, {"ISOBIT_NAX": "on", "STAND_IN_GPU": "applegpu_g16s"}]
)
def test_nax_gets_no_record_if_it_is_off_or_forced(mac, variables):
    output = mac("verify", "--record", **variables)
    assert "metal is admitted" in output and "nax is" not in output


@pytest.mark.parametrize(
    ("fault", "after"), [("run isobit_map_elements", 31), ("idle isobit_map_elements", 10)]
)
def test_a_gpu_that_fails_during_verify_is_not_admitted(mac, fault, after):
    variables = {"STAND_IN_FAIL": fault, "STAND_IN_AFTER": str(after), "ISOBIT_NAX": "off"}
    assert "metal is not admitted" in mac("verify", "--record", status=1, **variables)
    assert metal(mac).startswith("unmeasured")


@pytest.mark.parametrize("fault", ["compile ordinary", "pipeline isobit_map_elements"])
def test_kernels_that_do_not_build_fail_verify(mac, fault):
    output = mac("verify", "--record", status=1, STAND_IN_FAIL=f"{fault},Accelerate")
    assert re.search(r"gemm +f32 +metal +auto +envelope +failed: .*planted", output)


def test_verify_names_a_vforce_function_that_does_not_serve(mac):
    output = mac("verify", STAND_IN_FAIL="wrong vvsinf", ISOBIT_METAL="off")
    assert re.search(r"sin +f32 +accelerate .*skipped: .*self-check", output)
    assert re.search(r"sin +f64 +accelerate .*passed", output)


def test_the_hosted_workflow_passes_actionlint(need_program):
    run(need_program("actionlint"), *(ROOT / ".github" / "workflows").glob("*.yml"))
