"""Distances and topology in TensorFlow, and Keras activation capture. See docs/tensorflow.md.

Each operation has the arguments and the bits of its namesake in `isobit.topology`, in eager mode
and inside `tf.function`. To a gradient, its results are constants.
"""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np

from isobit import topology
from isobit._activations import Activations
from isobit._arrays import F32, check_unmasked, integer
from isobit._imports import require
from isobit._library import calls
from isobit._types import ArrayLike, HostArray
from isobit.topology._barcode import MAX_DIM
from isobit.topology._inputs import reals

__all__ = [
    "Activations",
    "betti_numbers",
    "capture",
    "diagnose",
    "distances",
    "edges",
    "h0",
    "rips",
    "to_numpy",
    "to_tensor",
]

tf = require("tensorflow", "tensorflow")

if TYPE_CHECKING:
    from tensorflow import Tensor, Variable
else:
    Tensor, Variable = tf.Tensor, tf.Variable

TensorLike: TypeAlias = Tensor | Variable | ArrayLike

_Nest = TypeVar("_Nest")


def to_numpy(tensor: TensorLike) -> HostArray:
    """The values of an eager tensor or a variable. bfloat16 and float16 become float32, which is
    exact. Where no conversion is needed, the array is a read-only view of the tensor."""
    check_unmasked(tensor, "tensor")
    tensor = tf.convert_to_tensor(tensor)
    if tf.is_symbolic_tensor(tensor):
        raise TypeError("a tensor inside tf.function has no values yet: convert the result instead")
    array = np.asarray(tensor)
    if tensor.dtype.is_floating and tensor.dtype.size < 4:
        return calls().in_standard_mode(lambda: array.astype(F32))
    return array


def to_tensor(array: ArrayLike) -> Tensor:
    """A tensor with a copy of the bits of a NumPy array, such as a result of the library."""
    check_unmasked(array, "array")
    return tf.convert_to_tensor(np.array(array, order="C"))


def _is_tensor(value: Any) -> bool:
    """Keras's variables are not TensorFlow's, but convert to its tensors."""
    return bool(tf.is_tensor(value)) or hasattr(value, "__tf_tensor__")


def _precision(*values: Any) -> Any:
    """What `isobit.topology` computes in, for these inputs."""

    def of(value: Any) -> Any:
        if not _is_tensor(value):
            return reals(value, "x").dtype
        dtype = tf.as_dtype(value.dtype)
        return f"f{dtype.size}" if dtype.is_floating else float

    return tf.as_dtype(np.result_type(np.float32, *map(of, values)))


def _shape(value: Any) -> Any:
    return tf.TensorShape(value.shape if _is_tensor(value) else np.shape(value))


def _count(cloud: Any) -> int | None:
    """Its points, where that is known."""
    shape = _shape(cloud)
    return shape[0] if shape.rank else None


def _call(function: Callable[..., Any], specs: _Nest, **arguments: Any) -> _Nest:
    """`function(**arguments)` as one operation, whose results are nested as `specs` are.

    TensorFlow's threads flush subnormals. So none of its operations, not even a cast, touches the
    values, and the NumPy around the library's calls runs in the standard mode.
    """
    leaves = tf.nest.flatten(arguments)
    places = [place for place, leaf in enumerate(leaves) if _is_tensor(leaf)]
    tensors = [tf.convert_to_tensor(leaves[place]) for place in places]
    wanted = tf.nest.flatten(specs)
    constants = [None if _is_tensor(leaf) else _frozen(leaf) for leaf in leaves]
    layout = tf.nest.map_structure(lambda _: None, arguments)

    def compute(arrays: Iterable[HostArray]) -> list[HostArray]:
        given = constants.copy()
        for place, array in zip(places, arrays, strict=True):
            given[place] = (array.astype(F32) if array.dtype == "bfloat16" else array)[()]
        found = tf.nest.flatten(function(**tf.nest.pack_sequence_as(layout, given)))
        pairs = zip(found, wanted, strict=True)
        return [np.asarray(it, spec.dtype.as_numpy_dtype) for it, spec in pairs]

    def kernel(*arrays: Any) -> list[HostArray]:
        return calls().in_standard_mode(lambda: compute(map(np.asarray, arrays)))

    if tf.executing_eagerly():
        results = [tf.convert_to_tensor(array) for array in kernel(*tensors)]
    else:
        results = tf.numpy_function(kernel, tensors, [it.dtype for it in wanted], stateful=False)
        for result, spec in zip(results, wanted, strict=True):
            result.set_shape(spec.shape)
    nested: _Nest = tf.nest.pack_sequence_as(specs, results)
    return nested


def _frozen(value: Any) -> Any:
    """A graph's constants do not follow later changes to an array."""
    return value.copy() if isinstance(value, np.ndarray) and not tf.executing_eagerly() else value


def distances(
    x: TensorLike,
    y: TensorLike | None = None,
    metric: str = "euclidean",
    *,
    condensed: bool = False,
) -> Tensor:
    """The distance from each row of `x` to each row of `y`, or of `x` itself."""
    rows, columns = _count(x), _count(x if y is None else y)
    pairs = None if rows is None else rows * (rows - 1) // 2
    spec = tf.TensorSpec(
        [pairs] if condensed else [rows, columns], _precision(x, x if y is None else y)
    )
    return _call(topology.distances, spec, x=x, y=y, metric=metric, condensed=condensed)


def _edge_specs(*clouds: Any) -> topology.Edges:
    pairs, lengths = tf.TensorSpec([None, 2], tf.int64), tf.TensorSpec([None], _precision(*clouds))
    return topology.Edges(pairs, lengths)


def edges(
    x: TensorLike,
    radius: TensorLike,
    metric: str = "euclidean",
    *,
    y: TensorLike | None = None,
    **options: Any,
) -> topology.Edges:
    """The `pairs` within `radius`, and their `lengths`."""
    specs = _edge_specs(x, x if y is None else y)
    return _call(topology.edges, specs, x=x, radius=radius, metric=metric, y=y, **options)


def h0(
    x: TensorLike, threshold: TensorLike | None = None, metric: str = "euclidean", **options: Any
) -> topology.Edges:
    """The `pairs` that merge components, and their `lengths`, shortest first."""
    return _call(topology.h0, _edge_specs(x), x=x, threshold=threshold, metric=metric, **options)


def rips(
    x: TensorLike,
    max_dim: int = 1,
    threshold: TensorLike | None = None,
    coeff: int = 2,
    metric: str = "euclidean",
    *,
    memory_limit: int | None = None,
) -> list[Tensor]:
    """The diagrams: a list with an (n, 2) tensor of births and deaths for each dimension."""

    def diagrams(x: TensorLike, threshold: Any) -> Any:
        return topology.rips(
            x, max_dim, threshold, coeff, metric, memory_limit=memory_limit
        ).diagrams

    dimensions = integer(max_dim, "max_dim", 0, MAX_DIM) + 1
    specs = [tf.TensorSpec([None, 2], _precision(x))] * dimensions
    return _call(diagrams, specs, x=x, threshold=threshold)


def betti_numbers(diagrams: Sequence[TensorLike], scale: TensorLike) -> Tensor:
    """The bars of `rips` that are alive: an axis for the dimension, then those of `scale`."""
    scales = _shape(scale)
    spec = tf.TensorSpec(tf.TensorShape([len(diagrams)]).concatenate(scales), tf.int64)
    return _call(topology.betti_numbers, spec, barcode=list(diagrams), scale=scale)


def diagnose(
    x: TensorLike, threshold: TensorLike | None = None, max_dim: int = 1, metric: str = "euclidean"
) -> dict[str, Tensor]:
    """The fields of `isobit.topology.Diagnosis`, as a dict of tensors. The counts of `simplices`
    are float64, since they may pass 64 bits."""

    def fields(x: TensorLike, threshold: Any) -> dict[str, Any]:
        found = topology.diagnose(x, threshold, max_dim, metric)
        return vars(found) | {"simplices": np.array(found.simplices, np.float64)}

    types: dict[Any, Any] = {int: tf.int64, float: tf.float64, bool: tf.bool}
    simplices = tf.TensorSpec([integer(max_dim, "max_dim", 0) + 2], tf.float64)
    specs = {
        field.name: tf.TensorSpec([], types[field.type]) if field.type in types else simplices
        for field in dataclasses.fields(topology.Diagnosis)
    }
    return _call(fields, specs, x=x, threshold=threshold)


@contextlib.contextmanager
def capture(
    model: Any, layers: str | Iterable[str], *, axis: int | None = None, limit: int | None = None
) -> Iterator[Activations]:
    """Inside the block, the outputs of a Keras model's `layers` are recorded as clouds of points.
    A layer of an inner model is named "inner/layer". `Activations` explains `axis` and `limit`.
    The layers are restored however the block is left.

    A traced graph would miss the recording, or keep it for ever. So inside the block every
    `tf.function` runs eagerly, on every thread.
    """
    activations = Activations(layers, axis, limit, tensor_type=tf.Tensor, to_numpy=to_numpy)
    with contextlib.ExitStack() as stack:
        stack.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
        tf.config.run_functions_eagerly(True)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", ".*this option does not apply to tf.data")
        for name in activations:
            layer = model
            for part in name.split("/"):
                if not hasattr(layer, "get_layer"):
                    raise TypeError(
                        f"{name!r} looks in a {type(layer).__name__}, not a Keras model"
                    )
                layer = layer.get_layer(part)
            stack.enter_context(_recording(layer, name, activations))
        yield activations


@contextlib.contextmanager
def _recording(layer: Any, name: str, activations: Activations) -> Iterator[None]:
    """Keras has no hooks, so the layer gets a method of its own in front of its class's."""
    method = "quantized_call" if getattr(layer, "quantization_mode", None) else "call"
    original, own = getattr(layer, method), vars(layer).get(method)

    @functools.wraps(original)
    def recorded(*arguments: Any, **options: Any) -> Any:
        output = original(*arguments, **options)
        if tf.executing_eagerly():  # not when Keras traces it for its shapes
            activations.record(name, output)
        return output

    vars(layer)[method] = recorded
    try:
        yield
    finally:
        if own is None:
            del vars(layer)[method]
        else:
            vars(layer)[method] = own
