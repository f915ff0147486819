"""Our kernels. Importing a module registers its rules."""

from collections.abc import Callable
from typing import Any

from isobit.torch._repeatable.kernels import (  # noqa: F401
    attention,
    convolution,
    ctc,
    distances,
    fourier,
    grid_sample,
    interpolation,
    linalg,
    losses,
    norms,
    optimizers,
    pointwise,
    products,
    recurrent,
    reductions,
    scattered,
    special,
    variates,
)

# Operators that choose their parts by the machine or the batch. Ours too run above autograd.
COMPOSITES: dict[str, Callable[..., Any]] = {
    "aten::lstm.input": recurrent.lstm,
    "aten::linear": products.linear,
    "aten::cdist": distances.cdist,
}
