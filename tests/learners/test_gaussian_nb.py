"""`gaussian_nb` against batch statistics and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from learners.gaussian_nb import GaussianNaiveBayes
from learners.model import Model
from learners.steps import PREDICT
from tests.learners.streams import Stream, easy_stream, tokens

TEXTBOOK = GaussianNaiveBayes(scale=False, prior_rows=0, variance_floor=1e-12)


def overlapping_stream(task, seed=0):
    random, easy = np.random.default_rng(5), easy_stream(task, 900)
    values = easy.values + random.normal(size=(900, 4)) * (2 + easy.labels[:, None])
    weights, order = random.uniform(0.1, 3, 900), np.random.default_rng(seed).permutation(900)
    return Stream(task, (values * [1, 1e-3, 50, 1] + [0, 0, 0, 1e4])[order], easy.labels[order], weights=weights[order])


def final_probabilities(learner, stream):
    model, steps = Model(learner, stream.task), stream.steps()
    stream.play(model)
    return stream.probabilities(stream.play(model, steps[steps["kind"] == PREDICT]))


@pytest.mark.parametrize("seed", range(5))
def test_holds_the_batch_means_and_variances_in_any_order(seed):
    stream, model = overlapping_stream("binary", seed), Model(TEXTBOOK, "binary")
    stream.values[1:][np.random.default_rng(6).random((899, 4)) < 0.2] = np.nan
    stream.play(model)
    for label, column in np.ndindex(2, 4):
        rows = (stream.labels == label) & ~np.isnan(stream.values[:, column])
        values, weights = stream.values[rows, column], stream.weights[rows]
        mean = np.average(values, weights=weights)
        assert_allclose(model.state.means[label, column], mean, rtol=1e-9)
        assert_allclose(model.state.variances[label, column], np.average((values - mean) ** 2, weights=weights), 1e-9)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("learner", "tolerance"), [(TEXTBOOK, 1e-9), (GaussianNaiveBayes(), 0.02)])
def test_gives_scikit_learns_probabilities(task, seed, learner, tolerance):
    stream = overlapping_stream(task, seed)
    batch = GaussianNB(var_smoothing=0).fit(stream.values, stream.labels, stream.weights)
    assert_allclose(final_probabilities(learner, stream), batch.predict_proba(stream.values), atol=tolerance)


def test_text_gives_scikit_learns_probabilities_with_room_for_one_unseen_word():
    random = np.random.default_rng(5)
    labels = random.integers(3, size=300)
    words = (labels + random.integers(3, size=300))[:, None]
    batch = CategoricalNB(alpha=0.5, min_categories=6).fit(words, labels)
    found = final_probabilities(GaussianNaiveBayes(), Stream("multiclass", tokens(5)[words], labels, texts=1))
    assert_allclose(found, batch.predict_proba(words), atol=1e-12)


@pytest.mark.parametrize("floor", ["variance_floor", "least_variance"])
def test_a_class_with_a_constant_value_gets_the_variance_floor(floor):
    stream = Stream("binary", np.tile([[0.0], [2.0]], (64, 1)), np.tile([0, 1], 64))
    found = final_probabilities(GaussianNaiveBayes(prior_rows=0, **{floor: 0.5}), stream)
    assert found[1, 1] == pytest.approx(1 / (1 + np.exp(-(2**2) / (2 * 0.5))))
