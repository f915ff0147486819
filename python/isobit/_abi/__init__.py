"""The C API as ctypes sees it, a module per subject. A test holds all of it to the headers."""

from isobit._abi import (
    array,
    core,
    cuda,
    dense,
    eig,
    eigh,
    graph,
    matrix,
    qr,
    quant,
    rounded,
    solve,
    svd,
    symmetric,
    topology,
    vector,
    wave,
)

SUBJECTS = (
    array,
    core,
    cuda,
    dense,
    eig,
    eigh,
    graph,
    matrix,
    qr,
    quant,
    rounded,
    solve,
    svd,
    symmetric,
    topology,
    vector,
    wave,
)
SIGNATURES = {name: types for part in SUBJECTS for name, types in part.SIGNATURES.items()}
