import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from learners.kernels.krls import KernelLeastSquares
from learners.steps import MEMO_PREDICTION
from tests.learners.kernels.probes import asked, blobs, fitted
from tests.learners.streams import Stream

PLAIN = {"scale": False, "width": 1.0, "ridge": 0.01, "forgetting": 1.0}


def waves(rows, seed=0):
    random = np.random.default_rng(seed)
    values = random.uniform(-3, 3, (rows, 2))
    return Stream("regression", values, np.sin(values[:, 0]) * np.cos(values[:, 1]) + random.normal(0, 0.05, rows))


def batch(values, targets, weights=None):
    return KernelRidge(alpha=0.01, kernel="rbf", gamma=0.5).fit(values, targets, sample_weight=weights)


def entries(model):
    return model.state.points.T[: model.state.counts["size"][0]]


def assert_predicts_like(model, ridge, atol):
    fresh = waves(100, seed=1)
    assert_allclose(asked(model, fresh)[:, MEMO_PREDICTION], ridge.predict(fresh.values), atol=atol)


@pytest.mark.parametrize("rows", [10, 31, 300, 100_000])
def test_a_window_equals_kernel_ridge_on_its_rows(rows):
    stream = waves(rows)
    model = fitted(KernelLeastSquares(dictionary="window", vectors=30, **PLAIN), stream)
    assert_predicts_like(model, batch(stream.values[-30:], stream.labels[-30:]), 1e-7)


def test_a_window_classifies_by_kernel_ridge_on_indicators():
    stream = blobs(200, classes=3)
    stream.labels[:3] = 0, 1, 2
    model = fitted(KernelLeastSquares(dictionary="window", vectors=50, **PLAIN), stream)
    scores = batch(stream.values[-50:], np.eye(3)[stream.labels[-50:].astype(int)]).predict(stream.values)
    assert (asked(model, stream)[:, MEMO_PREDICTION] == scores.argmax(axis=1)).all()


@pytest.mark.parametrize("dictionary", ["window", "ald"])
def test_a_weight_counts_against_the_mean_so_far(dictionary):
    stream = waves(60)
    stream.weights = np.random.default_rng(0).choice([100.0, 500, 4000], 60)
    model = fitted(KernelLeastSquares(dictionary=dictionary, threshold=1e-7, **PLAIN), stream)
    shares = stream.weights * np.arange(1, 61) / stream.weights.cumsum()
    assert_predicts_like(model, batch(stream.values, stream.labels, shares), 1e-4)


@pytest.mark.parametrize(("threshold", "atol"), [(1e-2, 0.1), (1e-4, 0.01), (1e-7, 1e-3)])
def test_ald_nears_batch_kernel_least_squares_as_its_threshold_falls(threshold, atol):
    stream = waves(500)
    model = fitted(KernelLeastSquares(threshold=threshold, **PLAIN), stream)
    assert len(entries(model)) < 250
    assert_predicts_like(model, batch(stream.values, stream.labels), atol)


def test_ald_admits_just_the_rows_that_the_dictionary_cannot_approximate():
    stream = waves(300)
    kernel, admitted = rbf_kernel(stream.values, gamma=0.5), [0]
    for row in range(1, 300):
        if (
            1 - kernel[row, admitted] @ np.linalg.solve(kernel[np.ix_(admitted, admitted)], kernel[row, admitted])
            > 0.02
        ):
            admitted.append(row)
    assert_allclose(entries(fitted(KernelLeastSquares(threshold=0.02, **PLAIN), stream)), stream.values[admitted])


def test_novelty_admits_only_what_is_both_far_and_badly_predicted():
    stream = waves(1000)
    far, also_wrong = (
        entries(
            fitted(KernelLeastSquares(dictionary="novelty", novel_distance=0.5, novel_error=error, **PLAIN), stream)
        )
        for error in (0, 0.15)
    )
    assert 0.5 <= pdist(far).min() < 0.52
    assert pdist(also_wrong).min() >= 0.5
    assert len(also_wrong) < 0.7 * len(far)


@pytest.mark.parametrize("dictionary", ["ald", "novelty"])
def test_a_pruned_dictionary_stays_accurate_and_follows_a_change(dictionary):
    stream = waves(20_000)
    stream.labels[:10_000] *= -1
    model = fitted(KernelLeastSquares(dictionary=dictionary, vectors=30, **PLAIN | {"forgetting": 0.9999}), stream)
    assert len(entries(model)) == 30
    fresh = waves(300, seed=1)
    assert fresh.skill(asked(model, fresh)) > 0.95
