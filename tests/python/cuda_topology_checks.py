"""Topology on CUDA tensors, in a process that has the stand-in GPU. test_cuda.py runs these."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda_checks import leaves_nothing_behind  # noqa: F401
from cuda_support import Tensor, framework, new_stream, state
from support import DTYPES, assert_same_bits, uniform

import isobit
from isobit import topology
from isobit.cuda import Array

X, Y = uniform((9, 6), np.float32), uniform((5, 6), np.float32, seed=1)


def check_edges(got, expected):
    for found, wanted in zip(got, expected, strict=True):
        assert_same_bits(found.numpy(), wanted)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "cosine"])
@pytest.mark.parametrize(
    "select",
    [lambda x: x[...], lambda x: x[::-2, ::2], np.transpose, lambda x: x[:, 1], lambda x: x[:0]],
)
def test_tensors_have_the_bits_of_arrays(select, metric, dtype):
    x = Tensor(X.astype(dtype), select)
    for options in ({}, {"condensed": True}):
        got = topology.distances(x, metric=metric, **options)
        assert isobit.last_run().backend == "cuda" or not x.host.size
        assert_same_bits(got.numpy(), topology.distances(x.host, metric=metric, **options))
    check_edges(topology.edges(x, 0.8, metric), topology.edges(x.host, 0.8, metric))


@pytest.mark.parametrize("metric", ["chebyshev", "correlation"])
def test_the_metrics_that_it_lacks_are_declined_by_name(metric):
    for call in (
        lambda x: topology.distances(x, x, metric),
        lambda x: topology.edges(x, 1, metric),
    ):
        with pytest.raises(isobit.BackendError, match=metric):
            call(Tensor(X))
        with isobit.using(backend="cuda"), pytest.raises(isobit.BackendError, match=metric):
            call(X)


@pytest.mark.parametrize("unit", [2.0**70, 2.0**-80])
def test_squares_may_overflow_or_underflow(unit):
    x = Array(X * np.float32(unit))
    assert_same_bits(topology.distances(x).numpy(), topology.distances(X) * np.float32(unit))
    pairs, lengths = topology.edges(X, 1)
    check_edges(topology.edges(x, unit), (pairs, lengths * np.float32(unit)))
    with pytest.raises(ValueError, match="f64"):
        topology.edges(x, unit**2, "sqeuclidean")


def test_resident_distances_copy_nothing_and_stay_queued():
    x, y = Array(X), Array(Y)
    before = state.uploaded_bytes, state.downloaded_bytes, state.launches + 1
    got = topology.distances(x, y)
    assert (state.uploaded_bytes, state.downloaded_bytes, state.launches) == before and state.queued
    assert_same_bits(got.numpy(), topology.distances(X, Y))


def test_a_host_cloud_is_converted_to_go_with_a_tensor():
    assert_same_bits(topology.distances(X, Array(Y)).numpy(), topology.distances(X, Y))
    wide = X.astype(np.float64)
    assert_same_bits(topology.distances(Array(wide), Y).numpy(), topology.distances(wide, Y))
    check_edges(topology.edges(Y.tolist(), 1, y=Array(wide)), topology.edges(Y.tolist(), 1, y=wide))


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_results_are_the_framework_s_and_on_its_stream(name, monkeypatch):
    module = framework(name)
    module.current, module.int64 = new_stream(), "i8"
    monkeypatch.setitem(sys.modules, name, module)
    x = module.Own(X, stream=module.current)
    got, found = topology.distances(x), topology.edges(x, 1)
    assert state.last_stream == module.current
    assert {type(it) for it in (got, *found)} == {module.Own}
    assert_same_bits(got.numpy(), topology.distances(X))
    check_edges(found, topology.edges(X, 1))


def test_bad_tensors_are_refused():
    flawed = X.copy()
    flawed[4, 2] = np.inf
    with pytest.raises(ValueError, match="point 4 of y has a NaN or an infinity"):
        topology.edges(Y, 1, y=Tensor(flawed))
    with pytest.raises(MemoryError, match="lower the threshold"):
        topology.edges(Array(X), 9, memory_limit=200)
    with pytest.raises(ValueError, match="x has 6 coordinates, but y has 5"):
        topology.distances(Array(X), Array(Y.T))
    with pytest.raises(ValueError, match=r"not \(points, coordinates\)"):
        topology.distances(Array(X[None]))
    for x, y in ((X.astype(np.float16), None), (X.astype(int), None), (X, Y.astype(np.float64))):
        with pytest.raises(TypeError, match="is not converted"):
            topology.distances(Array(x), y)


@pytest.mark.parametrize(
    "call",
    [
        topology.h0,
        topology.rips,
        lambda x: topology.rips(x, metric="precomputed"),
        lambda x: topology.rips_batch([x]),
        topology.delay_embedding,
        lambda x: topology.distances(x, executor=ThreadPoolExecutor()),
        lambda x: topology.edges(x, 1, executor=ThreadPoolExecutor()),
    ],
)
def test_the_rest_asks_for_a_copy_on_the_host(call):
    with pytest.raises(TypeError, match="is on a GPU"):
        call(Tensor(X))


def test_persistence_stays_on_the_cpu():
    launches = state.launches
    topology.h0(X), topology.rips(X)
    with isobit.using(backend="cuda"):
        for call in (topology.h0, topology.rips):
            with pytest.raises(isobit.BackendError, match="cuda backend was named but cannot"):
                call(X)
    assert state.launches == launches
