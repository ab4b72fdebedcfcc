"""`linear` against its update rules, written out on dense vectors."""

from itertools import product

import numpy as np
import pytest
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
        self.squares = np.zeros_like(self.weights)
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

        rate = learner.learning_rate * self.rows**-learner.decay
        if (learner.loss, learner.optimizer) == ("squared", "sgd"):
            rate = min(rate, 1 / (weight * terms @ terms))
        for output in range(self.classes in (1, 2), len(margins)):
            if slopes[output] == 0 and not learner.l2:
                continue
            gradient, rates = weight * slopes[output] * terms, np.full(len(terms), rate)
            rates[1 : -len(WORDS)] /= np.sqrt(max(numbers, 1))
            if learner.optimizer == "adagrad":
                self.squares[output, touched] = (self.fading * self.squares[output] + gradient**2)[touched]
                rates /= np.sqrt(1 + self.squares[output])
            stepped = (self.weights[output] - rates * gradient) / (1 + rates * learner.l2)
            self.weights[output, touched] = stepped[touched]

    def calibrate(self, margins, indicator):
        logits = np.exp(self.log_slope) * margins
        gradient = (softmax(logits) - indicator) @ logits
        self.slope_squares = self.fading * self.slope_squares + gradient**2
        self.log_slope = np.clip(self.log_slope - 0.2 * gradient / np.sqrt(1 + self.slope_squares), -4, 4)


@pytest.mark.parametrize("optimizer", ["sgd", "adagrad"])
@pytest.mark.parametrize(
    ("task", "loss"),
    [*product(["binary", "multiclass"], ["logistic", "hinge", "squared"]), ("regression", "squared")],
)
@pytest.mark.parametrize("changes", [{"memory": 0}, {"memory": 20, "decay": 0.5, "l2": 0.01}], ids=["plain", "tuned"])
def test_follows_its_update_rule(task, loss, optimizer, changes):
    random, easy = np.random.default_rng(4), easy_stream(task, 200)
    easy.values[1:, 2:][random.random((199, 2)) < 0.3] = np.nan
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
