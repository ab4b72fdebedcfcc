"""Ratings from a truncated SVD of the centred matrix, with folding-in between refreshes (Sarwar et al. 2002).

A user's row c has the factors c·V·S⁻¹, and an item's column p has pᵀ·U·S⁻¹. Both are sums over ratings, so each rating
is folded in as it comes, for known users and items as for new ones. Departures: the matrix is centred by a running mean
and by shrunken biases of users and items (Koren 2008), not by item means alone; a user's bias follows their latest
ratings; the matrix holds only the last `window` ratings; a repeated rating waits for the next refresh; and a prediction
leaves out the product of the two fold-ins, which a small singular value would blow up.
"""

from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from learners.compiled import Array, inner
from learners.contract import Example, Learner, Shape, learns, name_key, pauses, predicts
from learners.randomness import scrambled
from learners.recursive.roster import ABSENT, Roster, enrol, find, roster
from learners.scaling import HORIZON

_RATING = np.dtype([("user", "<i4"), ("item", "<i4"), ("number", "<i8"), ("value", "<f8"), ("weight", "<f8")])
_MEAN, _WEIGHT = range(2)
_FIRST_REFRESH = 64
_NEGLIGIBLE = 1e-6
"""A singular value this far below the largest is rounding, and dividing by it would blow up a fold-in."""

_Size = Annotated[int, Meta(ge=16, le=2**30)]
_Rows = Annotated[float, Meta(ge=0, le=1e9)]


class FactorState(NamedTuple):
    users: Roster
    items: Roster
    singular_values: Array
    """(rank,)"""
    ratings: Array
    """(window,) a ring."""
    recent_pairs: Array
    """(window,) a hash table in which a collision overwrites."""
    seen: Array
    """(1,)"""
    overall: Array
    """The mean rating, and the weight behind it."""
    refresh_every: int
    shrinkage: float
    user_fading: float


class IncrementalSvd(Learner, frozen=True):
    user: str = "user"
    item: str = "item"
    rank: Annotated[int, Meta(ge=1, le=1000)] = 10
    refresh_every: Annotated[int, Meta(ge=1, le=2**62)] = 5000
    shrinkage: _Rows = 3.0
    """A bias starts with this many ratings of zero."""
    user_memory: Annotated[float, Meta(ge=1, le=1e18)] = 20
    window: _Size = 250_000
    max_users: _Size = 32_768
    max_items: _Size = 32_768

    tasks = ("regression",)
    tunable = ("refresh_every", "shrinkage", "user_memory")

    def check(self, task: str) -> None:
        super().check(task)
        if self.user == self.item:
            raise ValueError("user and item must name two different features")

    def feature_names(self) -> tuple[str, ...]:
        return self.user, self.item

    def allocate(self, shape: Shape) -> FactorState:
        return FactorState(
            users=roster(self.max_users, self.rank, name_key(self.user)),
            items=roster(self.max_items, self.rank, name_key(self.item)),
            singular_values=np.zeros(self.rank),
            ratings=np.zeros(self.window, _RATING),
            recent_pairs=np.zeros(self.window, np.int64),
            seen=np.zeros(1, np.int64),
            overall=np.zeros(2),
            refresh_every=self.refresh_every,
            shrinkage=float(self.shrinkage),
            user_fading=1 - 1 / self.user_memory,
        )

    def heavy_step(self, state: FactorState) -> None:
        users, items, ratings = state.users, state.items, _standing_ratings(state)
        centred = (
            ratings["value"] - state.overall[_MEAN] - users.biases[ratings["user"]] - items.biases[ratings["item"]]
        )
        user_places, rows = np.unique(ratings["user"], return_inverse=True)
        item_places, columns = np.unique(ratings["item"], return_inverse=True)
        if not centred.any():
            return
        left, values, right = _truncated_svd(rows, columns, centred * np.minimum(ratings["weight"], 1), self.rank)
        state.singular_values[:] = np.pad(values, (0, self.rank - len(values)))
        for table, places, vectors in ((users, user_places, left), (items, item_places, right)):
            table.basis[:] = 0
            table.basis[places, : len(values)] = vectors
            table.factors[:] = table.basis


def _standing_ratings(state: FactorState) -> Array:
    """The latest rating of each pair whose user and item still hold their places."""
    ratings = np.roll(state.ratings, -state.seen[0])[::-1][: state.seen[0]]
    ratings = ratings[(ratings["user"] != ABSENT) & (ratings["item"] != ABSENT)]
    since = np.maximum(state.users.first_seen[ratings["user"]], state.items.first_seen[ratings["item"]])
    ratings = ratings[ratings["number"] >= since]
    pairs = ratings["user"].astype(np.int64) * len(state.items.ids) + ratings["item"]
    return np.take(ratings, np.unique(pairs, return_index=True)[1])


def _truncated_svd(rows: Array, columns: Array, values: Array, rank: int) -> tuple[Array, Array, Array]:
    # scipy takes long to import, and most configurations never need it.
    from scipy.sparse import csr_array
    from scipy.sparse.linalg import svds

    size = np.abs(values).max() or 1.0
    matrix = csr_array((values / size, (rows, columns)))
    if min(matrix.shape) <= 2 * rank + 1 or not values.any():
        left, singular, right = np.linalg.svd(matrix.toarray(), full_matrices=False)
    else:
        left, singular, right = svds(matrix, rank, random_state=0)
    kept = np.argsort(-singular, kind="stable")[:rank]
    kept = kept[singular[kept] > _NEGLIGIBLE * singular.max()]
    return left[:, kept], singular[kept] * size, right[kept].T


@pauses(FactorState)
def needs_refresh(state: FactorState) -> bool:
    """On schedule and, before the first time, whenever the ratings have doubled."""
    count = state.seen[0]
    doubled = _FIRST_REFRESH <= count < state.refresh_every and count & (count - 1) == 0
    return bool(doubled or count % state.refresh_every == 0)


@predicts(FactorState)
def predict(state: FactorState, example: Example, outputs: Array) -> None:
    user, item = find(state.users, example), find(state.items, example)
    outputs[0] = _baseline(state, user, item)
    if user != ABSENT and item != ABSENT:
        for factor, value in enumerate(state.singular_values):
            left, right = state.users.basis[user, factor], state.items.basis[item, factor]
            folded = state.users.factors[user, factor] * right + left * state.items.factors[item, factor]
            outputs[0] += value * (folded - left * right)


@learns(FactorState)
def learn(state: FactorState, example: Example, label: float, weight: float) -> None:
    rating = state.ratings[state.seen[0] % len(state.ratings)]
    state.seen[0] += 1
    user, item = enrol(state.users, example, state.seen[0]), enrol(state.items, example, state.seen[0])
    rating["user"], rating["item"], rating["number"] = user, item, state.seen[0]
    rating["value"], rating["weight"] = label, weight

    state.overall[_WEIGHT] = (1 - 1 / HORIZON) * state.overall[_WEIGHT] + weight
    state.overall[_MEAN] += weight / state.overall[_WEIGHT] * (label - state.overall[_MEAN])
    _move_bias(state.users, user, label - _baseline(state, user, item), weight, state.user_fading, state.shrinkage)
    _move_bias(state.items, item, label - _baseline(state, user, item), weight, 1 - 1 / HORIZON, state.shrinkage)
    if user != ABSENT and item != ABSENT and not _is_repeat(state, user, item):
        centred = (label - _baseline(state, user, item)) * min(weight, 1.0)
        _fold_in(state.users.factors[user], centred, state.items.basis[item], state.singular_values)
        _fold_in(state.items.factors[item], centred, state.users.basis[user], state.singular_values)


@inner
def _is_repeat(state: FactorState, user: int, item: int) -> bool:
    pair = scrambled(np.uint64(state.users.first_seen[user]) << np.uint64(32) ^ np.uint64(state.items.first_seen[item]))
    slot = pair % len(state.recent_pairs)
    known, state.recent_pairs[slot] = state.recent_pairs[slot] == pair, pair
    return bool(known)


@inner
def _baseline(state: FactorState, user: int, item: int) -> float:
    user_bias = state.users.biases[user] if user != ABSENT else 0.0
    item_bias = state.items.biases[item] if item != ABSENT else 0.0
    return float(state.overall[_MEAN] + user_bias + item_bias)


@inner
def _move_bias(table: Roster, place: int, error: float, weight: float, fading: float, shrinkage: float) -> None:
    if place != ABSENT:
        table.weights[place] = fading * table.weights[place] + weight
        table.biases[place] += weight / (table.weights[place] + shrinkage) * error


@inner
def _fold_in(factors: Array, centred: float, basis: Array, singular_values: Array) -> None:
    for factor, value in enumerate(singular_values):
        if value:
            factors[factor] += centred * basis[factor] / value
