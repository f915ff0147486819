"""The three lists: ours, exact already, and not covered. The last is whatever is in neither."""

import functools
from pathlib import Path
from typing import NamedTuple

import torch

from isobit.torch._repeatable import kernels
from isobit.torch._repeatable.override import RULES, Rule
from isobit.torch._repeatable.stock import has_kernel, schema_of

IMPLICIT = "CompositeImplicitAutograd"
_COMPOSITE_KEYS = "CompositeExplicitAutogradNonFunctional", "CompositeExplicitAutograd", IMPLICIT
# Their operators compute nothing, or only through others.
_NEUTRAL_NAMESPACES = "isobit", "prims", "debugprims", "rngprims", "profiler", "export"


class Operators(NamedTuple):
    """The overloads that have a kernel for CPU tensors, by names such as `aten::add.Tensor`."""

    ours: frozenset[str]
    exact: frozenset[str]
    not_covered: frozenset[str]


@functools.cache
def listed(section: str) -> frozenset[str]:
    text = Path(__file__).with_name(f"{section}.txt").read_text()
    return frozenset(name for line in text.splitlines() for name in line.partition("#")[0].split())


def family_of(name: str) -> str:
    """What an operator's overloads and its in-place form have in common."""
    stem = name.partition(".")[0].removeprefix("aten::")
    return stem if stem.endswith("__") else stem.removesuffix("_")


def key_of(name: str) -> str | None:
    """The key of the kernel that serves CPU tensors."""
    return next((key for key in ("CPU", *_COMPOSITE_KEYS) if has_kernel(name, key)), None)


def rule_for(name: str, key: str) -> Rule | None:
    rules = RULES.get(family_of(name), ()) if key != IMPLICIT else ()
    count = sum(not it.is_out for it in schema_of(name).arguments) if rules else 0
    return next((it for it in rules if (key == "CPU" or it.composite) and it.fits(count)), None)


def is_exact(name: str, key: str) -> bool:
    family = family_of(name)
    if name.partition("::")[0] in _NEUTRAL_NAMESPACES or family in listed("exact"):
        return True
    return key != "CPU" and (family in listed("composed") or family in RULES)


@functools.cache
def stock_keys() -> dict[str, str]:
    """ATen's operators, as they were before any kernel of ours was registered."""
    names = torch._C._dispatch_get_all_op_names()
    return {name: key for name in names if name.startswith("aten::") and (key := key_of(name))}


@functools.cache
def operators() -> Operators:
    """The list that each of ATen's operators is in, for this release of PyTorch."""
    keys = stock_keys()
    ours = {name for name, key in keys.items() if rule_for(name, key)} | set(kernels.COMPOSITES)
    exact = {name for name, key in keys.items() if name not in ours and is_exact(name, key)}
    return Operators(frozenset(ours), frozenset(exact), frozenset(keys.keys() - ours - exact))
