"""`svd` against a dense SVD, on ratings that have structure to find."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from learners.model import Model
from learners.recursive.svd import IncrementalSvd
from learners.steps import MEMO_PREDICTION
from tests.learners.streams import Stream, tokens

USERS, ITEMS = 40, 30


def ratings(count=USERS * ITEMS, texts=0):
    """Each pair once, with biases and two tastes. The ids are numbers, or the last `texts` of them are strings."""
    random = np.random.default_rng(4)
    matrix = random.normal(size=(USERS, 2)) @ random.normal(size=(2, ITEMS)) + random.normal(3, 0.5, (USERS, 1))
    users, items = np.divmod(random.permutation(matrix.size)[:count], ITEMS)
    return Stream("regression", tokens(USERS)[np.column_stack([users, items])], matrix[users, items], texts)


def model_of(**settings):
    return Model(IncrementalSvd(**{"user": "x0", "item": "x1", "rank": 2} | settings), "regression")


def places(table, ids):
    return np.array([np.flatnonzero(table.ids == each).item() for each in ids])


@pytest.mark.parametrize("rank", [2, 20], ids=["sparse-solver", "dense-solver"])
def test_a_refresh_gives_the_truncated_svd_of_the_latest_ratings_in_the_window(rank):
    stream, model = ratings(800), model_of(refresh_every=800, window=500, rank=rank, scale=False)
    stream.values[-20:] = stream.values[-40:-20]
    stream.play(model)

    state, users, items = model.state, *map(places, model.state[:2], stream.values.T)
    centred = stream.labels - state.overall[0] - state.users.biases[users] - state.items.biases[items]
    (rows, row_of), (columns, column_of) = (np.unique(each, return_inverse=True) for each in (users, items))
    matrix = np.zeros((USERS, ITEMS))
    for at in range(300, 800):
        matrix[row_of[at], column_of[at]] = centred[at]
    left, values, right = np.linalg.svd(matrix)
    found = state.users.factors[rows] * state.singular_values @ state.items.factors[columns].T
    assert_allclose(found, left[:, :rank] * values[:rank] @ right[:rank], atol=1e-8)


@pytest.mark.parametrize("side", [0, 1], ids=["user", "item"])
def test_folding_in_a_row_of_the_matrix_gives_back_its_factors(side):
    # So much shrinkage, and ratings so light, keep the centring as it was.
    stream, model = ratings(800), model_of(refresh_every=800, shrinkage=1e9, scale=False)
    stream.play(model)
    own = stream.values[:, side] == stream.values[0, side]
    twin = Stream("regression", stream.values[own], stream.labels[own], weights=np.full(own.sum(), 1e-6))
    twin.values[:, side] = -1
    twin.play(model)
    original, folded = model.state[side].factors[places(model.state[side], [stream.values[0, side], -1])]
    assert_allclose(folded * 1e6, original, rtol=1e-5)


@pytest.mark.parametrize("texts", [0, 1, 2])
def test_the_factors_beat_the_biases_alone(texts):
    stream = ratings(texts=texts)
    assert stream.skill(stream.play(model_of(refresh_every=100)), last=200) > 0.75
    assert stream.skill(stream.play(model_of(refresh_every=100, item="absent")), last=200) < 0.3


def test_full_tables_go_on_learning_new_users():
    users = np.arange(3000) // 10
    stream = Stream("regression", np.column_stack([users, np.arange(3000) % 7]), users % 2)
    model = model_of(max_users=16, window=100, refresh_every=50, shrinkage=0.1)
    size = model.size_bytes
    errors = np.abs(stream.play(model)[:, MEMO_PREDICTION] - stream.labels).reshape(-1, 10)
    assert errors[-50:, 2:].mean() < 0.1
    assert set(model.state.users.ids) == set(range(284, 300))
    assert model.size_bytes < size + 1000


def test_one_pair_rated_again_and_again_stays_near_its_mean():
    stream = Stream("regression", np.ones((3000, 2)), np.random.default_rng(4).normal(3, 1, 3000))
    assert np.abs(stream.play(model_of())[100:, MEMO_PREDICTION] - 3).max() < 4


def test_says_which_of_its_features_no_event_has_had():
    ratings(5).play(model := model_of(item="film"))
    assert model.unmet_names == ["film"]


def test_refuses_one_feature_for_both():
    with pytest.raises(ValueError, match="two different features"):
        IncrementalSvd(user="id", item="id").check("regression")
