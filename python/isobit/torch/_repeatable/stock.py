"""PyTorch's own kernel for an operator, called from one that has taken its place."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

_NUMBER_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.cdouble}
_SCALINGS = {
    *("aten::mul.Tensor", "aten::mul_.Tensor", "aten::mul.out"),
    *("aten::div.Tensor", "aten::div_.Tensor", "aten::div.out"),
    *("aten::div.Tensor_mode", "aten::div_.Tensor_mode", "aten::div.out_mode"),
}


def schema_of(name: str) -> Any:
    return torch._C._get_schema(*name.partition(".")[::2])


def has_kernel(name: str, key: str) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(name, key))


def kernel_of(name: str, key: str) -> Any:
    return torch._C._dispatch_get_computed_kernel_for_dispatch_key(
        name, torch._C._parse_dispatch_key(key)
    )


def tensors_in(values: Sequence[Any]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from tensors_in(value)


def has_inexact(values: Sequence[Any]) -> bool:
    return any(
        x.is_floating_point() or x.is_complex() or x.is_quantized for x in tensors_in(values)
    )


def _is_narrow_scalar(x: Any) -> bool:
    is_scalar = isinstance(x, Tensor) and x.layout == torch.strided and x.dim() == 0
    return is_scalar and x.dtype in (torch.float16, torch.bfloat16)


class Stock:
    def __init__(self, name: str, key: str = "CPU") -> None:
        self.name = name
        self._is_in_place = name.partition(".")[0].endswith("_")
        self.kernel = kernel_of(name, key)

    def __call__(self, keys: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if any(type(value) in _NUMBER_TYPES for value in args[:2]):
            if self.name in _SCALINGS and _is_narrow_scalar(args[0]):
                return self._with_an_axis(keys, args, kwargs)
            args = self._with_tensors(list(args))
        return self.kernel.call_boxed(keys, *args, **kwargs)

    def _with_an_axis(self, keys: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Tensor:
        """A factor or divisor is not rounded to 16 bits, but its stand-in would have to be if the
        other operand had no axes either."""
        x: Tensor = args[0]
        out: Tensor | None = kwargs.get("out")
        if out is not None:
            kwargs = kwargs | {"out": out.resize_(()).unsqueeze(0)}
        result: Tensor = self(keys, (x.unsqueeze(0), *args[1:]), kwargs)
        if out is not None:
            return out
        return x if self._is_in_place else result.squeeze_(0)

    def _with_tensors(self, args: list[Any]) -> list[Any]:
        """The 2.5 of `x * 2.5` reaches Python as a number, and cannot go back as one. A tensor with
        no axes stands in for it, and the other operand gets the type that the number implied."""
        for index, argument in enumerate(schema_of(self.name).arguments[: min(len(args), 2)]):
            number, other = args[index], args[1 - index] if len(args) > 1 else None
            if type(number) not in _NUMBER_TYPES or str(argument.type) != "Tensor":
                continue
            dtype = _NUMBER_TYPES[type(number)]
            if isinstance(other, Tensor):
                common = torch.result_type(other, number)
                if common != other.dtype and not (index == 1 and self._is_in_place):
                    args[1 - index] = other.to(common)
                if other.dim() == 0:
                    dtype = common
            elif isinstance(number, float):
                dtype = torch.get_default_dtype()
            args[index] = torch.scalar_tensor(number, dtype=dtype, device="cpu")
        return args
