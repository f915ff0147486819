"""The drop-in's BLAS, called through ctypes under any of its names."""

import ctypes
import functools

import numpy as np
from linalg_support import TYPES, is_complex, random_matrix, real_type
from support import BUILD

import isobit

DROPIN = BUILD / "lib" / "libisobit_blas.so.0"
SCHEMES = [
    ("cblas_{}", ctypes.c_int32),
    ("{}_", ctypes.c_int32),
    ("cblas_{}64_", ctypes.c_int64),
    ("cblas_{}_64", ctypes.c_int64),
    ("{}_64_", ctypes.c_int64),
    ("scipy_cblas_{}", ctypes.c_int32),
    ("scipy_{}_", ctypes.c_int32),
    ("scipy_cblas_{}64_", ctypes.c_int64),
    ("scipy_{}_64_", ctypes.c_int64),
]
CBLAS, FORTRAN = SCHEMES[:2]
ENUMS = {"N": 111, "T": 112, "C": 113, "R": 114, "U": 121, "L": 122}
ENUMS |= {"NON-UNIT": 131, "UNIT": 132, "LEFT": 141, "RIGHT": 142}
ORDERED = ("mv", "sv", "mm", "sm", "rk", "ger", "geru", "gerc", "yr", "her", "pr", "r2", "r2k")


@functools.cache
def dropin():
    isobit.hardware()  # loads the library that `isobit.using` reaches
    return ctypes.CDLL(str(DROPIN))


class Blas:
    """One naming scheme, type and storage order. A routine is named without its type's letter, as
    "real/complex" if those differ, and with ? for that letter and # for its parts' if they are not
    first. A float is a real argument, and a complex is an element."""

    def __init__(self, scheme, dtype, order="F"):
        self.pattern, self.integer = scheme
        self.cblas = "cblas" in self.pattern
        self.dtype, self.order = dtype, order if self.cblas else "F"
        self.real = np.ctypeslib.as_ctypes_type(real_type(dtype))

    def bind(self, routine, *arguments, returns=None):
        """A call that does nothing else."""
        index = TYPES.index(self.dtype)
        stem = routine.split("/")[-1 if is_complex(self.dtype) else 0]
        name = stem if "?" in stem else f"?{stem}"
        name = name.replace("?", "sdcz"[index]).replace("#", "sd"[index % 2])
        function = dropin()[self.pattern.format(name)]
        function.restype = returns or self.real
        order = [101 + (self.order == "F")] * (self.cblas and stem.endswith(ORDERED))
        return functools.partial(function, *order, *map(self.convert, arguments))

    def __call__(self, routine, *arguments, returns=None):
        return self.bind(routine, *arguments, returns=returns)()

    def convert(self, value):
        if isinstance(value, complex) and is_complex(self.dtype):
            return (self.real * 2)(value.real, value.imag)
        if isinstance(value, np.ndarray):
            return value.ctypes.data_as(ctypes.c_void_p)
        if isinstance(value, str):
            return ENUMS[value.upper()] if self.cblas else value.encode()
        number = self.integer(value) if isinstance(value, int) else self.real(value.real)
        return number if self.cblas else ctypes.byref(number)

    def element(self, value):
        return value if is_complex(self.dtype) else value.real

    def dot(self, conjugated, *arguments):
        if not is_complex(self.dtype):
            return self.dtype(self("dot", *arguments))
        name, result = "dotc" if conjugated else "dotu", np.ones(1, self.dtype)
        if self.cblas:
            self(f"{name}_sub", *arguments, result)
            return result[0]
        pair = type("Pair", (ctypes.Structure,), {"_fields_": [(n, self.real) for n in "xy"]})
        return np.frombuffer(self(name, *arguments, returns=pair), self.dtype)[0]

    def matrix(self, rows, columns, seed):
        """A matrix inside a larger one, and its leading dimension."""
        whole = random_matrix((rows + 3, columns + 2), self.dtype, seed).copy(self.order)
        return whole[:rows, :columns], whole.shape[self.order == "C"]

    def vector(self, length, increment, seed):
        """The storage, and the vector that BLAS sees in it, which depends on the seed alone."""
        values = random_matrix((length,), self.dtype, seed)
        if not increment:
            return values[:1], np.repeat(values[:1], length)
        storage = np.full(length * abs(increment) + seed, np.nan, self.dtype)[seed:]
        storage = storage[: (length - 1) * abs(increment) + 1]
        storage[::increment] = values
        return storage, storage[::increment]
