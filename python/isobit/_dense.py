"""Matrix products."""

import ctypes
import itertools
import math
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from isobit._abi.dense import GemmArgs, Operand, Strides
from isobit._arrays import (
    F32,
    F64,
    as_array,
    as_output,
    choice,
    common_dtype,
    on_gpu,
    options_of,
    precision_of,
    readable,
)
from isobit._library import calls, check, get_function, release_with
from isobit._settings import long_call, watcher
from isobit.cuda._call import GpuCall
from isobit.cuda._view import View

Shape = tuple[int, ...]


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
    place = choice(options_of(Operand), operand, "operand")
    array = as_array(matrix, "matrix")
    if array.ndim != 2:
        raise ValueError(f"matrix has {array.ndim} dimensions, not 2")
    return Packed(readable(array, common_dtype(matrix=array)), place)


def matmul(a: Any, b: Any, out: Any = None) -> Any:
    """The product `a @ b`, by NumPy's rules for shapes and broadcasting, in float32 or float64.

    Takes NumPy arrays, DLPack tensors, nested lists or one `Packed` matrix, and copies an input
    only to convert it. `out` must have the result's dtype, and may overlap an input. If an argument
    is on an NVIDIA GPU, the product runs there, and a new result is there too.
    """
    if type(a) is type(b) is np.ndarray and out is None and a.ndim == b.ndim == 2:
        dtype = a.dtype
        if dtype is F32 or dtype is F64:
            (m, k), (rows, n) = a.shape, b.shape
            if k == rows and dtype is b.dtype:
                result = np.empty((m, n), dtype)
                if not calls().gemm(a, b, result, 0, watcher.callback):
                    return result
    return _gpu_matmul(a, b, out) if on_gpu(a, b, out) else _general_matmul(a, b, out)


def _operand(value: Any, place: Operand) -> NDArray[Any]:
    name = place.name.lower()
    if isinstance(value, Packed):  # stands in with its shape and dtype
        if value._operand is not place:
            raise ValueError(f"{name} was packed as the other operand: pack with operand={name!r}")
        return np.broadcast_to(np.zeros((), value.dtype), value.shape)
    return as_array(value, name)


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


def _packed_handle(a: Any, b: Any, dtype: np.dtype[Any]) -> int | None:
    packed = [value for value in (a, b) if isinstance(value, Packed)]
    if len(packed) > 1:
        raise ValueError("only one operand can be packed")
    if packed and packed[0].dtype != dtype:
        raise TypeError(f"the packed matrix is {packed[0].dtype}, but the product is {dtype}")
    return packed[0]._handle if packed else 0


def _general_matmul(a: Any, b: Any, out: Any) -> Any:
    left, right = _operand(a, Operand.A), _operand(b, Operand.B)
    dtype = common_dtype(a=left, b=right)
    packed = _packed_handle(a, b, dtype)
    batch, core = _result_shape(left.shape, right.shape)
    target = np.empty(batch + core, dtype) if out is None else as_output(out, dtype)
    if out is not None:
        _batch_of_out(target.shape, batch, core)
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
    _multiply_stacks(left, right, stack, packed)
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


def _gpu_matmul(a: Any, b: Any, out: Any) -> Any:
    with GpuCall(a=a, b=b, out=out) as call:
        left, right = (
            call.view(_operand(x, place) if isinstance(x, Packed) else x, place.name.lower())
            for x, place in ((a, Operand.A), (b, Operand.B))
        )
        dtype = common_dtype(a=left, b=right)
        packed = _packed_handle(a, b, dtype)
        batch, core = _result_shape(left.shape, right.shape)
        left, right = (call.require(x, dtype, dense=False) for x in (left, right))
        if out is not None:
            out = call.view(out, "out", writing=True)
            batch = _batch_of_out(out.shape, batch, core)
        result = call.result(batch + core, dtype, out, dense=False)
        if result.size:
            _multiply_views(left, right, result, batch, packed)
    return result.value


def _batch_axes(batch: Shape, *strides: Shape) -> list[tuple[int, Shape]]:
    """Each axis's length and its stride in every array, shortest first, merged where they allow."""
    merged: list[tuple[int, Shape]] = [(1, (0,) * len(strides))]
    for length, steps in zip(batch, zip(*strides, strict=True), strict=True):
        if length > 1 and merged[-1][1] == tuple(step * length for step in steps):
            merged[-1] = merged[-1][0] * length, steps
        elif length > 1:
            merged.append((length, steps))
    return sorted(merged)


def _multiply_views(a: View, b: View, c: View, batch: Shape, packed: int | None) -> None:
    """As `_multiply_stacks`, by addresses, since NumPy must not see a GPU's memory."""
    m, n = a.shape[-2] if a.ndim > 1 else 1, b.shape[-1] if b.ndim > 1 else 1
    matrices = (
        (0, *a.strides)[-2:],
        b.strides[-2:] if b.ndim > 1 else (*b.strides, 0),
        (c.strides[len(batch)] if a.ndim > 1 else 0, c.strides[-1] if b.ndim > 1 else 0),
    )
    broadcast = [
        (0,) * (len(batch) - len(x.shape[:-2]))
        + tuple(step * (size > 1) for size, step in zip(x.shape[:-2], x.strides, strict=False))
        for x in (a, b)
    ]
    *outer, (count, steps) = _batch_axes(batch, *broadcast, c.strides[: len(batch)])
    if any(length > 1 for length, _ in outer) and (c.may_overlap(a) or c.may_overlap(b)):
        raise ValueError("out overlaps an operand, which a GPU allows only with one batch axis")
    args = GemmArgs(
        precision=precision_of(c.dtype),
        m=m,
        n=n,
        k=a.shape[-1],
        batch=count,
        alpha=1,
        packed=packed,
    )
    args.a_strides, args.b_strides, args.c_strides = (
        Strides(*matrix, step) for matrix, step in zip(matrices, steps, strict=True)
    )
    for index in itertools.product(*(range(length) for length, _ in outer)):
        args.a, args.b, args.c = (
            x.address
            + x.dtype.itemsize
            * sum(i * axis[1][which] for i, axis in zip(index, outer, strict=True))
            for which, x in enumerate((a, b, c))
        )
        long_call("isobit_gemm", args)
