"""The sparse optimizers against their update rules, written out on dense vectors."""

from itertools import product

import numpy as np
import pytest
from msgspec.structs import replace
from numpy.testing import assert_allclose
from scipy.special import softmax

from learners.linear.model import Linear
from learners.model import Model
from learners.steps import MEMO_PREDICTION
from tests.learners.streams import CLASSES, Stream, easy_stream, tokens

WORDS = tokens(5)


class Transcription:
    """The terms are a bias, the numbers, their presence, and one for each word."""

    def __init__(self, learner, task, numbers):
        self.learner, self.task, self.classes = learner, task, 2 if task == "binary" else 0
        self.weights = np.zeros((max(CLASSES[task], 1), 1 + 2 * numbers + len(WORDS)))
        self.memory = np.zeros((3, *self.weights.shape))
        self.gradients, self.rates = np.zeros((2, *self.weights.shape))
        self.momentum = learner.momentum if learner.optimizer in ("momentum", "nesterov") else 0
        self.fading = 1 - 1 / learner.memory if learner.memory else 1
        self.log_slope = self.slope_squares = self.rows = 0
        self.present = np.zeros(numbers)

    def terms(self, row):
        here = ~np.isnan(row[:-1])
        presence = here * (1 - self.present / max(self.rows, 1))
        terms = np.concatenate([[1], np.nan_to_num(row[:-1]), presence, row[-1] == WORDS])
        return terms, np.concatenate([[True], here, presence > 0, row[-1] == WORDS])

    def predict(self, row):
        margins = self.weights[: max(self.classes, 1)] @ self.terms(row)[0]
        return softmax(np.exp(self.log_slope) * margins) if self.classes else margins

    def learn(self, row, label, weight):
        learner, numbers = self.learner, np.count_nonzero(~np.isnan(row[:-1]))
        self.rows += 1
        self.present += ~np.isnan(row[:-1])
        if self.task == "multiclass":
            self.classes = max(self.classes, int(label) + 1)
        terms, touched = self.terms(row)
        margins = self.weights[: max(self.classes, 1)] @ terms
        indicator = np.arange(self.classes) == label
        signs = 2 * indicator - 1
        if self.task == "regression":
            slopes = margins - label
        elif learner.loss == "logistic":
            slopes = softmax(margins) - indicator
        else:
            slopes = np.where(signs * margins < 1, -signs, 0) if learner.loss == "hinge" else margins - signs
            self.calibrate(margins, indicator)

        rate = learner.learning_rate * np.ceil(self.rows / learner.batch_size) ** -learner.decay
        if learner.loss == "squared" and learner.optimizer in ("sgd", "momentum", "nesterov"):
            weight = min(weight, (1 - self.momentum) / (rate * terms @ terms))
        rates = np.full(len(terms), rate)
        rates[1 : -len(WORDS)] /= np.sqrt(max(numbers, 1))
        for output in range(self.classes in (1, 2), len(margins)):
            if slopes[output] or learner.l2 or self.momentum:
                self.gradients[output] += weight * slopes[output] * terms / learner.batch_size
                self.rates[output, touched] = rates[touched]
        if self.rows % learner.batch_size == 0:
            used = self.rates > 0
            moved = self.step(self.weights[used], self.gradients[used], self.rates[used], *self.memory[:, used])
            self.weights[used], *memory = moved
            self.memory[: len(memory), used] = memory
            self.gradients[:] = self.rates[:] = 0

    def step(self, w, g, rate, first, second, third):
        """The new weights, and what the rule remembers."""
        l1, l2, optimizer = self.learner.l1, self.learner.l2, self.learner.optimizer
        if optimizer == "ftrl":
            n = self.fading * first + g**2
            stiffness = (1 + np.sqrt(n)) / rate
            z = second + g - (stiffness - third) * w
            return np.where(np.abs(z) <= l1, 0, -(z - np.sign(z) * l1) / (stiffness + l2)), n, z, stiffness
        if optimizer == "adagrad":
            first = self.fading * first + g**2
            rate = rate / np.sqrt(1 + first)
        elif optimizer == "adadelta":
            first = 0.95 * first + 0.05 * g**2
            ratio = np.sqrt(second + 1e-4) / np.sqrt(first + 1e-4)
            rate, second = rate * ratio, 0.95 * second + 0.05 * (ratio * g) ** 2
        elif optimizer != "sgd":
            first = self.momentum * first + g
            g = first if optimizer == "momentum" else g + self.momentum * first
        return (w - rate * g) / (1 + rate * l2), first, second

    def calibrate(self, margins, indicator):
        logits = np.exp(self.log_slope) * margins
        gradient = (softmax(logits) - indicator) @ logits
        self.slope_squares = 0.9999 * self.slope_squares + gradient**2
        self.log_slope = np.clip(self.log_slope - 0.2 * gradient / np.sqrt(1 + self.slope_squares), -5, 5)


@pytest.mark.parametrize("optimizer", ["sgd", "momentum", "nesterov", "adagrad", "adadelta", "ftrl"])
@pytest.mark.parametrize(
    ("task", "loss"),
    [*product(["binary", "multiclass"], ["logistic", "hinge", "squared"]), ("regression", "squared")],
)
@pytest.mark.parametrize(
    "changes",
    [{"memory": 0}, {"memory": 20, "decay": 0.5, "l1": 0.5, "l2": 0.01}, {"batch_size": 7, "decay": 0.2}],
    ids=["plain", "tuned", "batches"],
)
def test_follows_its_update_rule(task, loss, optimizer, changes):
    random, easy = np.random.default_rng(4), easy_stream(task, 200)
    easy.values[60:, 2:][random.random((140, 2)) < 0.3] = np.nan
    if task != "regression":
        easy.labels[:6] = np.minimum([0, 0, 1, 1, 0, 2], CLASSES[task] - 1)
    values = np.column_stack([easy.values, random.choice(WORDS, 200)])
    stream = Stream(task, values, easy.labels, texts=1, weights=random.choice([0.5, 1, 4], 200))
    learner = Linear(loss=loss, optimizer=optimizer, learning_rate=0.07, scale=False, **changes)

    transcription, expected = Transcription(learner, task, 4), []
    for row, label, weight in zip(stream.values, stream.labels, stream.weights, strict=True):
        expected.append(transcription.predict(row))
        transcription.learn(row, label, weight)

    memos = stream.play(Model(learner, task))
    found = memos[:, [MEMO_PREDICTION]] if task == "regression" else stream.probabilities(memos)
    assert_allclose(found[6:], expected[6:], rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize(
    ("task", "loss"), [("binary", "logistic"), ("multiclass", "logistic"), ("regression", "squared")]
)
def test_the_default_loss_follows_the_task(task, loss):
    stream = easy_stream(task, 50)
    assert_allclose(stream.play(Model(Linear(), task)), stream.play(Model(Linear(loss=loss), task)), rtol=0)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_regression_refuses_a_loss_for_classes(loss):
    with pytest.raises(ValueError, match='needs loss = "squared"'):
        Linear(loss=loss).check("regression")


def test_learns_from_whether_a_value_is_missing():
    random = np.random.default_rng(4)
    labels = random.integers(2, size=500)
    stream = Stream("binary", np.where(labels, random.normal(size=500), np.nan)[:, None], labels)
    assert stream.skill(stream.play(Model(Linear(), "binary"))) == 1


def test_l1_gives_exact_zeros():
    stream, model = easy_stream("regression", 2000), Model(Linear(optimizer="ftrl", l1=40), "regression")
    stream.values = np.column_stack([stream.values, np.random.default_rng(4).normal(size=(2000, 20))])
    assert stream.skill(stream.play(model)) > 0.98
    assert np.flatnonzero(model.state.numbers[0, 0]).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("texts", [0, 1, 2])
def test_an_interaction_learns_what_neither_feature_says_alone(texts):
    bits = np.random.default_rng(4).integers(2, size=(1000, 3))
    stream = Stream("binary", WORDS[bits + np.array([0, 0, 2])], bits[:, 1] ^ bits[:, 2], texts=texts)
    assert stream.skill(stream.play(Model(Linear(interactions=(("x1", "x2"),)), "binary"))) == 1
    assert stream.skill(stream.play(Model(Linear(interactions=(("x0", "x2"),)), "binary"))) < 0.6


def test_an_interaction_of_numbers_is_one_more_column():
    stream = easy_stream("regression", 100)
    learner = Linear(optimizer="sgd", learning_rate=1e-3, scale=False)
    stream.values[:, 1:], stream.labels = np.nan, stream.values[:, 0] ** 2
    weights, expected = np.zeros(3), []
    for terms, label in zip(stream.values[:, :1] ** [0, 1, 2], stream.labels, strict=True):
        expected.append(weights @ terms)
        weights -= 1e-3 * (expected[-1] - label) * terms
    memos = stream.play(Model(replace(learner, interactions=(("x0", "x0"),)), "regression"))
    assert_allclose(memos[1:, MEMO_PREDICTION], expected[1:], rtol=1e-9)


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"l1": 1}, "l1 needs one of these optimizers: ftrl"),
        ({"optimizer": "sag", "interactions": (("a", "b"),)}, "interactions needs one of these optimizers: adagrad"),
        ({"optimizer": "ftl", "loss": "logistic"}, "needs one of these losses: squared, hinge"),
    ],
)
def test_refuses_a_setting_that_would_do_nothing(settings, cure):
    with pytest.raises(ValueError, match=cure):
        Linear(**settings).check("binary")
