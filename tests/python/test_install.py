"""An installed copy, as C, C++ and Python users meet it."""

import re
import sys

import pytest
from support import BUILD, ROOT, run

EXAMPLE = ROOT / "examples" / "matmul.c"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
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
def test_find_package(prefix, tmp_path, target):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(app C)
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


@pytest.fixture(scope="module")
def distributions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)  # the wheel from the sdist
    return folder


@pytest.mark.packaging
@pytest.mark.parametrize(
    "source",
    ["*-abi3-*.whl", *(pytest.param(it, marks=pytest.mark.long) for it in ("*.tar.gz", "git"))],
)
def test_pip_install(distributions, tmp_path, source):
    requirement = f"git+{ROOT.as_uri()}" if source == "git" else next(distributions.glob(source))
    scripts = tmp_path / "my env" / "bin"
    run(sys.executable, "-m", "venv", scripts.parent)
    run(scripts / "pip", "install", requirement, cwd=tmp_path)
    code = "import isobit; print(isobit.matmul([1., 2], [3., 4]), isobit.native.get_library_path())"
    assert run(scripts / "python", "-c", code, cwd=tmp_path).stdout.startswith(f"11.0 {tmp_path}")
    assert " 0 failed" in run(scripts / "isobit", "verify", cwd=tmp_path).stdout
    if sys.platform != "linux":  # which alone has the drop-in
        return
    env = {"ISOBIT_TRACE": "1", "PATH": str(scripts)}
    code = "import numpy as np; np.eye(9) @ np.ones((9, 9))"
    traced = run(scripts / "isobit", "exec", "python", "-c", code, env=env, cwd=tmp_path)
    assert "serving scipy_cblas_dgemm64_" in traced.stderr
