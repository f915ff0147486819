import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import isobit

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("ISOBIT_BUILD", ROOT / "build" / "release"))
COMMAND = BUILD / "bin" / "isobit"
DTYPES = [np.float32, np.float64]
STAND_INS = BUILD / "lib" / "stand_in"


def stand_in_gpu(folder, **variables):
    """The variables that give a new process the stand-in GPU, with its files in `folder`."""
    return {
        "LD_LIBRARY_PATH": str(STAND_INS),
        "ISOBIT_CUDA_PATH": str(STAND_INS),
        "ISOBIT_CUDA": "on",
        "XDG_CACHE_HOME": str(folder / "cache"),
        "XDG_STATE_HOME": str(folder / "state"),
        **variables,
    }


def run(*words, status=0, env=None, **options):
    """Runs a program with extra variables, and checks its exit status."""
    options = {"capture_output": True, "text": True, "timeout": 900, **options}
    result = subprocess.run([str(w) for w in words], env={**os.environ, **(env or {})}, **options)
    assert result.returncode == status, f"{result.stdout[-4000:]}\n{result.stderr}"
    return result


def command(*words, **options):
    return run(COMMAND, *words, **options)


def python(code, **options):
    return run(sys.executable, "-c", code, **options)


def run_checks(pattern, *options, env):
    """Runs the files of tests that need `env` from the start, and so no conftest.py."""
    words = sys.executable, "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider"
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **env}
    files = sorted(Path(__file__).parent.glob(pattern))
    assert files, pattern
    run(*words, *files, *options, env=variables)


def uniform(shape, dtype=np.float64, seed=0):
    return (np.random.default_rng(seed).random(shape) - 0.5).astype(dtype)


def reference(a, b):
    with isobit.using(backend="reference"):
        return isobit.matmul(a, b)


def assert_same_bits(got, expected):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    assert got.tobytes() == expected.tobytes()


def native_backends():
    """The rows that the library, and so the command, knows."""
    return {name: row for name, row in isobit.backends().items() if row.dispatch != "adapter"}


def has_simd():
    return isobit.explain("gemm", "f32", (9, 9, 9)).backend == "simd"


def gemm_reason(backend, shape):
    offers = isobit.explain("gemm", "f32", shape).offers
    return next(offer.reason for offer in offers if offer.backend == backend)
