"""`isobit.wave` on CUDA tensors, on the stand-in GPU."""

import sys
from pathlib import Path

import pytest
from support import run

import isobit
from isobit import native


def test_checks_in_a_process_with_two_gpus(gpu_variables):
    words = sys.executable, "-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider"
    variables = {**gpu_variables, "STAND_IN_DEVICES": "2", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run(*words, Path(__file__).with_name("wave_cuda_checks.py"), env=variables)


def test_a_function_for_a_gpu_that_cannot_serve_is_refused():
    with pytest.raises(isobit.BackendError, match="'cuda': it cannot run here"):
        native.get_backend_function("maxwell_tm", "forward", 2, "f32", "cuda:0")
    with pytest.raises(ValueError, match="unsupported variant 'simd'"):
        native.get_backend_function("maxwell_tm", "forward", 2, "f32", "cuda", "simd")
