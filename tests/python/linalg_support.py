"""Matrices for the tests of linear algebra, and LAPACK by its names: ours and OpenBLAS's."""

import ctypes
import functools
from pathlib import Path

import numpy as np

import isobit
from isobit._abi.matrix import Matrix
from isobit._library import get_dll, get_library_path

TYPES = [np.float32, np.float64, np.complex64, np.complex128]
HARD_KINDS = ["graded", "clustered", "rank-deficient"]
QUERY = -1


def is_complex(dtype):
    return np.dtype(dtype).kind == "c"


def real_type(dtype):
    return np.finfo(dtype).dtype


def epsilon(dtype):
    return float(np.finfo(dtype).eps)


def in_triangle(n, uplo):
    return np.tri(n, dtype=bool) if uplo == "L" else np.tri(n, dtype=bool).T


def stack_of(array):
    """Of members that are stored by columns, in an array whose last two axes are swapped."""
    _, columns, rows = array.shape
    return Matrix(array.ctypes.data, rows, columns, rows, rows * columns)


def wide(a):
    """In a type whose roundings are small beside the array's own. Products of long doubles are
    NumPy's own loops, and slow: about 0.1 s at 300 x 300."""
    a = np.asarray(a)
    return a.astype(np.result_type(a, np.float64 if epsilon(a.dtype) > 1e-10 else np.longdouble))


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def norm(a):
    """Frobenius's."""
    return float(np.sqrt((abs(wide(a)) ** 2).sum()))


def departure_from_orthogonality(q):
    return norm(adjoint(wide(q)) @ wide(q) - np.eye(q.shape[-1]))


def random_matrix(shape, dtype, seed=0):
    """Stored by columns."""
    parts = np.random.default_rng(seed).standard_normal((2, *shape))
    return np.asfortranarray(parts[0] + 1j * parts[1] if is_complex(dtype) else parts[0], dtype)


def hard_matrix(kind, shape, dtype, seed=0, hermitian=False):
    """With singular values, or if `hermitian` eigenvalues, that fall to 100 epsilons, lie in three
    tight clusters, or are half zeros."""
    count, exact = min(shape), np.result_type(dtype, np.float64)
    steps = np.arange(count)
    values = {
        "graded": np.geomspace(1, 100 * epsilon(dtype), count),
        "clustered": 10.0 ** -(steps % 3) * (1 + epsilon(dtype) * steps),
        "rank-deficient": (steps < count // 2) * (1 + steps / count),
    }[kind]
    left, right = (
        np.linalg.qr(random_matrix((size, count), exact, 2 * seed + side))[0]
        for side, size in enumerate(shape)
    )
    a = left * values @ adjoint(left if hermitian else right)
    return np.asfortranarray((a + adjoint(a)) / 2 if hermitian else a, dtype)


def padded(a, extra=0):
    """A copy by columns, with `extra` rows of NaN between them."""
    whole = np.full((max(1, a.shape[0] + extra), a.shape[1]), np.nan, a.dtype, order="F")
    whole[: a.shape[0]] = a
    return whole[: a.shape[0]]


def leading(a):
    return max(1, a.shape[0], a.strides[1] // a.itemsize)


class Lapack:
    """`lapack("geqrf", dtype, m, n, a, lda, tau, work, lwork)` calls the routine of that type with
    32-bit integers, and returns `info`, which it adds as the last argument. A name such as
    "orgqr/ungqr" has the real and the complex one. A string is a letter, an int an integer, a float
    a real of the type's parts, and an array or NumPy scalar its address."""

    def __init__(self, find_library, prefix):
        self._library, self._prefix = functools.cache(find_library), prefix

    def __call__(self, name, dtype, *arguments):
        letter = "sdcz"[TYPES.index(np.dtype(dtype).type)]
        stem = name.split("/")[-1 if is_complex(dtype) else 0]
        info = np.full(1, 77, np.int32)
        held = [_as_array(it, dtype) for it in (*arguments, info)]
        lengths = [ctypes.c_size_t(1) for it in arguments if isinstance(it, str)]
        routine = self._library()[f"{self._prefix}{letter}{stem}_"]
        routine(*(ctypes.c_void_p(it.ctypes.data) for it in held), *lengths)
        return int(info[0])


def _as_array(value, dtype):
    if isinstance(value, str):
        return np.array([ord(value)], np.uint8)
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    return np.array([value], np.int32 if isinstance(value, int) else real_type(dtype))


def dropin_path():
    return get_library_path().with_name("libisobit_blas.so.0")


def _our_library():
    get_dll()
    return ctypes.CDLL(str(dropin_path()))


def _scipys_library():
    import scipy

    (path,) = (Path(scipy.__file__).parents[1] / "scipy.libs").glob("libscipy_openblas*")
    return ctypes.CDLL(str(path))


# Both need Linux. `isobit.using` and `isobit.last_run` reach ours.
ours, openblas = Lapack(_our_library, ""), Lapack(_scipys_library, "scipy_")


def bits(*arrays):
    return [np.asarray(it).tobytes() for it in arrays]


def check_same_bits_everywhere(compute, reference=True):
    """`compute()` returns some arrays. The reference is slow past a few million multiply-adds."""
    isas = [isa for isa in isobit.hardware().isas if isa in ("avx2", "avx512", "neon")]
    paths = [{"isa": isa, "threads": threads} for isa in isas for threads in (1, 3)]
    paths += [{"backend": "reference"}] * (reference or not isas)
    expected = bits(*compute())
    for path in paths:
        with isobit.using(**path):
            assert bits(*compute()) == expected, path


def check_no_worse_than_openblas(error_of, dtype, seeds=3):
    """`error_of(lapack, seed)` is a relative backward error. Their means are compared, since a
    single one is a matter of luck; and below one epsilon nothing counts as worse."""
    own, peer = (np.mean([error_of(it, seed) for seed in range(seeds)]) for it in (ours, openblas))
    assert own <= max(2 * peer, epsilon(dtype)), (own, peer)
