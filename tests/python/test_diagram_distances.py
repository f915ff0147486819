"""Bottleneck and Wasserstein distances."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from support import assert_same_bits, uniform
from topology_support import on_every_path

from isobit import topology

INF = np.inf
NORMS = {"chebyshev": INF, "euclidean": 2, "manhattan": 1}


def random_diagram(random, most, kind):
    count = random.integers(most + 1)
    bars = random.integers(-3, 5, (count, 2)) * 1.0 if kind % 2 else random.normal(size=(count, 2))
    return np.sort(bars) if kind < 2 else np.abs(bars) * [0, 1]


def lengths_of(a, b, metric):
    """With a last row and column for the diagonal."""
    table = np.zeros((len(a) + 1, len(b) + 1))
    table[:-1, :-1] = cdist(a, b, "minkowski", p=NORMS[metric])
    share = 2 ** (1 / NORMS[metric]) / 2
    table[:-1, -1], table[-1, :-1] = (share * np.diff(it).ravel() for it in (a, b))
    return table


def brute_force(table, order):
    n, m = np.subtract(table.shape, 1)
    full = table[np.minimum(np.arange(n + m), n)][:, np.minimum(np.arange(n + m), m)]
    if order < INF:
        return (full[linear_sum_assignment(full**order)] ** order).sum() ** (1 / order)
    radii = np.unique(table)
    while len(radii) > 1:
        middle = (len(radii) - 1) // 2
        over = full > radii[middle]
        radii = (
            radii[middle + 1 :] if over[linear_sum_assignment(over)].any() else radii[: middle + 1]
        )
    return radii[0]


def check(a, b, order, metric):
    distance, pairs = on_every_path(
        lambda: topology.wasserstein(a, b, order, metric, matching=True)
    )
    table = lengths_of(a, b, metric)
    for own, bars in zip(pairs.T, (a, b), strict=True):
        assert sorted(own[own >= 0]) == list(range(len(bars)))
    assert distance == pytest.approx(np.linalg.norm([0, *table[tuple(pairs.T)]], order), 1e-13, 0)
    assert distance == pytest.approx(brute_force(table, order), 1e-11, 0)
    assert distance == topology.wasserstein(b[::-1], a, order, metric)


@pytest.mark.parametrize("metric", NORMS)
@pytest.mark.parametrize("order", [1, 2, 3.5, INF])
def test_random_diagrams_agree_with_brute_force_on_every_path(order, metric):
    random = np.random.default_rng(0)
    for case in range(36):
        a, b = (random_diagram(random, 6 if case < 20 else 80, case % 4) for _ in range(2))
        check(a, b, order, metric)


@pytest.mark.parametrize("order", [1, 2, INF])
def test_diagrams_that_threads_share(order):
    a, b = np.sort(uniform((2, 520, 2)))
    check(a, b + np.array([0, 0.1]), order, "chebyshev")


def test_gudhi_agrees(need_module):
    gudhi, random = need_module("gudhi"), np.random.default_rng(1)
    for case in range(40):
        a, b = (
            np.r_[random_diagram(random, 50, case % 4), np.c_[random.normal(size=2), [INF, INF]]]
            for _ in range(2)
        )
        assert topology.bottleneck(a, b) == pytest.approx(gudhi.bottleneck_distance(a, b, 0))
        if case % 2 or min(len(a), len(b)) == 2:  # Hera can hang or crash on ties, or no finite bar
            continue
        peer = need_module("gudhi.hera").wasserstein_distance(a, b, 2, delta=1e-3)
        assert topology.wasserstein(a, b, 2) == pytest.approx(peer, 2e-3)


@pytest.mark.parametrize("order", [1, 2, 40, INF])
def test_tiny_differences_between_long_bars_keep_their_digits(order):
    a = np.r_[[[0, 1e6]], [[0, 1]] + 1e-12 * uniform((30, 2))]
    b = np.r_[[[0, 1e6]], [[0, 1]] + 1e-12 * uniform((30, 2), seed=1)]
    table = 1e12 * cdist(a[1:], b[1:], "chebyshev")
    expected = 1e-12 * brute_force(
        np.pad(table, (0, 1), constant_values=2) * (1 - np.diag([0] * 30 + [1])), order
    )
    assert topology.wasserstein(a, b, order) == pytest.approx(expected, 1e-6, 0)


@pytest.mark.parametrize("unit", [2.0**1020, 2.0**-1000])
@pytest.mark.parametrize("order", [1, 2, INF])
def test_a_power_of_two_changes_only_the_exponent(unit, order):
    a, b = np.sort(uniform((2, 20, 2)))
    expected = topology.wasserstein(a, b, order, "euclidean") * unit
    assert topology.wasserstein(a * unit, b * unit, order, "euclidean") == expected


def test_endless_bars_and_empty_diagrams():
    assert topology.bottleneck([], []) == topology.wasserstein([], np.empty((0, 2))) == 0
    assert topology.bottleneck([], [[1, 4]]) == 1.5
    a, b = [[5, INF], [0, 2], [1, INF]], [[0, INF], [7, INF]]
    distance, pairs = topology.wasserstein(a, b, matching=True)
    assert (distance, pairs.tolist()) == (4, [[0, 1], [1, -1], [2, 0]])
    distance, pairs = topology.bottleneck(a, b[:1], matching=True)
    assert (distance, pairs.tolist()) == (INF, [[0, -1], [1, -1], [2, 0]])
    assert topology.wasserstein(-np.array(a), -np.array(b)) == 4  # as for superlevel sets


@pytest.mark.parametrize("order", [1, INF])
def test_the_matrix_has_each_pairs_bits(order):
    random = np.random.default_rng(2)
    x = [random_diagram(random, 30, 0) for _ in range(7)]
    expected = np.array([[topology.wasserstein(a, b, order) for b in x] for a in x])
    for rows, y in ((x, None), (x[:2], None), (x[:3], x), ([], x), (x[:1], None)):
        (table,) = on_every_path(lambda: [topology.diagram_distances(rows, y, order)])  # noqa: B023
        assert_same_bits(table, expected[: len(rows), : len(y or rows)])


@pytest.mark.parametrize(
    ("a", "options", "error", "words"),
    [
        ([[0, np.nan]], {}, ValueError, "finite birth"),
        ([[-INF, 0]], {}, ValueError, "finite birth"),
        ([[2, 1]], {}, ValueError, "dies before its birth"),
        ([1, 2, 3], {}, ValueError, "shape"),
        (topology.Barcode([]), {}, TypeError, "one dimension"),
        ([], {"order": 0.5}, ValueError, "from 1 to 100"),
        ([], {"metric": "cosine"}, ValueError, "chebyshev, euclidean or manhattan"),
        (np.sort(uniform((99, 2))), {"memory_limit": 5000}, MemoryError, "limit"),
    ],
)
def test_refusals(a, options, error, words):
    with pytest.raises(error, match=words):
        topology.wasserstein(a, [[0, 1]], **options)


def test_a_wrong_level_of_nesting_is_named():
    barcode = topology.rips([[0, 0], [0, 1], [1, 0], [1, 1]])
    with pytest.raises(ValueError, match="a is a list of diagrams"):
        topology.wasserstein(barcode.diagrams, barcode.diagrams)
    with pytest.raises(ValueError, match=r"pass one diagram as \[diagram\]"):
        topology.betti_numbers(barcode.diagrams[1], 1)
    with pytest.raises(TypeError, match="a list of barcodes"):
        topology.betti_numbers([barcode], 1)
    with pytest.raises(TypeError, match="load the file first"):
        topology.rips("points.csv")
