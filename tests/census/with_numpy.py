import cmath
import math

import numpy as np
from catalog import program


@program(70, 2400)
def linear_system(random, n):
    a, b = random.normal(size=(n, n)), random.normal(size=(n, 3))
    return np.linalg.solve(a, b), np.linalg.inv(a), np.linalg.slogdet(a).logabsdet


@program(40, 1000)
def least_squares(random, n):
    a, b = random.normal(size=(4 * n, n)), random.normal(size=4 * n)
    return np.linalg.lstsq(a, b, rcond=None)[0], *np.linalg.qr(a)


@program(50, 1700)
def covariance_spectrum(random, n):
    return np.linalg.eigh(np.cov(random.normal(size=(n, 3 * n))))


@program(40, 1400)
def low_rank_image(random, n):
    u, s, vt = np.linalg.svd(random.random((n + 9, n), np.float32), full_matrices=False)
    return (u[:, :10] * s[:10]) @ vt[:10], np.linalg.pinv(u[:, :20])


@program(30, 1000)
def markov_chain(random, n):
    step = random.random((n, n))
    step /= step.sum(axis=1, keepdims=True)
    return *np.linalg.eig(step.T), np.linalg.matrix_power(step, 12)


@program(30, 1000)
def quantum_evolution(random, n):
    h = random.normal(size=(n, n)) + 1j * random.normal(size=(n, n))
    energies, states = np.linalg.eigh(h + h.conj().T)
    evolution = (states * np.exp(-0.3j * energies)) @ states.conj().T
    return np.abs(evolution[:, 0]) ** 2, np.linalg.solve(evolution, h)


@program(50, 900_000)
def small_tensors(random, n):
    strain = random.normal(size=(n, 3, 3))
    stress = strain @ strain.transpose(0, 2, 1) + np.eye(3)
    return np.linalg.eigvalsh(stress), np.linalg.det(stress), np.linalg.cholesky(stress)


@program(30, 11_000)
def kalman_filter(random, n):
    step, sensor = np.eye(6) + 0.01 * random.normal(size=(6, 6)), random.normal(size=(3, 6))
    state, spread = np.zeros(6), np.eye(6)
    for reading in random.normal(size=(3 * n, 3)):
        state, spread = step @ state, step @ spread @ step.T + 0.01 * np.eye(6)
        gain = np.linalg.solve(sensor @ spread @ sensor.T + np.eye(3), sensor @ spread).T
        state, spread = state + gain @ (reading - sensor @ state), spread - gain @ sensor @ spread
        spread = (spread + spread.T) / 2
    return state, spread


@program(24, 560)
def neural_network(random, n):
    x, y = random.random((4 * n, n), np.float32), random.integers(0, 10, 4 * n)
    hidden, out = (random.normal(0, 0.1, it).astype(np.float32) for it in ((n, n), (n, 10)))
    for _ in range(5 + n // 20):
        h = np.tanh(x @ hidden)
        p = np.exp(h @ out)
        p /= p.sum(axis=1, keepdims=True)
        loss = -np.log(p[np.arange(len(y)), y]).mean()
        p[np.arange(len(y)), y] -= 1
        hidden -= 0.01 / n * x.T @ (p @ out.T * (1 - h**2))
        out -= 0.01 / n * h.T @ p
    return loss, hidden, out


@program(3000, 6_000_000)
def power_spectrum(random, n):
    signal = np.sin(0.37 * np.arange(n)) + random.normal(size=n)
    spectrum = np.fft.rfft(signal * np.hanning(n))
    return 20 * np.log10(np.abs(spectrum)), np.unwrap(np.angle(spectrum)), np.fft.ifft(spectrum)


@program(24, 640)
def split_step_wave(random, n):
    k = np.fft.fftfreq(n) * 2 * np.pi
    drift = np.exp(-0.05j * (k[:, None] ** 2 + k**2))
    wave = random.normal(size=(n, n)) + 0j
    for _ in range(3 + n // 10):
        wave = np.fft.ifft2(drift * np.fft.fft2(wave * np.exp(0.01j * np.abs(wave) ** 2)))
    return [wave]


def all_functions(x):
    functions = np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.cbrt
    functions += np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan
    functions += np.sinh, np.cosh, np.tanh, np.arcsinh, np.arctanh
    y = x[::-1] + 1
    return [it(x) for it in functions] + [np.arccosh(y), x**y, np.arctan2(x, y), np.hypot(x, y)]


@program(2000, 3_500_000)
def functions_f64(random, n):
    return all_functions(random.uniform(0.01, 0.99, n))


@program(2000, 5_000_000)
def functions_f32(random, n):
    x = random.uniform(0.01, 0.99, n).astype(np.float32)
    return all_functions(x) + all_functions(x[:2000].astype(np.float16))


@program(40, 2100)
def great_circles(random, n):
    latitude, longitude = np.radians(random.uniform(-80, 80, (2, 2 * n, 1)))
    across = np.cos(latitude) * np.cos(latitude.T) * np.sin((longitude - longitude.T) / 2) ** 2
    distance = 2 * np.arcsin(np.sqrt(np.sin((latitude - latitude.T) / 2) ** 2 + across))
    return distance, distance.argsort(axis=1)[:, 1:6]


@program(40, 1700)
def newton_fractal(random, n):
    z = np.linspace(-1, 1, n)[:, None] + 1j * np.linspace(-1, 1, n) + random.random()
    for _ in range(20):
        z -= (z * z * z - 1) / (3 * np.square(z))
    return z, np.log(z), np.sqrt(z), np.tanh(z)


@program(3000, 14_000_000)
def league_table(random, n):
    scores = np.round(random.normal(size=n), 1)
    best = np.argpartition(scores, -100)[-100:]
    return np.argsort(scores), np.sort(scores), best, np.percentile(scores, [5, 50, 95])


@program(3000, 3_000_000)
def random_variates(random, n):
    legacy = np.random.RandomState(1)
    return (
        *(random.lognormal(size=n), random.gamma(0.7, size=n), random.beta(2, 0.5, n)),
        *(random.standard_t(3, n), random.poisson(30, n), random.vonmises(0, 2, n)),
        *(random.weibull(1.5, n), legacy.randn(n), legacy.exponential(size=n)),
    )


@program(20, 1000)
def correlated_draws(random, n):
    covariance = np.full((n, n), 0.3) + 0.7 * np.eye(n)  # whose eigenvalues repeat
    return [random.multivariate_normal(np.zeros(n), covariance, 10 * n)]


@program(2, 300)
def option_price(random, n):
    def payoff():
        paths = 100 * np.exp(np.cumsum(random.normal(0.0001, 0.01, (1000, 250)), axis=1))
        return np.maximum(paths.mean(axis=1) - 100, 0).mean(), paths.max()

    return [payoff() for _ in range(n)]


@program(3000, 2_000_000)
def plain_python(random, n):
    x, total, z = random.random(), 0.0, 0j
    for _ in range(n):
        x = abs(math.sin(997 * x + math.exp(x))) + 1e-3
        total += math.log(x) * x**1.7 + math.erf(x) + math.atan(x)
        z = cmath.exp(1j * x) + z / 2
    return x, total, z
