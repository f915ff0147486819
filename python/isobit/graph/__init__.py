"""Graphs of array operations: recorded with operators, differentiated, and run as fused plans.

Functions that take only operands, such as `exp`, come from the library's table of operations.
"""

from typing import TYPE_CHECKING

from isobit.graph import _functions
from isobit.graph._functions import (
    batch_norm,
    batch_norm_training,
    conv2d,
    equal,
    fold,
    gather,
    log_softmax,
    logsumexp,
    max_pool2d,
    maximum,
    mean_pool2d,
    pad,
    relu,
    scatter,
    softmax,
    step,
    unfold,
)
from isobit.graph._graph import Graph, Parameter, Plan, Value

__all__ = [
    "Graph",
    "Parameter",
    "Plan",
    "Value",
    "batch_norm",
    "batch_norm_training",
    "conv2d",
    "equal",
    "fold",
    "gather",
    "log_softmax",
    "logsumexp",
    "max_pool2d",
    "maximum",
    "mean_pool2d",
    "pad",
    "relu",
    "scatter",
    "softmax",
    "step",
    "unfold",
]

if TYPE_CHECKING:
    __getattr__ = _functions.__getattr__
else:
    _WRITTEN_OUT = __all__
    del __all__  # the whole list needs the library, which importing must not load

    def __getattr__(name: str) -> object:
        return __dir__() if name == "__all__" else _functions.__getattr__(name)

    def __dir__() -> list[str]:
        return sorted([*_WRITTEN_OUT, *_functions._wrappers()])
