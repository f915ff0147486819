"""Netlib's testers of BLAS, in Fortran and C, and SciPy's, under `isobit exec`."""

import glob
import re
import sys
from pathlib import Path

import pytest
from support import COMMAND, run

pytestmark = pytest.mark.linux
ROUTINE = re.compile(r"cblas_(?!xerbla)\w+|i?[sdcz][a-z0-9]{3,5}_")
QUICK, FULL = {2: "0 1 2 5 21", 3: "0 1 5"}, "0 1 2 3 5 9 17 35 64"


def script_for(program, letter, level, cblas, sizes):
    """The package's own input, with other sizes."""
    if level == 1:
        return ""
    text = program.with_name(
        f"{letter}in{level}" if cblas else f"{letter}blat{level}.in"
    ).read_text()
    text, found = re.subn(
        r"(?m)^.*NUMBER OF VALUES OF N\n.*$", f"{len(sizes.split())}\n{sizes}", text
    )
    assert found == 1
    return text


@pytest.mark.parametrize("letter", "sdcz")
@pytest.mark.parametrize("cblas", [False, True], ids=["fortran", "cblas"])
@pytest.mark.parametrize("level", [1, 2, 3])
@pytest.mark.parametrize(
    "way",
    [
        "quick",
        pytest.param("full", marks=pytest.mark.long),
        pytest.param("traced", marks=pytest.mark.long),  # which keeps every call in the library
    ],
)
def test_netlib(tmp_path, need, need_program, way, level, cblas, letter):
    name = f"x{letter}cblat{level}" if cblas else f"xblat{level}{letter}"
    program = Path(need(glob.glob(f"/usr/lib/*/blas/{name}"), "libblas-test")[0])
    imported = run(need_program("nm"), "-D", "--undefined-only", "-j", program).stdout.split()
    symbols = {symbol for symbol in imported if ROUTINE.fullmatch(symbol)}
    assert len(symbols) >= 6

    sizes = FULL if way == "full" else QUICK.get(level)
    result = run(
        *(COMMAND, "exec", "--", program),
        input=script_for(program, letter, level, cblas, sizes),
        env={
            "LD_LIBRARY_PATH": str(program.parent),
            "LD_DEBUG": "bindings",
            "LD_BIND_NOW": "1",
            "ISOBIT_TRACE": "on" if way == "traced" else "off",
        },
        cwd=tmp_path,
    )
    output = result.stdout + "".join(path.read_text() for path in tmp_path.glob("*.out"))
    assert not re.search(r"FAIL|FATAL|SUSPECT|NOT TESTED|\*\*\*\*", output), output

    # The loader says whose routines the tester called.
    bound = rf"binding file \S*{name} .* to \S*libisobit_blas\S* .* symbol .(\w+)'"
    assert symbols <= set(re.findall(bound, result.stderr))
    assert not re.search(r"isobit: \w+ failed", result.stderr)
    if level == 1:
        assert output.count("-- PASS --") == output.count("Test of subprogram") >= 10
        return
    for symbol in symbols:
        label = symbol.rstrip("_")
        shown = label.replace("gerc", "geru") if cblas else label  # a slip of those testers
        assert re.search(rf"(?i){shown} +PASSED THE TESTS OF ERROR-EXITS", output)
        passes = re.findall(rf"(?i){label} +PASSED THE .*COMPUTATIONAL TESTS", output)
        assert len(passes) == 1 + cblas  # both orders
        assert way != "traced" or f"serving {symbol}\n" in result.stderr


@pytest.mark.long
def test_scipys_own_tests_of_blas(tmp_path):
    modules = [f"scipy.linalg.tests.test_{name}" for name in ("blas", "fblas", "cython_blas")]
    words = sys.executable, "-m", "pytest", "-q", "-s", "-p", "no:cacheprovider", "--pyargs"
    result = run(COMMAND, "exec", "--", *words, *modules, env={"ISOBIT_TRACE": "1"}, cwd=tmp_path)
    assert len(set(re.findall(r"serving scipy_(\w+)", result.stderr))) > 100
