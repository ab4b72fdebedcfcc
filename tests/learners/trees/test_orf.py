import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import ExtraTreesClassifier

from learners.model import Model
from learners.steps import MEMO_PREDICTION
from learners.trees.nodes import descend
from learners.trees.orf import OnlineRandomForest
from tests.learners.streams import Stream, easy_stream
from tests.learners.trees.problems import accuracy_late_in_each_concept, drifting_quadrants, rings


def trained(stream, **settings):
    model = Model(OnlineRandomForest(**settings), stream.task)
    return model, stream.play(model)


def test_is_near_a_batch_forest_of_extra_trees():
    stream = rings(5000)
    memos = stream.play(Model(OnlineRandomForest(), stream.task), stream.steps()[np.r_[:8000, 8000:10000:2]])
    batch = ExtraTreesClassifier(20, random_state=0).fit(stream.values[:4000], stream.labels[:4000])
    assert stream.skill(memos, last=1000) > batch.score(stream.values[4000:], stream.labels[4000:]) - 0.02 > 0.9


def test_rescaling_a_feature_changes_nothing_even_without_scaling():
    stream = rings(2000)
    _, expected = trained(stream, scale=False)
    stream.values = stream.values * [1e-9, 3e7, 1, 0.1] + [0, 0, 100, -5]
    assert_array_equal(trained(stream, scale=False)[1], expected)


def test_each_leaf_counts_the_bagged_examples_that_reach_it():
    stream = rings(600)
    stream.weights = np.random.default_rng(1).uniform(0.5, 2, 600)
    state = trained(stream, trees=3, scale=False, discard_rate=0)[0].state
    expected = np.zeros(state.counts.shape)
    for tree, nodes in enumerate(state.nodes):
        numbers = [nodes[descend(nodes, vector)]["number"] for vector in stream.values]
        np.add.at(expected[tree], (numbers, state.window.labels[:600]), state.copies[:600, tree] * stream.weights)
    assert state.trees["splits"].min() > 10
    assert_allclose(state.counts, expected, rtol=1e-5)


@pytest.mark.parametrize("mean", [1, 6])
def test_bagging_is_poisson(mean):
    copies = trained(easy_stream("binary"), bagging=mean)[0].state.copies[:1000]
    assert (copies.mean(), copies.var()) == pytest.approx((mean, mean), rel=0.05)


@pytest.mark.parametrize(("rows", "min_gain", "splits"), [(49, 0.1, 0), (50, 0.1, 1), (500, 0.5, 0)])
def test_a_leaf_splits_only_with_enough_examples_and_gain(rows, min_gain, splits):
    labels = np.arange(rows) % 2
    model, _ = trained(Stream("binary", labels[:, None] * 1.0, labels), min_samples=50, min_gain=min_gain, bagging=20)
    assert (model.state.trees["splits"] == splits).all()


def test_learns_from_a_value_being_missing():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=1000)
    stream = Stream("binary", np.where(labels, np.nan, random.normal(size=1000))[:, None], labels)
    assert stream.skill(trained(stream)[1]) == 1


def test_full_trees_keep_following_drift():
    stream = drifting_quadrants(concepts=5, rows=6000)
    _, memos = trained(stream, max_leaves=100, window=1000, discard_rate=0)
    assert accuracy_late_in_each_concept(stream, memos, 5).min() > 0.8


def test_discarding_trees_speeds_recovery():
    stream = drifting_quadrants(concepts=2, rows=5000)
    never, default = (trained(stream, **settings)[1][7000:, MEMO_PREDICTION] for settings in ({"discard_rate": 0}, {}))
    assert np.mean(default == stream.labels[7000:]) > np.mean(never == stream.labels[7000:]) + 0.1
