import numpy as np
from catalog import program
from scipy import (
    fft,
    integrate,
    interpolate,
    linalg,
    ndimage,
    optimize,
    signal,
    sparse,
    special,
    stats,
)
from scipy.sparse import linalg as sparse_linalg


def laplacian(n):
    line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(n, n))
    return sparse.kronsum(line, 1.3 * line, format="csr")


@program(50, 2500)
def factorizations(random, n):
    a, b = random.normal(size=(n, n)), random.normal(size=n)
    by_cholesky = linalg.cho_solve(linalg.cho_factor(a @ a.T + np.eye(n)), b)
    by_lu = linalg.lu_solve(linalg.lu_factor(a), b)
    return by_cholesky, by_lu, linalg.solve(a + a.T, b, assume_a="sym")


@program(40, 1500)
def vibration_modes(random, n):
    stiffness, mass = (it @ it.T + np.eye(n) for it in random.normal(size=(2, n, n)))
    return linalg.eigh(stiffness, mass)


@program(30, 1300)
def matrix_exponential(random, n):
    a = random.normal(size=(n, n)) / np.sqrt(n)
    return linalg.expm(3 * a), *linalg.qr(a, pivoting=True)


@program(14, 340)
def conjugate_gradients(random, n):
    a, b = laplacian(n), random.normal(size=n * n)
    by_gmres = sparse_linalg.gmres(a + sparse.eye(n * n), b, rtol=1e-10)[0]
    return sparse_linalg.cg(a, b, rtol=1e-10)[0], by_gmres


@program(20, 420)
def sparse_direct(random, n):
    return [sparse_linalg.spsolve(laplacian(n).tocsc(), random.normal(size=n * n))]


@program(12, 140)
def sparse_eigenvalues(random, n):
    return sparse_linalg.eigsh(laplacian(n), k=4, v0=random.normal(size=n * n))


@program(8, 150)
def quasi_newton(random, n):
    start = random.uniform(-1, 1, n)
    return [
        optimize.minimize(optimize.rosen, start, jac=optimize.rosen_der, method=it).x
        for it in ("BFGS", "L-BFGS-B", "CG")
    ]


@program(200, 550_000)
def curve_fitting(random, n):
    def model(t, height, decay, rate):
        return height * np.exp(-decay * t) * np.cos(rate * t)

    t = np.linspace(0, 5, n)
    y = model(t, 2, 0.7, 3) + random.normal(0, 0.05, n)
    robust = optimize.least_squares(lambda p: model(t, *p) - y, [1, 1, 2.5], loss="soft_l1")
    return *optimize.curve_fit(model, t, y, [1, 1, 2.5]), robust.x


@program(2, 8)
def global_search(random, n):
    def rastrigin(x):
        return np.sum(x**2 - 10 * np.cos(2 * np.pi * x))

    found = optimize.differential_evolution(rastrigin, [(-5, 5)] * n, maxiter=30 * n, seed=random)
    return found.x, found.population


@program(3, 600)
def double_pendulum(random, n):
    def slope(_, y):
        gap = y[0] - y[1]
        mass = [[2, np.cos(gap)], [np.cos(gap), 1]]
        force = np.sin(gap) * np.array([-(y[3] ** 2), y[2] ** 2]) - [2, 1] * np.sin(y[:2])
        return np.concatenate([y[2:], np.linalg.solve(mass, force)])

    return [integrate.solve_ivp(slope, (0, n), [2, 2 + random.random(), 0, 0], rtol=1e-8).y]


@program(12, 420)
def stiff_reactions(random, n):
    def slope(_, u):
        return 50 * (np.roll(u, 1) - 2 * u + np.roll(u, -1)) + np.exp(-u) - u**3

    start = random.random(n)
    return [
        integrate.solve_ivp(slope, (0, 5), start, method=it, rtol=1e-6).y
        for it in ("BDF", "Radau", "LSODA")
    ]


@program(5, 10_000)
def quadrature(random, n):
    def integrand(x, rate):
        return np.exp(-x * x) * np.cos(rate * x) * np.log1p(x)

    return [[integrate.quad(integrand, 0, 6, (it,))[0] for it in random.uniform(1, 9, n)]]


@program(200, 400_000)
def distribution_fits(random, n):
    sample = stats.gamma.rvs(2.5, size=n, random_state=random)
    fitted = stats.gamma.fit(sample)
    return fitted, stats.norm.ppf(stats.gamma.cdf(sample, *fitted)), stats.t.sf(sample, 5)


@program(60, 8000)
def hypothesis_tests(random, n):
    a, b = np.round(random.normal(size=(2, n)), 1)
    tests = stats.ttest_ind, stats.mannwhitneyu, stats.spearmanr, stats.pearsonr, stats.linregress
    resampled = stats.bootstrap([a], np.std, n_resamples=n, batch=50, random_state=random)
    interval = resampled.confidence_interval
    return *(it(a, b)[:2] for it in tests), interval, stats.gaussian_kde([a, b])([b, a])


@program(1000, 3_000_000)
def special_functions(random, n):
    x = random.uniform(0.1, 20, n)
    functions = special.gammaln, special.erfc, special.expit, special.j0, special.softmax
    return *(it(x) for it in functions), special.iv(1.5, x), special.betainc(2, 3, x / 20)


@program(2000, 2_000_000)
def filtering(random, n):
    x = signal.chirp(np.linspace(0, 10, n), 1, 10, 40) + random.normal(size=n)
    smooth = signal.sosfiltfilt(signal.butter(6, 0.1, output="sos"), x)
    banded = signal.fftconvolve(x, signal.firwin(101, 0.2))
    return smooth, banded, signal.welch(x)[1], np.abs(signal.hilbert(smooth))


@program(32, 2600)
def image_processing(random, n):
    blurred = ndimage.gaussian_filter(random.random((n, n)), 2)
    turned = ndimage.rotate(blurred, 17, reshape=False)
    return np.arctan2(ndimage.sobel(turned, 0), ndimage.sobel(turned, 1)), fft.dctn(turned)


@program(50, 3500)
def scattered_interpolation(random, n):
    points, wanted = random.random((2, n, 2))
    values = np.sin(6 * points[:, 0]) * np.exp(points[:, 1])
    return [interpolate.RBFInterpolator(points, values)(wanted)]
