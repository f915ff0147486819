"""NumPy's and SciPy's own tests of linear algebra, under `isobit exec` and without it."""

import json
import sys
from xml.etree import ElementTree

import pytest
from support import COMMAND, run

pytestmark = pytest.mark.linux

# The tests that fail under exec alone, each with its reason. docs/linalg.md lists them too.
EXCEPTIONS = {
    "test_sgesdd_lwork_bug_workaround": "It asks for the size of Netlib's workspace.",
    "TestEig.test_singular": "Two runs of ggev on a singular pencil are 5.4e-13 apart, not 5e-13.",
}


def outcomes(folder, prefix, package, selection):
    """The names of the tests that passed, and of those that failed."""
    results = folder / "results.xml"
    options = "-q", "-p", "no:cacheprovider", "-m", "not slow", f"--junitxml={results}"
    words = sys.executable, "-m", "pytest", *options, "--pyargs", package, *selection
    run("sh", "-c", '"$@"; [ $? -le 1 ]', "sh", *prefix, *words, cwd=folder, timeout=3600)
    passed, failed = set(), set()
    for case in ElementTree.parse(results).iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}"
        if {child.tag for child in case} & {"failure", "error"}:
            failed.add(name)
        elif case.find("skipped") is None:
            passed.add(name)
    return passed, failed


@pytest.mark.parametrize(
    ("package", "least"),
    [("numpy.linalg", 400), pytest.param("scipy.linalg", 5000, marks=pytest.mark.long)],
)
def test_what_passes_without_exec_passes_under_it(tmp_path, package, least):
    report = tmp_path / "report.json"
    passed, failed = outcomes(tmp_path, (COMMAND, "exec", "--report", report, "--"), package, ())
    assert len(passed) > least
    served = json.loads(report.read_text())["served"]["blas"]
    assert {"dgesv", "zgesdd", "dsyevd", "zgeev", "dgelsd", "zpotrf", "dgeqrf"} <= set(served)
    if unexplained := {name for name in failed if not name.endswith(tuple(EXCEPTIONS))}:
        stems = {name.split("[")[0].rsplit(".", 1)[1] for name in unexplained}
        assert unexplained <= outcomes(tmp_path, (), package, ("-k", " or ".join(stems)))[1]
