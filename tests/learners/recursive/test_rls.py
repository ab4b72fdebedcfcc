"""`rls` and `kalman` against batch ridge regression and the textbook filter."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from learners.model import Model
from learners.recursive.covariance import WINDUP
from learners.recursive.rls import Kalman, RecursiveLeastSquares
from learners.steps import LEARN, MEMO_PREDICTION, MEMO_SCORE
from tests.learners.streams import CLASSES, Stream, easy_stream, with_bias


@pytest.mark.parametrize("task", CLASSES)
@pytest.mark.parametrize("forgetting", [1, 0.98])
def test_holds_the_batch_weighted_ridge_solution(task, forgetting):
    stream, model = (
        easy_stream(task, 150),
        Model(RecursiveLeastSquares(ridge=2, forgetting=forgetting, scale=False), task),
    )
    stream.weights = np.random.default_rng(4).uniform(0.5, 3, 150)
    stream.values[:10, 3] = np.nan
    stream.labels[:3] = np.minimum([0, 1, 2], (CLASSES[task] or 3) - 1)
    stream.play(model)

    terms, fading = with_bias(np.nan_to_num(stream.values)), forgetting ** np.arange(150)[::-1]
    weighted = terms.T * stream.weights * fading
    targets = np.eye(CLASSES[task])[stream.labels.astype(int)] if CLASSES[task] else stream.labels[:, None]
    ridge = 2 * np.diag(fading[[0, 0, 0, 0, 10]])
    assert_allclose(model.state.fit.weights.T, np.linalg.solve(weighted @ terms + ridge, weighted @ targets), 1e-8)


def test_stays_exact_and_bounded_through_two_million_steps_of_constant_input():
    model = Model(RecursiveLeastSquares(forgetting=0.99, scale=False), "regression")
    constant = Stream("regression", np.tile([1.0, 2, 3, 0], (1000, 1)), np.full(1000, 7))
    steps = constant.steps()
    constant.play(model, np.tile(steps[steps["kind"] == LEARN], 2000))
    assert constant.play(model)[:, MEMO_PREDICTION] == pytest.approx(7, abs=1e-9)
    covariance = model.state.fit.covariance
    assert_array_equal(covariance, covariance.T)
    assert np.linalg.eigvalsh(covariance).min() > 0 and covariance.max() <= WINDUP / 0.99

    stream = easy_stream("regression", 100)
    assert stream.skill(stream.play(model), last=70) > 0.98


@pytest.mark.parametrize("task", CLASSES)
def test_kalman_without_process_noise_is_rls(task):
    stream = easy_stream(task, 200)
    found, expected = (
        stream.play(Model(each, task)) for each in (Kalman(process_noise=0), RecursiveLeastSquares(forgetting=1))
    )
    assert_array_equal(np.delete(found, MEMO_SCORE, 1), np.delete(expected, MEMO_SCORE, 1))


def test_kalman_follows_the_textbook_filter():
    stream, weights, covariance, expected = easy_stream("regression", 200), np.zeros(5), np.eye(5), []
    for terms, label in zip(with_bias(stream.values), stream.labels, strict=True):
        expected.append(weights @ terms)
        gain = covariance @ terms / (1 + terms @ covariance @ terms)
        weights = weights + gain * (label - expected[-1])
        covariance = covariance - np.outer(gain, terms @ covariance) + 0.01 * np.eye(5)
    memos = stream.play(Model(Kalman(process_noise=0.01, scale=False), "regression"))
    assert_allclose(memos[1:, MEMO_PREDICTION], expected[1:], rtol=1e-8)


@pytest.mark.parametrize(("learner", "drift"), [(Kalman(), 0), (Kalman(process_noise=0.01, scale=False), 0.1)])
@pytest.mark.parametrize(("deviations", "share"), [(1, 0.683), (1.96, 0.95)])
def test_kalmans_intervals_cover_their_share(learner, drift, deviations, share):
    random = np.random.default_rng(4)
    values, weights = random.normal(size=(8000, 3)), 1 + random.normal(0, drift, (8000, 4)).cumsum(axis=0)
    stream = Stream("regression", values, 50 * ((with_bias(values) * weights).sum(axis=1) + random.normal(size=8000)))
    memos = stream.play(Model(learner, "regression"))
    covered = np.abs(memos[:, MEMO_PREDICTION] - stream.labels) <= deviations * memos[:, MEMO_SCORE]
    assert covered[1000:].mean() == pytest.approx(share, abs=0.015)
