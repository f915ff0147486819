"""Runs the census, which knows nothing of isobit: python run.py small|large [NAME... | -]

For each program it prints the seconds taken, the name, a digest of the results, and the versions of
the libraries that it uses. With - it takes the names from the standard input.
"""

import hashlib
import sys
import time

import numpy as np
import scipy
import sklearn
import with_numpy
import with_scipy
import with_sklearn
from catalog import PROGRAMS

LIBRARIES = {
    with_numpy.__name__: [np],
    with_scipy.__name__: [np, scipy],
    with_sklearn.__name__: [np, scipy, sklearn],
}


def run(name, size):
    program = PROGRAMS[name]
    start = time.perf_counter()
    results = program(np.random.default_rng(1), getattr(program, size))
    seconds, digest = time.perf_counter() - start, hashlib.sha256()
    for result in map(np.ascontiguousarray, results):
        assert result.size and np.isfinite(result).all(), name
        digest.update(result)
    versions = ",".join(f"{it.__name__}={it.__version__}" for it in LIBRARIES[program.__module__])
    print(f"{seconds:.4f}", name, digest.hexdigest()[:16], versions, flush=True)


if __name__ == "__main__":
    size, *names = sys.argv[1:]
    for name in map(str.strip, sys.stdin) if names == ["-"] else names or PROGRAMS:
        run(name, size)
