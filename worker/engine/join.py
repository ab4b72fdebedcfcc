"""Joining events with their labels (rules 6 and 7): merged records in, an ordered list of steps out."""

import math
from typing import Any, NamedTuple

import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, inner, kernel
from learners.steps import ASSUME, CLAIM, CONFIRM, CORRECT, HOLD, LEARN, PARK, PREDICT, RETRACT, SKIP, STEP
from worker.engine.index import entry_of, look_ahead, tags_of
from worker.engine.merge import FEATURES, Merged
from worker.engine.row_state import apply_step
from worker.engine.rows import NO_ROW, Rows, RowTable, find, place_of
from worker.engine.silence import SILENCE_FIELDS, hear, is_silent
from worker.engine.tape import put_row

NEVER = 2**62
MOST_TIMEOUTS = 50_000
"""Roughly how many rows may time out in one batch, which bounds the size of a transaction."""

ACCEPTED, BAD, DUPLICATE, CONFLICT, PARKED = range(5)
"""What became of a record."""

COUNTERS = [
    "matched",
    "early_labels",
    "waiting_labels",
    "unmatched_labels",
    "replaced_labels",
    "duplicate_labels",
    "duplicate_events",
    "conflicting_events",
    "unlabelled",
    "defaulted",
    "silenced",
    "corrections",
]
_ONLY_COUNTED = ~np.isin(np.arange(256), (HOLD, PARK))
"""By kind: the rows of which no more is asked when their time runs out, where there is no default label."""
_CURSORS = ["now", "end", "next_timeout", "alive_from", "doubted_before"]
_STATE = np.dtype(
    [(name, "i8") for name in [*COUNTERS, "predicted", "labelled", "delay_max_ms", *_CURSORS, *SILENCE_FIELDS]]
    + [("delay_sum_ms", "f8")]
)


class Batch(NamedTuple):
    """Decoded records. `verdicts` is in merged order, and comes with the bad ones marked."""

    event_ids: Ragged
    features: Ragged
    label_ids: Ragged
    labels: Array
    weights: Array
    verdicts: Array


class Joined(NamedTuple):
    steps: Array
    orphans: Array
    """(n, 2): the row of each label that expired without its event, and the merged position before which it did."""


class _Work(NamedTuple):
    states: Array
    table: RowTable
    steps: Array
    orphans: Array
    written: Array
    """How many steps, and how many orphans."""
    timeouts_end: int
    expiries_end: int
    old_end: int
    """From each of the other two up to here, rows are out of this batch's reach in time, and may not be in memory."""
    timeout: int
    life: int
    default: float
    complete_at: int


class Join:
    def __init__(self, rows: Rows, timeout_ms: int, life_ms: int) -> None:
        self.default = math.nan
        """The default label's number, or NaN."""
        self._rows, self._timeout_ms, self._life_ms = rows, timeout_ms, life_ms
        self._states = np.zeros(1, _STATE)
        self._complete_at = NEVER

    def __getitem__(self, field: str) -> int:
        return int(self._states[field][0])

    def save(self) -> dict[str, float]:
        return dict(zip(_STATE.names or (), self._states[0].item(), strict=True))

    def load(self, saved: dict[str, float]) -> None:
        self._states[0] = tuple(saved.get(name, 0) for name in _STATE.names or ())

    def declare_complete(self) -> None:
        """No label is still to come, as at the end of a file: the quiet from here on is not silence."""
        self._complete_at = self["now"]

    def doubt(self, before_ms: int) -> None:
        """The labels of rows admitted before then may never come here, so their absence is no evidence."""
        self._states["doubted_before"] = max(self["doubted_before"], before_ms)

    def deadline_ms(self, skipping: int = 0) -> int:
        """The first stream time at which more than `skipping` rows have timed out, or more than that have expired."""
        waits = ((self["next_timeout"] + skipping, self._timeout_ms), (self["alive_from"] + skipping, self._life_ms))
        return min((self._rows.admitted(row) + wait + 1 for row, wait in waits if row < self._rows.end), default=NEVER)

    def run(self, merged: Merged, batch: Batch, judged_on_expiry: bool) -> Joined:
        """Leaves the rows that it needed from disk borrowed, and those that expire if they are to be judged."""
        rows, records = self._rows, len(merged.sides)
        ends = [rows.admitted_before(merged.now_ms - wait) for wait in (self._timeout_ms, self._life_ms)]
        due, expiring = np.arange(self["next_timeout"], ends[0]), np.arange(self["alive_from"], ends[1])
        tags = (tags_of(batch.event_ids), tags_of(batch.label_ids))
        outlined = None if judged_on_expiry or not math.isnan(self.default) else _ONLY_COUNTED
        rows.borrow(np.concatenate([due, expiring]), np.concatenate(tags), outlined)
        steps = np.empty(4 * records + len(due), STEP)
        orphans = np.empty((len(expiring) + len(batch.labels), 2), np.int64)
        id_bytes, written = len(batch.event_ids.items) + len(batch.label_ids.items), np.zeros(2, np.int64)
        table = rows.with_room(records, id_bytes, len(batch.features.items))
        rules = (self._timeout_ms, self._life_ms, self.default, self._complete_at)
        work = _Work(self._states, table, steps, orphans, written, ends[0], ends[1], rows.end, *rules)
        _join(work, batch, tags, merged.sides, merged.times, merged.now_ms)
        rows.keep(self["end"])
        return Joined(steps[: written[0]], orphans[: written[1]])


@kernel
def _join(work: _Work, batch: Batch, tags: tuple[Array, Array], sides: Array, times: Array, now: int) -> None:
    events = labels = 0
    for at in range(len(sides) + 1):
        _advance(work, times[at] if at < len(sides) else now, at)
        if at == len(sides):
            break
        if sides[at] == FEATURES:
            look_ahead(work.table.slots, tags[0], events)
            if batch.verdicts[at] != BAD:
                id_text = batch.event_ids.items[span(batch.event_ids, events)]
                entries = batch.features.items[span(batch.features, events)]
                batch.verdicts[at] = _on_event(work, id_text, tags[0][events], entries)
            events += 1
        else:
            look_ahead(work.table.slots, tags[1], labels)
            if batch.verdicts[at] != BAD:
                id_text = batch.label_ids.items[span(batch.label_ids, labels)]
                batch.verdicts[at] = _on_label(
                    work, id_text, tags[1][labels], batch.labels[labels], batch.weights[labels]
                )
            labels += 1


@inner
def _advance(work: _Work, now: int, position: int) -> None:
    """Time out, and then expire, the rows whose time has run out before `now`."""
    state = work.states[0]
    while _admitted_before(work, state["next_timeout"], work.timeouts_end, now - work.timeout):
        _time_out(work, state["next_timeout"])
        state["next_timeout"] += 1
    while _admitted_before(work, state["alive_from"], work.expiries_end, now - work.life):
        kind = _row(work, state["alive_from"])["kind"]
        if kind == PREDICT:
            state["unlabelled"] += 1
        elif kind == PARK:
            work.orphans[work.written[1], 0], work.orphans[work.written[1], 1] = state["alive_from"], position
            work.written[1] += 1
            state["unmatched_labels"] += 1
            state["waiting_labels"] -= 1
        state["alive_from"] += 1
    state["now"] = now


@inner
def _admitted_before(work: _Work, number: int, end: int, time: int) -> bool:
    if end <= number < work.old_end or number == work.states[0]["end"]:
        return False
    return bool(_row(work, number)["admitted"] < time)


@inner
def _row(work: _Work, number: int) -> Any:
    return work.table.states[place_of(work.table, number)]


@inner
def _time_out(work: _Work, number: int) -> None:
    state, row = work.states[0], _row(work, number)
    if row["kind"] != HOLD and (row["kind"] != PREDICT or math.isnan(work.default)):
        return
    time = max(row["admitted"] + work.timeout, state["now"])
    if row["admitted"] < state["doubted_before"] or is_silent(state, min(time, work.complete_at), work.timeout):
        state["silenced"] += 1
        _step(work, SKIP, number, time, row["label"], row["weight"])
    elif row["kind"] == HOLD:
        state["labelled"] += 1
        _step(work, LEARN, number, time, row["label"], row["weight"])
    else:
        state["labelled"] += 1
        state["defaulted"] += 1
        _step(work, ASSUME, number, time, work.default, 1.0)


@inner
def _on_event(work: _Work, id_text: Array, tag: int, entries: Array) -> int:
    state, table = work.states[0], work.table
    known, slot = find(table, id_text, tag, state["alive_from"], state["end"])
    if known != NO_ROW and _row(work, known)["kind"] != PARK:
        if _same_entries(entries, table.features.items[span(table.features, place_of(table, known))]):
            state["duplicate_events"] += 1
            return DUPLICATE
        state["conflicting_events"] += 1
        return CONFLICT
    number = _admit(work, id_text, entries, slot, tag)
    state["predicted"] += 1
    _step(work, PREDICT, number, state["now"], math.nan, 1.0)
    if known != NO_ROW:
        early = _row(work, known)
        _claim(work, known)
        _match(work, number, early["label"], early["weight"])
    return ACCEPTED


@inner
def _on_label(work: _Work, id_text: Array, tag: int, label: float, weight: float) -> int:
    state, table = work.states[0], work.table
    known, slot = find(table, id_text, tag, state["alive_from"], state["end"])
    if known != NO_ROW:
        row = _row(work, known)
        if row["label"] == label and row["kind"] != ASSUME:
            state["duplicate_labels"] += 1
            return DUPLICATE
        if row["kind"] != PARK:
            _match(work, known, label, weight)
            return ACCEPTED
        state["replaced_labels"] += 1
        _claim(work, known)
    state["early_labels"] += 1
    state["waiting_labels"] += 1
    _step(work, PARK, _admit(work, id_text, table.features.items[:0], slot, tag), state["now"], label, weight)
    return PARKED


@inner
def _match(work: _Work, number: int, label: float, weight: float) -> None:
    """A label has found its event, and is not a duplicate."""
    state, row = work.states[0], _row(work, number)
    now, kind = state["now"], row["kind"]
    hear(state, now, work.life)
    if kind == ASSUME or math.isnan(row["label"]):
        state["matched"] += 1
        state["delay_sum_ms"] += now - row["admitted"]
        state["delay_max_ms"] = max(state["delay_max_ms"], now - row["admitted"])
    elif kind in (HOLD, SKIP):
        state["replaced_labels"] += 1

    if kind == PREDICT and (math.isnan(work.default) or number < state["next_timeout"]):
        state["labelled"] += 1
        _step(work, LEARN, number, now, label, weight)
    elif kind in (PREDICT, HOLD, SKIP):
        _step(work, SKIP if kind == SKIP else HOLD, number, now, label, weight)
    elif label == row["label"]:
        _step(work, CONFIRM, number, row["time"], label, weight)
    else:
        state["corrections"] += 1
        _step(work, RETRACT, number, row["time"], row["label"], row["weight"])
        _step(work, CORRECT, number, row["time"], label, weight)


@inner
def _claim(work: _Work, number: int) -> None:
    state, row = work.states[0], _row(work, number)
    state["waiting_labels"] -= 1
    _step(work, CLAIM, number, state["now"], row["label"], row["weight"])


@inner
def _admit(work: _Work, id_text: Array, entries: Array, slot: int, tag: int) -> int:
    state, table = work.states[0], work.table
    number = int(state["end"])
    put_row(table.ids, place_of(table, number), id_text)
    put_row(table.features, place_of(table, number), entries)
    table.slots[slot] = entry_of(tag, number)
    state["end"] += 1
    return number


@inner
def _step(work: _Work, kind: int, number: int, time: int, label: float, weight: float) -> None:
    step = work.steps[work.written[0]]
    step["kind"], step["row"], step["time"], step["label"], step["weight"] = kind, number, time, label, weight
    apply_step(_row(work, number), step)
    work.written[0] += 1


@inner
def _same_entries(entries: Array, others: Array) -> bool:
    same = len(entries) == len(others)
    for at in range(len(entries) if same else 0):
        same &= entries[at]["column"] == others[at]["column"] and entries[at]["value"] == others[at]["value"]
    return same
