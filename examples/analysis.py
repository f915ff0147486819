"""Fits a Gaussian process to noisy measurements, and forecasts the next one."""

import numpy as np

rng = np.random.default_rng(0)
t = np.linspace(0, 10, 500)
y = np.sin(t) + 0.001 * rng.standard_normal(t.size)
covariance = np.exp(-(np.subtract.outer(t, t) ** 2)) + 1e-6 * np.eye(t.size)
weights = np.linalg.solve(covariance, y)
print("forecast:", np.exp(-((10.1 - t) ** 2)) @ weights)
