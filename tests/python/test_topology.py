"""isobit.topology: arguments, limits, and the tools around a barcode."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components
from sklearn import clone, config_context
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_same_bits, python, uniform

import isobit
from isobit import topology

INF = np.inf
SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]


def circle(count, noise=0.0, seed=0):
    angles = np.arange(count) * 2 * np.pi / count
    return np.c_[np.cos(angles), np.sin(angles)] + noise * uniform((count, 2), seed=seed)


def test_layout_and_type_do_not_change_the_bits():
    x = uniform((30, 8), np.float32)
    expected = topology.distances(x[::-1, ::2].copy())
    for form in (x[::-1, ::2], np.asfortranarray(x)[::-1, ::2], x.astype(">f4")[::-1, ::2]):
        assert_same_bits(topology.distances(form), expected)
    assert_same_bits(topology.distances(x, x.astype(float)), topology.distances(x.astype(float)))
    assert topology.distances([0, 3], metric="Cityblock").tolist() == [[0, 3], [3, 0]]
    assert np.isnan(topology.distances([[0, 0]], [[1, 0]], "cosine"))
    assert topology.distances([[1e-300, 0]], [[0, 1e300]], "cosine") == 1


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: topology.distances(SQUARE, [[1, 2, 3]]), ValueError, "coordinates"),
        (lambda: topology.distances(SQUARE, SQUARE, condensed=True), ValueError, "one cloud"),
        (lambda: topology.distances(SQUARE, metric="hamming"), ValueError, "choose from"),
        (lambda: topology.distances([[1j]]), TypeError, "complex"),
        (lambda: topology.distances([SQUARE]), ValueError, "shape"),
        (lambda: topology.edges(SQUARE, -1), ValueError, "threshold"),
        (lambda: topology.edges(SQUARE, "1"), TypeError, "number"),
        (lambda: topology.h0([[0], [np.nan]]), ValueError, "point 1"),
        (lambda: topology.rips(SQUARE, metric="cosine"), ValueError, "no direction"),
        (lambda: topology.rips(SQUARE, 2**32), ValueError, "max_dim"),
        (lambda: topology.rips(SQUARE, 1.0), TypeError, "max_dim"),
        (lambda: topology.rips(SQUARE, coeff=6), ValueError, "prime"),
        (lambda: topology.rips(sparse.eye(3)), TypeError, "precomputed"),
        (lambda: topology.betti_numbers(np.ones((3, 2)), 1), ValueError, "each dimension"),
        (lambda: topology.delay_embedding([1, 2, 3], 3, 2), ValueError, "spans 5"),
        (lambda: topology.neighbourhood_graph(SQUARE), ValueError, "either"),
        (lambda: topology.mapper_graph(SQUARE, [1, 2]), ValueError, "lens"),
        (lambda: topology.RipsDiagrams().transform(np.ones((3, 2))), ValueError, "whole cloud"),
        (lambda: topology.BettiCurve().transform([]), NotFittedError, "not fitted"),
        (lambda: topology.BettiCurve(dims=1).fit([[[[0, 1]]]]), ValueError, "dimension 1"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (SQUARE, "square"),
        ([1, 2], "all pairs"),
        ([[0, 1], [0, 0]], r"\(0, 1\) is 1.0, and \(1, 0\) is 0.0"),
        ([[3, 2], [2, 0]], "zero diagonal"),
        ([[0, np.nan], [1, 0]], "NaN"),
        ([[0, -1], [-1, 0]], "0 or more"),
        (sparse.csr_array(np.eye(2) + 1), "zero diagonal"),
    ],
)
def test_bad_distances(matrix, words):
    with pytest.raises(ValueError, match=words):
        topology.rips(matrix, metric="precomputed")


def test_a_matrix_may_be_off_by_rounding():
    barcode = topology.rips([[1e-9, 1 + 1e-9], [1, 0]], metric="precomputed")
    assert barcode.diagrams[0].tolist() == [[0, 1], [0, INF]]


@pytest.mark.parametrize(
    "call",
    [
        topology.rips,
        topology.h0,
        topology.distances,
        topology.diagnose,
        lambda x: topology.edges(x, 1),
        lambda x: topology.rips_batch([x]),
        lambda x: topology.neighbourhood_graph(x, 1),
        lambda x: topology.neighbourhood_graph(x, k=1),
        lambda x: topology.mapper_graph(x, x[:, 0]),
        lambda x: topology.dashboard([], points=x),
    ],
)
def test_distances_that_are_taken_as_a_cloud_give_one_warning(call):
    x = uniform((6, 6))
    with pytest.warns(topology.DistanceMatrixWarning, match="precomputed") as caught:
        call(topology.distances(x) + 1e-9 * x)
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        for cloud in (x, np.eye(6), np.zeros((6, 6))):
            call(cloud)


@pytest.mark.parametrize("form", ["dia", "coo", "csr", "csc", "lil", "dok", "bsr"])
@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.coo_matrix])
def test_a_stored_zero_is_a_distance(form, kind):
    gaps = np.array([1, 0, 2, 0, 3.0])
    chains = [sparse.diags(gaps, 1), sparse.diags(gaps, -1), sparse.diags([gaps, gaps], [1, -1])]
    if form != "dia":
        chain = kind((gaps, (range(5), range(1, 6))), (6, 6))
        chains = [chain.tobsr((1, 1)) if form == "bsr" else chain.asformat(form)]
    for chain in chains:
        h0 = topology.rips(chain, metric="precomputed").diagrams[0]
        assert h0.tolist() == [[0, 1], [0, 2], [0, 3], [0, INF]]


def test_zeros_that_may_be_padding_are_named():
    graph = sparse.coo_array(([1.0, 2.0], ([0, 1], [1, 3])), (4, 4))
    with pytest.warns(UserWarning, match=r"tocsr\(\)"):
        topology.rips(graph.todia(), metric="precomputed")
    with pytest.raises(TypeError, match="pads"):
        topology.rips(graph.tobsr((2, 2)), metric="precomputed")


def test_limits_suggest_a_threshold():
    x = uniform((1500, 3))
    with pytest.raises(MemoryError, match=r"limit of 4 MiB.*set a threshold"):
        topology.rips(x, memory_limit=2**22)
    assert len(topology.rips(x, threshold=0.1, memory_limit=2**22).diagrams[0]) == 1500
    with pytest.raises(MemoryError, match="threshold"):
        topology.edges(x, 1, memory_limit=2**22)
    with pytest.raises(MemoryError, match="threshold"):
        topology.rips(np.zeros((2_000_000, 1), np.float32), 2)  # by the default limit
    with isobit.using(backend="reference"), pytest.raises(ValueError, match=r"2\^22 simplices"):
        topology.rips(x[:300])


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "call",
    [
        lambda: topology.distances(np.broadcast_to(1.0, (3000, 4000)), condensed=True),
        lambda: topology.edges(uniform((50_000, 40)), 0.1),
        lambda: topology.h0(uniform((50_000, 40))),
        lambda: topology.rips(uniform((600, 30)), 6),
        lambda: topology.rips(circle(800, 0.1), 2, cocycles=True),
    ],
)
def test_long_calls_report_and_stop(call, threads):
    shares = []

    def watch(share):
        shares.append(share)
        if len(shares) == 2:
            raise KeyboardInterrupt

    with isobit.using(threads=threads), isobit.progress(watch), pytest.raises(KeyboardInterrupt):
        call()
    assert 0 <= shares[0] <= shares[1] < 1


def test_betti_numbers_count_half_open_bars():
    barcode = topology.rips(SQUARE)
    assert barcode.betti([0, 1, np.sqrt(2), INF]).tolist() == [[4, 1, 1, 1], [0, 1, 0, 0]]
    assert topology.rips(np.float32([0, 0.1])).betti(0.1).tolist() == [1, 0]
    assert repr(pickle.loads(pickle.dumps(barcode))).endswith("4 in H0, 1 in H1>")


def test_a_barcode_makes_no_claim_past_its_threshold():
    barcode = topology.rips(circle(40).astype(np.float32), threshold=1.1)
    assert (barcode.threshold, barcode.complete) == (1.1, False)
    assert repr(barcode).endswith("1 in H1, up to 1.1>")
    for kept in (
        barcode,
        barcode.diagrams,
        *pickle.loads(pickle.dumps([barcode, barcode.diagrams])),
    ):
        assert topology.betti_numbers(kept, 1.1).tolist() == [1, 1]
        with pytest.raises(ValueError, match=r"5 is past the barcode's threshold, 1\.1"):
            topology.betti_numbers(kept, [1, 5])


@pytest.mark.parametrize("backend", ["reference", "auto"])
def test_a_threshold_that_changes_no_bar_leaves_the_barcode_complete(backend):
    chain = sparse.diags([1.0, 2.0, 3.0], 1)
    cases = [(SQUARE, 1, 1.5), (SQUARE, 0, 1), (chain, 1, 3), (np.empty((0, 2)), 1, 1)]
    with isobit.using(backend=backend):
        for x, max_dim, threshold in cases:
            metric = "precomputed" if x is chain else "euclidean"
            barcode = topology.rips(x, max_dim, threshold, metric=metric)
            assert barcode.complete and barcode.betti(INF)[0] == min(np.shape(x)[0], 1)
            lower = topology.rips(x, max_dim, 0.9 * threshold, metric=metric)
            assert lower.complete == (not np.shape(x)[0])


def test_features_take_a_loop_to_the_threshold():
    X, birth = topology.RipsDiagrams(threshold=1).transform([circle(100)]), 2 * np.sin(np.pi / 100)
    landscape = topology.PersistenceLandscape(1, 3, dims=1).fit_transform(X)
    assert landscape[0] == pytest.approx([0, (1 - birth) / 2, 0])
    assert topology.PersistenceImage(dims=1).fit_transform(X).sum() == pytest.approx(
        1 - birth, 0.01
    )
    summary = topology.DiagramSummary(dims=1).fit(X)
    assert summary.transform(X)[0, [3, -1]] == pytest.approx([1 - birth, 1])
    curve = topology.BettiCurve(3).fit(X)
    assert curve.transform(X).tolist() == [[100, 1, 1, 1, 1, 1]] and curve.ranges_[1][1] == 1

    lower = topology.RipsDiagrams(threshold=0.5).transform([circle(100)])
    assert summary.transform(lower)[0, -1] == 0.5
    with pytest.raises(ValueError, match=r"past a sample's threshold, 0\.5"):
        curve.transform(lower)


@pytest.mark.parametrize("shift", [-20, -15, -14])
@pytest.mark.parametrize(
    "kind", ["BettiCurve", "PersistenceImage", "PersistenceLandscape", "DiagramSummary"]
)
def test_negative_scales_give_the_features_of_positive_ones(kind, shift):
    bars = np.array([[11, INF], [12, 15]])
    got, expected = (getattr(topology, kind)().fit_transform([[bars + by]]) for by in (shift, 0))
    if kind == "DiagramSummary":
        assert got[0, 3] == 4
        expected[0, -2:] += shift
    np.testing.assert_allclose(got, expected, atol=1e-12)


def test_delay_embedding():
    assert topology.delay_embedding(range(8), 3, 2, 3).tolist() == [[0, 2, 4], [3, 5, 7]]
    assert topology.delay_embedding(SQUARE, 3).tolist() == [[0, 0, 0, 1, 1, 0], [0, 1, 1, 0, 1, 1]]
    loop = topology.delay_embedding(np.sin(np.arange(200) / 7), 2, 11)
    assert topology.rips(loop).betti(1).tolist() == [1, 1]


@pytest.mark.filterwarnings("ignore:invalid escape sequence")  # in persim's source
def test_diagrams_are_as_ripser_and_persim_have_them(need_module):
    matrix = topology.distances(circle(40, 0.5).astype(np.float32))
    ours = topology.rips(matrix, metric="precomputed").diagrams
    theirs = need_module("ripser").ripser(matrix, distance_matrix=True)["dgms"]
    assert [bars.tolist() for bars in ours] == [sorted(bars.tolist()) for bars in theirs]
    assert need_module("persim").bottleneck(ours[1], theirs[1]) == 0


def test_features_of_a_known_diagram():
    X = [[np.array([[0, 2], [0, INF]]), np.array([[1, 4], [2, 3.0]])], [[[0, INF]], []]]
    curves = topology.BettiCurve(4).fit_transform(X)
    assert curves.tolist() == [[2, 2, 1, 1, 1, 2, 1, 0], [1, 1, 1, 1, 0, 0, 0, 0]]
    landscapes = topology.PersistenceLandscape(3, 7, dims=1).fit_transform(X)[0].reshape(3, 7)
    assert landscapes.tolist() == [[0, 0.5, 1, 1.5, 1, 0.5, 0], [0, 0, 0, 0.5, 0, 0, 0], [0] * 7]
    summary = topology.DiagramSummary().fit(X)
    features = dict(zip(summary.get_feature_names_out(), summary.transform(X)[0], strict=True))
    assert [features[f"H0_{name}"] for name in ("bars", "endless", "total")] == [2, 1, 6]
    assert features["H1_entropy"] == pytest.approx(stats.entropy([3, 1]))
    images = topology.PersistenceImage(3, 0.01, dims=[1]).fit_transform(X).reshape(2, 3, 3)
    assert images[0, 2, 0] == pytest.approx(3, abs=0.01) and not images[1].any()
    assert images[0].sum() == pytest.approx(4, abs=0.01)


def test_transformers_work_in_a_grid_search():
    X = [circle(25 + i, 0.4, i) if i % 2 else 2 * uniform((25 + i, 2), seed=i) for i in range(16)]
    y = np.arange(16) % 2
    steps = {"rips": topology.RipsDiagrams(), "features": topology.BettiCurve()}
    steps |= {"scale": StandardScaler(), "model": LogisticRegression()}
    features = [
        topology.BettiCurve(10),
        topology.PersistenceImage(4),
        topology.PersistenceLandscape(2, 10),
        topology.DiagramSummary(),
    ]
    grid = {"rips__coeff": [2, 3], "features": features, "features__dims": [None, [1]]}
    search = GridSearchCV(Pipeline([*steps.items()]), grid, cv=2, error_score="raise").fit(X, y)
    assert search.cv_results_["mean_test_score"].min() > 0.8
    assert (pickle.loads(pickle.dumps(search)).predict(X) == y).all()


@pytest.mark.parametrize("kind", ["BettiCurve", "PersistenceImage", "DiagramSummary"])
def test_a_pipeline_names_its_features_and_makes_tables(kind, need_module):
    clouds, y = [circle(12 + i, 0.3, i) for i in range(4)], [0, 1, 0, 1]
    model = make_pipeline(topology.RipsDiagrams(), getattr(topology, kind)(), LogisticRegression())
    plain = model.fit(clouds, y)[:-1].transform(clouds)
    names = model[:-1].get_feature_names_out().tolist()
    assert len(names) == plain.shape[1] and names[-1].startswith("H1_")
    assert model[0].get_feature_names_out().tolist() == ["H0", "H1"]

    series = need_module("pandas").Series(clouds, list("abcd"))
    with config_context(transform_output="pandas"):
        assert model[:-1].transform(clouds).columns.tolist() == names
    model = clone(model.set_output(transform="pandas")).fit(series, y)
    table = model[:-1].transform(series)
    assert table.columns.tolist() == model[-1].feature_names_in_.tolist() == names
    assert table.index.tolist() == list("abcd") and (table.to_numpy() == plain).all()


def test_optional_packages_load_late_and_are_named():
    code = """
import sys, isobit
assert not {"sklearn", "scipy", "matplotlib"} & set(sys.modules)
sys.modules["sklearn"] = None
isobit.topology.RipsDiagrams
"""
    assert "needs sklearn: pip install 'isobit[topology]'" in python(code, status=1).stderr


def test_neighbourhood_graphs():
    x = uniform((200, 2))
    theirs = kneighbors_graph(x, 3, mode="distance")
    ours = topology.neighbourhood_graph(x, k=3).to_sparse()
    np.testing.assert_allclose(ours.toarray(), theirs.maximum(theirs.T).toarray())
    graph = topology.neighbourhood_graph(x, 0.07)
    labels = np.unique(graph.components(), return_inverse=True)[1]
    assert (labels == connected_components(graph.to_sparse())[1]).all() and labels.max() > 3
    assert topology.neighbourhood_graph(SQUARE, k=1).pairs.tolist() == [[0, 1], [0, 2], [1, 3]]
    assert topology.neighbourhood_graph([[1.0]], k=5).pairs.shape == (0, 2)


def test_mapper_turns_a_circle_into_a_cycle():
    x = circle(300, 0.02)
    graph = topology.mapper_graph(x, x[:, 0], intervals=6)
    assert graph.node_count == 10 and (np.bincount(graph.pairs.ravel()) == 2).all()
    assert not graph.components().any() and set(np.concatenate(graph.members)) == set(range(300))
    for (i, j), weight in zip(graph.pairs, graph.weights, strict=True):
        assert len(np.intersect1d(graph.members[i], graph.members[j])) == weight
    assert topology.mapper_graph(x, x, intervals=3).node_count == 8
    assert topology.mapper_graph(x, np.ones(300)).node_count == 1
    assert topology.mapper_graph(x[:0], []).node_count == 0


def test_diagnostics():
    report = topology.diagnose([0, 0, 1, 3, 10], threshold=2)
    assert (report.duplicates, report.spacing, report.components) == (1, 1, 2)
    assert (report.connecting_radius, report.enclosing_radius, report.diameter) == (7, 7, 10)
    assert report.simplices == (5, 4, 1) and "Components at 2: 2" in str(report)
    assert topology.diagnose(np.empty((0, 2))).simplices == (0, 0, 0)

    x = uniform((7000, 2), np.float32)
    report, joined = topology.diagnose(x, 0.03), topology.neighbourhood_graph(x, 0.03).to_sparse()
    joined.data[:] = 1
    exact = 7000, joined.sum() / 2, (joined @ joined * joined).sum() / 6
    assert report.sampled and report.simplices == pytest.approx(exact, rel=0.15)
