import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression

from learners.blend.auto import Auto
from learners.blend.clocks import _RECORDS
from learners.blend.curves import Curves
from learners.blend.forest import Forest
from learners.blend.neighbours import Neighbours
from learners.blend.network import Network
from learners.blend.stack import Lesson, allocate_stack, improve
from learners.model import Model
from learners.steps import CORRECT, LEARN, MEMO_PREDICTION, MEMO_SCORE, RETRACT
from tests.learners.streams import Stream, easy_stream
from tests.learners.trees.problems import rings


@pytest.mark.parametrize("learner", [Forest(), Network()], ids=["extra_trees", "network"])
def test_is_about_as_good_as_batch_extra_trees(learner):
    stream = rings(4000)
    batch = ExtraTreesClassifier(32, random_state=0).fit(stream.values[:3000], stream.labels[:3000])
    expected = batch.score(stream.values[3000:], stream.labels[3000:])
    assert stream.skill(stream.play(Model(learner, stream.task)), 1000) > expected - 0.02


def test_one_neighbour_is_the_nearest_by_brute_force():
    stream, model = rings(1200), Model(Neighbours(neighbours=1), "multiclass")
    steps = stream.steps()
    stream.play(model, steps[:2000])
    predictions = stream.play(model, steps[2000::2])[:, MEMO_PREDICTION]
    apart = np.abs(stream.values[1000:, None] - stream.values[:1000]) / stream.values[:1000].std(axis=0)
    assert np.mean(predictions == stream.labels[(apart / (apart + 2)).sum(axis=2).argmin(axis=1)]) > 0.99


@pytest.mark.parametrize(("rows", "columns"), [(40, 2), (1500, 3)])
def test_the_vote_is_that_of_a_brute_force_search(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows + 100, columns))
    stream, model = Stream("binary", values, values.sum(axis=1) > 0), Model(Neighbours(), "binary")
    steps = stream.steps()
    stream.play(model, steps[: 2 * rows])
    model.state.trust[:] = 1
    scores = stream.play(model, steps[2 * rows :: 2])[:, MEMO_SCORE]
    apart = np.abs(values[rows:, None] - values[:rows]) * model.state.scales[:, 1]
    distances = (apart / (apart + 1)).sum(axis=2)
    votes = np.maximum(1 - distances / np.sort(distances)[:, [20]], 0) ** 3
    assert_allclose(scores, votes @ stream.labels[:rows] / votes.sum(axis=1), atol=0.01)


def test_the_memory_keeps_a_rare_class_and_otherwise_the_latest():
    stream, model = easy_stream("binary", 3000), Model(Forest(trees=1, memory=200), "binary")
    stream.labels[20:] = 0
    stream.values[20:] = stream.values[np.argmin(stream.labels)]
    stream.play(model)
    memory = model.state.memory
    assert memory.labels.sum() == stream.labels.sum() > 0
    assert np.count_nonzero(memory.times >= 2800) >= 180


def test_a_correction_replaces_the_remembered_label():
    stream, model = easy_stream("binary", 100), Model(Neighbours(), "binary")
    stream.play(model)
    steps = np.repeat(stream.steps()[stream.steps()["kind"] == LEARN][50], 2)
    steps["kind"], steps["label"][1] = [RETRACT, CORRECT], 1 - stream.labels[50]
    stream.play(model, steps)
    stream.labels[50] = 1 - stream.labels[50]
    assert model.state.memory.labels[:101].tolist() == [*stream.labels, 0]


def test_a_stack_reaches_the_batch_weights_that_are_not_negative():
    random = np.random.default_rng(0)
    said = random.normal(size=(3000, 3))
    labels = said @ [0.8, 0.3, -0.5] + random.normal(0, 0.1, 3000)
    stack = allocate_stack(3, 0, logistic=False, memory=50_000)
    for row, label in zip(said, labels, strict=True):
        improve(stack, row[:, None], Lesson(label, 1.0, 0.0, 0.0))
    assert_allclose(stack.weights, LinearRegression(positive=True).fit(said, labels).coef_, atol=0.02)


def test_curves_learn_a_bend_and_keep_it_when_the_level_moves():
    values = np.random.default_rng(0).normal(size=(9000, 2))
    stream, model = Stream("binary", values.copy(), np.abs(values[:, 0]) > 0.7), Model(Curves(), "binary")
    stream.values[6000:, 0] += 2
    memos = stream.play(model, stream.steps()[:12_000])
    assert np.mean(memos[-500:, MEMO_PREDICTION] == stream.labels[5500:6000]) > 0.95
    stream.weights[6000:] = 1e-9  # The levels follow, and the curves stay as they are.
    assert stream.skill(stream.play(model, stream.steps()[12_000:])) > 0.85


def test_only_a_column_that_keeps_rising_is_a_clock():
    random, rows = np.random.default_rng(0), np.arange(2000.0)
    jittered, weekday, fell_back = rows + random.normal(0, 5, 2000), rows // 10 % 7, rows % 1990
    values = np.column_stack([rows, jittered, rows // 50, random.normal(size=2000), weekday, fell_back])
    stream, model = Stream("binary", values, rows % 2), Model(Auto(), "binary")
    stream.play(model)
    assert (model.state.clocks.records >= _RECORDS).tolist() == [True] * 3 + [False] * 3
