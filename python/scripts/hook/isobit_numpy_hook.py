"""Replaces what depends on the CPU in NumPy: some ufunc loops, and the order of ties in sorts.

The native half, and its contract, are in src/exec/numpy/layer.h.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import itertools
import operator
import os
import sys
from ctypes import c_bool, c_char_p, c_int, c_ssize_t, c_void_p, py_object
from typing import Any

import numpy as np

Array = Any
REPLACE_LOOP_SLOT = 30  # of PyUFunc_ReplaceLoopBySignature, in the table of NumPy 1 and 2
HEADER_BYTES = object.__basicsize__
KEY_TYPES = frozenset("hHiIlLqQefd")  # those that NumPy has vector sorts for
STABLE_KINDS = "stable", "mergesort"
STABLY: Any = {"kind": "stable"} if np.__version__.startswith("1.") else {"stable": True}
FOUND_NEGATIVE_ZERO, FOUND_NAN = 2, 4
TIES: dict[int, Any] = {FOUND_NEGATIVE_ZERO: lambda keys: keys == 0, FOUND_NAN: np.isnan}
FEW_KEYS = 200  # up to which NumPy's stable sort takes less time than putting ties in order

library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "../../libisobit_numpy.so.0"))


def native(name: str, result: Any, *parameters: Any, holds_gil: bool = False) -> Any:
    """A function of that library, or of Python's."""
    prototype = (ctypes.PYFUNCTYPE if holds_gil else ctypes.CFUNCTYPE)(result, *parameters)
    return prototype((name, ctypes.pythonapi if name.startswith("Py") else library))


KEYS = c_void_p, c_int, c_int, c_int
find_special = native("isobit_numpy_find_special", c_int, c_void_p, c_int)
order_ties = native("isobit_numpy_order_ties", None, *KEYS, c_void_p, c_void_p)
split = native("isobit_numpy_split", None, *KEYS, c_void_p, c_ssize_t, c_bool, c_void_p)

numpy_sort: Any = np.ndarray.sort
numpy_argsort: Any = np.ndarray.argsort
numpy_partition: Any = np.ndarray.partition
numpy_argpartition: Any = np.ndarray.argpartition


def fields(array: Array) -> int:
    """The caller keeps the array alive."""
    return id(array) + HEADER_BYTES


def as_keys(array: Array, axis: Any) -> tuple[Array, Any]:
    """A plain array in the machine's byte order, and its axis."""
    keys = np.asarray(array)
    if not keys.dtype.isnative:
        keys = keys.astype(keys.dtype.newbyteorder())
    return (keys.ravel(), 0) if axis is None else (keys, axis)


def describe(keys: Array, axis: Any) -> tuple[int, int, int, int]:
    """For an axis that NumPy has accepted."""
    return fields(keys), ord(keys.dtype.kind), keys.itemsize, operator.index(axis) % keys.ndim


def may_vary(array: Array, options: dict[str, Any]) -> bool:
    is_stable = options.get("stable") or options.get("kind") in STABLE_KINDS
    return array.dtype.char in KEY_TYPES and array.size > 1 and not is_stable


def is_short(array: Array, rest: Any, options: dict[str, Any]) -> bool:
    return (
        array.size <= FEW_KEYS
        and array.dtype.char in KEY_TYPES
        and not rest
        and options.get("kind") is None
    )


def sort(self: Array, /, axis: Any = -1, *rest: Any, **options: Any) -> Any:
    """Equal numbers differ only as zeros or NaNs, so those go back in the order that they had."""
    array = np.asarray(self)
    if is_short(array, rest, options):
        return numpy_sort(self, axis, **options | STABLY)
    if array.dtype.kind != "f" or not may_vary(array, options):
        return numpy_sort(self, axis, *rest, **options)
    found = FOUND_NEGATIVE_ZERO | FOUND_NAN
    if array.dtype.isnative and array.itemsize > 2:
        flat = array.ravel("K")
        found &= find_special(fields(flat), flat.itemsize)
    if not found:
        return numpy_sort(self, axis, *rest, **options)
    lanes = array.swapaxes(axis, -1)
    ties = [(is_tie, lanes[is_tie(lanes)]) for flag, is_tie in TIES.items() if found & flag]
    numpy_sort(self, axis, *rest, **options)
    for is_tie, values in ties:
        lanes[is_tie(lanes)] = values
    return None


def argsort(self: Array, /, axis: Any = -1, *rest: Any, **options: Any) -> Array:
    array = np.asarray(self)
    if is_short(array, rest, options):
        return numpy_argsort(self, axis, **options | STABLY)
    result = numpy_argsort(self, axis, *rest, **options)
    if may_vary(array, options):
        keys, axis = as_keys(self, axis)
        order = np.asarray(result).reshape(keys.shape)
        zeros = np.zeros(keys.shape[axis], np.intp)
        order_ties(*describe(keys, axis), fields(order), fields(zeros))
    return result


def is_one_selection(array: Array, kth: Any) -> bool:
    """NumPy selects several places at once by plain code, which is the same everywhere."""
    return may_vary(np.asarray(array), {}) and (isinstance(kth, int) or np.size(kth) == 1)


def select(keys: Array, kth: Any, axis: Any, rest: Any, options: Any, order: Array = None) -> Array:
    """Gives the stable partition, or writes its indices to `order`. NumPy finds the pivot."""
    selected = keys.copy()
    numpy_partition(selected, kth, axis, *rest, **options)
    place = int(np.asarray(kth).item()) % keys.shape[axis]
    descending = bool(rest[2] if len(rest) > 2 else options.get("descending"))
    indices = None if order is None else fields(order)
    split(*describe(keys, axis), fields(selected), place, descending, indices)
    return selected


def partition(self: Array, /, kth: Any, axis: Any = -1, *rest: Any, **options: Any) -> Any:
    if axis is None or not is_one_selection(self, kth) or not self.flags.writeable:
        return numpy_partition(self, kth, axis, *rest, **options)
    np.asarray(self)[...] = select(as_keys(self, axis)[0], kth, axis, rest, options)
    return None


def argpartition(self: Array, /, kth: Any, axis: Any = -1, *rest: Any, **options: Any) -> Array:
    if not is_one_selection(self, kth):
        return numpy_argpartition(self, kth, axis, *rest, **options)
    keys, axis = as_keys(self, axis)
    order = np.empty(keys.shape, np.intp)
    select(keys, kth, axis, rest, options, order)
    return order if type(self) is np.ndarray else np.ndarray.__array_wrap__(self, order)


def replace_methods() -> None:
    """NumPy's functions of these names call the methods. Its C interface has no place for them."""
    (methods,) = gc.get_referents(vars(np.ndarray))
    for method in (sort, argsort, partition, argpartition):
        functools.update_wrapper(method, methods[method.__name__])
        method.__module__ = "numpy"  # where pickle looks
        methods[method.__name__] = method
    native("PyType_Modified", None, py_object, holds_gil=True)(np.ndarray)


def loop_replacer(major: int) -> Any:
    core = sys.modules[f"numpy.{'core' if major == 1 else '_core'}._multiarray_umath"]
    table = native(
        "PyCapsule_GetPointer", ctypes.POINTER(c_void_p), py_object, c_char_p, holds_gil=True
    )
    return table(core._UFUNC_API, None)[REPLACE_LOOP_SLOT]


def replace_loops(numpy_replace: int) -> None:
    describe_loop = native("isobit_numpy_describe", c_char_p, c_int)
    replace = native("isobit_numpy_replace", c_bool, c_int, c_void_p, py_object, holds_gil=True)
    with np.errstate(all="ignore"):
        takes_roots = bool(np.isnan(np.power(np.full(2, -np.inf), 0.5)[0]))
        samples = {code: np.ones(2, code) for code in "efdFD"}
        for index in itertools.count():
            if not (description := describe_loop(index)):
                break
            name, signature = description.decode().split()
            ufunc = getattr(np, name)
            if replace(index, numpy_replace, ufunc):
                ufunc(*[samples[signature[0]]] * ufunc.nin)
    if missed := native("isobit_numpy_finish", c_char_p, c_bool)(takes_roots):
        raise RuntimeError(f"NumPy {np.__version__} keeps its own loop for {missed.decode()}")


def replace_stacks(numpy_replace: int) -> None:
    server = getattr(ctypes.CDLL(None), "isobit_blas_serve_stack", None)
    if server is None:  # the blas layer is off
        return
    parameters = c_char_p, c_void_p, py_object, c_void_p, c_bool
    replace = native("isobit_numpy_replace_stacks", None, *parameters, holds_gil=True)
    lapack = np.show_config("dicts").get("Build Dependencies", {}).get("lapack", {})
    is_wheels = lapack.get("name") == "scipy-openblas"
    products = {name: getattr(np, name, None) for name in ("matmul", "vecdot")}
    for name, gufunc in (vars(sys.modules["numpy.linalg._umath_linalg"]) | products).items():
        if isinstance(gufunc, np.ufunc):
            replace(name.encode(), numpy_replace, gufunc, server, is_wheels)


def install() -> None:
    major, minor = map(int, np.__version__.split(".")[:2])
    if not (1, 26) <= (major, minor) < (3, 0):
        raise RuntimeError(f"it is for NumPy 1.26 and 2, and this is {np.__version__}")
    replace_methods()
    replace_loops(numpy_replace := loop_replacer(major))
    replace_stacks(numpy_replace)
