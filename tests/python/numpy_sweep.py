"""Prints a digest for each of NumPy's ufunc loops, reductions and sorts, on ordinary and special
values, with the floating-point errors that it reported. Arguments name the ufuncs to take. It
knows nothing of isobit."""

import hashlib
import sys

import numpy as np

LENGTH = 203  # several of the widest unrolled vector steps, and a tail
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, np.inf, -np.inf, np.nan, 1e-40, 1e-310, 1e30, -1e300]
REDUCED = ["add", "multiply", "maximum", "minimum", "fmax", "fmin", "hypot", "power", "logaddexp"]


def samples(code, seed):
    """Arrays of one type, by name."""
    random = np.random.default_rng(seed)
    if code in "FD":
        parts = [samples(code.lower(), seed + it) for it in (10, 20)]
        return {it: np.stack([p[it] for p in parts], -1).view(code)[:, 0] for it in parts[0]}
    unit = random.random(LENGTH)
    arrays = {"ties": random.integers(0, 5, LENGTH), "wide": unit * 100}
    if code in "efd":
        arrays |= {
            "unit": unit * 2 - 1,
            "special": random.choice(SPECIAL, LENGTH),
            "zeros": random.choice([0.0, -0.0], LENGTH),
            "nans": random.choice([1.0, -0.0, 0.0, np.nan, -np.nan], LENGTH),
        }
    with np.errstate(all="ignore"):
        return {name: values.astype(code) for name, values in arrays.items()}


def show(name, call, *arguments, any_nan=False):
    errors = set()
    with np.errstate(all="call", call=lambda kind, _: errors.add(kind)):
        results = call(*arguments)
    digest = hashlib.sha256()
    for result in map(np.array, results if isinstance(results, tuple) else [results]):
        if any_nan and result.dtype.kind in "fc":
            parts = result.reshape(-1).view(result.real.dtype)
            parts[np.isnan(parts)] = np.nan
        digest.update(result.tobytes())
    print(name, digest.hexdigest()[:12], *sorted(errors), sep="\t")


def sweep_loop(ufunc, signature):
    """Which of two NaNs an operation passes on is the compiler's choice, so all count as one."""
    codes = signature.split("->")[0]
    inputs = [samples(code, seed) for seed, code in enumerate(codes)]
    for case in inputs[0]:
        arrays = [it.get(case, it["ties"]) for it in inputs]
        layouts = {"": arrays, " strided": [it[::-2] for it in arrays]}
        if len(arrays) == 2:
            layouts[" scalar"] = arrays[0], arrays[1][3]
        name = f"{ufunc.__name__} {signature} {case}"
        for layout, operands in layouts.items():
            show(name + layout, ufunc, *operands, any_nan=True)
        if ufunc.__name__ in REDUCED and codes[0] in "efdFD":
            for count in (9, 40, LENGTH):
                show(f"{name} reduce {count}", ufunc.reduce, arrays[0][:count], any_nan=True)
            show(f"{name} accumulate", ufunc.accumulate, arrays[0], any_nan=True)


def sweep_orders(code):
    for case, values in samples(code, 0).items():
        for array in (values[:20], np.tile(values, 9)):
            name = f"{code} {case} {len(array)}"
            for call in (np.sort, np.argsort, np.unique, np.argmax, np.argmin, np.max, np.min):
                show(f"{call.__name__} {name}", call, array)
            for call in (np.partition, np.argpartition):
                for kth in (7, [7], [3, 11]):
                    show(f"{call.__name__} {name} {kth}", call, array, kth)
            show(f"median {name}", np.median, array, any_nan=True)
            show(f"einsum {name}", np.einsum, "i,i", array, array[::-1].copy(), any_nan=True)


if __name__ == "__main__":
    ufuncs = {it.__name__: it for it in vars(np).values() if isinstance(it, np.ufunc)}
    for ufunc in map(ufuncs.get, sys.argv[1:] or sorted(ufuncs)):
        for signature in dict.fromkeys(ufunc.types):
            if (
                not ufunc.signature
                and signature[0] in "efdFD"
                and set(signature) <= set("efdFDi?->")
            ):
                sweep_loop(ufunc, signature)
    for code in "" if sys.argv[1:] else "hHiIlLqefdFD":
        sweep_orders(code)
