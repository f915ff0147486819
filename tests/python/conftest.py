import importlib
import importlib.util
import os
import shutil
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings
from support import STAND_INS, stand_in_gpu

# A background job ignores SIGINT, and one under nohup SIGHUP. Tests of signals would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.upper().startswith("ISOBIT_")]:
    if name not in ("ISOBIT_BUILD", "ISOBIT_TEST_DATA"):
        del os.environ[name]


def pytest_runtest_setup(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("needs Linux")


@pytest.fixture(scope="session", autouse=True)
def _no_records(tmp_path_factory):
    """The user's records would open gates. The cache stays: pip and the model hub share it."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="module", autouse=True)
def _own_variables():
    """A Dask cluster sets OMP_NUM_THREADS here, which later tests' programs would inherit."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def need():
    """need(found, what): skips without it, except in CI, which installs everything."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
        return found

    return check


@pytest.fixture(scope="session")
def need_program(need):
    return lambda name: need(shutil.which(name), name)


@pytest.fixture(scope="session")
def need_module(need):
    def load(name):
        need(all(map(importlib.util.find_spec, (name.split(".")[0], name))), name)
        return importlib.import_module(name)

    return load


@pytest.fixture(scope="session")
def torch(need_module):
    torch = need_module("torch")
    need_module("isobit.torch")
    return torch


@pytest.fixture(scope="session")
def shared(need):
    default = Path(__file__).parents[3] / "shared" / "data"
    folder = Path(os.environ.get("ISOBIT_TEST_DATA", default))
    need(folder.is_dir(), f"the test data: set ISOBIT_TEST_DATA, or put it in {default}")
    return folder


@pytest.fixture
def gpu_variables(need, tmp_path):
    """For `env=` of a subprocess, which then has the stand-in GPU."""
    need((STAND_INS / "libcuda.so.1").exists(), "the host twin: x86-64 Linux and a C++ compiler")
    return stand_in_gpu(tmp_path)
