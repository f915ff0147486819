"""Runs PyTorch's own OpInfo samples under `repeatable`. Importing them changes PyTorch's settings,
so this is a program: it prints a JSON object with what failed, the gaps, and digests."""

import argparse
import collections
import contextlib
import hashlib
import itertools
import json
import random
import re
import warnings

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import BinaryUfuncInfo
from torch.utils._pytree import tree_flatten, tree_map, tree_map_only

import isobit.torch
from isobit.torch._repeatable import native

# Their values are not set, or not by the samples alone.
UNSET = re.compile(
    r"(new_)?empty|resize|jiterator|sparse|to_sparse|as_strided|max_unpool|_unsafe_m"
)
RANDOM = re.compile(
    r"rand|normal|uniform|bernoulli|multinomial|cauchy|exponential|geometric|dropout|rrelu|lowrank"
    r"|multi_head_attention"
)
# Each vector has a sign or phase of its own. Their gradients, and test_torch_repeatable, check it.
UP_TO_PHASE = re.compile(r"(linalg\.)?(svd|eigh|eig|eigvals)$")
# In 16 bits, stock rounds coordinates and bounds, gives NaN, or misses a pole.
POOR_IN_HALVES = re.compile(r"grid_sample|logit|matrix_exp|digamma|polygamma")
# Stock's gradient has 1/6 in float32, also for float64.
NARROW_CONSTANTS = {"nn.functional.hardsigmoid"}
TOLERANCES = {torch.float32: 2e-4, torch.float64: 1e-9, torch.bfloat16: 0.06, torch.float16: 0.01}


def tensors(value):
    return [x for x in tree_flatten(value)[0] if isinstance(x, torch.Tensor)]


def copied(value, requires_grad=False):
    def copy(x):
        if x.layout != torch.strided:
            return x.detach()
        storage = x.untyped_storage().clone()
        like = x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())
        return like.requires_grad_(requires_grad and x.requires_grad)

    return tree_map_only(torch.Tensor, copy, value)


def with_gradients(op, args, kwargs):
    args, kwargs = copied((args, kwargs), requires_grad=True)
    results = tensors(op(*args, **kwargs))
    inputs = [x for x in tensors((args, kwargs)) if x.requires_grad]
    outputs = [y for y in results if y.requires_grad and y.layout == torch.strided]
    if not outputs or not inputs or UP_TO_PHASE.match(op.name):
        return results
    weights = [(torch.arange(y.numel()) % 5 - 1.5).view(y.shape).to(y.dtype) for y in outputs]
    return results + tensors(torch.autograd.grad(outputs, inputs, weights, allow_unused=True))


def in_place(op, args, kwargs):
    args, kwargs = copied((args, kwargs))
    op.inplace_variant(*args, **kwargs)
    return tensors(args[0])


def into_out(op, args, kwargs):
    args, kwargs = copied((args, kwargs))
    out = tree_map_only(torch.Tensor, lambda y: y.new_empty(0), op(*args, **kwargs))
    op(*args, **kwargs, out=out)
    return tensors(out)


def outcome(form, op, args, kwargs):
    torch.default_generator.manual_seed(0)
    try:
        return [y.detach() for y in form(op, args, kwargs)]
    except Exception as error:
        return error


def as_bytes(results):
    """NaNs count as one."""
    if isinstance(results, Exception):
        return type(results).__name__.encode()
    flat = [y.to_dense().resolve_conj().resolve_neg().reshape(-1) for y in results]
    flat = [torch.view_as_real(y) if y.is_complex() else y for y in flat]
    return b"".join(y.double().where(y == y, 7).numpy().tobytes() for y in flat)


def check(op, got, expected, dtype, drops):
    if isinstance(expected, Exception) or isinstance(got, Exception):
        assert type(got) is type(expected), f"{got!r:.300} for {expected!r:.300}"
        return
    assert len(got) == len(expected)
    for index, (a, b) in enumerate(zip(got, expected, strict=True)):
        assert (a.shape, a.dtype) == (b.shape, b.dtype), f"result {index}"
        if a.layout == torch.strided and a.numel():
            steps = [[s for s, n in zip(x.stride(), x.shape, strict=True) if n > 1] for x in (a, b)]
            assert steps[0] == steps[1], f"the strides of result {index}: {steps}"
        if drops or RANDOM.search(op.name) or as_bytes([a]) == as_bytes([b]):
            continue
        if dtype.itemsize == 2 and POOR_IN_HALVES.search(op.name):
            continue
        if UP_TO_PHASE.match(op.name):
            if a.dim() > min(y.dim() for y in got):
                continue
            a, b = (x.abs().sort().values for x in (a, b))
        if op.name in ("fmod", "remainder"):  # stock gives NaN where the quotient overflows
            a = a.where(~b.isnan(), b)
        tolerance = max(TOLERANCES[dtype.to_real()], 1e-7 if op.name in NARROW_CONSTANTS else 0)
        scale = float(b.to_dense().to(torch.cdouble).abs().nan_to_num(0, 0, 0).max())
        torch.testing.assert_close(
            a, b, rtol=tolerance, atol=tolerance * max(scale, 1), equal_nan=True
        )


def cases(op, dtype, most):
    for seed in torch.default_generator.manual_seed, random.seed, np.random.seed:
        seed(1)
    has_gradients = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    drawn = op.sample_inputs_func(op, "cpu", dtype, has_gradients)
    samples = list(itertools.islice(drawn, 8 * most))
    samples = samples[:: max(len(samples) // most, 1)][:most]
    forms = [with_gradients, *[in_place] * bool(op.inplace_variant), *[into_out] * op.supports_out]
    for index, sample in enumerate(samples):
        for form in forms:
            if form is in_place and sample.broadcasts_input and op.name == "addr":
                continue  # stock refuses it by comparing addresses in C++, which no override keeps
            yield f"{index} {form.__name__}", form, (sample.input, *sample.args), sample.kwargs
    if dtype == torch.float32 and op.error_inputs_func:
        for index, error in enumerate(itertools.islice(op.error_inputs_func(op, "cpu"), 2 * most)):
            sample = error.sample_input
            yield (
                f"error {index}",
                lambda op, args, kwargs: tensors(op(*args, **kwargs)),
                (sample.input, *sample.args),
                sample.kwargs,
            )


def passes_gradcheck(op, args, kwargs):
    values, shape = tree_flatten(copied((args, kwargs), requires_grad=True))
    places = [i for i, x in enumerate(values) if isinstance(x, torch.Tensor) and x.requires_grad]

    def function(*inputs):
        for place, x in zip(places, inputs, strict=True):
            values[place] = x
        args, kwargs = shape.unflatten(values)
        torch.default_generator.manual_seed(0)
        return tuple(
            y for y in tensors(op.gradcheck_wrapper(op.op, *args, **kwargs)) if y.requires_grad
        )

    options = {"fast_mode": True, "check_undefined_grad": False, "raise_exception": False}
    return [
        torch.tensor(torch.autograd.gradcheck(function, [values[i] for i in places], **options))
    ]


def varied(case, factor):
    """With other data, and floats times the factor. Reversing every axis keeps indices in range and
    matrices definite, and moves pivots and maxima."""

    def vary(x):
        if type(x) is float and x not in (0, 1):
            return x * factor
        if isinstance(x, torch.Tensor) and x.layout == torch.strided:
            once = x.detach()[tuple(slice(None if step else 1) for step in x.stride())]
            turned = once.reshape(-1).flip(0).view(once.shape)
            once.copy_(turned * 0.75 if x.is_floating_point() or x.is_complex() else turned)
        return x

    return tree_map(vary, copied(case, requires_grad=True))


def with_numbers(args, kwargs):
    """Calls in which a number, or a tensor that looks like one, is either of two operands."""
    for number in torch.tensor(1.5, dtype=torch.float64), 2.5, 3.5, torch.tensor(2), 3, 4:
        yield (args[0], number), kwargs
        yield (number, args[1]), kwargs


def check_plans(all_cases):
    """Each call comes after others whose plans may serve it, and is compared with one that has no
    plans. Data change first, since most numbers are part of a signature."""
    calls = []
    for name, op, label, form, *case in all_cases:
        series = [case, varied(case, 1), varied(case, 0.75)]
        if isinstance(op, BinaryUfuncInfo) and len(case[0]) == 2:
            series += with_numbers(*case)
        calls += [(name, f"{label}, call {i}", form, op, *it) for i, it in enumerate(series)]

    def outcomes():
        with isobit.torch.repeatable(strict=True):
            return [outcome(*it[2:]) for it in calls]

    def bits(results):
        is_error = isinstance(results, Exception)
        return as_bytes(results), is_error or [(y.dtype, y.shape) for y in results]

    planned = outcomes()
    native.HAS_FRONT = False
    failures = {}
    for (name, label, *_), got, expected in zip(calls, planned, outcomes(), strict=True):
        if bits(got) != bits(expected):
            failures.setdefault(name, label)
    return {"failures": failures, "cases": sum(not isinstance(it, Exception) for it in planned)}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=["compare", "digest", "gradcheck", "plans"])
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--most", type=int, default=1000, help="samples of an operator")
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed = torch.default_generator.manual_seed  # the samples call it, and it is slow
    dtype, report = getattr(torch, options.dtype), {"failures": {}, "digests": {}, "gaps": {}}

    # For digests, the samples must be the same everywhere.
    with isobit.torch.repeatable() if options.task == "digest" else contextlib.nullcontext():
        all_cases = [
            (f"{op.name}.{op.variant_test_name}".rstrip("."), op, *case)
            for op in op_db
            if dtype in op.supported_dtypes("cpu")
            and re.search(options.only, op.name)
            and not UNSET.search(op.name)
            for case in cases(op, dtype, options.most)
        ]
    if options.task == "plans":
        print(json.dumps(check_plans(all_cases)))
        return
    if options.task == "gradcheck":
        all_cases = [
            (*it[:3], passes_gradcheck, *it[4:])
            for it in all_cases
            if it[3] is with_gradients and it[1].supports_autograd
        ]
    if options.task != "digest":
        stock = [outcome(form, op, *rest) for _, op, _, form, *rest in all_cases]
    digests = {}
    with isobit.torch.repeatable(strict=True):
        ours = [outcome(form, op, *rest) for _, op, _, form, *rest in all_cases]
        # The second call has a plan, if the first made one.
        if options.task == "compare":
            again = [outcome(form, op, *rest) for _, op, _, form, *rest in all_cases]
    for index, (name, op, label, *_) in enumerate(all_cases):
        got = ours[index]
        if isinstance(got, isobit.torch.NotRepeatableError):
            report["gaps"][name] = str(got).split("cover ")[1].split(",")[0]
        elif options.task == "digest":
            digests.setdefault(name, hashlib.sha256()).update(as_bytes(got))
        else:
            try:
                if options.task == "compare":
                    assert as_bytes(got) == as_bytes(again[index]), "the second call differs"
                    check(op, got, stock[index], dtype, all_cases[index][-1].get("dropout_p"))
                elif not isinstance(stock[index], Exception) and stock[index][0]:
                    assert not isinstance(got, Exception) and got[0], got
            except Exception as error:
                report["failures"].setdefault(name, f"{label}: {' '.join(str(error).split())}")
    report["digests"] = {name: it.hexdigest()[:16] for name, it in digests.items()}
    report["cases"] = sum(not isinstance(it, Exception) for it in ours)
    report["errors"] = collections.Counter(
        repr(it)[:70] for it in ours if isinstance(it, Exception)
    )
    print(json.dumps(report))


if __name__ == "__main__":
    main()
