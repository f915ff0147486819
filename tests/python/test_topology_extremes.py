"""Topology at the ends of a precision's range, on repeated points, and on hubs."""

import numpy as np
import pytest
from scipy import sparse
from support import DTYPES, assert_same_bits, command, uniform

import isobit
from isobit import topology

INF = np.inf
SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


@pytest.fixture(params=[{"backend": "reference"}, {}, {"isa": "scalar"}], ids=str)
def path(request):
    with isobit.using(**request.param):
        yield


@pytest.mark.parametrize(
    ("dtype", "side"),
    [(np.float32, 3e19), (np.float32, 1e-25), (np.float64, 1e160), (np.float64, 1e-170)],
)
@pytest.mark.parametrize(("metric", "diagonal"), [("euclidean", 2**0.5), ("manhattan", 2)])
def test_a_square_of_any_size_has_one_component_and_one_loop(path, dtype, side, metric, diagonal):
    x = np.c_[SQUARE * side, np.ones(4)].astype(dtype)
    h0, h1 = topology.rips(x, metric=metric).diagrams
    np.testing.assert_allclose(h0, [[0, side]] * 3 + [[0, INF]], rtol=1e-6)
    np.testing.assert_allclose(h1, [[side, diagonal * side]], rtol=1e-6)
    assert len(topology.edges(x, 1.2 * side, metric).pairs) == 4


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("shape", [(150, 3), (40, 300)])
def test_a_power_of_two_changes_only_the_exponents(path, dtype, sign, shape):
    x = uniform(shape, dtype)
    unit = dtype(2.0 ** (sign * np.finfo(dtype).maxexp * 5 // 8))
    for options in ({}, {"condensed": True}):
        expected = topology.distances(x, **options) * unit
        assert_same_bits(topology.distances(x * unit, **options), expected)
    radius = np.median(topology.distances(x))
    for call in (topology.edges, topology.h0):
        got, expected = call(x * unit, radius * unit), call(x, radius)
        assert_same_bits(got.pairs, expected.pairs)
        assert_same_bits(got.lengths, expected.lengths * unit)


@pytest.mark.parametrize(
    ("x", "metric", "radius", "fault"),
    [
        (SQUARE * 3e19, "sqeuclidean", INF, "overflow"),
        (SQUARE * 3e38, "euclidean", INF, "overflow"),
        (SQUARE * 3e38, "manhattan", INF, "overflow"),
        (SQUARE * 1e-25, "sqeuclidean", 1.5e-50, "underflow"),
        (np.c_[SQUARE * 1e-25, np.ones(4)], "cosine", 0.7e-50, "underflow"),
    ],
)
def test_lengths_that_f32_cannot_hold_are_refused(path, x, metric, radius, fault):
    for call in (
        lambda x: topology.rips(x, metric=metric),
        lambda x: topology.edges(x, radius, metric),
    ):
        with pytest.raises(ValueError, match=f"{fault}.*f64"):
            call(x.astype(np.float32))
    assert [len(bars) for bars in topology.rips(x, metric=metric).diagrams] == [4, 1]


@pytest.mark.parametrize("side", [3e19, 1e-25])
@pytest.mark.parametrize(
    "call",
    [
        topology.h0,
        topology.diagnose,
        lambda x, metric: topology.rips(x, 0, metric=metric),
        lambda x, metric: topology.neighbourhood_graph(x, k=1, metric=metric),
    ],
)
def test_components_are_not_counted_from_such_lengths(call, side):
    with pytest.raises(ValueError, match="f64"):
        call(np.float32(SQUARE * side), metric="sqeuclidean")


def test_such_lengths_do_no_harm_where_no_bar_needs_them(path):
    far = np.float32([*SQUARE, [3e19, 0]])
    assert topology.rips(far, 1, 5, metric="sqeuclidean").betti(1).tolist() == [2, 1]
    chain = np.arange(100, dtype=np.float32) * 2.0**60
    assert topology.h0(chain, metric="sqeuclidean").lengths.tolist() == [2.0**120] * 99
    near = np.float32([*SQUARE, [1e-30, 0]])
    assert topology.rips(near, metric="sqeuclidean").betti(1).tolist() == [1, 1]


@pytest.mark.parametrize("side", [3e19, 1e-25])
def test_the_command_finds_the_loop_too(side, tmp_path):
    np.savetxt(tmp_path / "square.txt", SQUARE * side)
    bars = np.loadtxt(
        command("rips", tmp_path / "square.txt").stdout.splitlines()[1:], delimiter=","
    )
    expected = [[0, 0, side]] * 3 + [[0, 0, INF], [1, side, 2**0.5 * side]]
    np.testing.assert_allclose(bars, expected, rtol=1e-6)


@pytest.mark.parametrize("width", [3, 20])
def test_many_repeats_of_a_grid(width):
    grid = np.random.default_rng(0).integers(3, size=(100_000, 3))
    x = np.pad(grid, ((0, 0), (0, width - 3))).astype(np.float32)
    _, firsts, kinds = np.unique(grid @ [9, 3, 1], return_index=True, return_inverse=True)
    pairs, lengths = topology.h0(x)
    assert lengths.tolist() == [0] * (len(x) - 27) + [1] * 26
    assert (pairs[:-26, 0] == firsts[kinds[pairs[:-26, 1]]]).all()
    firsts.sort()
    assert_same_bits(pairs[-26:], firsts[topology.h0(x[firsts]).pairs])
    assert topology.rips(x, 1, 1.2, memory_limit=2**24).betti(1).tolist() == [1, 28]


@pytest.mark.parametrize("max_dim", [1, 2, 5])
@pytest.mark.parametrize("hubs", [1, 2])
def test_hubs_with_many_leaves(hubs, max_dim):
    """Two hubs make a loop with each leaf but one. The edge between them fills them all."""
    leaves = np.arange(hubs, hubs + 30_000)
    i, j = np.repeat(np.arange(hubs), len(leaves)), np.tile(leaves, hubs)
    lengths = np.ones(len(i))
    if hubs == 2:
        i, j, lengths = np.append(i, 0), np.append(j, 1), np.append(lengths, 2)
    graph = sparse.coo_array(
        (lengths, (i, j)), (leaves[-1] + 2,) * 2
    )  # no cone: one point is apart
    h0, h1, *higher = topology.rips(
        graph, max_dim, metric="precomputed", memory_limit=2**25
    ).diagrams
    assert h0.tolist() == [[0, 1]] * leaves[-1] + [[0, INF]] * 2
    assert h1.tolist() == [[1, 2]] * (hubs - 1) * (len(leaves) - 1)
    assert not any(map(len, higher))


@pytest.mark.parametrize(
    "call",
    [
        lambda: topology.cubical(uniform((150, 150, 150), np.float32)),
        lambda: topology.cubical_batch(np.tile(uniform((1, 99, 99), np.float32), (2000, 1, 1))),
        lambda: topology.wasserstein(*np.sort(uniform((2, 60_000, 2)))),
        lambda: topology.diagram_distances(np.sort(uniform((300, 300, 2))), order=INF),
        lambda: topology.nearest(uniform((60_000, 40), np.float32), 1),
        lambda: topology.greedy_subsample(uniform((60_000, 40), np.float32), 60_000),
    ],
)
def test_long_calls_report_and_can_be_stopped(call):
    def stop(share):
        assert 0 <= share < 1
        raise InterruptedError

    with isobit.progress(stop), pytest.raises(InterruptedError):
        call()
