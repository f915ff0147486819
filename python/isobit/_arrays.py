"""Turns what users pass into numbers, and arrays that the library can read in place."""

import functools
import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum
from typing import Any, TypeVar, cast

import numpy as np
from numpy.ma import MaskedArray
from numpy.typing import DTypeLike

from isobit._abi.core import Names
from isobit._library import calls, get_function, member, members, precisions
from isobit._types import ArrayLike, DType, HostArray, Shape, Typed

F32, F64 = np.dtype(np.float32), np.dtype(np.float64)
INDEX = np.dtype(np.int64)
DLPACK_CUDA = 2
_MOST_AXES = 64  # of a NumPy array
_FLAT_SEQUENCES = str, bytes, bytearray, memoryview, range

_Option = TypeVar("_Option")
_Member = TypeVar("_Member", bound=Enum)


def gpu_of(value: Any) -> int | None:
    """The NVIDIA GPU that a DLPack tensor is on, or `None` for any other value."""
    if type(value) is np.ndarray or not hasattr(value, "__dlpack_device__"):
        return None
    if getattr(value, "is_cuda", True) is False:  # PyTorch raises for devices that DLPack lacks
        return None
    kind, index = value.__dlpack_device__()
    return int(index) if kind == DLPACK_CUDA else None


def check_not_negated(tensor: Any, name: str) -> None:
    """PyTorch negates some views by a flag, as in `z.conj().imag`, which DLPack drops."""
    if hasattr(tensor, "is_neg") and tensor.is_neg():
        raise TypeError(f"{name} is a negated view, which DLPack misreads: pass its .resolve_neg()")


def check_has_memory(tensor: Any, name: str) -> None:
    """PyTorch's masked, distributed and fake tensors, and other subclasses that wrap their values,
    give a null pointer. NumPy would put new memory in its place."""
    if not hasattr(tensor, "storage_offset"):
        return
    if tensor.data_ptr() == tensor.storage_offset() * tensor.itemsize and tensor.numel():
        raise TypeError(
            f"{name} is a {type(tensor).__name__} with no memory of its own: pass a plain tensor"
        )


def check_unmasked(value: object, name: str) -> None:
    """NumPy's conversions drop masks, also those of the arrays in nested lists."""
    if isinstance(value, MaskedArray):
        raise TypeError(f"{name} is a masked array: pass its .filled() values")
    if isinstance(value, float | int) or not _is_nesting(type(value)):
        return
    level: Iterable[Any] = [value]
    for _ in range(_MOST_AXES):
        types = set(map(type, itertools.chain.from_iterable(level)))
        if any(issubclass(it, MaskedArray) for it in types):
            raise TypeError(f"{name} holds a masked array: pass its .filled() values")
        if not (nesting := set(filter(_is_nesting, types))):
            return
        items = itertools.chain.from_iterable(level)
        level = {id(item): item for item in items if type(item) in nesting}.values()


def _is_nesting(kind: type) -> bool:
    return issubclass(kind, Sequence) and not issubclass(kind, _FLAT_SEQUENCES)


def as_array(value: ArrayLike, name: str) -> HostArray:
    """A view of a NumPy array or DLPack tensor; anything else goes through `numpy.asarray`."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        check_unmasked(value, name)
        array = np.asanyarray(value)
        if isinstance(array, MaskedArray) and np.ma.is_masked(array):  # as a netCDF variable gives
            raise TypeError(f"{name} has masked values: convert it, and pass the .filled() ones")
        if array.dtype == object and hasattr(value, "toarray"):
            raise TypeError(f"{name} is sparse, but this takes dense arrays: pass its .toarray()")
        return np.asarray(array)
    if gpu_of(value) is not None:
        raise TypeError(
            f"{name} is on a GPU, but this takes only CPU arrays and DLPack tensors: "
            "copy it to the host"
        )
    check_not_negated(value, name)
    try:
        check_has_memory(value, name)
        return np.from_dlpack(cast(Any, value))
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be read through DLPack as a CPU array: {error}") from error


@functools.cache
def dtypes_of(formula: str) -> tuple[DType, ...]:
    """Those in which the library defines the formula."""
    row = member(Names.BACKEND, "reference"), member(Names.FORMULA, formula)
    serves = get_function("isobit_backend_serves")
    return tuple(dtype for dtype, precision in precisions().items() if serves(*row, precision))


def _computes_in(formula: str, given: Iterable[DType]) -> str:
    """Complex types are named only to those who gave one."""
    kinds = {"f"} | {dtype.kind for dtype in given}
    names = (str(dtype) for dtype in dtypes_of(formula) if dtype.kind in kinds)
    return f"isobit computes in {' or '.join(names)}"


def common_dtype(formula: str, /, **arrays: Typed) -> DType:
    """NumPy's promotion of the arguments' dtypes, which must come to one of the formula's."""
    dtypes = {array.dtype for array in arrays.values()}
    if len(dtypes) == 1 and (dtype := next(iter(dtypes))) in dtypes_of(formula):
        return dtype
    if all(dtype.kind in "biufc" for dtype in dtypes):
        dtype = np.result_type(*(array.dtype for array in arrays.values())).newbyteorder("=")
        if dtype in dtypes_of(formula):
            return dtype
    found = " and ".join(f"{name} is {array.dtype}" for name, array in arrays.items())
    raise TypeError(f"{found}, but {_computes_in(formula, dtypes)}: convert with .astype")


def real_dtype(dtype: DTypeLike, formula: str) -> DType:
    chosen: DType = np.dtype(dtype)
    if chosen not in dtypes_of(formula):
        raise TypeError(f"dtype is {chosen}, but {_computes_in(formula, [chosen])}")
    return chosen


def check_numbers(array: Typed, name: str, whole: bool = False) -> None:
    """That an array or a view holds real numbers, or `whole` ones. An empty list does both."""
    if array.dtype.kind not in ("iu" if whole else "biuf") and not (whole and array.size == 0):
        wanted = "integers" if whole else "real numbers"
        raise TypeError(f"{name} is {array.dtype}, but must hold {wanted}")


def is_usable(array: HostArray, dtype: DType) -> bool:
    """Whether it is aligned and of this dtype. A complex field of a record may be aligned, and yet
    have strides that are no whole elements."""
    if array.dtype != dtype or not array.flags.aligned:
        return False
    return dtype.kind != "c" or not any(stride % dtype.itemsize for stride in array.strides)


def readable(array: HostArray, dtype: DType) -> HostArray:
    """The array itself if it `is_usable`, else a converted copy. NumPy's casts obey the thread's
    rounding and flush modes, so they run in the standard one."""
    if is_usable(array, dtype):
        return array
    return calls().in_standard_mode(lambda: array.astype(dtype))


def contiguous(array: HostArray, dtype: DType) -> HostArray:
    """As `readable`, and in C order."""
    return np.asarray(readable(array, dtype), order="C")


def converted(value: ArrayLike, dtype: DType, name: str) -> HostArray:
    """Any real numbers as a `contiguous` array. Only integers become integers."""
    array = as_array(value, name)
    check_numbers(array, name, whole=dtype.kind == "i")
    return contiguous(array, dtype)


def precision_of(dtype: DType) -> int:
    return precisions()[dtype]


def precision_name(dtype: DType) -> str:
    return members(Names.PRECISION)[precision_of(dtype)]


def integer(value: Any, name: str, low: int = 1 - 2**63, high: int = 2**63 - 1) -> int:
    """By default any of 64 bits: ctypes would cut off a larger one in silence."""
    if isinstance(value, MaskedArray) and np.ma.is_masked(value):
        raise TypeError(f"{name} is masked")
    try:
        whole = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if not low <= whole <= high:
        raise ValueError(f"{name} is {whole}, outside {low} to {high}")
    return whole


def whole_numbers(values: Any, name: str) -> tuple[int, ...]:
    """One `integer` or several."""
    return tuple(integer(it, name) for it in (values if isinstance(values, Iterable) else [values]))


def number(value: Any, name: str) -> float:
    if isinstance(value, str | bytes) or not hasattr(value, "__float__") or np.ndim(value):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if isinstance(value, MaskedArray) and np.ma.is_masked(value):
        raise TypeError(f"{name} is masked")
    return float(value)


def choice(options: Mapping[str, _Option], value: Any, name: str) -> _Option:
    """The option of this name, in any letter case."""
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a string, not {type(value).__name__}")
    if value.lower() not in options:
        raise ValueError(f"{name} is {value!r}: choose from {', '.join(options)}")
    return options[value.lower()]


def options_of(members: Iterable[_Member]) -> dict[str, _Member]:
    """An enum, for `choice`."""
    return {member.name.lower(): member for member in members}


def check_no_self_overlap(shape: Shape, strides: Shape, itemsize: int, name: str) -> None:
    """The library's rule for an output: each axis steps over all that the finer ones reach."""
    reach = itemsize
    for stride, length in sorted(zip(map(abs, strides), shape, strict=True)):
        if length > 1 and stride < reach and 0 not in shape:
            raise ValueError(f"the strides of {name} make it overlap itself")
        reach += stride * (length - 1)
