"""What bench/cliffs.py times."""

import io
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray

Call = Callable[[], object]
Random = np.random.Generator


@dataclass(frozen=True)
class Case:
    """`target` is for the geometric mean of the cases in its `row`."""

    row: str
    target: float
    name: str
    ours: Call
    peers: dict[str, Call]


Group = Callable[[Random, int], Iterator[Case]]
"""Gives its cases, for a number of threads."""


def normal(random: Random, *shape: int) -> NDArray[np.float32]:
    return random.standard_normal(shape, np.float32)


def size(random: Random, low: int, high: int) -> int:
    """Uniform in its logarithm."""
    return round(math.exp(random.uniform(math.log(low), math.log(high))))


def label(*shape: int) -> str:
    return "x".join(map(str, shape))


def onnx_call(function: Any, x: Any, threads: int) -> Call:
    """A module or function of one tensor, in ONNX Runtime."""

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.function = function

        def forward(self, x: Any) -> Any:
            return self.function(x)

    exported, settings = io.BytesIO(), onnxruntime.SessionOptions()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Wrapper().eval(), (x,), exported, input_names=["x"], dynamo=False)
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(exported.getvalue(), settings)
    return partial(session.run, None, {"x": x.numpy()})
