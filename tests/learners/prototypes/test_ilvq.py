import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import expit

from learners.model import Model
from learners.prototypes.ilvq import IncrementalLvq
from learners.steps import MEMO_PREDICTION
from tests.learners.streams import Stream
from tests.learners.trees.problems import accuracy_late_in_each_concept, drifting_quadrants, rings

PLAIN = {"metric": "euclidean", "scale": False}


def trained(stream, **settings):
    model = Model(IncrementalLvq(**settings), stream.task)
    memos = stream.play(model)
    return model.state, memos


def window_cost(stream, chosen):
    distances = cdist(stream.values, stream.values[chosen], "sqeuclidean")
    same = stream.labels[:, None] == stream.labels[chosen]
    own, rival = np.where(same, distances, np.inf).min(axis=1), np.where(same, np.inf, distances).min(axis=1)
    return expit(IncrementalLvq().steepness * (own - rival) / (own + rival)).sum()


def test_an_example_attracts_its_own_prototype_and_repels_the_rival():
    stream = Stream("binary", np.array([[0.0, 0], [2, 0], [1, 1]]), np.array([0, 1, 0]))
    state, _ = trained(stream, learning_rate=0.1, steepness=4, **PLAIN)
    assert_allclose(state.prototypes.vectors[:2], [[0.1, 0.1], [2.1, -0.1]])


def test_inserts_the_example_that_lowers_the_cost_most_after_enough_errors():
    stream = rings(200)
    stream.labels[:3] = range(3)
    wrong = cdist(stream.values, stream.values[:3]).argmin(axis=1) != stream.labels
    rows = np.flatnonzero(wrong)[39] + 1
    before, window = (Stream(stream.task, stream.values[:end], stream.labels[:end]) for end in (rows - 1, rows))
    settings = {"learning_rate": 0, "insert_after": 40, "insertions": 1, "candidates": 200, **PLAIN}
    best = min(range(rows), key=lambda row: window_cost(window, [0, 1, 2, row]))
    assert trained(before, **settings)[0].prototypes.added == 3
    assert_allclose(trained(window, **settings)[0].prototypes.vectors[3], stream.values[best])


def test_the_window_knows_its_nearest_prototypes_after_replacements():
    state, _ = trained(rings(1000), learning_rate=0, max_prototypes=20, window=100, **PLAIN)
    distances = cdist(state.window.vectors, state.prototypes.vectors)
    same, rows = state.window.labels[:, None] == state.prototypes.labels, np.arange(100)
    assert state.prototypes.added > 100
    assert_allclose(distances[rows, state.nearest.own], np.where(same, distances, np.inf).min(axis=1))
    assert_allclose(distances[rows, state.nearest.rival], np.where(same, np.inf, distances).min(axis=1))


@pytest.mark.parametrize(("metric", "worse", "rotated"), [("diagonal", "euclidean", 0), ("matrix", "diagonal", 1)])
def test_a_learned_metric_finds_the_directions_that_matter(metric, worse, rotated):
    stream, random = rings(4000), np.random.default_rng(1)
    stream.values = np.column_stack([stream.values, random.normal(size=(4000, 8))])
    if rotated:
        stream.values = stream.values @ np.linalg.qr(random.normal(size=(12, 12)))[0]
    skills = [stream.skill(trained(stream, metric=name)[1], last=1000) for name in (metric, worse)]
    assert skills[0] > max(0.8, skills[1] + 0.1)


def test_equal_examples_get_their_usual_label():
    random = np.random.default_rng(0)
    kinds = random.integers(2, size=2000)
    stream = Stream("binary", np.eye(2)[kinds], kinds ^ (random.random(2000) < 0.2))
    assert np.mean(trained(stream, scale=False)[1][-500:, MEMO_PREDICTION] == kinds[-500:]) > 0.95


@pytest.mark.parametrize("metric", ["euclidean", "diagonal", "matrix"])
def test_a_full_codebook_keeps_following_drift(metric):
    stream = drifting_quadrants(concepts=5, rows=6000)
    state, memos = trained(stream, metric=metric, max_prototypes=100, window=200)
    assert state.prototypes.added > 1000
    assert accuracy_late_in_each_concept(stream, memos, 5).min() > 0.75
