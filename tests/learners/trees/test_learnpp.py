import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from learners.model import Model
from learners.steps import MEMO_PREDICTION, PREDICT
from learners.trees.learnpp import LearnPlusPlus
from learners.trees.nodes import descend
from tests.learners.streams import Stream
from tests.learners.trees.problems import accuracy_late_in_each_concept, drifting_quadrants, rings


def guesses(tree, vectors):
    return np.array([tree[descend(tree, vector)]["number"] for vector in vectors])


def test_voting_weights_follow_the_papers_recurrence():
    stream, model = rings(300), Model(LearnPlusPlus(chunk=300, trees=4, draws=0.5, scale=False), "multiclass")
    stream.play(model)
    labels, distribution, votes, says = model.state.chunk.labels, np.full(300, 1 / 300), np.zeros((300, 3)), []
    for tree in model.state.nodes[0]:
        guessed = guesses(tree, stream.values)
        error = distribution[guessed != labels].sum()
        says.append(np.log((1 - error) / error))
        votes[np.arange(300), guessed] += says[-1]
        right = votes.argmax(axis=1) == labels
        composite_error = distribution[~right].sum()
        distribution[right] *= min(composite_error / (1 - composite_error), 1)
        distribution /= distribution.sum()
    assert_allclose(model.state.says[0], says)


def test_the_next_tree_is_drawn_toward_the_errors():
    stream, model = rings(500), Model(LearnPlusPlus(trees=2, draws=0.3, scale=False), "multiclass")
    stream.play(model)
    first, second = (guesses(tree, stream.values) == model.state.chunk.labels for tree in model.state.nodes[0])
    assert (~first).sum() > 40
    assert second[~first].mean() > max(0.75, second[first].mean())


def test_chunks_that_lack_classes_vote_for_the_right_ones():
    random = np.random.default_rng(0)
    pairs = [[0, 1], [2, 3], [1, 3], [0, 2], [0, 3], [1, 2]]
    labels = np.concatenate([np.tile(pair, 50) for pair in pairs])
    stream = Stream("multiclass", 10 * np.eye(4)[labels] + random.normal(size=(600, 4)), labels)
    model = Model(LearnPlusPlus(chunk=100, scale=False), stream.task)
    stream.play(model)
    for trees, pair in zip(model.state.nodes, pairs, strict=False):
        assert set(guesses(trees[0], stream.values)) == set(pair)
    steps = stream.steps()
    assert_array_equal(stream.play(model, steps[steps["kind"] == PREDICT])[:, MEMO_PREDICTION], labels)


def test_still_votes_when_every_tree_errs_on_most_rows():
    labels = np.tile([1, 2, 3, 4, 0, 0, 0, 5], 100)
    stream = Stream("multiclass", np.ones((800, 1)), labels)
    assert not stream.play(Model(LearnPlusPlus(chunk=200), stream.task))[200:, MEMO_PREDICTION].any()


def test_a_full_ensemble_keeps_following_drift():
    stream = drifting_quadrants(concepts=5, rows=3000)
    memos = stream.play(Model(LearnPlusPlus(max_chunks=4), stream.task))
    assert accuracy_late_in_each_concept(stream, memos, 5).min() > 0.8
