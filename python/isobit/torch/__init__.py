"""PyTorch operators with autograd, quantized layers and activation capture. See docs/torch.md."""

from isobit._imports import require

require("torch", "torch")

from isobit._activations import Activations
from isobit.torch._capture import capture
from isobit.torch._data_parallel import accumulate_gradients
from isobit.torch._distances import distances
from isobit.torch._layers import QuantizedLinear, swap_linears
from isobit.torch._linear import Weights, linear
from isobit.torch._matmul import matmul
from isobit.torch._repeatable.catalog import operators
from isobit.torch._repeatable.gaps import NotRepeatableError, NotRepeatableWarning
from isobit.torch._repeatable.takeover import repeatable
from isobit.torch._tensors import to_numpy
from isobit.torch._topology import cubical, rips, wasserstein
from isobit.torch._wave import simulate

__all__ = [
    "Activations",
    "NotRepeatableError",
    "NotRepeatableWarning",
    "QuantizedLinear",
    "Weights",
    "accumulate_gradients",
    "capture",
    "cubical",
    "distances",
    "linear",
    "matmul",
    "operators",
    "repeatable",
    "rips",
    "simulate",
    "swap_linears",
    "to_numpy",
    "wasserstein",
]
