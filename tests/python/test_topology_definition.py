"""The topology formulas against independent answers: exact arithmetic, GUDHI and Ripser."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist, squareform
from support import DTYPES, assert_same_bits, command, uniform

import isobit
from isobit import topology

METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine"]
INF = np.inf


@pytest.fixture(params=["reference", "auto"])
def backend(request):
    with isobit.using(backend=request.param):
        yield


def rounded(value, dtype):
    """A positive fraction in the normal range, to nearest even."""
    if not value:
        return value
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    unit = Fraction(2) ** (exponent - (value < Fraction(2) ** exponent) - np.finfo(dtype).nmant)
    return round(value / unit) * unit


def defined_distance(x, y, metric):
    dtype = x.dtype.type
    if metric == "cosine":
        x, y = (v / np.abs(v).max() for v in (x, y))
        x, y = (v / defined_distance(v, 0 * v, "euclidean") for v in (x, y))
    terms = [Fraction(abs(float(t))) for t in x - y]
    runs = []
    for start in range(0, len(terms), 256):
        chain = Fraction(0)
        for term in terms[start : start + 256]:
            chain = rounded(chain + (term if metric == "manhattan" else term * term), dtype)
        runs.append(dtype(chain))
    total = np.cumsum([np.cumsum(runs[at : at + 256])[-1] for at in range(0, len(runs), 256)])[-1]
    return {"euclidean": np.sqrt(total), "cosine": total / dtype(2)}.get(metric, total)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("metric", METRICS)
def test_distances_follow_the_stated_order_and_match_scipy(dtype, metric):
    x, y = uniform((2, 2, 700), dtype)
    expected = np.array([[defined_distance(a, b, metric) for b in y] for a in x])
    for backend in ("reference", "auto"):
        with isobit.using(backend=backend):
            assert_same_bits(topology.distances(x, y, metric), expected)
    theirs = cdist(x, y, metric.replace("manhattan", "cityblock"))
    np.testing.assert_allclose(expected, theirs, rtol=32 * np.finfo(dtype).eps)


def test_long_sums_are_added_in_groups(backend):
    """The second group's two runs add up to a last place of the first, which neither is alone."""
    x = np.zeros((1, 2**16 + 512), np.float32)
    x[0, [0, 2**16, 2**16 + 256]] = 2**24, 1, 1
    assert topology.distances(x, 0 * x, "manhattan") == 2**24 + 2


def test_near_points_far_from_the_origin(backend):
    assert topology.distances([[1e8]], [[1e8 + 1]]) == 1
    h0, h1 = topology.rips(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) + 1e8).diagrams
    assert h0.tolist() == [[0, 1]] * 3 + [[0, INF]]
    assert h1.tolist() == [[1, np.sqrt(2)]]


@pytest.mark.parametrize("metric", METRICS)
def test_edges_and_h0_agree_with_the_matrix(backend, metric):
    x, y = uniform((150, 3)), uniform((40, 3), seed=1)
    matrix = topology.distances(x, metric=metric)
    assert_same_bits(topology.distances(x, metric=metric, condensed=True), squareform(matrix))
    radius = np.sort(matrix.ravel())[2000]
    pairs, lengths = topology.edges(x, radius, metric)
    assert_same_bits(pairs, np.argwhere(np.triu(matrix <= radius, 1)))
    assert_same_bits(lengths, matrix[tuple(pairs.T)])
    across = np.argwhere(topology.distances(x, y, metric) <= radius)
    assert_same_bits(topology.edges(x, radius, metric, y=y).pairs, across)
    deaths = np.sort(minimum_spanning_tree(matrix).data)
    assert_same_bits(topology.h0(x, metric=metric).lengths, deaths)
    assert_same_bits(topology.rips(x, 0, metric=metric).diagrams[0][:-1, 1].copy(), deaths)


def test_a_long_line_in_dimension_5(backend):
    h0, *higher = topology.rips(np.arange(2000.0)[:, None], 5, 1.5).diagrams
    assert h0.tolist() == [[0, 1]] * 1999 + [[0, INF]]
    assert [bars.shape for bars in higher] == [(0, 2)] * 5


@pytest.mark.parametrize("count", [0, 1, 2, 9])
def test_no_point_one_point_and_equal_points(backend, count):
    x = np.ones((count, 3), np.float32)
    for barcode in (
        topology.rips(x, 100, simplices=True, cocycles=True),
        topology.rips(topology.distances(x), 100, metric="precomputed"),
    ):
        assert [bars.tolist() for bars in barcode.diagrams] == [[[0, INF]][:count]] + [[]] * 100
    assert len(topology.edges(x, 0).pairs) == count * (count - 1) // 2
    assert topology.h0(x).pairs.tolist() == [[0, j] for j in range(1, count)]


def test_many_equal_points():
    assert topology.rips(np.zeros((100_000, 2)), 0).diagrams[0].tolist() == [[0, INF]]
    assert sum(map(len, topology.rips(np.zeros((300, 2)), 70, cocycles=True).diagrams)) == 1


def test_a_sphere_whose_simplices_need_more_than_128_bits():
    """The cross-polytope of 24 vertices is an 11-sphere. Here they are among 100,000 points."""
    i, j = np.array([p for p in itertools.combinations(range(24), 2) if sum(p) != 23]).T
    graph = sparse.coo_array((np.ones(len(i)), (4000 * i, 4000 * j)), (100_000, 100_000))
    diagrams = topology.rips(graph, 12, coeff=3, metric="precomputed").diagrams
    assert [bars.tolist() for bars in diagrams[1:]] == [[]] * 10 + [[[1, INF]], []]


@pytest.fixture(scope="module")
def gudhi_diagrams(need_module):
    """By its simplex tree, which shares nothing with Ripser's method."""
    gudhi = need_module("gudhi")

    def compute(matrix, max_dim, threshold, coeff):
        tree = gudhi.SimplexTree.create_from_array(matrix, max_filtration=threshold)
        tree.expansion(max_dim + 1)
        tree.compute_persistence(coeff, persistence_dim_max=True)
        return [
            sorted(tree.persistence_intervals_in_dimension(d).tolist()) for d in range(max_dim + 1)
        ]

    return compute


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    count=st.integers(8, 22),
    levels=st.sampled_from([2, 3, 5, 1000]),
    dtype=st.sampled_from(DTYPES),
    coeff=st.sampled_from([2, 3, 11]),
    max_dim=st.integers(1, 3),
    cut=st.booleans(),
)
def test_clouds_with_ties_and_duplicates_agree_with_gudhi(
    gudhi_diagrams, seed, count, levels, dtype, coeff, max_dim, cut
):
    x = np.random.default_rng(seed).integers(levels, size=(count, 3 + seed % 4)).astype(dtype)
    matrix = topology.distances(x)
    threshold = float(np.sort(matrix.ravel())[count * count * 2 // 3]) if cut else INF
    expected = gudhi_diagrams(matrix, max_dim, threshold, coeff)
    for settings_ in ({"backend": "reference"}, {}, {"isa": "scalar"}):
        with isobit.using(**settings_):
            diagrams = topology.rips(x, max_dim, threshold, coeff).diagrams
        assert [bars.tolist() for bars in diagrams] == expected


def test_a_long_loop_agrees_with_gudhi(gudhi_diagrams):
    """Its cocycle is large enough that the reduction gives way to the collapse."""
    angles = np.linspace(0, 2 * np.pi, 130)
    x = np.c_[np.cos(angles), np.sin(angles)] + 0.2 * uniform((130, 2))
    expected = gudhi_diagrams(topology.distances(x), 1, INF, 2)
    for cocycles in (False, True):
        assert [d.tolist() for d in topology.rips(x, cocycles=cocycles).diagrams] == expected


@pytest.mark.parametrize("coeff", [2, 5])
def test_simplices_have_their_bars_ends_and_cocycles_hold_until_the_death(backend, coeff):
    x = uniform((20, 6), seed=3)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    matrix = topology.distances(x)
    barcode = topology.rips(x, 2, coeff=coeff, simplices=True, cocycles=True)

    def diameter(simplex):
        return matrix[np.ix_(simplex, simplex)].max()

    def coboundary(values, simplex):
        facets = (simplex[:k] + simplex[k + 1 :] for k in range(len(simplex)))
        return sum((-1) ** k * values.get(facet, 0) for k, facet in enumerate(facets)) % coeff

    assert barcode.cocycles[0] == [] and barcode.death_simplices[0][-1].tolist() == [-1, -1]
    assert sorted(barcode.birth_simplices[0].ravel()) == list(range(20))
    for dim in (1, 2):
        assert len(barcode.diagrams[dim])
        parts = barcode.diagrams, barcode.birth_simplices, barcode.death_simplices, barcode.cocycles
        for (birth, death), first, last, cocycle in zip(*(p[dim] for p in parts), strict=True):
            assert (diameter(first), diameter(last)) == (birth, death)
            assert cocycle[0].tolist() == [*first, 1]
            values = {tuple(term[:-1]): term[-1] for term in cocycle.tolist()}
            assert coboundary(values, tuple(last))
            for simplex in itertools.combinations(range(20), dim + 2):
                assert not coboundary(values, simplex) or diameter(simplex) >= death


def test_every_form_of_input_gives_the_same_bars(backend):
    x = uniform((40, 3), np.float32)
    x[7] = x[3]
    expected, matrix = topology.rips(x, 2, 0.5).diagrams, topology.distances(x)
    pairs, lengths = topology.edges(x, 0.6)
    order = np.random.default_rng(0).permutation(len(pairs))
    pairs[::2] = pairs[::2, ::-1].copy()
    shuffled = sparse.coo_matrix((lengths[order], tuple(pairs[order].T)), (40, 40))
    both_ways = topology.neighbourhood_graph(x, 0.6).to_sparse()
    far = np.where(matrix > 0.6, np.float32(INF), matrix)
    for form in (matrix, matrix.T, far, squareform(matrix), shuffled, both_ways):
        got = topology.rips(form, 2, 0.5, metric="precomputed").diagrams
        for ours, theirs in zip(got, expected, strict=True):
            assert_same_bits(ours, theirs)


def case(name, file, options, exact):
    return pytest.param(name, file, options.split(), exact, id=name)


PLANE, RP2 = "projective_plane.lower_distance_matrix", "rp2_600.lower_distance_matrix.csv"
SHARED_CASES = [
    case("sphere_3_192", "sphere_3_192.lower_distance_matrix", "--format lower --dim 2", True),
    case("o3_1024", "o3_1024.txt", "--dim 3 --threshold 1.8", False),
    case("o3_4096", "o3_4096.txt", "--dim 3 --threshold 1.4", False),
    case("projective_plane", PLANE, "--format lower-distance --dim 2", True),
    case("projective_plane_z3", PLANE, "--format lower-distance --dim 2 --modulus 3", True),
    case("rp2_600", RP2, "--format lower-distance --dim 2", True),
    case("rp2_600_z3", RP2, "--format lower-distance --dim 2 --modulus 3", True),
    case("dragon1000", "dragon1000.txt", "", False),
    case("dragon2000", "dragon2000.txt", "", False),
    case("random16", "random16.txt", "--dim 7", False),
    case("fractal-r", "fractal-r.txt", "--format distance --dim 2", True),
    case("celegans", "celegans.txt", "--format distance --dim 2", True),
    case("digits", "digits.csv", "", True),
]


@pytest.mark.parametrize(("name", "file", "options", "exact"), SHARED_CASES)
def test_ripsers_barcodes(shared, name, file, options, exact):
    got = command("rips", shared / "rips" / file, *options).stdout
    expected = (shared / "rips" / f"{name}.bars.csv").read_text()
    if exact:
        assert got == expected
        return
    ours, theirs = (np.loadtxt(t.splitlines()[1:], delimiter=",") for t in (got, expected))
    assert ours.shape == theirs.shape
    unmatched = np.ones(len(theirs), bool)  # bars with nearly equal births may change places
    for start, bar in enumerate(ours):
        near = slice(max(0, start - 8), start + 9)
        close = np.isclose(theirs[near], bar, rtol=0, atol=1e-6).all(axis=1) & unmatched[near]
        unmatched[near][np.flatnonzero(close)[0]] = False


@pytest.mark.long
@pytest.mark.parametrize(("name", "file", "options", "exact"), SHARED_CASES)
def test_the_shared_cases_on_any_path(shared, name, file, options, exact):
    paths = [{"ISOBIT_THREADS": "1"}, {"ISOBIT_THREADS": "5"}, {"ISOBIT_ISA": "scalar"}]
    assert (
        len({command("rips", shared / "rips" / file, *options, env=e).stdout for e in paths}) == 1
    )
