from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.svm import SVC

from learners.kernels.isvm import IncrementalSvm
from learners.model import Model
from tests.learners.kernels.probes import blobs, decisions, fitted, members, taught

EXACT = {"scale": False, "width": 1.0, "cost": 5.0, "candidates": 1000}


def batch(values, labels, weights=None):
    return SVC(C=5, gamma=0.5, tol=1e-8).fit(values, labels, sample_weight=weights)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("data", ["plain", "weighted", "duplicates", "collinear", "grid", "sorted"])
def test_equals_the_batch_svm(data, seed):
    stream, random = blobs(300, seed=seed), np.random.default_rng(seed)
    if data == "weighted":
        stream.weights = random.choice([0.1, 1, 7], 300)
    elif data == "duplicates":
        stream.values[100:], stream.labels[100:290] = (
            np.tile(stream.values[:100], (2, 1)),
            np.resize(stream.labels[:100], 190),
        )
    elif data == "collinear":
        stream.values[:, 1] = 2 * stream.values[:, 0]
    elif data == "grid":
        stream.values = stream.values.round()
    elif data == "sorted":
        order = stream.labels.argsort()
        stream.values, stream.labels = stream.values[order], stream.labels[order]
    expected = batch(stream.values, stream.labels, stream.weights).decision_function(stream.values)
    assert_allclose(decisions(fitted(IncrementalSvm(**EXACT), stream), stream.values), expected, atol=1e-3)


def test_each_pair_of_classes_equals_its_batch_svm_though_classes_come_one_after_another():
    stream = blobs(240, classes=4)
    order = stream.labels.argsort()
    stream.values, stream.labels = stream.values[order], stream.labels[order]
    model = fitted(IncrementalSvm(**EXACT), stream)
    for earlier, later in combinations(range(4), 2):
        rows = np.isin(stream.labels, [earlier, later])
        expected = batch(stream.values[rows], stream.labels[rows]).decision_function(stream.values)
        assert_allclose(decisions(model, stream.values, later * (later - 1) // 2 + earlier), expected, atol=1e-3)


@pytest.mark.parametrize("limit", [{"pair_vectors": 40}, {"vectors": 40}])
def test_after_unlearning_it_equals_the_batch_svm_of_what_it_still_holds(limit):
    stream, model = blobs(5000), Model(IncrementalSvm(**EXACT, **limit), "binary")
    for start in range(0, 5000, 500):
        points, _, bounds, _ = members(taught(model, stream, slice(start, start + 500)))
        assert len(points) == 40
        assert_allclose(decisions(model, points), batch(points, bounds > 0).decision_function(points), atol=1e-3)


def test_keeps_only_so_many_candidates():
    _, coefficients, _, _ = members(fitted(IncrementalSvm(**EXACT | {"candidates": 7}), blobs(300)))
    assert np.count_nonzero(coefficients == 0) == 7
