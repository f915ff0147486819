"""Level 3 of the drop-in beyond real gemm and syrk, held to the bits of `isobit.matmul`."""

import ctypes
import importlib.util
import platform
import sys

import numpy as np
import pytest
from linalg_support import (
    TYPES,
    adjoint,
    check_same_bits_everywhere,
    dropin_path,
    in_triangle,
    is_complex,
    leading,
    openblas,
    ours,
    padded,
    random_matrix,
    real_type,
)
from support import COMMAND, run

import isobit
from isobit._abi.matrix import Matrix
from isobit._abi.symmetric import SymmetricMultiplyArgs, SymmetricUpdateArgs
from isobit._arrays import precision_of
from isobit._library import get_function

pytestmark = pytest.mark.linux
KINDS = [(dtype, "sy") for dtype in TYPES] + [(dtype, "he") for dtype in TYPES[2:]]
READINGS = {"N": lambda a: a, "T": np.transpose, "C": adjoint}


def factors(dtype):
    """Products with them are exact, so NumPy can finish an expected value."""
    return (dtype(2j), dtype(-1j)) if is_complex(dtype) else (dtype(2), dtype(-1))


def operand(shape, dtype, trans, seed):
    """As it is stored, and as it is read."""
    stored = padded(random_matrix(shape if trans == "N" else shape[::-1], dtype, seed), 3)
    return stored, READINGS[trans](stored)


def lying(*matrices):
    return [it for a in matrices for it in (a, leading(a))]


def spoil_diagonal(a, kind):
    if kind == "he":
        a.imag[np.diag_indices_from(a)] = np.nan


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("name", ["gemm", "gemmt", "gemmtr"])
@pytest.mark.parametrize(("n", "k"), [(3, 2), (37, 270)])
def test_general_products(dtype, name, n, k):
    alpha, beta = factors(dtype)
    for uplo, trans_a, trans_b in ["UNN", "LNC", "UCT", "LTN", "UCC"]:
        (a, left), (b, right) = (
            operand((n, k), dtype, trans_a, 1),
            operand((k, n), dtype, trans_b, 2),
        )
        c = padded(random_matrix((n, n), dtype, 3), 1)
        taken = True if name == "gemm" else in_triangle(n, uplo)
        expected = np.where(taken, alpha * isobit.matmul(left, right) + beta * c, c)
        head = (trans_a, trans_b, n, n) if name == "gemm" else (uplo, trans_a, trans_b, n)
        ours(name, dtype, *head, k, alpha, *lying(a, b), beta, *lying(c))
        assert np.array_equal(c, expected)


@pytest.mark.parametrize(("dtype", "kind"), KINDS)
@pytest.mark.parametrize("side", "LR")
@pytest.mark.parametrize("uplo", "LU")
def test_a_symmetric_product_is_gemm_on_the_whole_matrix(dtype, kind, side, uplo):
    alpha, beta = factors(dtype)
    for order, vectors in [(1, 1), (17, 5), (300, 3), (150, 130)]:
        whole = random_matrix((order, order), dtype)
        whole = whole + (adjoint(whole) if kind == "he" else whole.T)
        a = padded(np.where(in_triangle(order, uplo), whole, dtype(np.nan)), 2)
        spoil_diagonal(a, kind)
        shape = (order, vectors) if side == "L" else (vectors, order)
        b, c = (padded(random_matrix(shape, dtype, seed), seed) for seed in (1, 2))
        product = isobit.matmul(whole, b) if side == "L" else isobit.matmul(b, whole)
        expected = alpha * product + beta * c
        with isobit.using(threads=3):
            ours(kind + "mm", dtype, side, uplo, *shape, alpha, *lying(a, b), beta, *lying(c))
        assert np.array_equal(c, expected)


@pytest.mark.parametrize(("dtype", "kind"), KINDS)
@pytest.mark.parametrize("uplo", "LU")
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("rank", ["rk", "r2k"])
def test_updates_are_products_on_one_triangle(dtype, kind, uplo, transposed, rank):
    n, k, mirror = 45, 260, "C" if kind == "he" else "T"
    trans, turn = mirror if transposed else "N", READINGS[mirror]
    (a, left), (b, right) = (operand((n, k), dtype, trans, seed) for seed in (1, 2))
    alpha, beta = factors(dtype)
    if kind == "he":
        alpha, beta = real_type(dtype).type(2) if rank == "rk" else alpha, real_type(dtype).type(-1)
    c = padded(random_matrix((n, n), dtype, 3), 1)
    expected = alpha * isobit.matmul(left, turn(left if rank == "rk" else right)) + beta * c
    if rank == "r2k":
        expected += (np.conj(alpha) if kind == "he" else alpha) * isobit.matmul(right, turn(left))
    if kind == "he":
        np.fill_diagonal(expected, expected.diagonal().real)
    expected = np.where(in_triangle(n, uplo), expected, c)
    spoil_diagonal(c, kind)
    inputs = lying(a) if rank == "rk" else lying(a, b)
    ours(kind + rank, dtype, uplo, trans, n, k, alpha, *inputs, beta, *lying(c))
    assert np.array_equal(c, expected)


def test_zero_factors_read_nothing():
    dtype, nans = np.complex128, np.full((70, 70), np.nan, complex, order="F")
    zero, identity = dtype(0), np.eye(70, dtype=dtype, order="F")
    for name, head in [("hemm", ("L", "U", 70, 70)), ("syr2k", ("U", "N", 70, 70))]:
        c = identity.copy("F")
        ours(name, dtype, *head, zero, *lying(nans, nans), dtype(2), *lying(c))
        assert np.array_equal(c, 2 * identity)
        c = np.asfortranarray(np.triu(nans))
        ours(name, dtype, *head, dtype(1), *lying(identity, identity), zero, *lying(c))
        assert np.array_equal(c, identity * (1 + (name == "syr2k")))


def test_the_same_bits_everywhere():
    a, b = (random_matrix((140, 140), np.complex64, seed) for seed in (1, 2))

    def compute():
        c, factor = b.copy("F"), np.complex64(0.3 - 0.7j)
        ours("hemm", a.dtype, "R", "L", 40, 140, factor, *lying(a, b), factor, *lying(c))
        ours("her2k", a.dtype, "U", "C", 140, 20, factor, *lying(a, b), 0.3, *lying(c))
        return [c]

    check_same_bits_everywhere(compute)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("name", ["gemm", "gemmt", "syrk", "syr2k"])
def test_no_terms_and_a_leading_dimension_of_0_act_as_in_openblas(dtype, name):
    head = {"gemm": ("T", "N", 2, 2), "gemmt": ("U", "T", "N", 2)}.get(name, ("U", "T", 2))
    inputs = [np.ones(1, dtype), 0] * (1 if name == "syrk" else 2)
    results = np.ones((2, 4), dtype)
    for library, c in zip((ours, openblas), results, strict=True):
        library(name, dtype, *head, 0, dtype(1), *inputs, dtype(2), c, 2)
    assert results.tolist() == [[2 if name == "gemm" else 1] * 4] * 2


def call_cblas(name, *arguments):
    """With 64-bit integers."""
    ctypes.CDLL(str(dropin_path()))[f"cblas_{name}_64"](
        *(ctypes.c_int64(it if isinstance(it, int) else it.ctypes.data) for it in arguments)
    )


@pytest.mark.parametrize("by_rows", [False, True])
@pytest.mark.parametrize("members", [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [1, 2, 0, 4, 3]])
def test_groups_of_products(by_rows, members):
    """The second group reads its A conjugated and transposed."""
    sizes, first = [(4, 5, 6), (3, 9, 3)], [0, 5]
    flip = (lambda x: x) if by_rows else (lambda x: x.swapaxes(1, 2).copy().swapaxes(1, 2))
    a, b, c = (
        [
            flip(random_matrix((5, size[i], size[j]), np.complex64, i + j).copy("C"))
            for size in sizes
        ]
        for i, j in [(0, 2), (2, 1), (0, 1)]
    )
    alphas, betas = np.array([[2j, 1], [0, -1]], np.complex64)
    expected = [2j * isobit.matmul(a[0], b[0]), isobit.matmul(adjoint(a[1]), b[1]) - c[1]]
    lists = []
    for stacks in (a, b, c):
        lists.append(np.array([stack[i].ctypes.data for stack in stacks for i in members]))
        lists.append(np.array([stack.shape[1 + by_rows] for stack in stacks]))
    options = np.array([[111, 113], [111, 111]], np.int32)
    head = 102 - by_rows, *options, *np.array(sizes).T.copy()
    counts = np.diff([*first, 10])
    call_cblas("cgemm_batch", *head, alphas, *lists[:4], betas, *lists[4:], 2, counts)
    assert all(map(np.array_equal, c, expected))


@pytest.mark.parametrize("c_step", [40, 5])
def test_a_strided_batch_may_share_an_input_and_interleave_its_outputs(c_step):
    a, b = random_matrix((3, 6, 2), complex).copy("C"), random_matrix((6, 5), complex, 1).copy("C")
    storage, one, zero = np.zeros(200, complex), np.ones(1, complex), np.zeros(1, complex)
    ldc = 5 if c_step == 40 else 15
    operands = a, 2, 12, b, 5, 0, zero, storage, ldc, c_step
    call_cblas("zgemm_batch_strided", 101, 112, 111, 2, 5, 6, one, *operands, 3)
    c = np.lib.stride_tricks.as_strided(storage, (3, 2, 5), (16 * c_step, 16 * ldc, 16))
    assert np.array_equal(c, isobit.matmul(a.swapaxes(1, 2), b))
    assert np.count_nonzero(storage) == c.size


def test_a_batch_whose_outputs_coincide_takes_its_members_in_turn():
    a, c, one = np.arange(1, 4, dtype=complex), np.zeros(1, complex), np.ones(1, complex)
    call_cblas(
        "zgemm_batch_strided", 102, 111, 111, 1, 1, 1, one, a, 1, 1, a, 1, 1, one, c, 1, 0, 3
    )
    assert c[0] == 14


def test_pytorchs_batches_are_served(need):
    need(importlib.util.find_spec("torch") and platform.machine() == "x86_64", "torch on x86-64")
    code = """import isobit, torch
for dtype in torch.float32, torch.complex128:
    a, b = torch.randn(2, 6, 40, 300, dtype=dtype)
    assert (torch.bmm(a, b.mT).numpy() == isobit.matmul(a, b.mT)).all()"""
    trace = run(COMMAND, "exec", sys.executable, "-c", code, env={"ISOBIT_TRACE": "1"}).stderr
    assert [trace.count(f"serving cblas_{letter}gemm_batch\n") for letter in "sz"] == [1, 1]


@pytest.mark.parametrize(
    ("name", "args", "fields", "words"),
    [
        ("multiply", SymmetricMultiplyArgs, {"triangle": 0}, "triangle 0"),
        ("multiply", SymmetricMultiplyArgs, {"side": 2}, "side 2"),
        ("multiply", SymmetricMultiplyArgs, {}, "A is 3 x 2, but the call needs 3 x 3"),
        ("update", SymmetricUpdateArgs, {}, "C is 3 x 2, but the call needs 3 x 3"),
    ],
)
def test_refusals(name, args, fields, words):
    storage = np.ones((3, 6))
    matrices = {it: Matrix(x.ctypes.data, 3, 2, 3, 0) for it, x in zip("abc", storage, strict=True)}
    fields = {"precision": precision_of(storage.dtype), "triangle": 1, "count": 1, **fields}
    with pytest.raises(ValueError, match=words):
        get_function(f"isobit_symmetric_{name}")(args(**fields, **matrices))
