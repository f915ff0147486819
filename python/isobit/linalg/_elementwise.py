"""The steps whose NumPy forms differ between machines."""

from typing import Any

import numpy as np

from isobit import rounded
from isobit._types import HostArray


def canonical(result: Any) -> Any:
    """A result of NumPy's arithmetic, with the contract's NaN. An array is changed in place."""
    array = np.asarray(result)
    if array.dtype.kind in "fc":
        for part in (array.real, array.imag) if array.dtype.kind == "c" else (array,):
            np.copyto(part, np.nan, where=np.isnan(part))
    return array[()]


def from_parts(real: HostArray, imaginary: HostArray) -> HostArray:
    number = np.empty(np.shape(real), np.result_type(real, np.complex64))
    number.real, number.imag = real, imaginary
    return number


def times(a: HostArray, b: HostArray) -> HostArray:
    """With the contract's roundings. NumPy fuses a complex product's steps on some CPUs."""
    if a.dtype.kind == b.dtype.kind == "c":
        return from_parts(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    if a.dtype.kind == "c":
        return from_parts(a.real * b, a.imag * b)
    return times(b, a) if b.dtype.kind == "c" else np.asarray(a * b)


def modulus(x: HostArray) -> HostArray:
    return np.asarray(rounded.hypot(x.real, x.imag) if x.dtype.kind == "c" else abs(x))


def adjoint(stack: HostArray) -> HostArray:
    return stack.conj().swapaxes(-1, -2)
