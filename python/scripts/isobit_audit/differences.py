"""Where two versions of an output first differ, and by how much."""

from __future__ import annotations

import ast
import gzip
import io
import itertools
import math
import os
import re
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\b(?:nan|inf)\b)", re.I)
NPY_CODES = {"f2": "e", "f4": "f", "f8": "d", "c8": "f", "c16": "d", "b1": "B"}
NPY_CODES |= {
    "i1": "b",
    "i2": "h",
    "i4": "i",
    "i8": "q",
    "u1": "B",
    "u2": "H",
    "u4": "I",
    "u8": "Q",
}
BLOCK_BYTES = 4096
MOST_NUMBERS = 1_000_000  # to look through for the largest difference
CONTEXT = 40  # characters to either side


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def relative_distance(pair: tuple[float, float]) -> float:
    a, b = pair
    if a == b:
        return 0.0
    return abs(a - b) / max(abs(a), abs(b)) if math.isfinite(a - b) else math.inf


def by_how_much(pairs: Iterable[tuple[float, float]]) -> list[str]:
    """For the numbers that differ, in order."""
    taken = list(itertools.islice(pairs, MOST_NUMBERS))
    if not taken:
        return []

    def show(pair: tuple[float, float]) -> str:
        return f"{abs(pair[0] - pair[1]):.2g} (relative {relative_distance(pair):.2g})"

    if len(taken) == 1:
        return [f"it differs by {show(taken[0])}"]
    many = "at least " * (len(taken) == MOST_NUMBERS) + count_of(len(taken), "number")
    worst = max(taken, key=relative_distance)
    return [f"{many} differ: the first by {show(taken[0])}, the worst by {show(worst)}"]


def unequal(a: Iterable[Any], b: Iterable[Any]) -> Iterator[tuple[int, Any, Any]]:
    return ((i, x, y) for i, (x, y) in enumerate(itertools.zip_longest(a, b)) if x != y)


def unequal_places(a: bytes, b: bytes, start: int, size: int) -> Iterator[int]:
    """The offsets of the elements that both have, and that differ."""
    end = min(len(a), len(b))
    for block in range(start, end, BLOCK_BYTES):
        if a[block : block + BLOCK_BYTES] != b[block : block + BLOCK_BYTES]:
            places = range(block, min(block + BLOCK_BYTES, end - size + 1), size)
            yield from (it for it in places if a[it : it + size] != b[it : it + size])


def in_text(a: str, b: str) -> list[str]:
    lines = list(unequal(a.splitlines(keepends=True), b.splitlines(keepends=True)))
    index, first, second = lines[0]
    column = len(os.path.commonprefix([first or "", second or ""]))

    def excerpt(line: str | None) -> str:
        start = max(0, column - CONTEXT)
        return "(no such line)" if line is None else repr(line[start : column + CONTEXT])

    numbers = (
        (float(x), float(y))
        for _, one, other in lines
        for _, x, y in unequal(NUMBER.findall(one or ""), NUMBER.findall(other or ""))
        if x and y
    )
    return [
        f"line {index + 1}, column {column + 1} ({count_of(len(lines), 'line')} in all)",
        f"first run: {excerpt(first)}",
        f"this run:  {excerpt(second)}",
        *by_how_much(numbers),
    ]


def npy_header(data: bytes) -> tuple[dict[str, Any], int]:
    start = 10 if data[6] == 1 else 12
    end = start + int.from_bytes(data[8:start], "little")
    return ast.literal_eval(data[start:end].decode()), end


def index_of(position: int, shape: tuple[int, ...], by_columns: bool) -> list[int]:
    index = []
    for length in shape if by_columns else shape[::-1]:
        position, rest = divmod(position, length)
        index.append(rest)
    return index if by_columns else index[::-1]


def in_npy(a: bytes, b: bytes) -> list[str]:
    (header, start), (other, _) = npy_header(a), npy_header(b)
    if header != other:
        return ["the array's type or shape", f"first run: {header}", f"this run:  {other}"]
    order, name = header["descr"][0].replace("|", "<"), header["descr"][1:]
    number = struct.Struct(order + NPY_CODES[name])

    def values(place: int) -> tuple[float, float]:
        return number.unpack_from(a, place)[0], number.unpack_from(b, place)[0]

    first = next(unequal_places(a, b, start, number.size))
    index = index_of((first - start) // int(name[1:]), header["shape"], header["fortran_order"])
    shown = [f"first run: {values(first)[0]!r}", f"this run:  {values(first)[1]!r}"]
    all_values = map(values, unequal_places(a, b, start, number.size))
    return [f"element {index}", *shown, *by_how_much(all_values)]


def in_zip(a: bytes, b: bytes) -> list[str]:
    with zipfile.ZipFile(io.BytesIO(a)) as first, zipfile.ZipFile(io.BytesIO(b)) as second:
        for _, one, other in unequal(first.namelist(), second.namelist()):
            return [f"the archive's members: {one!r} in the first run, and {other!r} in this"]
        for name in first.namelist():
            if found := describe(first.read(name), second.read(name)):
                return [f"member {name!r}, {found[0]}", *found[1:]]
    return ["only the archive's dates or packing"]


def in_gzip(a: bytes, b: bytes) -> list[str]:
    found = describe(gzip.decompress(a), gzip.decompress(b))
    return [f"once unpacked, {found[0]}", *found[1:]] if found else ["only gzip's date or packing"]


def in_bytes(a: bytes, b: bytes) -> list[str]:
    places = list(itertools.islice(unequal_places(a, b, 0, 1), MOST_NUMBERS))
    first = places[0] if places else min(len(a), len(b))
    many = "at least " * (len(places) == MOST_NUMBERS) + count_of(len(places), "byte")
    return [
        f"offset {first} ({many} in all)",
        f"first run: {a[first : first + 8].hex(' ')} (of {count_of(len(a), 'byte')})",
        f"this run:  {b[first : first + 8].hex(' ')} (of {count_of(len(b), 'byte')})",
    ]


def describe(a: bytes, b: bytes) -> list[str]:
    """The place, and then lines of detail; nothing if they are equal."""
    if a == b:
        return []
    try:
        for signature, reader in (
            (b"\x93NUMPY", in_npy),
            (b"PK\3\4", in_zip),
            (b"\x1f\x8b", in_gzip),
        ):
            if a.startswith(signature) and b.startswith(signature):
                return reader(a, b)
        if b"\0" not in a and b"\0" not in b:
            return in_text(a.decode(), b.decode())
    except UNREADABLE:
        pass
    return in_bytes(a, b)


# What a reader raises for a file that is not what it began as, or has a type that it lacks.
UNREADABLE = (
    *(ValueError, LookupError, TypeError, AttributeError, SyntaxError, StopIteration),
    *(OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error),
)


def content(path: Path) -> bytes:
    return b"a link to " + os.readlink(bytes(path)) if path.is_symlink() else path.read_bytes()


def compare(first: dict[str, Path], second: dict[str, Path]) -> list[str]:
    """For two runs' outputs by name: the first difference in detail, and the other names."""
    found = {}
    for name in first | second:
        if name not in first or name not in second:
            found[name] = [f"it is there only in {'this' if name in second else 'the first'} run"]
        elif first[name] != second[name] and (a := content(first[name])) != (
            b := content(second[name])
        ):
            found[name] = [] if found else describe(a, b)
    if not found:
        return []
    name, *others = found
    more = f" and {len(others) - 5} more" * (len(others) > 5)
    also = [f"also different: {', '.join(others[:5])}{more}"] * bool(others)
    return [f"{name}: {found[name][0]}", *found[name][1:], *also]
