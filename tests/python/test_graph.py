"""Recording, the interpreter and plans."""

import gc
import pickle
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_graphs import RandomGraph
from support import DTYPES, ROOT, assert_same_bits, python, uniform

import isobit
from isobit import graph as G
from isobit.graph._operations import operations


@pytest.mark.parametrize(
    "seeds", [range(150), pytest.param(range(150, 5000), marks=pytest.mark.long)], ids=str
)
def test_random_plans_have_the_interpreters_bits(seeds):
    elected = set()
    for seed in seeds:
        it = RandomGraph(seed, DTYPES[seed % 2])
        outputs = it.with_gradients() if seed % 3 == 0 else it.outputs
        if seed % 10 == 0:
            it.inputs["v0"].flat[:3] = -np.nan, np.inf, -0.0
        with isobit.using(backend="reference"):
            expected = it.graph.evaluate(outputs, **it.inputs)
        plan = it.graph.compile(outputs)
        elected |= set(re.findall(r"fused (\w+(?: with an)?)", str(plan)))
        for isa in isobit.hardware().isas:
            with isobit.using(isa=isa, threads=1 + seed % 3):
                for got, wanted in zip(plan(**it.inputs), expected, strict=True):
                    assert_same_bits(got, wanted)
    heads = {"window_product", "window_reduce", "window_product with an", "window_reduce with an"}
    assert elected >= {"chain", "gemm with an", "batch_norm", *heads}


def test_the_interpreter_agrees_with_numpy_and_the_formulas():
    g, a = G.Graph(np.float64), uniform((2, 4, 5, 6))
    x, w, v = g.input("x", a.shape), uniform((6, 2, 3, 2), seed=1), uniform(4, seed=2) + 1
    indices = np.array([[4, 0], [4, 2]])
    scattered = np.zeros_like(a)
    np.add.at(scattered, (slice(None), slice(None), indices), a.take(indices, 2))
    pairs = [
        (1 - 2 * x / (x + 3), 1 - 2 * a / (a + 3)),
        (a[0] * -x, a[0] * -a),
        (2**x, isobit.pow(2, a)),
        (
            G.maximum(x, a[0]) + G.equal(x, a[0]) + G.step(x, a[0]),
            np.maximum(a, a[0]) + (a == a[0]) + np.heaviside(a - a[0], 0.5),
        ),
        (x.T, a.T),
        (x.permute(0, 2, 3, 1).reshape(-1, 4), a.transpose(0, 2, 3, 1).reshape(-1, 4)),
        (x[1, ::-2, None, ..., 4:1:-1], a[1, ::-2, None, ..., 4:1:-1]),
        (x[:, 3:3], a[:, 3:3]),
        (G.pad(x[0, 0], [(1, 0), (2, 3)], 7), np.pad(a[0, 0], [(1, 0), (2, 3)], constant_values=7)),
        (x[0, 0, 0].broadcast_to((3, 6)), np.broadcast_to(a[0, 0, 0], (3, 6))),
        (x[:, :1] @ x[0].permute(0, 2, 1), isobit.matmul(a[:, :1], a[0].transpose(0, 2, 1))),
        (x[0, 0, 0] @ x[0, 0, 1], isobit.matmul(a[0, 0, 0], a[0, 0, 1])),
        (x.sum((0, 2, 3)), isobit.sum(a, (0, 2, 3))),
        (x.max(1, keepdims=True), a.max(1, keepdims=True)),
        (G.logsumexp(x), isobit.logsumexp(a)),
        (G.softmax(x, 1), isobit.softmax(a, 1)),
        (G.gather(x, indices, 2), a.take(indices, 2)),
        (G.scatter(a.take(indices, 2), g.constant(indices, indices=True), a.shape, 2), scattered),
        (
            G.conv2d(x, w, w[:, 0, 0, 0], (2, 1), 1, (1, 2), 2),
            isobit.conv2d(a, w, w[:, 0, 0, 0], (2, 1), 1, (1, 2), 2),
        ),
        (G.max_pool2d(x, 3, 2, 1), isobit.max_pool2d(a, 3, 2, 1)),
        (G.mean_pool2d(x, 2), isobit.mean_pool2d(a, 2)),
        (G.batch_norm(x, v, -v, v, v), isobit.batch_norm(a, v, -v, v, v)),
        *zip(G.batch_norm_training(x, v, -v), isobit.batch_norm_training(a, v, -v), strict=True),
        *(
            (getattr(G, name)(x + 1), getattr(isobit, name)(a + 1))
            for name in ("exp", "log", "log1p", "expm1", "sqrt", "tanh", "sin", "cos", "erf")
        ),
    ]
    for value, expected in pairs:
        assert_same_bits(g.evaluate(value, x=a), np.asarray(expected, order="C"))
        assert_same_bits(g.compile(value)(x=a), np.asarray(expected, order="C"))
    far = g.evaluate(G.log_softmax(x[0, 0, 0, :2] * 0 + 1e15), x=a)
    assert far.tolist() == [-np.log(2)] * 2


def test_a_graph_prints_and_a_plan_says_what_was_elected_and_why():
    g = G.Graph()
    x, w = g.input("x", (1, 2, 4, 4)), g.constant(np.ones((4, 2, 3, 3)), "filters")
    unfolded = G.unfold(x, 3)
    y = G.relu(w.reshape(4, 18) @ unfolded)
    G.exp(x)
    lines = str(g).splitlines()
    assert lines[:2] == ["graph f32", '  %1 = input : [1, 2, 4, 4] "x"']
    assert lines[5:8] == [
        "  %5 = matmul %4, %3 : [1, 4, 4]",
        "  %6 = constant 0 : []",
        "  %7 = maximum %5, %6 : [1, 4, 4]",
    ]

    plan = g.compile(y)
    assert (plan.node_count, plan.step_count, plan.buffer_bytes) == (7, 1, 0)
    assert str(plan).splitlines()[1] == (
        "step 1: fused window_product with an epilogue: it is compiled and covers "
        "window_product; its weights are packed"
    )
    with isobit.using(isa="scalar", backend="reference"):
        assert str(g.compile(y)) == str(plan)
    observed = str(g.compile([y, unfolded]))
    assert (
        "= unfold" in observed.split("step 2")[0] and "%3 is observed or used elsewhere" in observed
    )
    plan(x=np.ones(x.shape))
    assert (isobit.last_run().formula, isobit.last_run().backend) == ("graph", "fused")


def test_a_chain_of_100000_nodes_on_a_small_stack():
    def work():
        g = G.Graph(np.float64)
        y = x = g.input("x", 8)
        for _ in range(50_000):
            y = -y + x
        outputs = [y, *g.gradients((y + x).sum(), [x])]
        plan = g.compile(y)
        assert plan.buffer_bytes <= 128 and len(str(g).splitlines()) > 200_000
        assert plan.stablehlo().count("negate") == 50_000 and str(plan).count("\n") > 100_000
        return g.evaluate(outputs, x=np.arange(8)), g.compile(outputs)(x=np.arange(8))

    saved = threading.stack_size(512 * 1024)
    try:
        with ThreadPoolExecutor(1) as pool:
            results = pool.submit(work).result()
    finally:
        threading.stack_size(saved)
    for y, gradient in results:
        assert y.tolist() == list(range(8)) and gradient.tolist() == [2] * 8


def test_updates_happen_at_once_and_plans_share_parameters():
    g = G.Graph()
    a, b = g.parameter("a", [1, 2]), g.parameter("b", [3, 4])
    swap, read = g.compile([a, a * b, a * b], {a: b, b: a}), g.compile(a - b)
    assert [it.tolist() for it in swap()] == [[1, 2], [3, 8], [3, 8]]
    a.array = [9, 9]
    del g, a, b, swap
    gc.collect()
    assert read().tolist() == [8, 7]


def test_one_plan_from_several_threads():
    it = RandomGraph(1, np.float32, 30)
    plan = it.graph.compile(it.with_gradients())
    cases = [it.inputs | {"v0": it.inputs["v0"] * i} for i in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda inputs: plan(**inputs), cases))
    for inputs, result in zip(cases, results, strict=True):
        assert_same_bits(result[-1], plan(**inputs)[-1])


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (lambda x: x + x.T, r"node %3 \(add\): the shapes \[2, 3\] and \[3, 2\] do not broadcast"),
        (lambda x: x @ x, r"node %2 \(matmul\): .* differ in their inner size"),
        (lambda x: x.reshape(4, -1), r"\[2, 3\] cannot become \[4, 1\]"),
        (lambda x: x.reshape(-2, -3), "negative size"),
        (lambda x: x.permute(0, 0), "axis 0 is given twice"),
        (lambda x: x.sum(2), "has no axis 2"),
        (lambda x: x.broadcast_to((2, 1)), "does not broadcast"),
        (lambda x: x.broadcast_to((2**40, 2**40, 2, 3)), "limit of 2.48"),
        (lambda x: G.max_pool2d(x, 2), r"\(pool\): images need four axes"),
        (lambda x: G.conv2d(x[None, None], x[None, :, None]), "do not suit weights"),
        (lambda x: G.batch_norm_training(x, [1, 2], [1, 2, 3]), r"the scale needs the shape \[3\]"),
        (lambda x: G.gather(x, x), "holds numbers, not indices"),
        (lambda x: G.scatter(x, [0], (4, 3)), r"the updates need the shape \[1, 3\]"),
        (lambda x: x + G.Graph().input("y", ()), "belongs to another graph"),
        (lambda x: x.graph.input("y", (1,) * 9), "at most 8 axes"),
        (lambda x: x.graph.input("y", -1), r"node %2 \(input y\)"),
        (lambda x: x.graph.input("x", 1), "a name of its own"),
        (lambda x: x.graph.input("y\x1b[2J", 1), "no control character"),
        (lambda x: x.graph.gradients(x, [x]), "sum it, or give a seed"),
        (lambda x: x.graph.evaluate(-x), r"input %1 \(x\) was not given"),
        (lambda x: x.graph.compile(-x)(x=np.ones(6)), r"x needs the shape \(2, 3\)"),
        (
            lambda x: x.graph.compile(G.gather(x, [2]))(x=np.ones((2, 3))),
            "index 2 is outside an axis of 2",
        ),
    ],
)
def test_errors_name_the_node_and_the_cause(record, words):
    with pytest.raises(ValueError, match=words):
        record(G.Graph().input("x", (2, 3)))


def test_a_refusal_leaves_the_graph_and_the_parameters():
    g = G.Graph()
    w, i = g.parameter("w", np.ones((1, 1, 2, 2))), g.input("i", 1, indices=True)
    before = str(g)
    with pytest.raises(ValueError, match="bias"):
        G.conv2d(w, w, w)
    assert str(g) == before
    with pytest.raises(ValueError, match="index -1"):
        g.compile(G.gather(w, i), {w: w + 1})(i=[-1])
    assert (w.array == 1).all()


@pytest.mark.parametrize("run", ["g.compile(y)", "functools.partial(g.evaluate, y)"])
def test_progress_rises_through_a_run_and_can_stop_it(run):
    python(f"""
import functools, numpy as np, isobit
g = isobit.graph.Graph()
y = x = g.input("x", (700, 700))
for _ in range(2000):
    y = isobit.graph.tanh(y @ x)
seen = []
def watch(share):
    seen.append(share)
    if len(seen) == 3:
        raise KeyboardInterrupt
try:
    with isobit.progress(watch):
        {run}(x=np.ones(x.shape))
except KeyboardInterrupt:
    pass
assert len(seen) == 3 and 0 < seen[0] < seen[1] < seen[2] < 0.9, seen
""")


def test_a_cancelled_run_changes_no_parameter():
    g = G.Graph()
    x, read, unread = g.input("x", (600, 600)), g.parameter("a", 0), g.parameter("b", 0)
    early, y = x[0, 0] + 1, x
    for _ in range(500):
        y = G.tanh(y @ x)
    for updates in ({unread: early}, {read: read + early}):
        with pytest.raises(ZeroDivisionError), isobit.progress(lambda _: 1 / 0):
            g.compile(y, updates)(x=np.ones(x.shape))
    assert read.array == unread.array == 0
    g.compile([], {unread: early})(x=np.ones(x.shape))
    assert unread.array == 2


def test_a_named_backend_runs_the_plan_or_fails_it():
    g = G.Graph()
    plan = g.compile(G.exp(g.parameter("w", 0) * 2))
    for backend in ("fused", "reference"):
        with isobit.using(backend=backend):
            assert plan() == 1 and isobit.last_run().backend == backend
    for backend in ("simd", "blas", "stablehlo"):
        with isobit.using(backend=backend), pytest.raises(isobit.BackendError, match="a plan runs"):
            plan()


def test_shared_and_folded_constants():
    g, a = G.Graph(np.float64), uniform((4, 4, 1, 1))
    x, w = g.input("x", (1, 4, 4, 4)), g.constant(a)
    folded = ((w + 1).reshape(16) * 2).reshape(4, 4)
    square, halves = w.reshape(4, 4), w.reshape(8, 2, 1, 1)
    outputs = [x @ square, x @ square.T, x @ folded, folded - 1, x[..., :2] @ w.reshape(2, 8)]
    outputs += [G.conv2d(G.conv2d(x, w), w), G.conv2d(x, halves, groups=2)]
    inputs = {"x": uniform(x.shape)}
    for got, expected in zip(
        g.compile(outputs)(**inputs), g.evaluate(outputs, **inputs), strict=True
    ):
        assert_same_bits(got, expected)


def test_comparisons_are_recorded_or_refused():
    g, a, b = G.Graph(np.float64), np.array([0, 2, np.nan]), np.array([1, 2, np.nan])
    x, y = g.parameter("x", a), g.parameter("y", b)
    for compare in (
        lambda x, y: x + (x == 0),
        lambda x, y: (np.float64(2) != x) * 1.0,
        lambda x, y: (b == x) * y + (x == [0, 0, 0]),
        lambda x, y: (x == y) * 1.0 + (x != y).sum() + (x == x)[0],
    ):
        np.testing.assert_array_equal(g.evaluate(compare(x, y)), compare(a, b))
    assert g.compile(x != y)().tolist() == [1, 0, 1]
    for ask in (
        lambda: bool(x),
        lambda: bool(x == 0),
        lambda: x < y,
        lambda: 0 in x,
        lambda: y in x,
        lambda: 0 in [x],
        lambda: sum(x[0]),
        lambda: np.where(x == y, 1, 0),
    ):
        with pytest.raises(TypeError):
            ask()


def test_containers_find_a_value_and_record_nothing():
    g = G.Graph()
    x, y, foreign = g.input("x", 2), g.input("y", 3), G.Graph().input("z", 2)
    before = str(g)
    assert [None, "x", foreign, y, x].index(x) == 4 and x not in [y] and x != y
    assert {x: 1, y: 2}[y] == 2 and str(g) == before
    assert [row.shape for row in y] == [()] * 3


def test_large_nodes_move_each_element_once():
    """These cross the pieces between which a node reports its progress."""
    g, a = G.Graph(np.float64), uniform((37, 41, 103))
    x, indices = g.parameter("x", a), np.arange(50) * 7 % 20
    scattered = np.zeros_like(a)
    np.add.at(scattered, (slice(None), indices), a.take(indices, 1))
    for value, expected in (
        (x.permute(1, 2, 0), a.transpose(1, 2, 0)),
        (x[1:, ::-1, 2:], a[1:, ::-1, 2:]),
        (G.pad(x, [(1, 2)] * 3), np.pad(a, [(1, 2)] * 3)),
        (G.scatter(G.gather(x, indices, 1), indices, a.shape, 1), scattered),
        (x[:, :1] - x[0], a[:, :1] - a[0]),
    ):
        assert_same_bits(g.evaluate(value), expected.copy())


def test_the_rows_have_the_headers_names_and_give_the_functions():
    header = (ROOT / "include" / "isobit" / "graph.h").read_text()
    members = {name.lower(): int(n) for name, n in re.findall(r"ISOBIT_OP_(\w+) = (\d+)", header)}
    assert {name: row.number for name, row in operations().items()} == members
    g = G.Graph()
    x = g.parameter("x", np.eye(2))
    for name, row in operations().items():
        if row.arity:
            function = getattr(G, name)
            assert name in G.__all__ and name in dir(G)
            assert pickle.loads(pickle.dumps(function)) is function
            function(*[x] * row.arity)
            assert f"= {name} %1" in str(g).splitlines()[-1]
    assert {"Graph", "exp", "stop_gradient"} <= set(G.__all__) and not hasattr(G, "pool")
