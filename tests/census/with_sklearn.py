import numpy as np
from catalog import program
from sklearn import (
    cluster,
    decomposition,
    discriminant_analysis,
    ensemble,
    gaussian_process,
    linear_model,
    mixture,
    neighbors,
    neural_network,
    svm,
)


def table(random, rows, columns):
    """Correlated features, a response, and three classes."""
    x = random.normal(size=(rows, columns)) @ random.normal(size=(columns, columns))
    x = np.tanh(x / np.sqrt(columns))
    y = x @ random.normal(size=columns) + random.normal(size=rows)
    return x, y, np.digitize(y, np.quantile(y, [0.3, 0.7]))


@program(20, 500)
def linear_regression(random, n):
    x, y, _ = table(random, 20 * n, n)
    models = linear_model.LinearRegression(), linear_model.Ridge(), linear_model.BayesianRidge()
    return [it.fit(x, y).coef_ for it in models]


@program(15, 500)
def lasso_path(random, n):
    x, y, _ = table(random, 20 * n, n)
    return linear_model.LassoCV(cv=3).fit(x, y).coef_, linear_model.ElasticNet(0.01).fit(x, y).coef_


@program(15, 600)
def logistic_regression(random, n):
    x, _, classes = table(random, 20 * n, n)
    return [linear_model.LogisticRegression(max_iter=1000).fit(x, classes).predict_proba(x)]


@program(20, 700)
def principal_components(random, n):
    x = table(random, 10 * n, n)[0]
    solvers = "full", "randomized", "covariance_eigh"
    return [decomposition.PCA(5, svd_solver=it, random_state=0).fit_transform(x) for it in solvers]


@program(12, 800)
def matrix_factors(random, n):
    x = np.abs(table(random, 10 * n, n)[0])
    return [decomposition.NMF(8, max_iter=3000, tol=1e-2, random_state=0).fit_transform(x)]


@program(15, 540)
def discriminants(random, n):
    x, _, classes = table(random, 20 * n, n)
    return [discriminant_analysis.LinearDiscriminantAnalysis().fit(x, classes).predict_proba(x)]


@program(1500, 200_000)
def k_means(random, n):
    model = cluster.KMeans(8, n_init=2, random_state=0).fit(table(random, n, 16)[0])
    return model.cluster_centers_, model.inertia_


@program(200, 60_000)
def gaussian_mixture(random, n):
    x = table(random, n, 8)[0]
    model = mixture.GaussianMixture(3, init_params="random_from_data", random_state=0).fit(x)
    return model.means_, model.score_samples(x)


@program(150, 3400)
def support_vectors(random, n):
    x, y, classes = table(random, n, 30)
    return svm.SVC().fit(x, classes).decision_function(x), svm.SVR().fit(x, y).dual_coef_


@program(100, 7000)
def tree_ensembles(random, n):
    x, y, classes = table(random, n, 8)
    forest = ensemble.RandomForestRegressor(10, random_state=0).fit(x, y)
    boosted = ensemble.GradientBoostingClassifier(n_estimators=10, random_state=0).fit(x, classes)
    return forest.predict(x), boosted.predict_proba(x)


@program(200, 19_000)
def nearest_neighbours(random, n):
    x, y, _ = table(random, n, 30)
    return [neighbors.KNeighborsRegressor(weights="distance").fit(x, y).predict(x + 0.1)]


@program(40, 1100)
def gaussian_process_fit(random, n):
    x, y, _ = table(random, n, 3)
    kernel = gaussian_process.kernels.RBF() + gaussian_process.kernels.WhiteKernel()
    return gaussian_process.GaussianProcessRegressor(kernel).fit(x, y).predict(x, return_std=True)


@program(100, 20_000)
def perceptron(random, n):
    x, _, classes = table(random, n, 40)
    model = neural_network.MLPClassifier((128, 64), random_state=0)
    for _ in range(10):
        model.partial_fit(x, classes, classes=[0, 1, 2])
    return [model.predict_proba(x)]
