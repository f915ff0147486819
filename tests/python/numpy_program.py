"""An ordinary program that knows nothing of isobit. It prints a digest for each of its results."""

import hashlib

import numpy as np
from scipy.linalg import blas
from sklearn.neural_network import MLPRegressor

random = np.random.default_rng(0)
for dtype, letter in ((np.float32, "s"), (np.float64, "d")):
    a, b = random.random((150, 777), dtype) - 0.5, random.random((777, 101), dtype) - 0.5
    long = random.random(100_000, dtype)
    network = MLPRegressor(hidden_layer_sizes=64, batch_size=50, random_state=0)
    for _ in range(3):
        network.partial_fit(a, a[:, 0])
    results = {
        "gemm": a @ b,
        "gemv": a @ b[:, 0].copy(),
        "syrk": a @ a.T,
        "dot": np.array([long[i:] @ long[: len(long) - i] for i in range(8)]),
        "einsum": np.einsum("ij,jk", a, b, optimize=True),
        "scipy": getattr(blas, f"{letter}gemm")(0.3, a, b),
        "sklearn": network.coefs_[0],
    }
    for name, result in results.items():
        print(letter, name, hashlib.sha256(result.tobytes()).hexdigest()[:16])
