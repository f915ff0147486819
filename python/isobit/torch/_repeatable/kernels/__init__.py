"""Our kernels. Importing a module registers its rules."""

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

# Operators that choose their parts by the machine. Ours run above autograd, as theirs do.
COMPOSITES = {"aten::lstm.input": recurrent.lstm}
