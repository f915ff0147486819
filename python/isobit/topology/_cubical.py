"""Cubical persistence of signals, images and volumes."""

import ctypes
import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from isobit._abi.cubical import Construction, CubicalArgs
from isobit._arrays import choice, integer, options_of, precision_of
from isobit._executor import Executor
from isobit._library import get_function
from isobit._settings import long_call
from isobit._types import ArrayLike, Integers, Reals, Shape
from isobit.topology._barcode import MAX_DIM, Barcode
from isobit.topology._batches import map_in_turn, map_slices
from isobit.topology._inputs import byte_limit, indices_of, reals

_CONSTRUCTIONS = options_of(Construction)
_STACK_BYTES = 2**24  # of images that are copied together for one call


def _coordinates(places: Integers, shape: Shape) -> Integers:
    found = np.stack(np.unravel_index(np.maximum(places, 0), shape), axis=-1)
    found[places < 0] = -1
    return found


def _stack_barcodes(
    stack: Reals,
    count: int,
    shape: Shape,
    max_dim: int | None,
    construction: str,
    superlevel: bool,
    pixels: bool,
    memory_limit: int | None,
) -> list[Barcode]:
    """Of `count` images of one shape."""
    if not 1 <= len(shape) <= 3:
        raise ValueError(f"an image has the shape {shape}, but must have 1 to 3 axes")
    dims = len(shape) if max_dim is None else integer(max_dim, "max_dim", 0, MAX_DIM) + 1
    stack, found = np.ascontiguousarray(stack), min(dims, len(shape))
    args = CubicalArgs(
        precision=precision_of(stack.dtype),
        construction=choice(_CONSTRUCTIONS, construction, "construction"),
        pixels=stack.ctypes.data,
        images=count,
        shape=shape,
        rank=len(shape),
        max_dim=found - 1,
        superlevel=bool(superlevel),
        memory_limit=byte_limit(memory_limit),
    )
    handle, counts = ctypes.c_void_p(), (ctypes.c_int64 * (count * found))()
    try:
        long_call("isobit_cubical", args, handle)
        bars = np.empty((get_function("isobit_image_bars_count")(handle), 2), stack.dtype)
        places = np.empty(bars.shape, np.int64) if pixels else None
        get_function("isobit_image_bars_copy")(handle, counts, bars.ctypes.data, indices_of(places))
    finally:
        get_function("isobit_image_bars_free")(handle)
    spans = list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(counts)])))
    ends = None if places is None else _coordinates(places.T, shape)
    barcodes = []
    for first in range(0, len(spans), found):
        own = spans[first : first + found] + [slice(0)] * (dims - found)
        barcodes.append(
            Barcode(
                [bars[span] for span in own],
                complete=True,
                birth_pixels=None if ends is None else [ends[0, span] for span in own],
                death_pixels=None if ends is None else [ends[1, span] for span in own],
            )
        )
    return barcodes


def cubical(
    image: ArrayLike,
    max_dim: int | None = None,
    *,
    construction: str = "cells",
    superlevel: bool = False,
    pixels: bool = False,
    memory_limit: int | None = None,
) -> Barcode:
    """The sublevel persistence of an array of 1 to 3 axes, by default in all dimensions.

    Pixels are top `"cells"`, which touch at their corners, or `"vertices"`, which touch only along
    an axis. One that is `inf` never enters. With `superlevel`, high pixels enter first: each birth
    is then above its death, and `-inf` takes the place of `inf`. `pixels` adds each bar's
    `birth_pixels` and `death_pixels`. `memory_limit` is as for `rips`.
    """
    array = reals(image, "image")
    options = max_dim, construction, superlevel, pixels, memory_limit
    return _stack_barcodes(array, 1, array.shape, *options)[0]


def _cubical_of_each(options: tuple[Any, ...], given: tuple[int, Any]) -> list[Barcode]:
    """Neighbours of one shape and type share a call, whose threads take an image each."""
    first, images = given
    if isinstance(images, np.ndarray):
        stacks = [images]
    else:
        stacks = []
        for _, group in itertools.groupby(images, lambda it: (it.shape, it.dtype)):
            alike = list(group)
            step = math.ceil(_STACK_BYTES / max(alike[0].nbytes, 1))
            stacks += [alike[k : k + step] for k in range(0, len(alike), step)]  # type: ignore[misc]

    def compute(alike: Any) -> list[Barcode]:
        stack = np.asarray(alike)
        return _stack_barcodes(stack, len(stack), stack.shape[1:], *options)

    starts = itertools.accumulate(map(len, stacks), initial=first)
    notes = [f"Images are counted from number {start} of the batch." for start in starts]
    return list(itertools.chain.from_iterable(map_in_turn(compute, stacks, notes)))


def cubical_batch(
    images: Iterable[ArrayLike],
    max_dim: int | None = None,
    *,
    construction: str = "cells",
    superlevel: bool = False,
    pixels: bool = False,
    memory_limit: int | None = None,
    executor: Executor | None = None,
) -> list[Barcode]:
    """`cubical` of each image along an array's first axis, or in a list, where they may differ in
    shape. `executor` is as for `rips_batch`."""
    batch: Any = images
    if isinstance(images, np.ndarray) and images.dtype != object:
        batch = reals(images, "images")
    else:
        batch = [reals(image, "an image") for image in images]
    options = max_dim, construction, superlevel, pixels, memory_limit
    return map_slices(executor, _cubical_of_each, options, batch)
