"""The transformers' bits, weights and distances, and the examples that learn from topology."""

import hashlib
import pickle
import re
import sys

import numpy as np
import pytest
from support import ROOT, assert_same_bits, run, uniform
from topology_support import on_every_path

from isobit import topology

VECTORIZERS = ["BettiCurve", "PersistenceLandscape", "PersistenceImage", "DiagramSummary"]


@pytest.fixture
def samples(need_module):
    need_module("sklearn")
    return topology.CubicalDiagrams().transform(uniform((6, 9, 9)))


def test_features_have_the_same_bits_everywhere(samples):
    makers = [getattr(topology, name)() for name in VECTORIZERS]
    makers.append(topology.DiagramDistances(order=2.5))
    tables = on_every_path(lambda: [it.fit_transform(samples) for it in makers])
    assert (
        hashlib.sha256(b"".join(it.tobytes() for it in tables)).hexdigest()[:16]
        == "c88a1864b6000053"
    )


@pytest.mark.parametrize("name", VECTORIZERS)
def test_weights_count_as_repeats(samples, name):
    samples[0] = [9 * bars for bars in samples[0]]
    weights, make = [0, 2, 1, 0, 3, 1], getattr(topology, name)
    repeated = [samples[k] for k in np.repeat(range(6), weights)]
    found = make().fit_transform(samples, sample_weight=weights)
    assert_same_bits(found, make().fit(repeated).transform(samples))
    assert (found != make().fit_transform(samples)).any()
    for wrong in ([1], [0] * 6, [-1] * 6):
        with pytest.raises(ValueError, match="sample_weight"):
            make().fit(samples, sample_weight=wrong)


def test_superlevel_diagrams_are_read_negated(samples):
    upper = topology.CubicalDiagrams(superlevel=True, shape=(9, 9)).transform(-uniform((6, 81)))
    fitted = topology.PersistenceImage().fit(upper)
    assert_same_bits(fitted.transform(upper), topology.PersistenceImage().fit_transform(samples))
    with pytest.raises(ValueError, match="superlevel"):
        fitted.transform(samples)
    with pytest.raises(ValueError, match="shape"):
        topology.CubicalDiagrams().transform(uniform((6, 81)))


@pytest.mark.parametrize(("distance", "order"), [("wasserstein", 2), ("bottleneck", np.inf)])
def test_distances_join_the_dimensions(samples, distance, order):
    maker = topology.DiagramDistances(distance, 2)
    table = maker.fit_transform(samples)
    assert_same_bits(pickle.loads(pickle.dumps(maker)).transform(samples[:2]), table[:2])
    parts = [topology.diagram_distances(it, order=order) for it in zip(*samples, strict=True)]
    np.testing.assert_allclose(table, np.linalg.norm(parts, order, axis=0), 1e-14)


def test_distances_feed_a_precomputed_estimator(need_module):
    pipeline, neighbors = need_module("sklearn.pipeline"), need_module("sklearn.neighbors")
    labels, angles = np.arange(12) % 2, np.arange(40) / 40 * 2 * np.pi
    arcs = [np.c_[np.cos(angles / (1 + it)), np.sin(angles / (1 + it))] for it in labels]
    model = pipeline.make_pipeline(
        topology.RipsDiagrams(threshold=1.5, n_perm=20),
        topology.DiagramDistances(dims=1),
        neighbors.KNeighborsClassifier(1, metric="precomputed"),
    )
    score = need_module("sklearn.model_selection").cross_val_score
    assert score(model, list(arcs + 0.1 * uniform((12, 40, 2))), labels, cv=2).min() == 1


def test_the_example_tells_digits_apart(need_module, tmp_path):
    need_module("matplotlib")
    output = run(sys.executable, ROOT / "examples" / "digit_shapes.py", cwd=tmp_path).stdout
    assert float(re.search(r"Accuracy: (\S+)", output)[1]) > 0.88
    assert (tmp_path / "digit_shapes.png").exists()


def test_the_examples_loss_closes_one_loop(need_module, tmp_path):
    need_module("torch")
    output = run(sys.executable, ROOT / "examples" / "topological_loss.py", cwd=tmp_path).stdout
    (before, _), (longest, second) = np.float64(re.findall(r"live for (\S+) and (\S+)", output))
    assert longest > 3 * before and longest > 10 * second
