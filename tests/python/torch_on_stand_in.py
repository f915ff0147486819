"""CUDA tensors for PyTorch where it has no GPU. Each wraps a CPU tensor, on which PyTorch's own
operators run. The library sees one only through DLPack, as a copy in the stand-in's memory.

To PyTorch's C++ they are on the meta device, since autograd would ask the driver about a GPU.
"""

import contextlib
import types
from unittest import mock

import cuda_support
import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = "meta"
STREAM = cuda_support.new_stream()
CROSSING = (torch.ops.aten._to_copy.default, torch.ops.aten.copy_.default)


class Lent(cuda_support.Tensor):
    """What the library wrote goes back to the tensor with the capsule."""

    def __init__(self, tensor):
        self.storage = tensor.new_empty(0).set_(tensor.untyped_storage()).numpy()
        strides = [stride * tensor.itemsize for stride in tensor.stride()]
        offset, shape = tensor.storage_offset(), tensor.shape
        super().__init__(
            self.storage,
            lambda whole: np.lib.stride_tricks.as_strided(whole[offset:], shape, strides),
            STREAM,
        )

    def returned(self):
        before = self.whole.tobytes()
        self.numpy()
        if self.whole.tobytes() != before:
            self.storage[...] = self.whole


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_cuda, is_meta = True, False

    def __new__(cls, inner):
        self = torch.Tensor._make_wrapper_subclass(
            cls, inner.shape, inner.stride(), dtype=inner.dtype, device=DEVICE
        )
        self.inner = inner
        return self

    def __repr__(self):
        return f"GpuTensor({tuple(self.shape)})"

    def numpy(self, *, force):
        return self.inner.numpy(force=force)

    def data_ptr(self):
        return self.inner.data_ptr()

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, **options):
        assert not self.requires_grad
        with torch._C._DisableTorchDispatch():
            return Lent(self.inner).__dlpack__(**options)

    @classmethod
    def __torch_dispatch__(cls, *_):
        raise AssertionError("used outside of `stand_in_cuda`")


class Mode(TorchDispatchMode):
    def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if operator.namespace == "isobit":
            with self:
                return operator._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args)
        tensors = [it for it in tree_leaves((args, kwargs)) if isinstance(it, torch.Tensor)]
        on_gpu = any(it.is_cuda for it in tensors)
        if on_gpu and operator not in CROSSING:
            assert all(it.is_cuda or not it.ndim for it in tensors), f"{operator} mixes devices"
        if kwargs.get("device") is not None:
            on_gpu = kwargs["device"].type != "cpu"
            kwargs["device"] = torch.device("cpu")
        inner_args, kwargs = tree_map_only(GpuTensor, lambda it: it.inner, (args, kwargs))
        result = operator(*inner_args, **kwargs)
        if operator._schema.is_mutable:
            return args[0]
        return tree_map_only(torch.Tensor, GpuTensor, result) if on_gpu else result


@contextlib.contextmanager
def stand_in_cuda():
    with (
        mock.patch.multiple(
            torch.cuda,
            _lazy_init=lambda: None,
            device=contextlib.nullcontext,
            current_stream=lambda: types.SimpleNamespace(cuda_stream=STREAM),
        ),
        torch.autograd.set_multithreading_enabled(False),
        Mode(),
    ):
        yield
