"""Rips persistence whose points have birth times."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from support import assert_same_bits, uniform
from topology_support import on_every_path, sorted_bars

from isobit import topology

INF = np.inf


def rips(x, max_dim=0, **options):
    return topology.rips(x, max_dim, metric="precomputed", **options)


def lower_star(image):
    """H0 of the graph that joins each pixel to its eight neighbours."""
    places = np.argwhere(np.ones(image.shape))
    i, j = np.r_[topology.edges(places, 1, "chebyshev").pairs, np.c_[: image.size, : image.size]].T
    times = np.maximum(image.ravel()[i], image.ravel()[j])
    return rips(sparse.coo_array((times, (i, j)))).diagrams[0]


def test_the_diagonal_holds_births():
    assert rips([[1, 3], [3, 2]]).diagrams[0].tolist() == [[1, INF], [2, 3]]


def test_lower_stars_of_images_are_their_cubical_components():
    pit, moat = np.ones((11, 11)), np.pad(np.pad([[1.0]], 1), 1, constant_values=1)
    pit[6, 6] = 0
    assert lower_star(pit).tolist() == [[0, INF]]
    assert_same_bits(lower_star(-moat) + 1, lower_star(1 - moat))
    for image in (uniform((30, 40)), pit, moat, -moat):
        assert_same_bits(lower_star(image), topology.cubical(image).diagrams[0])


def test_random_filtrations_agree_with_gudhi_on_every_path(need_module):
    random = np.random.default_rng(0)
    for case in range(80):
        n, threshold = int(random.integers(1, 11)), [INF, 2, -1][case % 3]
        births, lengths = random.integers(-3, 3, n), np.tril(random.integers(-3, 6, (n, n)), -1)
        times = np.maximum(lengths + lengths.T, np.maximum.outer(births, births)) * 1.0
        np.fill_diagonal(times, births)
        peer = need_module("gudhi").SimplexTree()
        for i, j in itertools.combinations_with_replacement(range(n), 2):
            if times[i, j] <= threshold:
                peer.insert(sorted({i, j}), times[i, j])
        for i in np.flatnonzero(births <= threshold):
            peer.assign_filtration([i], births[i])
        peer.expansion(3)
        peer.compute_persistence(3, persistence_dim_max=True)

        def everything(given=lengths + lengths.T, births=births, threshold=threshold):
            found = rips(
                given, 2, threshold=threshold, coeff=3, births=births, simplices=True, cocycles=True
            )
            return (
                found.diagrams + found.birth_simplices + found.death_simplices + found.cocycles[1]
            )

        found = on_every_path(everything)
        for dim in range(3):
            assert sorted_bars(found[dim]) == sorted_bars(
                peer.persistence_intervals_in_dimension(dim)
            )
            if births.any():
                assert_same_bits(
                    rips(times, 2, threshold=threshold, coeff=3).diagrams[dim], found[dim]
                )
        assert births[found[3][:, 0]].tolist() == found[0][:, 0].tolist()


def test_a_point_past_the_threshold_leaves_the_bars_incomplete():
    assert not rips([[5.0]], threshold=1).complete
    assert not rips([[0, 6], [6, 5]], threshold=1).complete
    assert rips([[0, 6], [6, 5]], threshold=6).complete
    assert rips([1.0], births=[0, INF]).diagrams[0].tolist() == [[0, INF]]


def test_a_diagonal_of_rounding_errors_is_zero_unless_it_is_named():
    x = np.array([[1e-9, 1], [1, 0]])
    assert rips(x).diagrams[0].tolist() == [[0, 1], [0, INF]]
    assert rips(x, births=x.diagonal()).diagrams[0].tolist() == [[0, INF], [1e-9, 1]]


@pytest.mark.parametrize(
    ("x", "options", "words"),
    [
        ([[1, 0.5], [0.5, 1]], {}, "no pair comes before its points"),
        (sparse.csr_array([[1, 0.5], [0.5, 1]]), {}, "no pair comes before its points"),
        ([[1, 2], [3, 1]], {}, "symmetric"),
        ([1.0], {"births": [0]}, "there are 2 points"),
        ([1.0], {"births": [0, np.nan]}, "birth of point 1"),
        ([np.nan], {"births": [0, 0]}, "must be a number"),
        ([[1, 3], [3, 2]], {"n_perm": 1}, "zero diagonal"),
    ],
)
def test_refusals(x, options, words):
    with pytest.raises(ValueError, match=words):
        rips(x, **options)


def test_births_that_a_large_distance_hides_are_warned_of():
    x = np.array([[3, 3, 9999], [3, 1, 2], [9999, 2, 2.0]])
    with pytest.warns(UserWarning, match=r"\(0, 0\) is 3.0.*births="):
        assert rips(x).diagrams[0].tolist() == [[0, 2], [0, 3], [0, INF]]
    with pytest.warns(UserWarning, match="births="):
        rips(x, n_perm=2)
    assert rips(x, births=x.diagonal()).diagrams[0].tolist() == [[1, INF]]
