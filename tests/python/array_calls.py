"""A small call of each function that takes arrays. Each is given the same f32 array, `X`."""

import numpy as np
from support import uniform
from wave_support import rich

import isobit
from isobit import graph, quant, topology, wave

X = 1 + abs(uniform((4, 32), np.float32))
ONES = np.ones(32, np.float32)


def _weights():
    return quant.quantize(uniform((32, 32)))


def _graph(x, as_input):
    g = graph.Graph()
    if as_input:
        return g.compile(graph.exp(g.input("x", X.shape)))(x=x)
    return g.evaluate(g.parameter("p", X) * x)


def _survey(**changes):
    one = {"sources": [[(1, 1)]], "receivers": [[(2, 2)]], "currents": [[np.ones(5)]]}
    return {"eps_r": X, "spacing": 1e-4, "dt": 1e-13, "pml": 2, **one, **changes}


# Those that also take `out`, whose shape is that of `X`.
WITH_OUT = {
    "exp": isobit.exp,
    "base": lambda x, **out: isobit.pow(x, 2, **out),
    "exponent": lambda x, **out: isobit.pow(X, x, **out),
    "matmul": lambda x, **out: isobit.matmul(x, np.eye(32, dtype="f4"), **out),
    "linear": lambda x, **out: quant.linear(x, _weights(), **out),
}
CALLS = WITH_OUT | {
    "sum": isobit.sum,
    "softmax": isobit.softmax,
    "pack": isobit.pack,
    "conv2d": lambda x: isobit.conv2d([[x]], X[None, None]),
    "max_pool2d": lambda x: isobit.max_pool2d([[x]], 2),
    "batch_norm": lambda x: isobit.batch_norm_training(x, ONES, ONES),
    "quantize": lambda x: quant.quantize(x).pack(),
    "graph input": lambda x: _graph(x, True),
    "graph constant": lambda x: _graph(x, False),
    "distances": topology.distances,
    "edges": lambda x: topology.edges(x, 1.0),
    "h0": topology.h0,
    "rips": lambda x: topology.rips(x).betti(0.5),
    "rips_batch": lambda x: topology.rips_batch([x]),
    "diagnose": topology.diagnose,
    "dashboard": lambda x: topology.dashboard(topology.rips(X), points=x),
    "delay_embedding": lambda x: topology.delay_embedding(x, 2),
    "neighbourhood_graph": lambda x: topology.neighbourhood_graph(x, radius=1.0),
    "mapper_graph": lambda x: topology.mapper_graph(x, X[:, 0]),
    "eps_r": lambda x: wave.simulate(**_survey(eps_r=x)),
    "sigma": lambda x: wave.linearize(**_survey(sigma=x)).vjp(1.0),
    "debye": lambda x: wave.simulate(**_survey(debye=[(x, 1e-10)])),
    "ensure_contiguous": isobit.native.ensure_contiguous,
}


def others(executor):
    """Calls that take no such array."""
    repr((isobit.hardware().devices, isobit.backends(), isobit.explain("gemm", "f32", (2, 2, 2))))
    with isobit.using(backend="reference"), isobit.progress(print):
        _weights().dequantize([1])
    topology.distances(X, executor=executor)
    wave.simulate(**rich(2, nt=30), executor=executor)
