"""The rows of the backend table that exist in Python alone.

Nothing here imports a framework, so that asking about one costs nothing.
"""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass

from isobit import _triton_gates
from isobit._imports import install_advice


@dataclass(frozen=True)
class Adapter:
    """A row. The extra called `name` installs its `modules`, without which the library gate fails.

    `kernels` are the row's own, as (formula, precisions, fidelity, evidence): an adapter that only
    passes calls on to the library has none. `probe` gives any other failed gates, with reasons.
    """

    name: str
    summary: str
    claim: str
    needs: str
    modules: tuple[str, ...]
    kernels: tuple[tuple[str, tuple[str, ...], str, str], ...] = ()
    probe: Callable[[], dict[str, str]] = dict
    fallback: str | None = None

    def failed_gates(self) -> dict[str, str]:
        """Each with its reason; empty when the row is ready."""
        missing = [module for module in self.modules if not _is_installed(module)]
        library = {"library": install_advice(" and ".join(missing), self.name)} if missing else {}
        return library | self.probe()


_ROWS = (
    Adapter(
        name="torch",
        summary="PyTorch operators with autograd, quantized layers and activation capture",
        claim="The operators have the library's bits. The rest of a model is PyTorch's.",
        needs="PyTorch",
        modules=("torch",),
    ),
    Adapter(
        name="tensorflow",
        summary="distances and topology in TensorFlow graphs, and Keras activation capture",
        claim="The operations have the library's bits. The rest of a graph is TensorFlow's.",
        needs="TensorFlow",
        modules=("tensorflow",),
    ),
    Adapter(
        name="dask",
        summary="shots, tiles and batches of Rips problems on a cluster, with `executor=`",
        claim="Results have the bits of a local run. Tested on clusters within one machine.",
        needs="Dask, with distributed",
        modules=("dask", "distributed"),
    ),
    Adapter(
        name="triton",
        summary="pairwise Euclidean distances of CUDA tensors, as a Triton kernel",
        claim="Within its error bound under Triton's interpreter, and Triton compiles it. "
        "Nothing has run on a GPU, and nothing is timed.",
        needs="PyTorch, Triton, an NVIDIA GPU and ISOBIT_CUDA=on",
        modules=("torch", "triton"),
        kernels=(("distances", ("f32", "f64"), "envelope", "emulated"),),
        probe=_triton_gates.probe,
        fallback="cuda",
    ),
)
ADAPTERS = {row.name: row for row in _ROWS}


def _is_installed(module: str) -> bool:
    """A mere folder of that name on the path, which has no origin, does not count."""
    spec = importlib.util.find_spec(module)
    return spec is not None and spec.origin is not None
