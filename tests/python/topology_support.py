"""What the tests of topology share."""

import numpy as np
from support import assert_same_bits

import isobit

METRICS = ["euclidean", "sqeuclidean", "manhattan", "cosine", "chebyshev", "correlation"]
PATHS = [{"backend": "reference"}, {"isa": "scalar"}, {"threads": 1}, {"threads": 3}]


def on_every_path(call):
    """The arrays that `call` lists, which must be the same each time."""
    results = []
    for settings in PATHS:
        with isobit.using(**settings):
            results.append([np.asarray(it) for it in call()])
        for got, expected in zip(results[-1], results[0], strict=True):
            assert_same_bits(got, expected)
    return results[0]


def sorted_bars(bars):
    """Those whose length is not 0."""
    return sorted(tuple(bar) for bar in np.reshape(bars, (-1, 2)).tolist() if bar[0] != bar[1])
