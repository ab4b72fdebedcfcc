"""Rules 1 to 7, one record at a time, in plain Python: what the engine is checked against.

    reference = Reference(config).play(feature_records, label_records)

It reads the default field mapping, in msgpack or JSON. Only the models' arithmetic is the product's own.
"""

import json
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import msgpack
import numpy as np

from learners import steps
from learners.arrays import ragged
from learners.model import Model
from learners.notes import Notebook
from tests.worker.engine.plain_features import flatten
from worker.engine.choice import choose_learner

MINUTE_MS = 60_000
PATIENCE = 4
WINDOW_SLICES = 60
FEATURES, LABELS = 0, 1


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    timestamp: int
    """Negative where there is none."""
    offset: int


class Prediction(NamedTuple):
    key: bytes | None
    id: object
    prediction: object
    score: float | None
    learned: int


class Letter(NamedTuple):
    reason: str
    topic: str
    offset: int
    key: bytes | None
    value: bytes | None


@dataclass
class Row:
    admitted: int
    entries: list
    memos: dict
    """What each model said when the event came."""
    guesses: tuple
    """What the two baselines said."""
    notes: dict
    """What each model left for itself."""
    label: float | None = None
    """The last real label."""
    weight: float = 1.0
    timed_out: bool = False
    silenced: bool = False
    outcome: float | None = None
    """The label under which the row is scored."""
    scored_at: int | None = None


@dataclass
class EarlyLabel:
    admitted: int
    label: float
    weight: float
    record: Record


@dataclass
class Hearing:
    """The gaps between matched labels, in this period and the one before."""

    last: int
    period_start: int
    gaps: list = field(default_factory=list)
    earlier_gaps: list = field(default_factory=list)

    @property
    def longest(self):
        return max(self.gaps + self.earlier_gaps, default=0)


class BadRecordError(Exception):
    """Its argument is the dead letter's reason."""


class Reference:
    def __init__(self, config):
        self.config, self.task = config, config.task
        self.predictions, self.dead_letters, self.delays = [], [], []
        self.counters = Counter()
        self.now, self.origin = 0, None
        """Stream time counts from zero; `origin` is the timestamp that zero stands for."""
        self.models = {
            name: Model(choose_learner(name, table, self.task), self.task) for name, table in config.models.items()
        }
        self.rows, self.early, self.outcomes = {}, {}, []
        self.classes = [None, None] if self.task == "binary" else []
        self._columns, self._hearing, self._previous = [], None, [-1, -1]
        default = config.join.default_label
        self._default = None if default is None else self._number_of(default)
        if self.task == "binary":
            self.classes = [None, None]

    def play(self, features, labels, wall_ms=math.inf):
        """Take two lists of `Record`, after which both inputs are drained."""
        queues = [self._repair(side, records, wall_ms) for side, records in enumerate((features, labels))]
        while any(queues):
            events_first = queues[FEATURES] and (not queues[LABELS] or queues[FEATURES][0][0] <= queues[LABELS][0][0])
            side = FEATURES if events_first else LABELS
            time, record = queues[side].pop(0)
            if time >= 0:
                self.origin = time - self.now if self.origin is None else self.origin
                self.tick(max(time - self.origin - self.now, 0))
            try:
                (self._on_event, self._on_label)[side](record)
            except BadRecordError as error:
                self.counters[("bad_events", "bad_labels")[side]] += 1
                self._dead_letter(error.args[0], side, record)
        return self

    def tick(self, elapsed_ms):
        """Let stream time move on."""
        self.now += elapsed_ms
        timeout, life = self.config.join.timeout_ms, self.config.join.life_ms
        for name, row in list(self.rows.items()) if elapsed_ms else ():
            if self.now <= row.admitted + timeout:
                break
            if not row.timed_out:
                self._time_out(row, row.admitted + timeout)
            if self.now > row.admitted + life:
                self.counters["unlabelled"] += row.outcome is None and not row.silenced
                del self.rows[name]
        for name, early in list(self.early.items()):
            if self.now > early.admitted + life:
                self.counters["unmatched_labels"] += 1
                self._dead_letter("unmatched", LABELS, early.record)
                del self.early[name]
        return self

    @property
    def join_counters(self):
        """Those that are not zero."""
        return dict(self.counters + Counter(waiting_labels=len(self.early)))

    @property
    def pending(self):
        return sum(row.outcome is None and not row.silenced for row in self.rows.values())

    def scores(self, model, rolling=False, baseline=None):
        """Some fields of `Scores`, for a model or for baseline 0 (last label) or 1 (majority or mean) on its rows."""
        rows = [row for row in self.outcomes if not math.isnan(row.memos[model][steps.MEMO_PREDICTION])]
        window_rows, window_ms = self.config.metrics.window_size
        if rolling and window_rows:
            rows = rows[-window_rows:]
        elif rolling:
            width = math.ceil(window_ms / WINDOW_SLICES)
            rows = [row for row in rows if self.now // width - row.scored_at // width < WINDOW_SLICES]
        pairs = [
            (row.outcome, row.memos[model][steps.MEMO_PREDICTION] if baseline is None else row.guesses[baseline])
            for row in rows
        ]
        if self.task == "regression":
            return {
                "count": len(rows),
                "mae": _mean([abs(label - guess) for label, guess in pairs]),
                "squared_error_sum": sum((label - guess) ** 2 for label, guess in pairs),
                "label_mean": _mean([label for label, _ in pairs]) or 0.0,
            }
        classes = [
            (
                bool(number) if spelling is None else spelling,
                sum(label == number for label, _ in pairs),
                sum(guess == number for _, guess in pairs),
                pairs.count((number, number)),
            )
            for number, spelling in enumerate(self.classes)
        ]
        losses = [-math.log(max(self._probability(row, model), 2.0**-52)) for row in rows if baseline is None]
        return {
            "count": len(rows),
            "accuracy": _mean([label == guess for label, guess in pairs]),
            "log_loss": _mean(losses),
            "classes": [counts for counts in classes if any(counts[1:]) or self.task == "binary"],
        }

    def _repair(self, side, records, wall_ms):
        """Rule 5. A record that is last, or is followed by one with no timestamp, has no second neighbour."""
        timed = []
        for at, record in enumerate(records):
            time, before = record.timestamp, self._previous[side]
            after = records[at + 1].timestamp if at + 1 < len(records) else -1
            if time < 0 or time > wall_ms + MINUTE_MS or (after >= 0 and time > max(before, after) + MINUTE_MS):
                self.counters["repaired_timestamps"] += 1
                time = before
            self._previous[side] = time
            timed.append((time, record))
        return timed

    def _on_event(self, record):
        event, name = _decode(record, self.config.features.format, "features")
        if not isinstance(event["features"], dict | list):
            raise BadRecordError("bad_field")
        named = flatten(event["features"])
        self._columns += dict.fromkeys(column for column, _ in named if column not in self._columns)
        entries = sorted(((self._columns.index(column), value) for column, value in named), key=lambda pair: pair[0])
        if name in self.rows:
            same = self.rows[name].entries == entries
            self.counters["duplicate_events" if same else "conflicting_events"] += 1
            if not same:
                raise BadRecordError("conflict")
            return
        row = self.rows[name] = Row(self.now, entries, {}, self._guesses(), {})
        self._run(row, (steps.PREDICT, math.nan, 1.0))
        guess, learned, score = next(iter(row.memos.values()))[: steps.MEMO_PROBABILITIES]
        guess = None if math.isnan(guess) else guess if self.task == "regression" else self.classes[int(guess)]
        self.predictions.append(
            Prediction(record.key, event["id"], guess, None if math.isnan(score) else score, learned)
        )
        if early := self.early.pop(name, None):
            self._match(row, early.label, early.weight)

    def _on_label(self, record):
        event, name = _decode(record, self.config.labels.format, "label")
        weight = 1.0 if event.get("weight") is None else event["weight"]
        if not isinstance(event["label"], bool | int | float | str):
            raise BadRecordError("bad_field")
        if not 0 <= weight <= 1e6:
            raise BadRecordError("bad_weight")
        label = self._number_of(event["label"])
        holder = self.rows.get(name) or self.early.get(name)
        if holder and holder.label == label:
            self.counters["duplicate_labels"] += 1
        elif name in self.rows:
            self._match(self.rows[name], label, weight)
        else:
            self.counters["early_labels"] += 1
            self.counters["replaced_labels"] += self.early.pop(name, None) is not None
            self.early[name] = EarlyLabel(self.now, label, weight, record)

    def _match(self, row, label, weight):
        self._hear()
        if row.label is None:
            self.counters["matched"] += 1
            self.delays.append(self.now - row.admitted)
        elif row.outcome is None:
            self.counters["replaced_labels"] += 1
        retraction = (steps.RETRACT, row.outcome, row.weight)
        row.label, row.weight = label, weight
        if row.outcome is None and self._default is None:
            self._learn(row, label, self.now)
        elif row.outcome is not None and row.outcome != label:
            self.counters["corrections"] += 1
            row.outcome = label
            self._run(row, retraction, (steps.CORRECT, label, weight))

    def _time_out(self, row, time):
        row.timed_out = True
        if self._default is None:
            return
        if self._is_silent(time):
            self.counters["silenced"] += 1
            row.silenced = True
        else:
            self.counters["defaulted"] += row.label is None
            self._learn(row, self._default if row.label is None else row.label, time)

    def _learn(self, row, label, time):
        row.outcome, row.scored_at = label, time
        self.outcomes.append(row)
        self._run(row, (steps.ASSUME if row.label is None else steps.LEARN, label, row.weight))

    def _hear(self):
        hearing = self._hearing = self._hearing or Hearing(self.now, self.now)
        if self.now - hearing.period_start > max(self.config.join.life_ms, PATIENCE * hearing.longest):
            hearing.period_start, hearing.earlier_gaps, hearing.gaps = self.now, hearing.gaps, []
        hearing.gaps.append(self.now - hearing.last)
        hearing.last = self.now

    def _is_silent(self, time):
        if not self._hearing:
            return True
        longest, timeout = self._hearing.longest, self.config.join.timeout_ms
        return time - self._hearing.last > (max(PATIENCE * longest, timeout // 10) if longest else timeout)

    def _guesses(self):
        known = [row.outcome for row in self.outcomes]
        if not known:
            return None, None
        return known[-1], _mean(known) if self.task == "regression" else max(sorted({*known}), key=known.count)

    def _run(self, row, *moves):
        taken = np.array([(kind, 0, self.now, label, weight) for kind, label, weight in moves], steps.STEP)
        features = ragged(np.array([len(row.entries)]), np.array(row.entries, steps.ENTRY))
        is_text = np.array([is_text for _, is_text in self._columns], bool)
        for name, model in self.models.items():
            notebook = Notebook(taken, row.notes.get(name))
            for memo in model.run(taken, features, is_text, len(self.classes), notebook):
                row.memos[name], row.notes[name] = memo.tolist(), ragged(*notebook.written())

    def _probability(self, row, model):
        memo = row.memos[model]
        if self.task == "binary":
            return memo[steps.MEMO_SCORE] if row.outcome else 1 - memo[steps.MEMO_SCORE]
        return dict(enumerate(memo[steps.MEMO_PROBABILITIES :])).get(row.outcome, 0.0)

    def _number_of(self, label):
        if isinstance(label, float) and not math.isfinite(label):
            raise BadRecordError("bad_label")
        if self.task == "regression":
            try:
                return float(label)
            except ValueError:
                raise BadRecordError("bad_label") from None
        if self.task == "multiclass":
            if str(label) not in map(str, self.classes):
                self.classes.append(label)
            return [*map(str, self.classes)].index(str(label))
        for pair in ((False, True), (0, 1), (0.0, 1.0), ("0", "1"), ("false", "true")):
            if type(label) is type(pair[0]) and label in pair:
                self.classes = list(pair) if self.classes[0] is None else self.classes
                return pair.index(label)
        raise BadRecordError("bad_label")

    def _dead_letter(self, reason, side, record):
        self.dead_letters.append(
            Letter(reason, self.config.input_topics[side], record.offset, record.key, record.value)
        )


def _decode(record, wire_format, required):
    if not record.value:
        raise BadRecordError("empty")
    try:
        event = json.loads(record.value) if wire_format == "json" else msgpack.unpackb(record.value)
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise BadRecordError("undecodable")
    if "id" not in event or required not in event:
        raise BadRecordError("bad_field")
    if type(event["id"]) not in (int, str) or event["id"] == "":
        raise BadRecordError("bad_id")
    return event, str(event["id"])


def _mean(values):
    return math.fsum(values) / len(values) if values else None
