"""The ways in which PyTorch computes without ATen's CPU kernels. Each is closed, or named."""

import importlib.abc
import importlib.util
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from isobit.torch._repeatable import catalog, gaps
from isobit.torch._repeatable.override import RULES, guard
from isobit.torch._repeatable.stock import Stock, has_kernel

Register = Callable[[str, Callable[..., Any], str], None]

_DEVICE_KEYS = "CUDA", "MPS", "XPU", "HPU", "MTIA", "XLA", "PrivateUse1"
_LAYOUT_KEYS = "SparseCPU", "SparseCsrCPU", "MkldnnCPU", "QuantizedCPU", "NestedTensorCPU"
_ALLOCATIONS = "aten::empty.memory_format", "aten::empty_strided"


def guard_other_tensors(register: Register) -> None:
    """On a device: making a tensor, and all that is not exact on a CPU. In another layout: all but
    what only handles its structure."""
    exact = catalog.operators().exact
    for key in (*_DEVICE_KEYS, *_LAYOUT_KEYS):
        for name in torch._C._dispatch_get_registrations_for_dispatch_key(key):
            family = catalog.family_of(name)
            if not name.startswith("aten::") or family in catalog.listed("structural"):
                if name not in _ALLOCATIONS or key in _LAYOUT_KEYS:
                    continue
            elif key in _DEVICE_KEYS and (
                name in exact or any(rule.exact_types for rule in RULES.get(family, ()))
            ):
                continue
            label = f"{key} tensors" if key in _DEVICE_KEYS else f"{name} of {key} tensors"
            register(name, guard(Stock(name, key), label), key)


def guard_other_libraries(register: Register, undo: ExitStack) -> None:
    """Their operators are guarded now, or as Python first looks them up."""
    seen: set[str] = set()

    def guard_operator(name: str) -> None:
        if name in seen or name.startswith("aten::") or catalog.is_exact(name, "CPU"):
            return
        for key in ("CPU", "QuantizedCPU", "MkldnnCPU", "CompositeExplicitAutograd"):
            if has_kernel(name, key):
                seen.add(name)
                register(name, guard(Stock(name, key if "CPU" in key else "CPU"), name), key)

    def guard_all() -> None:
        for name in torch._C._dispatch_get_all_op_names():
            guard_operator(name)

    def look_up(original: Any, namespace: Any, attribute: str) -> Any:
        packet = original(namespace, attribute)
        if namespace.name != "aten" and isinstance(packet, torch._ops.OpOverloadPacket):
            for overload in packet._overload_names:
                name = f"{namespace.name}::{attribute}.{overload}".removesuffix(".")
                if torch._C._dispatch_has_kernel(name):
                    guard_operator(name)
        return packet

    def after(original: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        guard_all()
        return result

    def call_custom(original: Any, definition: Any, *args: Any, **kwargs: Any) -> Any:
        guard_operator(definition._qualname)
        return original(definition, *args, **kwargs)

    guard_all()
    _wrap(undo, torch._ops._OpNamespace, "__getattr__", look_up)
    _wrap(undo, torch._ops._Ops, "load_library", after)
    _wrap(undo, torch.library.CustomOpDef, "__call__", call_custom)


def _wrap(undo: ExitStack, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """The wrapper takes the original, and then the call's arguments."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrapper(original, *args, **kwargs))
    undo.callback(setattr, owner, name, original)


def _naming(label: str) -> Callable[..., Any]:
    def wrapper(original: Any, *args: Any, **kwargs: Any) -> Any:
        gaps.report(label)
        return original(*args, **kwargs)

    return wrapper


class _ImportWatch(importlib.abc.MetaPathFinder):
    """Acts on some modules once they are imported, which takes too long to do for nothing."""

    def __init__(self, actions: dict[str, Callable[[Any], object]]) -> None:
        self.actions = actions
        for name in [name for name in actions if name in sys.modules]:
            actions.pop(name)(sys.modules[name])

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if not (action := self.actions.pop(name, None)):
            return None
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_act(module: Any) -> None:
            execute(module)
            action(module)

        spec.loader.exec_module = execute_and_act
        return spec


def close_compilers(undo: ExitStack) -> None:
    """Compiled functions run eagerly. Generated code that is reached even so is named."""
    generated = _naming("the code that torch.compile generated")

    def run_eagerly(dynamo: Any) -> None:
        frames = dynamo.eval_frame
        undo.callback(frames._set_stance, frames._set_stance(frames.DynamoStance("force_eager")))

    watch = _ImportWatch(
        {
            "torch._dynamo": run_eagerly,
            "torch._inductor.output_code": lambda module: _wrap(
                undo, module.CompiledFxGraph, "__call__", generated
            ),
            "torch.export.pt2_archive._package": lambda module: _wrap(
                undo, module.AOTICompiledModel, "__call__", generated
            ),
        }
    )
    sys.meta_path.insert(0, watch)
    undo.callback(sys.meta_path.remove, watch)
    undo.callback(torch._C._jit_set_texpr_fuser_enabled, torch._C._jit_texpr_fuser_enabled())
    torch._C._jit_set_texpr_fuser_enabled(False)


def close_fast_paths(undo: ExitStack) -> None:
    """The fused transformer layers give way to their parts."""
    attention = torch.backends.mha
    undo.callback(attention.set_fastpath_enabled, attention.get_fastpath_enabled())
    attention.set_fastpath_enabled(False)


def watch_subnormals(undo: ExitStack) -> None:
    """Flushing them reaches only some threads, and so depends on how many there are."""
    label = "torch.set_flush_denormal(True)"

    def set_flush(original: Any, mode: bool) -> Any:
        if mode:
            gaps.report(label)
        return original(mode)

    if sys.float_info.min / 2 == 0:
        gaps.report(label)
    _wrap(undo, torch, "set_flush_denormal", set_flush)
