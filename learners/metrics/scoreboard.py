"""One model's total and rolling counts, from the predictions that its rows stored."""

import math
from typing import NamedTuple

import numpy as np

from learners.arrays import Ragged, Saved, load, save, span
from learners.compiled import Array, inner, kernel
from learners.metrics.tally import OUTCOME, Counts, Tally, allocate_tally, clear, count_outcome, read_counts
from learners.steps import ASSUME, CORRECT, LEARN, MEMO_PREDICTION, MEMO_PROBABILITIES, MEMO_SCORE, RETRACT

SLICES = 60
"""A window given as a duration moves in this many steps, so its memory does not depend on the traffic."""
_TOTAL = 0


class _State(NamedTuple):
    tally: Tally
    """The total, then a bucket per slice of time."""
    slices: Array
    """Which slice of time each of those buckets holds."""
    latest: Array
    """The ring of outcomes, where the window is a number of rows."""
    scored: Array
    """(1,)"""
    since_ms: Array
    """(1,): the window began then, so a correction of an older score is not its concern."""
    slice_ms: int


class Scoreboard:
    def __init__(self, task: str, window_rows: int | None, window_ms: int | None) -> None:
        self._task, self._window_rows, self._window_ms = task, window_rows or 0, window_ms or 0
        self._state = self._allocate(2 if task == "binary" else 0)

    def score(self, steps: Array, places: Array, memos: Ragged, baseline_memos: Ragged, classes: int) -> None:
        """`places` says, for each step, where its row lies in the memos."""
        if classes > self._classes:
            self._state = load(self._allocate(classes), save(self._state))
        _score(self._state, steps, places, memos, baseline_memos, np.zeros(1, OUTCOME))

    def total(self) -> list[Counts]:
        """The model's counts, then each baseline's on the same rows."""
        return read_counts(self._state.tally, np.array([_TOTAL]))

    def rolling(self, now_ms: int) -> list[Counts]:
        state = self._state
        if self._window_ms:
            return read_counts(state.tally, 1 + np.flatnonzero(state.slices > now_ms // state.slice_ms - SLICES))
        tally = allocate_tally(self._task, 1, self._classes)
        _count_all(tally, state.latest[: state.scored[0]])
        return read_counts(tally, np.array([0]))

    def save(self) -> Saved:
        return save(self._state)

    def load(self, saved: Saved) -> None:
        self._state = load(self._allocate(saved["tally"]["classes"].shape[2]), saved)

    def resize(self, window_rows: int | None, window_ms: int | None, now_ms: int) -> None:
        """Keep the totals, and start another window from empty."""
        totals = {name: array[: _TOTAL + 1] for name, array in save(self._state.tally).items()}
        self._window_rows, self._window_ms = window_rows or 0, window_ms or 0
        self.load({"tally": totals, "since_ms": np.array([now_ms + 1])})

    @property
    def _classes(self) -> int:
        return int(self._state.tally.classes.shape[2])

    def _allocate(self, classes: int) -> _State:
        slices = SLICES if self._window_ms else 0
        return _State(
            tally=allocate_tally(self._task, 1 + slices, classes),
            slices=np.full(slices, -SLICES, np.int64),
            latest=np.zeros(self._window_rows, OUTCOME),
            scored=np.zeros(1, np.int64),
            since_ms=np.zeros(1, np.int64),
            slice_ms=math.ceil(self._window_ms / SLICES),
        )


@kernel
def _score(state: _State, steps: Array, places: Array, memos: Ragged, baseline_memos: Ragged, room: Array) -> None:
    outcome = room[0]
    for at, step in enumerate(steps):
        kind = step["kind"]
        if kind not in (LEARN, ASSUME, RETRACT, CORRECT):
            continue
        memo = memos.items[span(memos, places[at])]
        if len(memo) == 0 or math.isnan(memo[MEMO_PREDICTION]):
            continue
        baselines = baseline_memos.items[span(baseline_memos, places[at])]
        outcome["row"], outcome["time"], outcome["label"] = step["row"], step["time"], step["label"]
        guesses = outcome["guesses"]
        guesses[0], guesses[1], guesses[2] = memo[MEMO_PREDICTION], baselines[0], baselines[1]
        outcome["probability"] = memo[MEMO_SCORE]
        if len(memo) > MEMO_PROBABILITIES:
            place = MEMO_PROBABILITIES + int(step["label"])
            outcome["probability"] = memo[place] if place < len(memo) else 0.0
        sign = -1 if kind == RETRACT else 1
        count_outcome(state.tally, _TOTAL, outcome, sign)
        if step["time"] < state.since_ms[0]:
            continue
        if state.slice_ms:
            _count_in_slice(state, outcome, sign)
        elif kind == CORRECT:
            _amend_latest(state, outcome)
        elif kind != RETRACT:
            state.latest[state.scored[0] % len(state.latest)] = outcome
            state.scored[0] += 1


@inner
def _count_in_slice(state: _State, outcome: np.void, sign: int) -> None:
    wanted = outcome["time"] // state.slice_ms
    place = wanted % SLICES
    if wanted > state.slices[place]:
        state.slices[place] = wanted
        clear(state.tally, 1 + place)
    if wanted == state.slices[place]:
        count_outcome(state.tally, 1 + place, outcome, sign)


@inner
def _amend_latest(state: _State, outcome: np.void) -> None:
    size = len(state.latest)
    low, high = max(state.scored[0] - size, 0), state.scored[0]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if state.latest[middle % size]["time"] < outcome["time"] else (low, middle)
    while low < state.scored[0] and state.latest[low % size]["time"] == outcome["time"]:
        if state.latest[low % size]["row"] == outcome["row"]:
            state.latest[low % size] = outcome
            return
        low += 1


@kernel
def _count_all(tally: Tally, outcomes: Array) -> None:
    for outcome in outcomes:
        count_outcome(tally, 0, outcome, 1)
