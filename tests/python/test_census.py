"""The programs of tests/census give one result under `isobit exec`, on every simulated machine.

That is the pinned one on x86-64 with the pinned versions. Otherwise it is this machine's own, and
the test of the pins is skipped with the reason.
"""

import json
import platform

import pytest
from exec_support import single_factors, whole_machines
from pin_census import STARTS, pinned, run, under_exec
from support import COMMAND

import isobit

pytestmark = pytest.mark.linux

# These call no BLAS routine that rounds, and are compiled once for each architecture.
UNSERVED = {"dlaev2", "dlange", "dlanst", "dlartg", "dlartgp", "dlasr", "dsteqr"}

MACHINES = [
    *(pytest.param(it, id=name) for name, it in whole_machines().items()),
    *(pytest.param(it, id=name, marks=pytest.mark.long) for name, it in single_factors().items()),
]


@pytest.fixture(scope="module", params=STARTS)
def language(request, need_program):
    need_program(STARTS[request.param][0])
    return request.param


@pytest.fixture(scope="module")
def report(language, tmp_path_factory):
    return tmp_path_factory.mktemp(language) / "report.json"


@pytest.fixture(scope="module")
def here(language, report):
    return under_exec(COMMAND, language, {}, "--report", report)


def differing(first, second):
    assert first.keys() == second.keys()
    return [name for name in first if first[name] != second[name]]


def other_versions(results):
    pins = pinned()
    return {name: it.versions for name, it in results.items() if (name, it.versions) not in pins}


def test_the_pinned_digests(here):
    pins, others = pinned(), other_versions(here)
    assert len(pins) >= 40
    if platform.machine() != "x86_64":
        pytest.skip("the census is pinned for x86-64")
    assert set(here) <= {name for name, _ in pins}
    known = {name: it for name, it in here.items() if name not in others}
    assert [name for name, it in known.items() if it.digest != pins[name, it.versions]] == []
    if others:
        pytest.skip(f"{len(others)} programs are not pinned for {sorted(set(others.values()))}")


@pytest.mark.parametrize("variables", MACHINES)
def test_one_digest_on_every_machine(language, here, variables):
    assert differing(here, under_exec(COMMAND, language, variables)) == []


def test_only_what_cannot_vary_escapes(here, report):
    counts = json.loads(report.read_text())
    assert counts["served"]["blas"]["dgesdd"] and counts["served"]["libm"]["log"]
    assert not counts["escaped"]["hooks"]
    if not other_versions(here):  # which may call other routines
        assert counts["escaped"]["blas"].keys() <= UNSERVED
        assert counts["escaped"]["libm"].keys() <= {"powl"}


def test_without_isobit_most_programs_vary(language, need):
    need("avx2" in isobit.hardware().isas, "AVX2, to simulate two machines that differ")
    first, second = (run([*STARTS[language], "small"], it) for it in whole_machines().values())
    assert len(differing(first, second)) >= 0.75 * len(first)
