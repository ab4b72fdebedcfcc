"""`ielm` against batch ridge regression on its own hidden layer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from learners.model import Model
from learners.recursive.ielm import ExtremeLearningMachine
from tests.learners.streams import CLASSES, Stream, easy_stream, with_bias


@pytest.mark.parametrize("task", CLASSES)
def test_holds_the_batch_ridge_solution(task):
    stream = easy_stream(task, 200)
    stream.labels[:3] = np.minimum([0, 1, 2], (CLASSES[task] or 3) - 1)
    stream.values[:50, 3] = np.nan
    model = Model(ExtremeLearningMachine(hidden=30, ridge=0.1, forgetting=1, scale=False), task)
    stream.play(model)

    hidden = with_bias(2 * expit(with_bias(np.nan_to_num(stream.values)) @ model.state.layer) - 1)
    targets = np.eye(CLASSES[task])[stream.labels.astype(int)] if CLASSES[task] else stream.labels[:, None]
    expected = np.linalg.solve(hidden.T @ hidden + 0.1 * np.eye(31), hidden.T @ targets)
    assert_allclose(model.state.fit.weights.T, expected, atol=1e-8)


def test_the_layer_follows_from_the_seed():
    models = [Model(ExtremeLearningMachine(hidden=30, seed=seed), "binary") for seed in (1, 1, 2)]
    for model, rows in zip(models, (1, 50, 50), strict=True):
        easy_stream("binary", rows).play(model)
    assert_array_equal(models[0].state.layer, models[1].state.layer)
    assert (models[0].state.layer != models[2].state.layer).all()


def test_learns_a_ring_untuned():
    values = np.random.default_rng(4).normal(size=(1500, 2))
    stream = Stream("binary", values * [1e-3, 50] + 7, np.abs(np.hypot(*values.T) - 1.2) < 0.45)
    assert stream.skill(stream.play(Model(ExtremeLearningMachine(), "binary"))) > 0.93
