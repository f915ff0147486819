"""Formulas on tensors, written with operators and run in one pass by `isobit_expression`.

A tensor enters a formula through `read`, or as the operand of a value. Two bare tensors would be
combined by PyTorch instead, which is right but makes no plan.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from isobit._abi.tensor import Term
from isobit.torch._repeatable.native import Variable, as_array, call, empty, pair, sized

HALVES = torch.float16, torch.bfloat16
INFINITY, NAN = float("inf"), float("nan")
_LEAVES = Term.INPUT, Term.CONSTANT, Term.UNIFORM


def accumulator(dtype: Any) -> Any:
    """The type that a floating-point type is computed in."""
    return torch.float32 if dtype in HALVES else dtype


class Value:
    __slots__ = ("operands", "term")

    def __init__(self, term: Term, *operands: Any) -> None:
        self.term = term
        self.operands = operands if term in _LEAVES else tuple(map(read, operands))

    def __add__(self, other: Any) -> "Value":
        return Value(Term.ADD, self, other)

    def __sub__(self, other: Any) -> "Value":
        return Value(Term.SUBTRACT, self, other)

    def __rsub__(self, other: Any) -> "Value":
        return Value(Term.SUBTRACT, other, self)

    def __mul__(self, other: Any) -> "Value":
        return self if _is_one(other) else Value(Term.MULTIPLY, self, other)

    def __truediv__(self, other: Any) -> "Value":
        return self if _is_one(other) else Value(Term.DIVIDE, self, other)

    def __rtruediv__(self, other: Any) -> "Value":
        return Value(Term.DIVIDE, other, self)

    def __lt__(self, other: Any) -> "Value":
        return Value(Term.LESS, self, other)

    def __gt__(self, other: Any) -> "Value":
        return Value(Term.LESS, other, self)

    def __neg__(self) -> "Value":
        return Value(Term.NEGATE, self)

    def __abs__(self) -> "Value":
        return Value(Term.ABS, self)

    __radd__, __rmul__ = __add__, __mul__


def _is_one(number: Any) -> bool:
    return isinstance(number, int | float) and number == 1


def read(operand: Any) -> Value:
    if isinstance(operand, Value):
        return operand
    if isinstance(operand, Tensor):
        return Value(Term.INPUT, operand)
    return Value(Term.CONSTANT, operand if isinstance(operand, Variable) else float(operand))


def _function(term: Term) -> Callable[..., Value]:
    return lambda *operands: Value(term, *operands)


sqrt, exp, expm1 = _function(Term.SQRT), _function(Term.EXP), _function(Term.EXPM1)
log, log1p, tanh = _function(Term.LOG), _function(Term.LOG1P), _function(Term.TANH)
sigmoid, erf, power = _function(Term.SIGMOID), _function(Term.ERF), _function(Term.POW)
sin, cos, fma = _function(Term.SIN), _function(Term.COS), _function(Term.FMA)
maximum, minimum, equal = _function(Term.MAX), _function(Term.MIN), _function(Term.EQUAL)
line_sum, line_max = _function(Term.LINE_SUM), _function(Term.LINE_MAX)
where, fmod = _function(Term.SELECT), _function(Term.FMOD)


def uniform(keys: Tensor) -> Value:
    """Each of these in a formula takes the next of the keys, which they must share."""
    return Value(Term.UNIFORM, keys)


def square(x: Value) -> Value:
    return x * x


def sign(x: Value) -> Value:
    return (x > 0) - (x < 0)


def clamp(x: Any, low: Any, high: Any) -> Value:
    x = read(x) if low is None else maximum(x, low)
    return read(x) if high is None else minimum(x, high)


class _Program:
    def __init__(self) -> None:
        self.steps: list[int] = []
        self.numbers: dict[int, int] = {}
        self.leaves: dict[Term, list[Any]] = {term: [] for term in _LEAVES}

    def number_of(self, value: Value) -> int:
        """Of its step, which is added after those of its operands."""
        if id(value) not in self.numbers:
            if value.term in _LEAVES:
                a, b, c = len(self.leaves[value.term]), 0, 0
                self.leaves[value.term].append(value.operands[0])
            else:
                a, b, c, *_ = *map(self.number_of, value.operands), 0, 0
            self.numbers[id(value)] = len(self.numbers)
            self.steps += pair(value.term, a), pair(b, c)
        return self.numbers[id(value)]


def assign_all(
    results: Sequence[tuple[Tensor | None, Any]],
    line_rank: int = 0,
    shape: Sequence[int] | None = None,
) -> None:
    """Stores each value in its tensor, unless that is None. The formula has the shape of the first
    of them, and its lines are the last `line_rank` axes."""
    wanted = [(out, read(value)) for out, value in results if out is not None]
    if not wanted:
        return
    computed = accumulator(wanted[0][0].dtype)
    program = _Program()
    chosen = [program.number_of(value) for _, value in wanted]
    tensors, constants, keys = program.leaves.values()
    inputs = [x if accumulator(x.dtype) == computed else x.to(computed) for x in tensors]
    sizes = list(wanted[0][0].shape if shape is None else shape)
    arguments = sized(
        *(len(sizes), sizes, line_rank, len(program.numbers), program.steps),
        *(len(inputs), [word for x in inputs for word in as_array(x)]),
        *(len(constants), constants, len(keys), keys[0] if keys else None),
        *(len(wanted), [word for out, _ in wanted for word in as_array(out)], chosen),
    )
    call("isobit_expression", arguments)


def assign(out: Tensor | None, value: Any, line_rank: int = 0) -> None:
    assign_all([(out, value)], line_rank)


def evaluate(value: Any, shape: Sequence[int], dtype: Any) -> Tensor:
    out = empty(shape, dtype)
    assign(out, value)
    return out


def widened(x: Tensor) -> Tensor:
    return evaluate(x, x.shape, torch.float32) if x.dtype in HALVES else x


def packed(x: Tensor) -> Tensor:
    """Contiguous, and in the type that it is computed in."""
    fits = x.is_contiguous() and x.dtype not in HALVES
    return x if fits else evaluate(x, x.shape, accumulator(x.dtype))


def staged(out: Tensor, contiguous: bool = False) -> Tensor:
    """Where to compute a result that `finish` then rounds into `out`."""
    fits = out.dtype not in HALVES and (not contiguous or out.is_contiguous())
    return out if fits else empty(out.shape, accumulator(out.dtype))


def finish(out: Tensor, stage: Tensor) -> None:
    if stage is not out:
        assign(out, stage)
