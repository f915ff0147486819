"""Calls whose results must not depend on the executor. Each gives a list of arrays."""

import numpy as np
from support import DTYPES, assert_same_bits, uniform
from wave_support import rich

from isobit import topology, wave


def derivatives(executor, axes=2, dtype=np.float32, shots=7, **options):
    arguments = rich(axes, shots=shots, nt=30, dtype=dtype, **options)
    op = wave.linearize(**arguments, executor=executor)
    gradient = op.vjp(uniform(op.traces.shape, seed=1))
    shape, currents = arguments["eps_r"].shape, uniform(arguments["currents"].shape)
    born = op.jvp(eps_r=uniform(shape), sigma=uniform(shape, seed=2), currents=currents)
    return [op.traces, gradient.eps_r, gradient.sigma, gradient.currents, born, op.jvp(sigma=1)]


def shots(executor):
    return [
        wave.simulate(**rich(2, shots=37, nt=30), executor=executor),
        *derivatives(executor),
        *derivatives(executor, 3, np.float64, 3, average=True, storage="checkpoints", bf16=True),
    ]


def resumed_runs(executor):
    problem = wave.Problem(**rich(2, shots=19, nt=30, substeps=2))
    options = {"fields": ("hx", "Ez"), "keep_state": True, "executor": executor}
    first = problem.run(stop=20, snapshots=[3, 19], **options)
    rest = problem.run(start=20, state=first.state, **options)
    return [first.traces, *first.snapshots.values(), first.state, rest.traces, rest.state]


def tiles(executor):
    found = []
    for dtype, metric, radius in zip(DTYPES, ("euclidean", "cosine"), (0.9, 0.6), strict=True):
        x, y = uniform((61, 5), dtype), uniform((5, 80), dtype, 1).T[::-2]
        options = {"metric": metric, "executor": executor}
        found += [
            topology.distances(x, **options),
            topology.distances(x, y, **options),
            topology.distances(x, condensed=True, **options),
            *topology.edges(x, radius, **options),
            *topology.edges(x, radius, y=y, **options),
        ]
    bars = list(np.sort(uniform((7, 9, 2))))
    found += [topology.diagram_distances(bars, y, executor=executor) for y in (None, bars[:3])]
    found += [
        it.diagrams[1] for it in topology.cubical_batch(uniform((5, 6, 7)), executor=executor)
    ]
    return found


def barcodes(executor):
    clouds = (uniform((10 + k % 7, 3), DTYPES[k % 2], k) for k in range(35))
    batch = topology.rips_batch(clouds, 2, 0.8, 3, simplices=True, cocycles=True, executor=executor)
    return [
        array
        for it in batch
        for array in (*it.diagrams, *it.birth_simplices, *it.death_simplices, *it.cocycles[1])
    ]


CALLS = [shots, resumed_runs, tiles, barcodes]


def assert_as_if_local(call, executor, *arguments, **options):
    results = (call(it, *arguments, **options) for it in (executor, None))
    for got, expected in zip(*results, strict=True):
        assert_same_bits(got, expected)
