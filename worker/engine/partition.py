"""One partition's step from records to predictions, and its way back from a snapshot and segments."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from learners.compiled import Array
from learners.steps import CLAIM, MEMO_LEARNED, MEMO_PREDICTION, MEMO_SCORE, PARK
from schemas.config import Config, Label
from schemas.errors import BadRecordError, PrequentError
from schemas.events import EventDecoder, Faults, LabelDecoder
from schemas.outputs import DeadLetter
from schemas.settings import Table
from worker.engine.choice import choose_learner, settings_of
from worker.engine.classes import Classes, class_name, with_nulls
from worker.engine.columns import Columns
from worker.engine.guard import Guard, GuardState
from worker.engine.join import ACCEPTED, BAD, CONFLICT, MOST_TIMEOUTS, PARKED, Batch, Join, Joined
from worker.engine.merge import FEATURES, LABELS, SIDES, Merged, Merger
from worker.engine.panel import Panel
from worker.engine.rows import Rows
from worker.engine.stored import Checkpoint, ParkedLabel, Segment, Snapshot
from worker.engine.tape import byte_rows

_CONFLICT = BadRecordError("conflict", "an event with this id and other features is still alive")
_UNMATCHED = BadRecordError("unmatched", "no event with this id came within join.timeout and join.grace")


class Predictions(NamedTuple):
    """Columns, with an entry for each new event."""

    model: str
    keys: list[bytes | None]
    ids: list[Any]
    offsets: Array
    labels: list[Label | None]
    scores: list[float | None]
    learned: list[int]
    deviations: list[float | None]


class Output(NamedTuple):
    predictions: Predictions
    dead_letters: list[DeadLetter]
    records: int
    """How many were merged."""
    segment: Segment
    """Shares memory with the partition: encode it before the next step."""


class Partition:
    def __init__(
        self, config: Config, number: int, snapshot: Snapshot | None = None, segments: Iterable[Segment] = ()
    ) -> None:
        """A new partition, or the one that a snapshot, the segments that it lists and all later ones describe."""
        self.config, self.number = config, number
        self.merger, self.columns, self.classes = Merger(), Columns(config.features), Classes(config)
        self.guards = (Guard("features", config.features, number), Guard("labels", config.labels, number))
        self._decode_events, self._decode_labels = EventDecoder(config.features), LabelDecoder(config.labels)
        self._rows = Rows()
        self.join = Join(self._rows, config.join.timeout_ms, config.join.life_ms)
        self.panel = Panel(config.task, self._rows)
        self._parked: dict[int, ParkedLabel] = {}
        if snapshot:
            self._restore(snapshot, segments)
        self._stored_columns, self._stored_classes = len(self.columns), self.classes.spellings.copy()
        self.classes.configured(config.labels.constant, "labels.constant")
        self.join.default = self.classes.configured(config.join.default_label, "join.default_label")
        self.panel.configure(config, self.merger.now_ms)
        self.stored_offsets = self.merger.offsets
        """Where the inputs stood at the last segment or snapshot."""
        self.reconfigured = snapshot is None or snapshot.settings != _settings(config)
        """Whether a snapshot must come before any segment, since segments are replayed under its settings."""

    @property
    def rows(self) -> int:
        return len(self._rows)

    @property
    def pending(self) -> int:
        """Events that have no outcome yet."""
        return self.join["predicted"] - self.join["labelled"] - self.join["unlabelled"] - self.join["silenced"]

    def step(self, wall_ms: int, limit: int | None = None, unsaved_ms: int = 0) -> Output | None:
        """Work off what can be merged now. None if there is nothing but up to `unsaved_ms` of uneventful ticks."""
        if not any(map(len, self.merger.inputs)) and not self._has_moved(unsaved_ms):
            return None
        merged = self.merger.take(wall_ms, limit or self.config.batch_records, self.join.deadline_ms(MOST_TIMEOUTS))
        if not len(merged.sides) and not self._has_moved(unsaved_ms):
            return None
        batch, ids, faults = self._decode(merged)
        first_new = len(self._rows)
        joined = self.join.run(merged, batch)
        memos = self.panel.run(joined.steps, self.columns.is_text, len(self.classes), len(self._rows) - first_new)

        verdicts = [batch.verdicts[merged.sides == side] for side in SIDES]
        faults[FEATURES].update(dict.fromkeys(np.flatnonzero(verdicts[FEATURES] == CONFLICT).tolist(), _CONFLICT))
        for side in SIDES:
            self.guards[side].note(len(verdicts[side]), faults[side])
        segment = self._segment(first_new, joined.steps, self._park(merged, verdicts[LABELS], joined.steps))
        predictions = self._predictions(merged, ids, verdicts[FEATURES] == ACCEPTED, memos)
        dead_letters = self._dead_letters(merged, faults, joined)
        self._forget(joined.steps)
        return Output(predictions, dead_letters, len(merged.sides), segment)

    def snapshot(self) -> Snapshot:
        """Shares memory with the partition: encode it before the next step."""
        self.reconfigured = False
        return Snapshot(_settings(self.config), self._checkpoint(0, self.classes.spellings), self.panel.save())

    def _has_moved(self, unsaved_ms: int) -> bool:
        now = self.merger.now_ms
        time_matters = len(self._rows) > 0 and (now >= self.join.deadline_ms() or now - self.join["now"] > unsaved_ms)
        return time_matters or self.merger.offsets != self.stored_offsets

    def _decode(self, merged: Merged) -> tuple[Batch, Sequence[Any], tuple[Faults, Faults]]:
        events = self._decode_events(merged.inputs[FEATURES].keys, merged.inputs[FEATURES].values)
        labels = self._decode_labels(merged.inputs[LABELS].keys, merged.inputs[LABELS].values)
        batch = Batch(
            event_ids=byte_rows(events.id_texts),
            features=self.columns.flatten(events.features, events.faults),
            label_ids=byte_rows(labels.id_texts),
            labels=self.classes.encode(labels.labels, labels.faults),
            weights=np.array(labels.weights, np.float64),
            verdicts=np.zeros(len(merged.sides), np.uint8),
        )
        faults = (events.faults, labels.faults)
        for side in SIDES:
            if faults[side]:
                batch.verdicts[merged.positions(side)[list(faults[side])]] = BAD
        return batch, events.ids, faults

    def _predictions(self, merged: Merged, ids: Sequence[Any], new: Array, memos: dict[int, Array]) -> Predictions:
        events, publisher, wanted = merged.inputs[FEATURES], self.panel.members[0], new.tolist()
        memo, regression = memos[publisher.id], self.config.task == "regression"
        scores = with_nulls(memo[:, MEMO_SCORE])
        nothing: list[float | None] = [None] * len(memo)
        return Predictions(
            model=publisher.name,
            keys=list(compress(events.keys, wanted)),
            ids=list(compress(ids, wanted)),
            offsets=events.offsets[new],
            labels=self.classes.decode(memo[:, MEMO_PREDICTION]),
            scores=nothing if regression else scores,
            learned=memo[:, MEMO_LEARNED].astype(np.int64).tolist(),
            deviations=scores if regression else nothing,
        )

    def _park(self, merged: Merged, verdicts: Array, steps: Array) -> list[ParkedLabel]:
        labels, keep = merged.inputs[LABELS], self.config.dead_letters.include_record
        places, rows = np.flatnonzero(verdicts == PARKED).tolist(), steps["row"][steps["kind"] == PARK].tolist()
        parked = [
            (row, labels.keys[at] if keep else None, labels.values[at] if keep else None, int(labels.offsets[at]))
            for at, row in zip(places, rows, strict=True)
        ]
        self._parked.update(zip(rows, parked, strict=True))
        return parked

    def _dead_letters(self, merged: Merged, faults: tuple[Faults, Faults], joined: Joined) -> list[DeadLetter]:
        """In merged order, so that batch sizes do not show in them."""
        found: list[tuple[float, int, BadRecordError, tuple[bytes | None, bytes | None, int]]] = [
            (position - 0.5, LABELS, _UNMATCHED, self._parked.pop(row)[1:]) for row, position in joined.orphans.tolist()
        ]
        for side in filter(faults.__getitem__, SIDES):
            records, positions = merged.inputs[side], merged.positions(side)
            for at, fault in faults[side].items():
                found.append((positions[at], side, fault, (records.keys[at], records.values[at], records.offsets[at])))
        topics, keep = self.config.input_topics, self.config.dead_letters.include_record
        return [
            DeadLetter(
                *((key, value) if keep else (None, None)), why.reason, why.detail, topics[side], self.number, int(at)
            )
            for _, side, why, (key, value, at) in sorted(found, key=lambda letter: letter[0])
        ]

    def _segment(self, first_new: int, steps: Array, parked: list[ParkedLabel]) -> Segment:
        rows, spellings = self._rows, self.classes.spellings
        checkpoint = self._checkpoint(self._stored_columns, None if spellings == self._stored_classes else spellings)
        self._stored_columns, self._stored_classes = len(self.columns), spellings.copy()
        ids, features, memos = rows.ids.tail(first_new), rows.features.tail(first_new), self.panel.memos_from(first_new)
        return Segment(rows.first + first_new, ids, features, memos, parked, steps, checkpoint)

    def _checkpoint(self, known_columns: int, classes: list[Label | None] | None) -> Checkpoint:
        self.stored_offsets = self.merger.offsets
        guards = (self.guards[FEATURES].state, self.guards[LABELS].state)
        return Checkpoint(self.merger.save(), self.join.save(), guards, self.columns.names(known_columns), classes)

    def _forget(self, steps: Array) -> None:
        """Drop the labels that were claimed and the rows that have expired."""
        for row in steps["row"][steps["kind"] == CLAIM].tolist():
            self._parked.pop(row, None)
        expired = min(self.join["alive_from"] - self._rows.first, len(self._rows))
        self._rows.drop(expired)
        self.panel.drop_memos(expired)

    def _restore(self, snapshot: Snapshot, segments: Iterable[Segment]) -> None:
        _check_unchanged(snapshot.settings, _settings(self.config))
        self._load(snapshot.checkpoint)
        self.panel.load(snapshot.panel)
        self._rows.first = self.join["end"]
        for segment in segments:
            if not len(self._rows):
                self._rows.first = segment.first_row
            self._rows.restore(segment.ids, segment.features, segment.steps)
            self.panel.restore_memos(segment.memos, len(segment.ids[0]))
            self._parked.update((label[0], label) for label in segment.parked)
            if segment.checkpoint:
                self._load(segment.checkpoint)
                self.panel.replay(segment.steps, self.columns.is_text, len(self.classes))
            self._forget(segment.steps)
        self._parked = {row: label for row, label in self._parked.items() if row >= self._rows.first}
        for guard, name in zip(self.guards, ("features", "labels"), strict=True):
            if snapshot.settings[name] != _settings(self.config)[name]:
                guard.state = GuardState(bad=guard.state.bad)

    def _load(self, checkpoint: Checkpoint) -> None:
        self.merger.load(checkpoint.merge)
        self.join.load(checkpoint.join)
        self.guards[FEATURES].state, self.guards[LABELS].state = checkpoint.guards
        self.columns.restore(checkpoint.columns)
        if checkpoint.classes is not None:
            self.classes.restore(checkpoint.classes)


def _settings(config: Config) -> Table:
    """What a later run compares its own configuration with."""
    positive = config.labels.positive
    fixed = {
        "task": config.task,
        "features.topic": config.features.topic,
        "labels.topic": config.labels.topic,
        "labels.positive": None if config.task != "binary" else "1" if positive is None else class_name(positive),
    }
    models = {name: settings_of(choose_learner(name, table, config.task)) for name, table in config.models.items()}
    changeable = {
        "features": config.features,
        "labels": config.labels,
        "models": models,
        "window": config.metrics.window,
    }
    return {"fixed": fixed} | {name: msgspec.json.encode(value) for name, value in changeable.items()}


def _check_unchanged(stored: Table, wanted: Table) -> None:
    for key, value in stored["fixed"].items():
        if wanted["fixed"][key] != value:
            raise PrequentError(
                f"{key} is {wanted['fixed'][key]!r}, but this deployment's state was built with {value!r}. "
                "Put that back, or choose another name to start a new deployment."
            )
