"""The dense optimizers against their update rules, and all of them against the best fixed weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from learners.linear.model import Linear
from learners.model import Model
from learners.randomness import below, generator
from learners.steps import LEARN, MEMO_PREDICTION, MEMO_SCORE, PREDICT
from tests.learners.streams import Stream, easy_stream, with_bias


def noisy_stream(rows=100):
    random = np.random.default_rng(4)
    values = random.normal(size=(rows, 3))
    return Stream("binary", values, random.random(rows) < expit(values @ [1.5, -1, 0] + 0.5))


def weights_after(stream, **settings):
    stream.play(model := Model(Linear(scale=False, **settings), stream.task))
    return model.state.line.weights


@pytest.mark.parametrize("batch_size", [1, 4])
def test_sag_follows_its_update_rule(batch_size):
    stream, random, weights, gradients = noisy_stream(), generator(0), np.zeros(4), {}
    stream.weights = np.random.default_rng(5).uniform(0.5, 2, 100)
    terms, window = with_bias(stream.values), {}
    lengths = stream.weights * (terms**2).sum(axis=1)
    for row in range(100):
        window[row % 16] = row
        with np.errstate(over="ignore"):
            drawn = below(random, len(window))
        for place in (row % 16, drawn):
            at = window[place]
            gradients[place] = stream.weights[at] * (expit(weights @ terms[at]) - stream.labels[at]) * terms[at]
        if (row + 1) % batch_size == 0:
            rate = 0.5 * 4 / lengths[max((row + 1) // 16 - 1, 0) * 16 : row + 1].max()
            weights = (weights - rate * np.mean([*gradients.values()], axis=0)) / (1 + rate * 0.01)
    found = weights_after(stream, optimizer="sag", window=16, learning_rate=0.5, l2=0.01, batch_size=batch_size)
    assert_allclose(found, [np.zeros(4), weights], rtol=1e-9)


def test_sag_with_a_batch_as_large_as_its_window_is_batch_gradient_descent():
    once, weights = noisy_stream(), np.zeros(4)
    terms = with_bias(once.values)
    for _ in range(5):
        weights -= 4 / (terms**2).sum(axis=1).max() * (expit(terms @ weights) - once.labels) @ terms / 100
    stream = Stream("binary", np.tile(once.values, (5, 1)), np.tile(once.labels, 5))
    assert_allclose(weights_after(stream, optimizer="sag", window=100, batch_size=100, learning_rate=1)[1], weights)


@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize("memory", [0, 100])
def test_newton_follows_its_update_rule(batch_size, memory):
    stream, weights, curvature, gradient = noisy_stream(), np.zeros(4), np.eye(4), 0
    for row, (terms, label) in enumerate(zip(with_bias(stream.values), stream.labels, strict=True)):
        probability = expit(weights @ terms)
        curvature += max(probability * (1 - probability), (probability - label) ** 2) * np.outer(terms, terms)
        gradient += (probability - label) * terms
        if (row + 1) % batch_size == 0:
            weights, gradient = weights - np.linalg.solve(curvature, gradient), 0
        curvature *= 1 - 1 / memory if memory else 1
    assert_allclose(weights_after(stream, optimizer="newton", batch_size=batch_size, memory=memory)[1], weights)


def test_under_squared_loss_ftl_predicts_with_the_best_weights_so_far():
    stream = easy_stream("regression", 50)
    terms, memos = (
        with_bias(stream.values),
        stream.play(Model(Linear(optimizer="ftl", memory=0, scale=False), stream.task)),
    )
    for row in range(1, 50):
        leader = np.linalg.solve(terms[:row].T @ terms[:row] + np.eye(5), stream.labels[:row] @ terms[:row])
        assert memos[row, MEMO_PREDICTION] == pytest.approx(leader @ terms[row])


def test_under_hinge_loss_ftl_holds_the_best_weights_of_length_one():
    stream = noisy_stream()
    total = (2 * stream.labels - 1) @ with_bias(stream.values)
    assert_allclose(weights_after(stream, optimizer="ftl", loss="hinge", memory=0)[1], total / np.linalg.norm(total))


def regret_on_alternating_labels(optimizer, rounds):
    """The first label counts half, so the leader is always on the wrong side. The best fixed margin is -1."""
    stream = Stream("binary", np.full((rounds, 1), np.nan), 1 - np.arange(rounds) % 2)
    stream.weights[0] = 0.5
    model, regret = Model(Linear(optimizer=optimizer, loss="hinge", memory=0), "binary"), 0
    for step in stream.steps()[1::2].reshape(-1, 1):
        margin = (model.state.line.weights if optimizer == "ftl" else model.state.bias)[1, 0]
        sign = 2 * step["label"][0] - 1
        regret += step["weight"][0] * (max(1 - sign * margin, 0) - (1 + sign))
        stream.play(model, step)
    return regret


def test_against_an_alternating_adversary_regret_is_linear_for_ftl_and_not_for_ftrl():
    assert [regret_on_alternating_labels("ftl", rounds) for rounds in (100, 1600)] == pytest.approx([100, 1600], abs=1)
    for rounds in (100, 1600):
        assert 0 < regret_on_alternating_labels("ftrl", rounds) < 0.5 * np.sqrt(rounds)


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": "sgd", "learning_rate": 1, "decay": 0.7},
        {"optimizer": "sgd", "learning_rate": 2, "batch_size": 100},
        {"optimizer": "momentum", "learning_rate": 0.3, "batch_size": 100},
        {"optimizer": "nesterov", "learning_rate": 0.3, "batch_size": 100},
        {"optimizer": "adagrad", "memory": 0},
        {"optimizer": "adadelta", "batch_size": 100},
        {"optimizer": "ftrl", "memory": 0},
        {"optimizer": "sag", "window": 100},
        {"optimizer": "newton", "memory": 1000},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_repeated_passes_reach_the_batch_optimum(settings):
    stream, model = noisy_stream(), Model(Linear(scale=False, **settings), "binary")
    steps = stream.steps()
    stream.play(model, np.tile(steps[steps["kind"] == LEARN], 1000))
    expected = LogisticRegression(C=1e12, tol=1e-10).fit(stream.values, stream.labels).predict_proba(stream.values)
    assert_allclose(stream.play(model, steps[steps["kind"] == PREDICT])[:, MEMO_SCORE], expected[:, 1], atol=0.02)
