"""A pickle names a class or a function by its module, so each must stay in reach there."""

import pickle

import pytest
from support import ROOT

# The public ones of 0.1.0, and the classes of what they return. Graphs were never picklable.
HOMES = {
    "isobit._activations": "Activations",
    "isobit._buffers": "backend_signature ensure_contiguous get_backend_function tensor_to_ptr",
    "isobit._dense": "Packed matmul pack",
    "isobit._errors": "BackendError LibraryError",
    "isobit._images": "batch_norm batch_norm_training conv2d max_pool2d mean_pool2d",
    "isobit._inspect": "AdapterRow Backend Device Explanation Hardware Offer Path "
    "backends explain hardware",
    "isobit._maps": "cos erf exp expm1 log log1p logsumexp max pow sin softmax sqrt sum tanh",
    "isobit._settings": "Run last_run progress using",
    "isobit.cuda._array": "Array",
    "isobit.cuda._streams": "stream synchronize",
    "isobit.gguf": "File _UnknownTensor open",
    "isobit.graph._functions": "batch_norm batch_norm_training conv2d equal fold gather "
    "log_softmax logsumexp max_pool2d maximum mean_pool2d pad "
    "relu scatter softmax step unfold",
    "isobit.native": "cuda_build_arches get_dll get_function get_library_path is_backend_available",
    "isobit.quant": "PackedTensor Tensor linear quantize",
    "isobit.tensorflow": "betti_numbers capture diagnose distances edges h0 rips "
    "to_numpy to_tensor",
    "isobit.topology._dashboard": "dashboard",
    "isobit.topology._diagnostics": "Diagnosis diagnose",
    "isobit.topology._graphs": "Graph mapper_graph neighbourhood_graph",
    "isobit.topology._pairs": "Edges distances edges h0",
    "isobit.topology._plots": "plot_barcode plot_diagram",
    "isobit.topology._rips": "Barcode betti_numbers delay_embedding rips rips_batch",
    "isobit.topology._transformers": "BettiCurve DiagramSummary PersistenceImage "
    "PersistenceLandscape RipsDiagrams",
    "isobit.torch._capture": "capture",
    "isobit.torch._distances": "distances",
    "isobit.torch._layers": "QuantizedLinear swap_linears",
    "isobit.torch._linear": "Weights linear",
    "isobit.torch._matmul": "matmul",
    "isobit.torch._tensors": "to_numpy",
    "isobit.torch._wave": "simulate",
    "isobit.triton._distances": "distances explain last_run",
    "isobit.triton._gates": "gates",
    "isobit.wave._extras": "plot_bscan plot_model progress_bar ricker",
    "isobit.wave._gradient": "Gradient Linearization linearize",
    "isobit.wave._problem": "Problem Result simulate",
    "isobit.wave._storage": "Needs estimate_memory",
    "isobit.wave._structs": "Layer SamplingWarning",
}
for path in ROOT.glob("tests/released/*/pickled_names.txt"):  # later releases record theirs
    for module, name in map(str.split, path.read_text().splitlines()):
        HOMES[module] = f"{HOMES.get(module, '')} {name}"
NEEDS = {"torch": "torch", "tensorflow": "tensorflow", "_transformers": "sklearn"}


@pytest.mark.parametrize("module", HOMES)
def test_released_names_load_from_their_released_modules(module, need_module):
    for part in NEEDS.keys() & module.split("."):
        need_module(NEEDS[part])
    for name in HOMES[module].split():
        assert pickle.loads(f"c{module}\n{name}\n.".encode()).__name__ == name
