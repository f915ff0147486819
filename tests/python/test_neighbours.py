"""Nearest points, greedy subsamples, the metrics, and precomputed distances in place of a cloud."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from support import DTYPES, assert_same_bits, uniform
from topology_support import METRICS, on_every_path

import isobit
from isobit import topology


def clouds(metric):
    """Random, with ties, with many coordinates, and at a scale whose squares underflow."""
    grid = np.c_[np.round(4 * uniform((150, 2))), [7] * 150]
    tiny = [uniform((70, 3), np.float32) * np.float32(1e-25)] * (metric == "euclidean")
    return [uniform((200, 3), np.float32), grid, uniform((70, 20)), *tiny]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("metric", ["chebyshev", "correlation"])
def test_metrics_agree_with_scipy(metric, dtype):
    x, y = uniform((23, 300), dtype) + 1000, uniform((37, 300), dtype, 1)
    x[3, 7] = np.nan
    (table,) = on_every_path(lambda: [topology.distances(x, y, metric)])
    expected = cdist(x, y, metric)
    expected[3] = np.nan
    np.testing.assert_allclose(table, expected, 50 * np.finfo(dtype).eps)


def test_a_constant_point_has_no_correlation():
    with pytest.raises(ValueError, match=r"point 1 .* is constant"):
        topology.rips([[1, 2, 4], [0.1, 0.1, 0.1]], metric="correlation")


@pytest.mark.parametrize("metric", METRICS)
def test_nearest_is_the_start_of_each_sorted_row(metric):
    for x in clouds(metric):
        for k, y in ((1, None), (7, None), (len(x) - 1, None), (3, x[::-2]), (60, x), (0, x)):
            found = on_every_path(lambda: topology.nearest(x, k, y, metric))  # noqa: B023
            table = topology.distances(x, y, metric)
            if y is None:
                np.fill_diagonal(table, np.inf)
            expected = np.argsort(table, kind="stable")[:, :k]
            assert_same_bits(found[0], expected)
            assert_same_bits(found[1], np.take_along_axis(table, expected, 1))


@pytest.mark.parametrize("metric", METRICS)
def test_a_subsample_takes_the_furthest_point_each_time(metric):
    for x in clouds(metric):
        taken, radii = on_every_path(lambda: topology.greedy_subsample(x, len(x), metric, first=5))  # noqa: B023
        reach = np.minimum.accumulate(topology.distances(x[taken], x, metric))
        assert_same_bits(radii, reach.max(axis=1))
        reach[np.argsort(taken) <= np.arange(len(x))[:, None]] = -1
        assert taken.tolist() == [5, *reach[:-1].argmax(axis=1)]


def test_clouds_that_threads_share():
    for x in (uniform((4000, 2), np.float32), np.round(3 * uniform((3000, 30)))):
        on_every_path(lambda: topology.greedy_subsample(x, 12))  # noqa: B023
        on_every_path(lambda: topology.nearest(x[:60], 4, x))  # noqa: B023


@pytest.mark.parametrize("metric", ["chebyshev", "correlation"])
def test_the_other_formulas_take_every_metric(metric):
    for x in clouds(metric):
        radius = np.quantile(topology.distances(x, metric=metric), 0.05)
        on_every_path(lambda: [*topology.edges(x, radius, metric), *topology.h0(x, None, metric)])  # noqa: B023


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: topology.nearest([1, 2], 2), ValueError, "1 points to choose from"),
        (lambda: topology.nearest([1, np.nan], 1), ValueError, "point 1 of x"),
        (lambda: topology.nearest([[1, 2]], 1, [[1]]), ValueError, "coordinates"),
        (
            lambda: topology.nearest(np.float32([0, 1e30]), 1, None, "sqeuclidean"),
            ValueError,
            "f64",
        ),
        (lambda: topology.nearest(uniform(999), 1, memory_limit=99), MemoryError, "limit"),
        (lambda: topology.greedy_subsample([1, 2], 3), ValueError, "outside 0 to 2"),
        (lambda: topology.rips([1, 2], n_perm=3), ValueError, "n_perm"),
        (lambda: topology.edges(np.eye(2), 1, "precomputed"), ValueError, "zero diagonal"),
        (lambda: topology.h0([-1.0], None, "precomputed"), ValueError, "0 or more"),
        (lambda: topology.nearest([1], 1, [1], "precomputed"), ValueError, "leave out y"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_n_perm_keeps_its_bound_and_the_points_numbers():
    x = uniform((150, 2))
    whole, part = topology.rips(x), topology.rips(x, n_perm=40, simplices=True, cocycles=True)
    for a, b in zip(whole.diagrams, part.diagrams, strict=True):
        assert 0 < topology.bottleneck(a, b) <= 2 * part.covering_radius
    assert part.covering_radius == topology.distances(x, x[part.subsample]).min(axis=1).max()
    i, j = part.birth_simplices[1].T
    assert_same_bits(topology.distances(x)[i, j], part.diagrams[1][:, 0])
    assert [it[0, :2].tolist() for it in part.cocycles[1]] == part.birth_simplices[1].tolist()
    assert len(topology.rips_batch([x[:9]], n_perm=40)[0].subsample) == 9


def test_n_perm_takes_ripsers_points(need_module):
    x = uniform((90, 3))
    ours, peer = topology.rips(x, n_perm=20), need_module("ripser").ripser(x, n_perm=20)
    assert ours.subsample.tolist() == peer["idx_perm"].tolist()
    assert ours.covering_radius == pytest.approx(peer["r_cover"])


def results_of(x, metric, lens):
    graphs = [
        topology.neighbourhood_graph(x, 1, metric=metric),
        topology.neighbourhood_graph(x, k=3, metric=metric),
        topology.mapper_graph(x, lens, 3, radius=1, metric=metric),
    ]
    report = vars(topology.diagnose(x, 2, metric=metric)) | {"coordinates": 0, "simplices": 0}
    return [
        topology.distances(x, metric=metric),
        topology.distances(x, metric=metric, condensed=True),
        *topology.edges(x, 1.5, metric),
        *topology.h0(x, 1, metric),
        *topology.nearest(x, 4, metric=metric),
        *topology.greedy_subsample(x, 9, metric),
        *topology.rips(x, metric=metric, n_perm=20).diagrams,
        *(it for graph in graphs for it in (graph.pairs, graph.weights)),
        np.array([*report.values(), *topology.diagnose(x, metric=metric).simplices]),
    ]


@pytest.mark.parametrize("form", ["square", "condensed", "sparse"])
def test_precomputed_distances_give_the_clouds_results(form):
    x = np.round(6 * uniform((40, 2), np.float32))
    condensed = topology.distances(x, condensed=True)
    listed = sparse.coo_array((condensed, np.triu_indices(40, 1)), (40, 40))
    given = {"square": topology.distances(x), "condensed": condensed, "sparse": listed}[form]
    found = results_of(given, "precomputed", x[:, 0]), results_of(x, "euclidean", x[:, 0])
    for pair in zip(*found, strict=True):
        assert_same_bits(*pair)
    assert "Points</th><td>40<" in topology.dashboard([], points=given, metric="precomputed")


def test_a_sparse_point_may_lack_neighbours():
    graph = sparse.coo_array(([2.0], ([0], [2])), (3, 3))
    indices, lengths = topology.nearest(graph, 1, metric="precomputed")
    assert (indices.ravel().tolist(), lengths.ravel().tolist()) == ([2, -1, 0], [2, np.inf, 2])
    assert topology.neighbourhood_graph(graph, k=2, metric="precomputed").pairs.tolist() == [[0, 2]]
    assert topology.diagnose(graph, metric="precomputed").connecting_radius == np.inf


def test_the_graph_of_neighbours_is_built_on_nearest():
    topology.neighbourhood_graph(uniform((50, 3)), k=3)
    assert isobit.last_run().formula == "nearest"
