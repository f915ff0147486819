"""Puts our kernels and guards into PyTorch's dispatcher, and takes them out again."""

import atexit
import functools
import threading
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from isobit.torch._repeatable import bypasses, catalog, gaps, kernels, native
from isobit.torch._repeatable.override import WIDE_REALS, Override, guard
from isobit.torch._repeatable.stock import Stock, kernel_of, schema_of


@functools.cache
def _overrides() -> list[Override]:
    return [
        Override(name, schema_of(name), rule)
        for name, key in catalog.stock_keys().items()
        if (rule := catalog.rule_for(name, key))
    ]


@functools.cache
def _linear_front() -> native.Front:
    """Keeps Python out of the layers that have wide types or no bias."""
    wide = sum(1 << native.type_code(dtype) for dtype in WIDE_REALS)
    return native.Front(
        argument_count=3,
        exact_types=wide,
        exact_without=1 << 2,
        is_composite=True,
        name=b"aten::linear",
    )


def _take_over(undo: ExitStack) -> None:
    native.library()
    if not native.IS_KNOWN:
        gaps.report(f"PyTorch {torch.__version__}, which it has not been checked against")
    libraries: dict[tuple[str, str], Any] = {}

    def register(name: str, kernel: Callable[..., Any], key: str) -> None:
        place = name.partition("::")[0], key
        if place not in libraries:
            libraries[place] = torch._C._dispatch_library("IMPL", place[0], "", __file__, 0)
            undo.callback(libraries[place].reset)
        libraries[place].impl(name, torch._C._parse_dispatch_key(key), kernel, True)

    keys, lists = catalog.stock_keys(), catalog.operators()
    stock_linear = kernel_of("aten::linear", "CPU")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        bypasses.guard_other_tensors(register)
        for name in lists.not_covered:
            key = catalog.IMPLICIT if keys[name] == catalog.IMPLICIT else "CPU"
            register(name, guard(Stock(name), name), key)
        for name, kernel in kernels.COMPOSITES.items():
            register(name, functools.partial(kernel, Stock(name)), catalog.IMPLICIT)
        for it in _overrides():
            it.stock = Stock(it.name)
            register(it.name, it, "CPU")
    if native.HAS_FRONT:
        register_front = undo.enter_context(native.fronts("CPU"))
        for it in _overrides():
            register_front(it.front, it.stock.kernel, kernel_of(it.name, "CPU"))
        linear = kernel_of("aten::linear", "CPU")
        undo.enter_context(native.fronts(catalog.IMPLICIT))(_linear_front(), stock_linear, linear)
    bypasses.guard_other_libraries(register, undo)
    bypasses.close_compilers(undo)
    bypasses.close_fast_paths(undo)
    bypasses.watch_subnormals(undo)


_lock = threading.RLock()
_open: list["repeatable"] = []
_undo = ExitStack()
atexit.register(_undo.close)  # no kernel may outlive the interpreter


def hand_over_exit() -> Callable[[], None]:
    """For a caller whose own handler runs later at exit, and must then call the result."""
    atexit.unregister(_undo.close)
    return _undo.close


class repeatable:
    """Takes over PyTorch's CPU kernels, on every thread, so that results have the same bits on
    every machine. That starts with the call, and lasts, unless a `with` block ends it.

    What is not covered warns once by name, or with `strict` raises `NotRepeatableError`.
    """

    def __init__(self, strict: bool = False) -> None:
        self.strict = strict
        with _lock:
            _open.append(self)
            gaps.policy.strict = strict
            try:
                if len(_open) == 1:
                    gaps.policy.named.clear()
                    _take_over(_undo)
            except BaseException:
                self.__exit__()
                raise

    def __enter__(self) -> "repeatable":
        with _lock:
            if self not in _open:
                repeatable.__init__(self, self.strict)
        return self

    def __exit__(self, *_: object) -> None:
        with _lock:
            _open.remove(self)
            gaps.policy.strict = bool(_open) and _open[-1].strict
            if not _open:
                _undo.close()
