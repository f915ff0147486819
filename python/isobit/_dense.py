"""Matrix products."""

import ctypes
from typing import NoReturn, overload

import numpy as np
from numpy import ndarray  # a small call would feel each look-up in `np`

from isobit._abi.dense import Operand
from isobit._arrays import (
    as_array,
    choice,
    common_dtype,
    options_of,
    precision_of,
    readable,
)
from isobit._library import calls, check, get_function, release_with
from isobit._places import Place, Strided, delivered, place_of, required, substitute
from isobit._settings import watcher
from isobit._types import (
    ArrayLike,
    DLPackTensor,
    DType,
    HostArray,
    HostLike,
    Inexact,
    Out,
    Placed,
    Shape,
)

_OVERLAP = -1  # from the extension: a batch that takes several calls would write to an operand


class Packed:
    """A matrix copied to the kernels' layout, from `pack`. It serves in this process only."""

    ndim = 2

    def __init__(self, matrix: HostArray, operand: Operand) -> None:
        self.shape: Shape = matrix.shape
        self.dtype: DType = matrix.dtype
        self._name = operand.name.lower()
        self._stand_in = np.broadcast_to(np.zeros((), self.dtype), self.shape)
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
        return f"<isobit.Packed {self._name}: {self.shape} {self.dtype}>"


def pack(matrix: ArrayLike, operand: str = "b") -> Packed:
    """Packs a real matrix, to be `matmul`'s first ("a") or second ("b") argument many times."""
    place = choice(options_of(Operand), operand, "operand")
    array = as_array(matrix, "matrix")
    if array.ndim != 2:
        raise ValueError(f"matrix has {array.ndim} dimensions, not 2")
    if array.dtype.kind == "c":
        raise TypeError(f"matrix is {array.dtype}, but only real matrices can be packed")
    return Packed(readable(array, common_dtype("gemm", matrix=array)), place)


@overload
def matmul(a: HostLike | Packed, b: HostLike | Packed, out: None = None) -> Inexact: ...
@overload
def matmul(a: ArrayLike | Packed, b: ArrayLike | Packed, out: Out) -> Out: ...
@overload
def matmul(a: ArrayLike | Packed, b: ArrayLike | Packed, out: None = None) -> Placed: ...
def matmul(a: ArrayLike | Packed, b: ArrayLike | Packed, out: DLPackTensor | None = None) -> Placed:
    """The product `a @ b`, by NumPy's rules for shapes and broadcasting, in float32, float64,
    complex64 or complex128.

    Takes NumPy arrays, DLPack tensors, nested lists or one `Packed` matrix, and copies an input
    only to convert it. `out` must have the result's dtype, and may overlap an input. If an argument
    is on an NVIDIA GPU, the product runs there, and a new result is there too.
    """
    # The commonest calls are spared the general checks.
    if type(a) is ndarray and out is None and (dtype := a.dtype).kind in "fc":
        result = None
        if type(b) is ndarray and b.dtype is dtype:
            result = calls().plain_product(dtype, watcher.callback, a, b, 0)
        elif type(b) is Packed and b.dtype is dtype and b._name == "b":
            result = calls().plain_product(dtype, watcher.callback, a, b._stand_in, b._handle)
        if result is not None:
            return result
    with place_of({"a": a, "b": b, "out": out}) as place:
        left, right = _operand(place, a, "a"), _operand(place, b, "b")
        dtype = common_dtype("gemm", a=left, b=right)
        packed = _packed_handle(a, b, dtype)
        batch, core = _result_shape(left.shape, right.shape)
        target = place.output(out, dtype)
        if target is not None:
            batch = _batch_of_out(target.shape, batch, core)
        operands = required(left, dtype, dense=False), required(right, dtype, dense=False), packed
        c = place.result_for(target, batch + core, dtype, dense=False)
        while (status := calls().gemm(dtype, watcher.callback, c, *operands)) == _OVERLAP:
            c = substitute(
                c, "out overlaps an operand, which a GPU allows only with one batch axis"
            )
        check(status)
        return delivered(c, target, out)


def _operand(place: Place, value: ArrayLike | Packed, name: str) -> Strided:
    if not isinstance(value, Packed):
        return place.read(value, name)
    if value._name != name:
        raise ValueError(f"{name} was packed as the other operand: pack with operand={name!r}")
    return value._stand_in


def _result_shape(a: Shape, b: Shape) -> tuple[Shape, Shape]:
    """The batch axes, and the others."""
    if not (a and b):
        raise ValueError(
            f"{'b' if a else 'a'} is a scalar, but matmul needs at least one dimension"
        )
    if a[-1] != b[-min(len(b), 2)]:
        raise ValueError(f"the shapes {a} and {b} differ in their inner size")
    batch = a[:-2]
    if batch != b[:-2]:
        try:
            batch = np.broadcast_shapes(batch, b[:-2])
        except ValueError:
            raise ValueError(f"the shapes {a} and {b} do not broadcast") from None
    return batch, a[-2:-1] + (b[-1:] if len(b) > 1 else ())


def _batch_of_out(shape: Shape, batch: Shape, core: Shape) -> Shape:
    """The batch axes may broadcast further, to out's."""
    split = len(shape) - len(core)
    stretches = zip(batch[::-1], shape[:split][::-1], strict=False)
    if split < len(batch) or shape[split:] != core or any(x not in (1, y) for x, y in stretches):
        raise ValueError(f"out has the shape {shape}, but the result has {batch + core}")
    return shape[:split]


def _packed_handle(a: object, b: object, dtype: DType) -> int | None:
    packed = [value for value in (a, b) if isinstance(value, Packed)]
    if len(packed) > 1:
        raise ValueError("only one operand can be packed")
    if packed and packed[0].dtype != dtype:
        raise TypeError(f"the packed matrix is {packed[0].dtype}, but the product is {dtype}")
    return packed[0]._handle if packed else 0
