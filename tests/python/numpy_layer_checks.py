"""What the numpy layer promises. test_exec_numpy.py runs this under `isobit exec`, in any Python.
It needs only NumPy."""

import ctypes
import inspect
import itertools
import math
import pickle

import numpy as np

KEY_TYPES = ["i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">f8", ">i4"]
AXES = [
    ((300,), -1),
    ((300,), None),
    ((7, 90), 1),
    ((70, 3, 4), 0),
    ((3, 40, 2), -2),
    ((5, 6), None),
]
random = np.random.default_rng(0)


def same(a, b):
    return a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes()


def raises(error, call, *arguments, **options):
    try:
        call(*arguments, **options)
    except error as raised:
        return str(raised)
    raise AssertionError(f"{call} took {arguments} {options}")


def keys_with_ties():
    for dtype, (shape, axis) in itertools.product(map(np.dtype, KEY_TYPES), AXES):
        if dtype.kind == "f":
            values = [0.0, -0.0, 1, -1, 2.5, np.inf, -np.inf, np.nan, -np.nan]
        else:
            values = [0, 1, 2, 77, np.iinfo(dtype).min, np.iinfo(dtype).max]
        keys = random.choice(np.array(values, dtype), shape).astype(dtype)
        yield from ((it, axis) for it in (keys, keys[::-1], np.asfortranarray(keys)))


def check_sorts_are_stable():
    for distinct in (50, 2000, 10**9):
        keys = random.integers(distinct, size=1000)
        assert same(np.argsort(keys), np.argsort(keys, kind="stable"))
    for keys, axis in keys_with_ties():
        assert same(np.argsort(keys, axis), np.argsort(keys, axis, kind="stable"))
        assert same(np.sort(keys, axis), np.sort(keys, axis, kind="stable"))


def stable_split(lane, kth):
    ranks = np.searchsorted(np.sort(lane, kind="stable"), lane)
    return np.argsort(np.sign(ranks - np.sort(ranks)[kth]), kind="stable")


def check_partitions_are_stable():
    for (keys, axis), kth in itertools.product(keys_with_ties(), (0, 17, -1)):
        flat, along = (keys.ravel(), 0) if axis is None else (keys, axis)
        order = np.apply_along_axis(stable_split, along, flat, kth)
        assert same(np.argpartition(keys, kth, axis), order)
        assert same(np.partition(keys, [kth], axis), np.take_along_axis(flat, order, along))


def check_descending_orders():
    if "descending" not in inspect.signature(np.argpartition).parameters:
        return
    keys = random.choice([0.0, -0.0, 1, -1, 2.5, np.nan], 300)
    assert same(np.argsort(keys, descending=True), np.argsort(-keys, kind="stable"))
    assert same(np.sort(keys, descending=True), keys[np.argsort(-keys, kind="stable")])
    assert same(np.argpartition(keys, 150, descending=True), stable_split(-keys, 150))


def check_the_methods_are_otherwise_numpys():
    class Child(np.ndarray):
        pass

    keys = np.array([3.0, -0.0, 2, 0])
    assert type(keys.view(Child).argsort()) is type(keys.view(Child).argpartition(1)) is Child
    assert np.ma.array(keys, mask=[0, 0, 1, 0]).argsort().tolist() == [1, 3, 0, 2]
    assert pickle.loads(pickle.dumps(np.ndarray.sort)) is np.ndarray.sort
    assert np.argsort(np.array(5.0)).tolist() == [0] and np.sort(np.ones((0, 3))).shape == (0, 3)
    for call in (keys.partition, keys.argpartition):
        assert "out of bounds" in raises(ValueError, call, 4)
        raises(TypeError, call, 1.0), raises(IndexError, call, 1, axis=1)
    raises(IndexError, keys.sort, axis=1), raises(ValueError, keys.sort, kind="none")
    keys.flags.writeable = False
    raises(ValueError, keys.sort), raises(ValueError, keys.partition, 1)


def check_complex_products_round_each_step():
    for real, whole in ("f", "F"), ("d", "D"):
        a, b = random.normal(size=(2, 2 * 67)).astype(real).view(whole)
        for x, y in (a, b), (a, b[3]), (a[5], b), (a[::2], b[::-2]), (a, a):
            product = x * y
            assert same(product.real, x.real * y.real - x.imag * y.imag)
            assert same(product.imag, x.real * y.imag + x.imag * y.real)
        assert same(np.square(a), a * a) and same(np.abs(a), np.hypot(a.real, a.imag))
        steps = list(itertools.accumulate(a[:, None], np.multiply))
        assert same(np.cumprod(a), np.concatenate(steps)) and np.prod(a) == steps[-1][0]


def check_negative_zero_is_the_lesser():
    for code, place in itertools.product("fd", (0, 1, 37, 99)):
        zeros = np.zeros(100, code)
        zeros[place] = -0.0
        for x in (zeros, -zeros):
            assert np.signbit([x.min(), np.nanmin(x), *np.fmin(x, -x)]).all()
            assert not np.signbit([x.max(), np.nanmax(x), *np.fmax(x, -x)]).any()
        assert np.signbit(np.max(-abs(zeros))) and not np.signbit(np.min(abs(zeros)))
        a, b = np.array([[1, -2, np.nan, 3], [-1, -3, 5, np.nan]] * 1, code).repeat(9, axis=1)
        assert np.fmax(a, b)[::9].tolist() == [1, -2, 5, 3]
        assert np.fmin(a, b)[::9].tolist() == [-1, -3, 5, 3]


def check_arrays_agree_with_scalars():
    x = random.uniform(0.1, 0.9, 500)
    names = "exp exp2 expm1 log2 log10 log1p cbrt sin cos tan sinh cosh tanh"
    for name in [*names.split(), "log", "arcsin", "arccos", "arctan", "arcsinh", "arctanh"]:
        scalar = getattr(math, name.replace("arc", "a"), None)
        assert not scalar or getattr(np, name)(x).tolist() == list(map(scalar, x)), name
        assert same(getattr(np, name)(x[:6:2]), getattr(np, name)(x)[:6:2])
        halves = x.astype("e")
        assert same(getattr(np, name)(halves), getattr(np, name)(halves.astype("f")).astype("e"))
    for exponent in (2, -1, 0.5, 1.7, 3):
        assert np.power(x, exponent).tolist() == [math.pow(it, exponent) for it in x]
    assert np.hypot.accumulate(x).tolist() == list(itertools.accumulate(x, np.hypot))


def check_complex_functions_agree_with_libms():
    class Complex(ctypes.Structure):
        _fields_ = ("real", ctypes.c_double), ("imag", ctypes.c_double)

    parts = [*random.normal(size=7), 0.0, -0.0, 800, np.inf, -np.inf]
    z = np.array([complex(*it) for it in itertools.product(parts, parts)])
    for ufunc in (np.exp, np.log, np.sqrt):
        scalar = ctypes.CFUNCTYPE(Complex, Complex)((f"c{ufunc.__name__}", ctypes.CDLL(None)))
        with np.errstate(all="ignore"):
            assert ufunc(z).tobytes() == b"".join(scalar(Complex(it.real, it.imag)) for it in z)


def check_flags():
    cases = [
        (np.log, [0], "divide"),
        (np.log, [-1], "invalid"),
        (np.exp, [1000], "overflow"),
        (np.exp, [-1000], "underflow"),
        (np.sin, [np.inf], "invalid"),
        (np.arctanh, [1], "divide"),
        (np.power, [0, -1], "divide"),
        (np.power, [-2, 0.3], "invalid"),
    ]
    with np.errstate(all="raise"):
        for code, (ufunc, (bad, *rest), word) in itertools.product("efd", cases):
            x = np.full(99, 0.5, code)
            x[3] = np.nan
            ufunc(x, *rest)
            x[70] = bad
            for part in (x, x[69:72], x[70]):
                assert word in raises(FloatingPointError, ufunc, part, *rest)
        assert "overflow" in raises(FloatingPointError, np.exp, np.float16(12))
        assert "overflow" in raises(FloatingPointError, np.square, np.full(40, 1e200 + 0j))
        np.full(37, 1 + 1j) * complex(np.inf, 1)


if __name__ == "__main__":
    for name, check in list(globals().items()):
        if name.startswith("check_"):
            check()
    print("passed with", np.__version__)
