"""`isobit.cuda`, and CUDA tensors as arguments, on the stand-in GPU."""

import importlib.util
import os
from pathlib import Path

import pytest
from support import ROOT, python, run, run_checks

import isobit
from isobit import native

HERE = Path(__file__).parent


@pytest.fixture
def on_gpu(gpu_variables):
    path = os.pathsep.join([str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])])
    return lambda code: python(code, env={**gpu_variables, "PYTHONPATH": path})


def test_calls_on_cuda_tensors(gpu_variables):
    run_checks("cuda_*checks.py", env=gpu_variables | {"STAND_IN_DEVICES": "2"})


@pytest.mark.long
def test_pytorch_s_operators(gpu_variables, need):
    need(importlib.util.find_spec("torch"), "torch")
    run_checks("torch_cuda_checks.py", env=gpu_variables)


def test_an_export_can_be_deleted_after_python_has_ended(on_gpu):
    on_gpu("""
import ctypes, isobit, cuda_support
array = isobit.cuda.Array([1.0, 2.0])
managed = cuda_support.take(array.__dlpack__())
unused = array.__dlpack__(max_version=(1, 0))
assert not getattr(ctypes.CDLL(None), "__cxa_atexit")(managed.deleter, ctypes.byref(managed), None)
""")


def test_a_forked_child_is_refused_and_can_drop_its_arrays(on_gpu):
    on_gpu("""
import os, isobit
array = isobit.cuda.Array([1.0, 2.0])
if not (child := os.fork()):
    try:
        array.numpy()
    except isobit.BackendError as error:
        assert "forked" in str(error)
    else:
        os._exit(1)
    del array
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
assert array.numpy().tolist() == [1, 2]
""")


def test_synchronize_reports_a_fault(on_gpu):
    on_gpu("""
import isobit, cuda_support
array = isobit.cuda.Array([1.0, 2.0])
isobit.exp(array, out=array)
cuda_support.state.error, cuda_support.state.calls_to_error = 700, 4
for call in (isobit.cuda.synchronize, array.numpy):
    try:
        call()
    except isobit.BackendError as error:
        assert "ILLEGAL_ADDRESS" in str(error), error
    else:
        raise AssertionError
""")


def test_without_a_gpu_an_array_fails_with_the_gates():
    if native.is_backend_available("cuda"):
        pytest.skip("this machine has a GPU")
    with pytest.raises(isobit.BackendError, match="the cuda backend is not ready"):
        isobit.cuda.Array([1.0])


def test_a_function_for_a_gpu_that_cannot_serve_is_refused():
    with pytest.raises(isobit.BackendError, match="'cuda': it cannot run here"):
        native.get_backend_function("maxwell_tm", "forward", 2, "f32", "cuda:0")
    with pytest.raises(ValueError, match="unsupported variant 'simd'"):
        native.get_backend_function("maxwell_tm", "forward", 2, "f32", "cuda", "simd")


def test_our_structs_are_dlpack_s(need, need_program, tmp_path):
    """By the copy of its header that PyTorch ships."""
    torch = Path(need(importlib.util.find_spec("torch"), "torch").origin).parent
    members = {
        ("dl_tensor", "DLTensor"): "data device.device_type device.device_id ndim dtype.code "
        "dtype.bits dtype.lanes shape strides byte_offset",
        ("dl_legacy", "DLManagedTensor"): "dl_tensor manager_ctx deleter",
        ("dl_versioned", "DLManagedTensorVersioned"): "version.major version.minor manager_ctx "
        "deleter flags dl_tensor",
    }
    pairs = [
        ("DL_MAJOR", "DLPACK_MAJOR_VERSION"),
        ("DL_CUDA", "(int)kDLCUDA"),
        ("DL_READ_ONLY", "DLPACK_FLAG_BITMASK_READ_ONLY"),
        ("DL_IS_COPIED", "DLPACK_FLAG_BITMASK_IS_COPIED"),
        (isobit._arrays.DLPACK_CUDA, "kDLCUDA"),
    ]
    kinds = {"i": "Int", "u": "UInt", "f": "Float", "c": "Complex", "b": "Bool"}
    for dtype, (code, _) in isobit.cuda._array.TYPES.items():
        pairs.append((code, f"kDL{kinds[dtype.kind]}"))
    for structs, names in members.items():
        for form in ("sizeof({})", "offsetof({}, {})", "sizeof((({} *)0)->{})"):
            pairs += [[form.format(it, name) for it in structs] for name in names.split()]
    source = tmp_path / "check.c"
    source.write_text(
        f'#include "{torch}/include/ATen/dlpack.h"\n'
        f'#include "{ROOT}/python/isobit/cuda/_dlpack.h"\n'
        + "".join(f'_Static_assert({a} == {b}, "{a}");\n' for a, b in pairs)
    )
    run(need_program("cc"), "-fsyntax-only", source)
