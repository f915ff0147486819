"""The library's table of operations, which is read at its first use."""

import functools
import itertools
from typing import NamedTuple

from isobit._library import get_function


class Operation(NamedTuple):
    number: int
    arity: int  # its operands, if it takes nothing else; otherwise 0


@functools.cache
def operations() -> dict[str, Operation]:
    names = itertools.takewhile(bool, map(get_function("isobit_op_name"), itertools.count(1)))
    return {
        name.decode(): Operation(number, get_function("isobit_op_arity")(number))
        for number, name in enumerate(names, 1)
    }
