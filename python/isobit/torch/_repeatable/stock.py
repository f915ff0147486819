"""PyTorch's own kernel for an operator, called from one that has taken its place."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

_NUMBER_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.cdouble}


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
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def has_inexact(values: Sequence[Any]) -> bool:
    return any(
        x.is_floating_point() or x.is_complex() or x.is_quantized for x in tensors_in(values)
    )


class Stock:
    def __init__(self, name: str, key: str = "CPU") -> None:
        self.name = name
        self.kernel = kernel_of(name, key)

    def __call__(self, keys: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if any(type(value) in _NUMBER_TYPES for value in args[:2]):
            args = self._with_tensors(list(args))
        return self.kernel.call_boxed(keys, *args, **kwargs)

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
                in_place = index == 1 and self.name.partition(".")[0].endswith("_")
                if common != other.dtype and not in_place:
                    args[1 - index] = other.to(common)
                if other.dim() == 0:
                    dtype = common
            elif isinstance(number, float):
                dtype = torch.get_default_dtype()
            args[index] = torch.scalar_tensor(number, dtype=dtype, device="cpu")
        return args
