"""Matrix products."""

import ctypes
import math
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from isobit._abi.dense import Operand
from isobit._arrays import F32, F64, as_array, calls, common_dtype, precision_of, readable
from isobit._settings import watcher
from isobit.native import check, get_function, release_with


class Packed:
    """A matrix copied to the kernels' layout, from `pack`. It serves in this process only."""

    ndim = 2

    def __init__(self, matrix: NDArray[Any], operand: Operand) -> None:
        self.shape: tuple[int, ...] = matrix.shape
        self.dtype: np.dtype[Any] = matrix.dtype
        self._operand = operand
        handle = ctypes.c_void_p()
        get_function("isobit_pack")(
            precision_of(matrix.dtype),
            operand,
            *matrix.shape,
            matrix.ctypes.data,
            *(stride // matrix.itemsize for stride in matrix.strides),
            handle,
        )
        self._handle = handle.value
        release_with(self, "isobit_packed_free", handle)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a packed matrix cannot be pickled or copied: pack the original again")

    def __repr__(self) -> str:
        return f"<isobit.Packed {self._operand.name.lower()}: {self.shape} {self.dtype}>"


def pack(matrix: Any, operand: str = "b") -> Packed:
    """Packs a matrix once, to be `matmul`'s first ("a") or second ("b") argument many times."""
    if operand not in ("a", "b"):
        raise ValueError(f"operand is {operand!r}, not 'a' or 'b'")
    array = as_array(matrix, "matrix")
    if array.ndim != 2:
        raise ValueError(f"matrix has {array.ndim} dimensions, not 2")
    return Packed(readable(array, common_dtype(matrix=array)), Operand[operand.upper()])


def matmul(a: Any, b: Any, out: Any = None) -> Any:
    """The product `a @ b`, by NumPy's rules for shapes and broadcasting, in float32 or float64.

    Takes NumPy arrays, CPU DLPack tensors, nested lists or one `Packed` matrix, and copies an input
    only to convert it. `out` must have the result's dtype, and may overlap an input.
    """
    if type(a) is type(b) is np.ndarray and out is None and a.ndim == b.ndim == 2:
        dtype = a.dtype
        if dtype is F32 or dtype is F64:
            (m, k), (rows, n) = a.shape, b.shape
            if k == rows and dtype is b.dtype:
                result = np.empty((m, n), dtype)
                if not calls().gemm(a, b, result, 0, watcher.callback):
                    return result
    return _general_matmul(a, b, out)


def _operand(value: Any, place: Operand) -> NDArray[Any]:
    name = place.name.lower()
    if isinstance(value, Packed):  # stands in with its shape and dtype
        if value._operand is not place:
            raise ValueError(f"{name} was packed as the other operand: pack with operand={name!r}")
        return np.broadcast_to(np.zeros((), value.dtype), value.shape)
    array = as_array(value, name)
    if array.ndim == 0:
        raise ValueError(f"{name} is a scalar, but matmul needs at least one dimension")
    return array


def _output(
    out: Any, batch: tuple[int, ...], core: tuple[int, ...], dtype: np.dtype[Any]
) -> NDArray[Any]:
    if not isinstance(out, np.ndarray) and not hasattr(out, "__dlpack__"):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    array = as_array(out, "out")
    split = array.ndim - len(core)  # the batch axes may broadcast further, to out's
    stretches = zip(batch[::-1], array.shape[:split][::-1], strict=False)
    if (
        split < len(batch)
        or array.shape[split:] != core
        or any(x not in (1, y) for x, y in stretches)
    ):
        raise ValueError(f"out has the shape {array.shape}, but the result has {batch + core}")
    if array.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"out is {array.dtype}, but the result is {dtype}")
    if not array.flags.writeable:
        raise ValueError("out is read-only")
    return array


def _general_matmul(a: Any, b: Any, out: Any) -> Any:
    left, right = _operand(a, Operand.A), _operand(b, Operand.B)
    dtype = common_dtype(a=left, b=right)
    packed = [value for value in (a, b) if isinstance(value, Packed)]
    if len(packed) > 1:
        raise ValueError("only one operand can be packed")
    if packed and packed[0].dtype != dtype:
        raise TypeError(f"the packed matrix is {packed[0].dtype}, but the product is {dtype}")
    if left.shape[-1] != right.shape[-min(right.ndim, 2)]:
        raise ValueError(f"the shapes {left.shape} and {right.shape} differ in their inner size")

    batch = left.shape[:-2]
    if batch != right.shape[:-2]:
        try:
            batch = np.broadcast_shapes(batch, right.shape[:-2])
        except ValueError:
            raise ValueError(
                f"the shapes {left.shape} and {right.shape} do not broadcast"
            ) from None
    core = left.shape[-2:-1] + (right.shape[-1:] if right.ndim > 1 else ())
    target = np.empty(batch + core, dtype) if out is None else _output(out, batch, core, dtype)
    in_place = out is None or (
        target.dtype == dtype
        and target.flags.aligned
        # The library guards one call against overlap, but a deeper batch takes several.
        and not (
            target.ndim - len(core) > 1
            and any(np.may_share_memory(target, x) for x in (left, right))
        )
    )
    result = stack = target if in_place else np.empty(target.shape, dtype)

    left, right = readable(left, dtype), readable(right, dtype)
    if right.ndim == 1:
        right, stack = right[:, None], stack[..., None]
    if left.ndim == 1:
        left, stack = left[None, :], stack[..., None, :]
    _multiply_stacks(left, right, stack, packed[0]._handle if packed else 0)
    if not in_place:
        target[...] = result
    return result[()] if out is None else out


def _multiply_stacks(a: NDArray[Any], b: NDArray[Any], c: NDArray[Any], packed: int | None) -> None:
    """The library takes one batch axis, so it gets the longest, and this loops over the others."""
    if c.ndim <= 3:
        check(calls().gemm(a, b, c, packed, watcher.callback))
        return
    batch = c.shape[:-2]
    stacks = [np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b)] + [c]
    if c.size == 0 or all(x.flags.c_contiguous or not any(x.strides[:-2]) for x in stacks):
        a, b, c = (x.reshape(math.prod(batch), *x.shape[-2:]) for x in stacks)  # views
    else:
        a, b, c = (np.moveaxis(x, batch.index(max(batch)), -3) for x in stacks)
    for index in np.ndindex(c.shape[:-3]):
        check(calls().gemm(a[index], b[index], c[index], packed, watcher.callback))
