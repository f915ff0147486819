"""An installed copy, as C, C++ and Python users meet it."""

import email
import os
import re
import sys
import sysconfig
import tarfile
import tomllib
import zipfile

import pytest
from support import BUILD, ROOT, run

import isobit

EXAMPLE = ROOT / "examples" / "matmul.c"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    # Naming the one component leaves the manifest of a real install alone, which may be root's.
    run("cmake", "--install", BUILD, "--component", "Unspecified", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.mark.parametrize(
    "compiler", ["cc -std=c99", "c++ -x c++", pytest.param("cc -static", marks=pytest.mark.linux)]
)
def test_pkg_config(prefix, tmp_path, need_program, compiler):
    (package,) = prefix.rglob("isobit.pc")
    env = {"PKG_CONFIG_PATH": str(package.parent), "LD_LIBRARY_PATH": str(package.parents[1])}
    static = ["--static"] * ("static" in compiler)
    flags = run(need_program("pkg-config"), *static, "--cflags", "--libs", "isobit", env=env).stdout
    program, *options = compiler.split()
    strict = "-Wall", "-Wextra", "-Wpedantic", "-Werror"
    run(need_program(program), *options, *strict, EXAMPLE, *flags.split(), "-o", tmp_path / "app")
    assert run(tmp_path / "app", env=env).stdout.startswith("58 64\n139 154\nby ")


@pytest.mark.parametrize("target", ["isobit", "isobit_static"])
@pytest.mark.parametrize("language", ["C", pytest.param("CXX", marks=pytest.mark.long)])
def test_find_package(prefix, tmp_path, target, language):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(app {language})
        set_source_files_properties("{EXAMPLE}" PROPERTIES LANGUAGE {language})
        find_package(isobit 0.1 REQUIRED)
        add_executable(app "{EXAMPLE}")
        target_link_libraries(app isobit::{target})""")
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build" / "app").stdout.startswith("58 64\n")


@pytest.mark.linux
def test_the_static_library_keeps_to_its_own_names(prefix, need_program):
    (library,) = prefix.rglob("libisobit.a")
    names = re.findall(r"^\w+ [A-Z] (\S+)", run(need_program("nm"), library).stdout, flags=re.M)
    assert names and [name for name in names if not name.startswith("isobit_")] == []


def test_a_newcomer_tries_each_extra_that_is_for_users():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = set(project["optional-dependencies"]) - {"test", "test-all", "bench", "docs", "lint"}
    (tried,) = re.findall(r"EXTRAS:-(.*)}", (ROOT / "tests" / "newcomer.sh").read_text())
    assert set(tried.split()) == extras


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)  # the wheel from the sdist
    return folder


@pytest.fixture(scope="module")
def wheel(distributions):
    (file,) = distributions.glob("*-cp311-abi3-*.whl")
    return file


@pytest.fixture(scope="module")
def published_wheel(wheel, tmp_path_factory):
    """As it would go to an index: on Linux, after `auditwheel repair`."""
    if sys.platform != "linux":
        return wheel
    folder = tmp_path_factory.mktemp("repaired")
    path = f"{sysconfig.get_path('scripts')}:{os.environ['PATH']}"  # for patchelf
    run(sys.executable, "-m", "auditwheel", "repair", "-w", folder, wheel, env={"PATH": path})
    (file,) = folder.iterdir()
    return file


def package_files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [it.filename for it in archive.infolist() if not it.is_dir()]
        return {name: archive.read(name) for name in names if ".dist-info/" not in name}


@pytest.mark.packaging
@pytest.mark.linux
def test_auditwheel_gives_a_manylinux_tag_and_changes_no_file(wheel, published_wheel):
    shown = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).stdout.split())
    assert 'consistent with the following platform tag: "manylinux' in shown
    assert "-abi3-manylinux" in published_wheel.name
    before, after = package_files(wheel), package_files(published_wheel)
    assert [name for name in before | after if before.get(name) != after.get(name)] == []


@pytest.mark.packaging
def test_the_wheel_has_its_types_headers_and_licences_and_needs_only_numpy(wheel):
    names = package_files(wheel)
    assert "isobit/py.typed" in names
    headers = {f"isobit/{it.relative_to(ROOT)}" for it in (ROOT / "include").rglob("*.h")}
    assert {it for it in names if it.endswith((".c", ".h", ".a"))} == headers
    assert {it.split("/")[0] for it in names} == {"isobit", "_isobit_command"}
    record = zipfile.Path(wheel, f"isobit-{isobit.__version__}.dist-info/")
    metadata = email.message_from_string((record / "METADATA").read_text())
    assert metadata["License-Expression"] == "MIT"
    assert [it for it in metadata.get_all("Requires-Dist") if "extra" not in it] == ["numpy>=1.26"]
    for name in "LICENSE", "NOTICE":
        assert (record / "licenses" / name).read_text() == (ROOT / name).read_text()


@pytest.mark.packaging
def test_the_sdist_has_all_that_make_needs_and_nothing_built(distributions):
    with tarfile.open(next(distributions.glob("*.tar.gz"))) as archive:
        files = [it for it in archive if it.isfile()]
        assert [it.name for it in files if archive.extractfile(it).read(4) == b"\x7fELF"] == []
    modes = {it.name.partition("/")[2]: it.mode for it in files}
    assert {"Makefile", "LICENSE", "NOTICE", "tests/CMakeLists.txt", "docs/c.md"} <= set(modes)
    assert modes["tools/make-venv.sh"] & 0o100
    assert [name for name in modes if name.startswith(("build/", ".ci/", ".github/"))] == []


@pytest.mark.packaging
@pytest.mark.parametrize(
    "source", ["wheel", *(pytest.param(it, marks=pytest.mark.long) for it in ("sdist", "git"))]
)
def test_pip_install(distributions, published_wheel, tmp_path, source):
    sdist = next(distributions.glob("*.tar.gz"))
    requirement = {"wheel": published_wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}[source]
    scripts = tmp_path / "my env" / "bin"
    run(sys.executable, "-m", "venv", scripts.parent)
    run(scripts / "pip", "install", requirement, cwd=tmp_path)
    code = "import isobit; print(isobit.matmul([1., 2], [3., 4]), isobit.native.get_library_path())"
    assert run(scripts / "python", "-c", code, cwd=tmp_path).stdout.startswith(f"11.0 {tmp_path}")
    path = {"PATH": f"{scripts}:{os.environ['PATH']}"}
    assert " 0 failed" in run(ROOT / "tests" / "installed.sh", env=path, cwd=tmp_path).stdout
    if sys.platform != "linux":  # which alone has the drop-in
        return
    env = {"ISOBIT_TRACE": "1", "PATH": str(scripts)}
    code = "import numpy as np; np.eye(9) @ np.ones((9, 9))"
    traced = run(scripts / "isobit", "exec", "python", "-c", code, env=env, cwd=tmp_path)
    assert "serving scipy_cblas_dgemm64_" in traced.stderr
