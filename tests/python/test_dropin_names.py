"""The drop-in's symbols, beside those that Netlib's BLAS has and that programs import."""

import glob
import importlib.util
import platform
import re
from pathlib import Path

import pytest
from blas_support import DROPIN, SCHEMES
from support import run

pytestmark = pytest.mark.linux
ROUTINE = re.compile(r"(?:scipy_)?(?:cblas_(\w+?)(?:64_)?|(\w+?)_(?:64_)?)")
EXTENSIONS = ["axpby", "gemmt", "gemmtr", "gemm_batch", "gemm_batch_strided"]


def exports(library):
    return set(run("nm", "-D", "--defined-only", "-j", library).stdout.split())


def calls_through_the_loader(library):
    """By its relocations, since PyTorch's library defines the routines that it calls so."""
    return set(
        re.findall(r"_(?:JUMP_SLOT|GLOB_DAT) +\w+ (\w+)", run("readelf", "-rW", library).stdout)
    )


@pytest.fixture
def routines(need, need_program):
    """The names of BLAS in C and in Fortran, without their prefixes and suffixes."""
    need_program("nm"), need_program("readelf")
    netlib = need(glob.glob("/usr/lib/*/blas/libblas.so.3"), "libblas3")[0]
    names = {name for name in exports(netlib) if re.match("(cblas_)?i?[sdcz]", name)}
    cblas = {name[6:] for name in names if name.startswith("cblas_")} - {"xerbla"}
    fortran = {name[:-1] for name in names if re.fullmatch(r"\w+(?<!sub)_", name)}
    assert min(len(cblas), len(fortran)) > 140
    extensions = {letter + name for letter in "sdcz" for name in EXTENSIONS}
    return cblas | extensions, fortran | extensions


def test_it_exports_all_of_blas_under_every_name_and_nothing_private(routines):
    cblas, fortran = routines
    ours = exports(DROPIN)
    for pattern, _ in SCHEMES:
        assert set(map(pattern.format, cblas if "cblas" in pattern else fortran)) <= ours
    own = {name for name in ours if re.match("isobit|blas|lapack", name)}
    assert own == {"isobit_blas_served", "isobit_blas_serve_stack"}


def libraries_of(program):
    if program == "R":
        return glob.glob("/usr/lib/R/lib/libR.so") + glob.glob("/usr/lib/R/library/*/libs/*.so")
    spec = importlib.util.find_spec(program)
    if not spec or (program == "torch" and platform.machine() != "x86_64"):
        return []
    return list(Path(spec.origin).parent.rglob("libtorch_cpu.so" if program == "torch" else "*.so"))


@pytest.mark.parametrize(
    ("program", "least"),
    [("numpy", 20), ("scipy", 140), pytest.param("torch", 25, marks=pytest.mark.long), ("R", 10)],
)
def test_it_has_all_of_blas_that_a_program_calls(need, routines, program, least):
    called = set().union(*map(calls_through_the_loader, need(libraries_of(program), program)))
    known = set.union(*routines)
    wanted = {
        name for name in called if (it := ROUTINE.fullmatch(name)) and (it[1] or it[2]) in known
    }
    assert len(wanted) >= least and wanted <= exports(DROPIN)


@pytest.mark.usefixtures("routines")
def test_it_has_every_routine_that_numpy_linalg_calls():
    (module,) = (it for it in libraries_of("numpy") if it.name.startswith("_umath_linalg"))
    wanted = {name for name in calls_through_the_loader(module) if name.startswith("scipy_")}
    assert len(wanted) > 30 and wanted <= exports(DROPIN)
