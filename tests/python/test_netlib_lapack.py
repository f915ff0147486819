"""Netlib's testers of LAPACK, on their own inputs, under `isobit exec`. The routines that isobit
lacks are Netlib's, and call isobit's in turn."""

import glob
import json
import re
import resource
from pathlib import Path

import pytest
from support import COMMAND, run

pytestmark = pytest.mark.linux

# An input file, and the routines that it must reach, by their real names. ? is the type's letter.
SERVED = {
    "?test": "gesv getrf getrs getri gecon posv potrf potrs potri pocon sysv sytrf sytrs sytri "
    "sycon trtrs trtri trcon geqrf geqp3 orgqr ormqr gels gelsd gelss",
    "sep": "syev syevd syevr syevx",
    "?sg": "sygv sygvd sygvx",
    "svd": "gesvd gesdd",
    "?ed": "geev gees",
}
OTHERS = ["?test_rfp", "?ec", "?gd", "?gg", "?sb", "?bb", "nep", "se2", "glm", "gqr", "gsv", "lse"]
FAILURE = re.compile(
    r"(?i)\*\*\*|failed|test\( ?\d+\) *=|returned info|error messages|not tested|not recognized"
)


def cases():
    for name in [*SERVED, *OTHERS]:
        for letter in "sdcz":
            quick = name in SERVED and letter in ("d" if name == "svd" else "dc")
            yield pytest.param(name, letter, marks=() if quick else pytest.mark.long)


def routines_of(name, letter):
    names = SERVED.get(name, "").split()
    if letter in "cz":
        symmetric = [it for it in names if it.startswith("sy") and name == "?test"]
        names = [re.sub("^or", "un", re.sub("^sy", "he", it)) for it in names] + symmetric
    return {letter + it for it in names}


def script_for(folder, name, letter):
    script = (folder / f"{name.replace('?', letter)}.in").read_text().rstrip() + "\n"
    if name == "?test_rfp" and letter in "sc":
        # Up to LAPACK 3.12, tfsm is held to an absolute error on ill-conditioned systems. OpenBLAS
        # fails that too, and its own copy of this file has this threshold.
        script = re.sub(r"(?m)^30\.0", "42.0", script)
    return script


def unlimited_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (resource.getrlimit(resource.RLIMIT_STACK)[1],) * 2)


@pytest.mark.parametrize(("name", "letter"), list(cases()))
def test_netlib(tmp_path, need, name, letter):
    folder = Path(need(glob.glob("/usr/lib/*/lapack/xlintstd"), "liblapack-test")[0]).parent
    program = {"?test": "xlintst", "?test_rfp": "xlintstrf"}.get(name, "xeigtst") + letter
    report = tmp_path / "report.json"
    output = run(
        *(COMMAND, "exec", "--only", "blas", "--report", report, "--", folder / program),
        input=script_for(folder, name, letter),
        env={"LD_LIBRARY_PATH": f"{folder}:{folder.with_name('blas')}"},
        cwd=tmp_path,
        preexec_fn=unlimited_stack,
    ).stdout
    assert not FAILURE.search(output), output
    assert "passed the threshold" in output and "End of tests" in output
    counts = json.loads(report.read_text())
    served, escaped = (set(counts[it]["blas"]) for it in ("served", "escaped"))
    assert served and routines_of(name, letter) <= served and not served & escaped
