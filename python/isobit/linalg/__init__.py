"""`numpy.linalg`, with the same bits on every machine.

The functions have NumPy's signatures and results, and take stacks. Long calls report to
`isobit.progress`, and stop on Ctrl-C. See docs/linalg.md.
"""

from numpy.linalg import LinAlgError

from isobit.linalg._eigen import EighResult, EigResult, eig, eigh, eigvals, eigvalsh
from isobit.linalg._norms import cond, matrix_norm, norm, vector_norm
from isobit.linalg._products import (
    cross,
    diagonal,
    matmul,
    matrix_power,
    matrix_transpose,
    multi_dot,
    outer,
    tensordot,
    trace,
    vecdot,
)
from isobit.linalg._qr import QRResult, qr
from isobit.linalg._singular import SVDResult, lstsq, matrix_rank, pinv, svd, svdvals
from isobit.linalg._systems import (
    SlogdetResult,
    cholesky,
    det,
    inv,
    slogdet,
    solve,
    tensorinv,
    tensorsolve,
)

__all__ = [
    "EigResult",
    "EighResult",
    "LinAlgError",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
