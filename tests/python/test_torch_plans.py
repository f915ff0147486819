"""The plans of `isobit.torch.repeatable`: a later call keeps nothing of the one that made them."""

import math
import operator
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from torch_support import PYTORCHS_WARNINGS, floats, same

import isobit

pytestmark = PYTORCHS_WARNINGS


@pytest.fixture
def strict(torch):
    with isobit.torch.repeatable(strict=True):
        yield


def test_the_bits_are_the_same_without_plans(torch, monkeypatch):
    from torch_digests import train

    from isobit.torch._repeatable import native

    def digests():
        with isobit.torch.repeatable(strict=True):
            halves = floats(9).bfloat16()
            numbers = halves * 1.1, halves[0] * 1.1, torch.arange(3) / 7, 2.5 - torch.arange(3)
            return [(x.dtype, x.tolist()) for x in numbers], train("gpt", True, None, None)

    planned = digests()
    monkeypatch.setattr(native, "HAS_FRONT", False)
    assert digests() == planned


def test_a_plan_serves_new_data_numbers_and_overlaps(torch, strict):
    if not isobit.torch._repeatable.native.HAS_FRONT:
        pytest.skip("there are no plans here")
    x, served = floats(64), []
    for first, second, value in [(0, 0, 0.3), (0, 0, 0.7), (0, 8, 0.7), (16, 8, 1.0), (8, 16, 2.0)]:
        a, b = x[first : first + 32], x[second : second + 32]
        same(torch.addcdiv(a, a, b, value=value), a + a * value / b)
    thread = threading.Thread(target=count_python_calls, args=(torch, served))
    thread.start()
    thread.join()
    assert served[0] > 0 and served[1:] == [0, 0]


def count_python_calls(torch, counts):
    for value in 0.1, 0.2, 0.3:
        x, calls = floats(7), []
        sys.setprofile(lambda frame, event, _, calls=calls: calls.append(event == "call"))
        x.lerp_(x, value).softmax(0).sum().normal_()
        sys.setprofile(None)
        counts.append(sum(calls))


PLANNED = {
    "solve": lambda torch, a: torch.linalg.solve(a, a[0]),
    "inv": lambda torch, a: torch.linalg.inv(a.mT),
    "det": lambda torch, a: (torch.linalg.det(a), *torch.linalg.slogdet(a)),
    "cholesky": lambda torch, a: torch.cholesky_solve(a, torch.linalg.cholesky(a @ a.mT)),
    "triangular": lambda torch, a: torch.linalg.solve_triangular(a, a[0], upper=True),
    "lu": lambda torch, a: torch.linalg.lu_solve(*torch.linalg.lu_factor(a), a),
    "ldl": lambda torch, a: torch.linalg.ldl_solve(*torch.linalg.ldl_factor(a + a.mT), a),
    "qr": lambda torch, a: (*torch.linalg.qr(a[:, :3]), *torch.linalg.qr(a[..., :3], "complete")),
    "spectra": lambda torch, a: (*torch.linalg.eigh(a), *torch.linalg.svd(a)),
    "interpolate": lambda torch, a: torch.nn.functional.interpolate(a[None], 9, mode="bicubic"),
    "cdist": lambda torch, a: torch.cdist(a, a[0]),
    "grid_sample": lambda torch, a: torch.grid_sampler(a[None], a[None, ..., :2], 2, 2, False),
    "embedding_bag": lambda torch, a: torch.embedding_bag(
        a[0].T,
        a[1].argsort().flatten(),
        (a[1, 0] > a[1, 0, 0]).cumsum(0),
        mode=1,
        padding_idx=2,
        scale_grad_by_freq=False,
        sparse=False,
        per_sample_weights=None,
        include_last_offset=False,
    ),
}


@pytest.mark.parametrize("name", PLANNED)
def test_a_plan_on_new_data_gives_what_its_kernel_does(torch, strict, name):
    first, second = (floats(2, 5, 5, seed=seed) + torch.eye(5).flip(0) for seed in (1, 2))
    with ThreadPoolExecutor(1) as without_plans:
        expected = without_plans.submit(PLANNED[name], torch, second).result()
    PLANNED[name](torch, first)
    callers = set()
    sys.setprofile(lambda frame, *_: callers.add(frame.f_code.co_name))
    got = PLANNED[name](torch, second)
    sys.setprofile(None)
    assert "_serve" not in callers or not isobit.torch._repeatable.native.HAS_FRONT
    pairs = zip(*(it if isinstance(it, tuple) else [it] for it in (got, expected)), strict=True)
    assert all(torch.equal(*pair) for pair in pairs)


def test_a_plan_hides_no_failure_or_lazy_negation(torch, strict):
    good, bad = torch.eye(3) * 4, torch.ones(3, 3).fill_diagonal_(float("nan"))
    for function in torch.linalg.svd, torch.linalg.cholesky:
        function(good)
        with pytest.raises(torch.linalg.LinAlgError):
            function(bad)
    b = floats(3, 2)
    same(torch.linalg.solve_triangular(good, b, upper=True), b / 4)
    same(torch.linalg.solve_triangular(good, torch._neg_view(b), upper=True), -b / 4)


def test_a_known_signature_hides_no_bad_data(torch, strict):
    table, tensor = floats(5, 3), torch.tensor
    bags = partial(torch.nn.functional.embedding_bag, weight=table, mode="sum")
    same(bags(tensor([4, 0, 2]), offsets=tensor([0, 1, 1]))[2], table[0] + table[2])
    for indices, offsets in [
        *(([4, it, 2], [0, 1, 1]) for it in (-1, 5)),
        *(([4, 0, 2], it) for it in ([1, 1, 1], [0, 2, 1], [0, 1, 4])),
    ]:
        with pytest.raises((RuntimeError, IndexError)):
            bags(tensor(indices), offsets=tensor(offsets))

    for _ in range(2):
        assert torch.multinomial(tensor([[0.0, 2], [1, 0]]), 1).tolist() == [[1], [0]]
    for row in [0.0, 0], [-1.0, 2], [math.nan, 1], [math.inf, 1]:
        with pytest.raises(RuntimeError, match=r"probability|distribution"):
            torch.multinomial(tensor([row, [1, 0]]), 1)


def test_a_known_layout_may_have_gaps(torch, strict):
    a, x = floats(9, 4).double(), floats(4, 2, seed=1).double()
    for _ in range(2):
        torch.testing.assert_close(torch.linalg.lstsq(a, a @ x).solution, x)


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize("size", [0, 2, 16, 40])
@pytest.mark.parametrize("name", ["exp", "mm", "mean", "linalg.cholesky_ex", "linalg.inv_ex"])
def test_an_out_of_another_shape_is_resized_on_every_call(torch, strict, name, size):
    a = torch.eye(4) * 9 + floats(4, 4)
    function = operator.attrgetter(name)(torch)
    arguments = {"mm": (a, a), "mean": (a, 0)}.get(name, (a,))
    expected = function(*arguments)
    for _ in range(3):
        if isinstance(expected, tuple):
            out = tuple(it.new_zeros(size) for it in expected)
        else:
            out = expected.new_zeros(size)
        function(*arguments, out=out)
        torch.testing.assert_close(out, expected, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["xlogy", "special.xlog1py", "pow", "remainder"])
@pytest.mark.parametrize("dtype", ["int64", "float32", "float64"])
def test_a_plan_keeps_no_number_that_stood_for_a_tensor(torch, name, dtype):
    function, x = operator.attrgetter(name)(torch), torch.arange(1, 5).to(getattr(torch, dtype))
    numbers = [torch.tensor(1.5, dtype=torch.float64), 2.5, 3.5, torch.tensor(2), 3, 4]
    cases = [pair for it in numbers for pair in ((x, it), (it, x), (x[1], it))]
    expected = [function(*it) for it in cases]
    with isobit.torch.repeatable(strict=True):
        torch.testing.assert_close([function(*it) for it in cases], expected)


def test_a_plan_keeps_no_default_type(torch, strict):
    x = torch.arange(3)
    try:
        for dtype in torch.float64, torch.float32:
            torch.set_default_dtype(dtype)
            assert {it.dtype for it in (x.pow(0.0), x[:0].exp(), x.exp(), x % 2.5)} == {dtype}
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_plan_returns_the_out_and_not_an_input_with_its_memory(torch, strict):
    x = floats(11)
    for out in x, x.view(11):
        assert torch.ops.aten.exp.out(x, out=out) is out


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_narrow_scalar_does_not_round_its_factor_without_plans(torch, monkeypatch, dtype):
    from isobit.torch._repeatable import native

    def results():
        return [
            (x * 1.37, x / 1.37, x.clone().mul_(1.37), torch.div(x, 1.37, out=x.new_empty(0)))
            for x in floats(20).to(getattr(torch, dtype))
        ]

    expected = results()
    monkeypatch.setattr(native, "HAS_FRONT", False)
    with isobit.torch.repeatable(strict=True):
        torch.testing.assert_close(results(), expected, rtol=0, atol=0)
