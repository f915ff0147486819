"""Correctly rounded functions, by NumPy's and SciPy's names.

A real result is the exact value, rounded once to the nearest float32 or float64. Complex results
are built on the real ones in a fixed order, and are within a few ulp. Integers and booleans become
float64. Arguments broadcast, and a Python number takes the other's dtype.
"""

import ctypes
from typing import Any, Protocol

import numpy as np

from isobit._abi.array import Array
from isobit._abi.rounded import Rounded
from isobit._arrays import F64, as_array, common_dtype, precision_of, readable
from isobit._settings import long_call
from isobit._types import ArrayLike, DType, HostArray

# fmt: off
__all__ = [
    "abs", "absolute", "acos", "acosh", "arccos", "arccosh", "arcsin", "arcsinh", "arctan",
    "arctan2", "arctanh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf",
    "erfc", "exp", "exp2", "exp10", "expm1", "gamma", "gammaln", "hypot", "log", "log1p", "log2",
    "log10", "pow", "power", "sin", "sincos", "sinh", "sqrt", "tan", "tanh",
]
# fmt: on


class _Unary(Protocol):
    def __call__(self, x: ArrayLike, /, out: HostArray | None = None) -> HostArray: ...


class _Binary(Protocol):
    def __call__(
        self, x1: ArrayLike, x2: ArrayLike, /, out: HostArray | None = None
    ) -> HostArray: ...


def _operands(given: dict[str, ArrayLike], takes_complex: bool) -> list[HostArray]:
    """In their common dtype."""
    arrays = {name: as_array(value, name) for name, value in given.items()}
    weak = [name for name, value in given.items() if type(value) in (int, float, complex)]
    typed = {name: it for name, it in arrays.items() if name not in weak} or arrays
    dtype: DType = F64
    if any(it.dtype.kind not in "biu" for it in typed.values()):
        dtype = common_dtype("rounded", **typed)
    if any(it.dtype.kind == "c" for it in arrays.values()):
        if not takes_complex:
            raise TypeError(f"{' and '.join(given)} must be real for this function")
        dtype = np.result_type(dtype, np.complex64)
    return [_in_whole_steps(readable(it, dtype)) for it in arrays.values()]


def _has_whole_steps(array: HostArray) -> bool:
    return array.flags.aligned and not any(it % array.itemsize for it in array.strides)


def _in_whole_steps(array: HostArray) -> HostArray:
    return array if _has_whole_steps(array) else array.copy()


def _described(array: HostArray) -> Array:
    sizes = ctypes.c_int64 * array.ndim
    return Array(
        data=array.ctypes.data,
        precision=precision_of(array.dtype),
        rank=array.ndim,
        shape=sizes(*array.shape),
        strides=sizes(*(it // array.itemsize for it in array.strides)),
    )


def _check_out(out: HostArray, operands: list[HostArray]) -> None:
    if not isinstance(out, np.ndarray) or out.dtype != operands[0].dtype:
        raise TypeError(f"out must be a NumPy array of {operands[0].dtype}")
    if not out.flags.writeable:
        raise ValueError("out is read-only")


def _apply(function: Rounded, operands: list[HostArray], out: HostArray | None) -> HostArray:
    dtype = operands[0].dtype
    if out is None:
        shape = np.broadcast_shapes(*(it.shape for it in operands))
        y = np.empty_like(operands[0], shape=shape)
    else:
        _check_out(out, operands)
        y = out if _has_whole_steps(out) else np.empty(out.shape, dtype)
        operands = [
            it.copy() if it is not y and np.may_share_memory(it, y) else it for it in operands
        ]
    a, b = [*map(_described, operands), None][:2]
    long_call("isobit_array_rounded", function, a, b, _described(y), None)
    if out is None:
        return y if y.ndim else y[()]
    if y is not out:
        out[...] = y
    return out


def _published(function: Any, name: str, doc: str, is_complex: bool) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{doc} It takes complex numbers too." if is_complex else doc
    return function


def _unary(name: str, member: Rounded, doc: str, is_complex: bool = False) -> _Unary:
    def function(x: ArrayLike, /, out: HostArray | None = None) -> HostArray:
        return _apply(member, _operands({"x": x}, is_complex), out)

    published: _Unary = _published(function, name, doc, is_complex)
    return published


def _binary(name: str, member: Rounded, doc: str, is_complex: bool = False) -> _Binary:
    def function(x1: ArrayLike, x2: ArrayLike, /, out: HostArray | None = None) -> HostArray:
        return _apply(member, _operands({"x1": x1, "x2": x2}, is_complex), out)

    published: _Binary = _published(function, name, doc, is_complex)
    return published


exp = _unary("exp", Rounded.EXP, "e to the power x.", is_complex=True)
exp2 = _unary("exp2", Rounded.EXP2, "2 to the power x.")
exp10 = _unary("exp10", Rounded.EXP10, "10 to the power x.")
expm1 = _unary("expm1", Rounded.EXPM1, "exp(x) - 1.")
log = _unary("log", Rounded.LOG, "The natural logarithm.", is_complex=True)
log2 = _unary("log2", Rounded.LOG2, "The logarithm to base 2.")
log10 = _unary("log10", Rounded.LOG10, "The logarithm to base 10.", is_complex=True)
log1p = _unary("log1p", Rounded.LOG1P, "log(1 + x).")
sqrt = _unary("sqrt", Rounded.SQRT, "The square root.", is_complex=True)
cbrt = _unary("cbrt", Rounded.CBRT, "The cube root.")
sin = _unary("sin", Rounded.SIN, "The sine.", is_complex=True)
cos = _unary("cos", Rounded.COS, "The cosine.", is_complex=True)
tan = _unary("tan", Rounded.TAN, "The tangent.", is_complex=True)
asin = arcsin = _unary("arcsin", Rounded.ASIN, "The inverse sine.", is_complex=True)
acos = arccos = _unary("arccos", Rounded.ACOS, "The inverse cosine.", is_complex=True)
atan = arctan = _unary("arctan", Rounded.ATAN, "The inverse tangent.", is_complex=True)
sinh = _unary("sinh", Rounded.SINH, "The hyperbolic sine.", is_complex=True)
cosh = _unary("cosh", Rounded.COSH, "The hyperbolic cosine.", is_complex=True)
tanh = _unary("tanh", Rounded.TANH, "The hyperbolic tangent.", is_complex=True)
asinh = arcsinh = _unary("arcsinh", Rounded.ASINH, "The inverse of `sinh`.", is_complex=True)
acosh = arccosh = _unary("arccosh", Rounded.ACOSH, "The inverse of `cosh`.", is_complex=True)
atanh = arctanh = _unary("arctanh", Rounded.ATANH, "The inverse of `tanh`.", is_complex=True)
erf = _unary("erf", Rounded.ERF, "The error function.")
erfc = _unary("erfc", Rounded.ERFC, "1 - erf(x).")
gamma = _unary("gamma", Rounded.TGAMMA, "The gamma function, as C's `tgamma`.")
gammaln = _unary("gammaln", Rounded.LGAMMA, "log(abs(gamma(x))), as C's `lgamma`.")
pow = power = _binary("power", Rounded.POW, "x1 to the power x2.", is_complex=True)
hypot = _binary("hypot", Rounded.HYPOT, "`sqrt(x1**2 + x2**2)`.")
atan2 = arctan2 = _binary("arctan2", Rounded.ATAN2, "The angle of the point (x2, x1).")


def sincos(x: ArrayLike, /) -> tuple[HostArray, HostArray]:
    """The sine and the cosine."""
    return sin(x), cos(x)


def absolute(x: ArrayLike, /, out: HostArray | None = None) -> HostArray:
    """The absolute value, which is correctly rounded for a complex number too."""
    (array,) = _operands({"x": x}, takes_complex=True)
    return _apply(Rounded.HYPOT, [array.real, array.imag], out)


abs = absolute
