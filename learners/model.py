"""A model: a learner's state with its scaling, and the one loop that runs steps through any learner."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from learners import contract
from learners.arrays import Ragged, Saved, load, save, size_bytes, span
from learners.compiled import Array, inner, kernel
from learners.contract import TEXT_WIDTH, Example, Learner, Shape
from learners.notes import Notebook, Pages, count_new, stored_span
from learners.scaling import LARGEST, SCALE, observe, pulled_in, standardised
from learners.steps import (
    ASSUME,
    CORRECT,
    LEARN,
    MAX_COLUMNS,
    MAX_ENTRIES,
    MEMO_LEARNED,
    MEMO_PREDICTION,
    MEMO_PROBABILITIES,
    MEMO_SCORE,
    PREDICT,
    RETRACT,
)

UNSEEN = -1
OVER_BUDGET = -2
RESERVED_CLASSES = 10
"""Columns leave room for this many, or a wide first row could shut out every class but its own."""


class _Intake(NamedTuple):
    """How a partition's columns and classes reach a learner, which numbers them in the order that it learns them."""

    column_places: Array
    class_places: Array
    class_counts: Array
    """Labels learned, by place; in regression, one count."""
    scales: Array
    number_places: Array
    text_places: Array
    label_scale: Array
    rows_seen: Array
    classes: int
    binary: bool
    scale: bool
    learns: bool


class _Buffers(NamedTuple):
    columns: Array
    values: Array
    raw: Array
    text_columns: Array
    tokens: Array
    outputs: Array


class _Rows(NamedTuple):
    features: Ragged
    first: int
    is_text: Array
    pages: Pages
    notes: int


class Model:
    def __init__(self, learner: Learner, task: str) -> None:
        self.learner = learner
        self.task = task
        self.shape = Shape(0, 0, 2 if task == "binary" else 0)
        self.state = learner.allocate(self.shape)
        self._intake = self._allocate_intake(self.shape, 0, 0)
        self._buffers = _Buffers(*(np.empty(MAX_ENTRIES, kind) for kind in ("i8", "f8", "f8", "i8", "i8", "f8")))

    @staticmethod
    def check_budget(learner: Learner, task: str) -> None:
        """Raise ValueError where the budget would turn away the very first features."""
        smallest = Shape(1, 1, _classes_to_allow(task, 0))
        if not _fits(learner, smallest):
            raise ValueError(
                f"these settings need max_megabytes of at least {_needed_bytes(learner, smallest) / 1e6:.3f}"
            )

    @property
    def learned(self) -> int:
        return int(self._intake.class_counts.sum())

    @property
    def size_bytes(self) -> int:
        return size_bytes((self.state, self._intake.scales))

    @property
    def columns_over_budget(self) -> int:
        return int(np.count_nonzero(self._intake.column_places == OVER_BUDGET))

    @property
    def classes_over_budget(self) -> int:
        return int(np.count_nonzero(self._intake.class_places == OVER_BUDGET))

    def run(
        self,
        steps: Array,
        features: Ragged,
        first_row: int,
        is_text: Array,
        classes: int,
        notebook: Notebook | None = None,
    ) -> Array:
        """Take the steps in order, and return a memo for each PREDICT among them.

        `features` holds the rows from `first_row` on. `is_text` says which of the partition's columns hold text, and
        `classes` is how many classes the partition has numbered. Without a `notebook`, notes last for this run only.
        """
        if len(is_text) > len(self._intake.column_places) or classes > len(self._intake.class_places):
            self._intake = load(self._allocate_intake(self.shape, len(is_text), classes), save(self._intake))
        width = MEMO_PROBABILITIES + (classes if self.task == "multiclass" else 0)
        memos = np.zeros((np.count_nonzero(steps["kind"] == PREDICT), width))
        notebook, done, written = notebook or Notebook(steps), 0, 0
        while True:
            notes = self.learner.notes(self.shape)
            rows = _Rows(features, first_row, is_text, notebook.pages(notes), notes)
            done, written = _loop_for(type(self.learner))(
                self.state, self._intake, self._buffers, steps, rows, memos, done, written
            )
            if done == len(steps):
                return memos
            step = steps[done]
            self._admit(features.items[span(features, step["row"] - first_row)]["column"], is_text, step["label"])

    def save(self) -> Saved:
        return {"shape": list(self.shape), "state": save(self.state), "intake": save(self._intake)}

    def load(self, saved: Saved) -> None:
        self.shape = Shape(*saved["shape"])
        self.state = load(self.learner.allocate(self.shape), saved["state"])
        columns, classes = len(saved["intake"]["column_places"]), len(saved["intake"]["class_places"])
        self._intake = load(self._allocate_intake(self.shape, columns, classes), saved["intake"])

    def retune(self, learner: Learner) -> None:
        """Go on under other tunable settings. What a smaller budget turned away gets another chance."""
        saved = self.save()
        self.learner = learner
        self.load(saved)
        for places in (self._intake.column_places, self._intake.class_places):
            places[places == OVER_BUDGET] = UNSEEN

    def _allocate_intake(self, shape: Shape, columns: int, classes: int) -> _Intake:
        binary = self.task == "binary"
        return _Intake(
            column_places=np.full(min(columns, MAX_COLUMNS), UNSEEN, np.int32),
            class_places=np.arange(2, dtype=np.int32) if binary else np.full(classes, UNSEEN, np.int32),
            class_counts=np.zeros(max(shape.classes, 1), np.int64),
            scales=np.zeros(shape.numbers, SCALE),
            number_places=np.zeros(shape.numbers, np.int64),
            text_places=np.zeros(shape.texts, np.int64),
            label_scale=np.zeros(int(self.task == "regression"), SCALE),
            rows_seen=np.zeros(1, np.int64),
            classes=shape.classes,
            binary=binary,
            scale=self.learner.scale,
            learns=self.learner.learn,
        )

    def _admit(self, columns: Array, is_text: Array, label: float) -> None:
        """Make room for a row's new class and columns, as far as the size budget goes."""
        shape, intake = self.shape, self._intake
        if self.task == "multiclass" and intake.class_places[int(label)] == UNSEEN:
            fits = _fits(self.learner, larger := shape._replace(classes=shape.classes + 1))
            intake.class_places[int(label)] = shape.classes if fits else OVER_BUDGET
            shape = larger if fits else shape
        classes = _classes_to_allow(self.task, shape.classes)
        new = np.unique(columns[intake.column_places[columns] == UNSEEN])
        for field, group in (("numbers", new[~is_text[new]]), ("texts", new[is_text[new]])):
            had, admitted = getattr(shape, field), len(group)
            while admitted and not _fits(self.learner, shape._replace(classes=classes, **{field: had + admitted})):
                admitted //= 2
            # Those left out stay unseen, and so are tried again, until not even one fits.
            intake.column_places[group[: admitted or None]] = had + np.arange(admitted) if admitted else OVER_BUDGET
            shape = shape._replace(**{field: had + admitted})
        if shape != self.shape:
            self._grow(shape)

    def _grow(self, shape: Shape) -> None:
        old, intake = self.shape, self._intake
        intake = load(self._allocate_intake(shape, len(intake.column_places), len(intake.class_places)), save(intake))
        texts_from = old.width + shape.numbers - old.numbers
        intake.number_places[old.numbers :] = range(old.width, texts_from)
        intake.text_places[old.texts :] = range(texts_from, shape.width, TEXT_WIDTH)
        self.shape, self.state, self._intake = shape, self.learner.grow(self.state, shape), intake


def _classes_to_allow(task: str, known: int) -> int:
    return {"binary": 2, "multiclass": max(known, RESERVED_CLASSES), "regression": 0}[task]


def _needed_bytes(learner: Learner, shape: Shape) -> int:
    return size_bytes(learner.allocate(shape)) + shape.numbers * SCALE.itemsize


def _fits(learner: Learner, shape: Shape) -> bool:
    return _needed_bytes(learner, shape) <= learner.max_megabytes * 1e6


@functools.cache
def _loop_for(kind: type[Learner]) -> Callable[..., tuple[int, int]]:
    return kernel(_run, kind)


def _run(
    state: Any,
    intake: _Intake,
    buffers: _Buffers,
    steps: Array,
    rows: _Rows,
    memos: Array,
    start: int,
    written: int,
) -> tuple[int, int]:
    """Take steps from `start` until one needs a larger model. Return where that is, and the memos written."""
    learned, pages = 0, rows.pages
    for count in intake.class_counts:
        learned += count
    for at in range(start, len(steps)):
        step = steps[at]
        kind = step["kind"]
        teaches = (kind in (LEARN, ASSUME, CORRECT)) and step["weight"] > 0 and intake.learns
        if kind != PREDICT and not teaches:
            continue
        entries = rows.features.items[span(rows.features, step["row"] - rows.first)]
        label, place, target, retracted = step["label"], 0, 0.0, (0.0, 0.0)
        if teaches:
            if len(intake.label_scale) == 0:
                place = intake.class_places[int(label)]
            if place == OVER_BUDGET:
                continue
            if place == UNSEEN or _has_unseen_column(intake, entries):
                return at, written
            _observe_row(intake, entries, rows.is_text)
            target = _observe_label(intake, label) if len(intake.label_scale) else float(place)
            if kind == CORRECT and at > 0 and steps[at - 1]["kind"] == RETRACT:
                retracted = _as_learned(intake, steps[at - 1])
        elif learned:
            pages.lengths[step["row"] - pages.first_new] = rows.notes
        new_notes = count_new(pages, step["row"])
        if new_notes > 0:
            notes = pages.table[step["row"] - pages.first_new, :new_notes]
        else:
            notes = pages.stored.items[stored_span(pages, step["row"] - rows.first)]
        example = _example(intake, buffers, entries, rows.is_text, notes, kind == ASSUME, retracted)
        if teaches:
            contract.learn(state, example, target, step["weight"])
            intake.class_counts[place] += 1
            learned += 1
        else:
            outputs = buffers.outputs[: 2 if len(intake.label_scale) else intake.classes]
            buffers.outputs[1] = math.nan
            if learned:
                contract.predict(state, example, outputs)
            _write_memo(intake, outputs, learned, memos[written])
            written += 1
    return len(steps), written


@inner
def _has_unseen_column(intake: _Intake, entries: Array) -> bool:
    unseen = False
    for entry in entries:
        unseen |= intake.column_places[entry["column"]] == UNSEEN
    return unseen


@inner
def _observe_row(intake: _Intake, entries: Array, is_text: Array) -> None:
    intake.rows_seen[0] += 1
    for entry in entries:
        place = intake.column_places[entry["column"]]
        if place >= 0 and not is_text[entry["column"]]:
            observe(intake.scales[place], entry["value"])


@inner
def _observe_label(intake: _Intake, label: float) -> float:
    observe(intake.label_scale[0], label)
    return standardised(intake.label_scale[0], label) if intake.scale else label


@inner
def _as_learned(intake: _Intake, step: np.void) -> tuple[float, float]:
    """A step's label as a learner knows it, and its weight."""
    if len(intake.label_scale):
        return standardised(intake.label_scale[0], step["label"]) if intake.scale else step["label"], step["weight"]
    place = intake.class_places[int(step["label"])]
    return (float(place), step["weight"]) if place >= 0 else (0.0, 0.0)


@inner
def _example(
    intake: _Intake,
    buffers: _Buffers,
    entries: Array,
    is_text: Array,
    notes: Array,
    assumed: bool,
    retracted: tuple[float, float],
) -> Example:
    scales_label = intake.scale and len(intake.label_scale) > 0
    numbers = texts = 0
    for entry in entries:
        place, value = intake.column_places[entry["column"]], entry["value"]
        if place < 0:
            continue
        if is_text[entry["column"]]:
            buffers.text_columns[texts], buffers.tokens[texts] = place, int(value)
            texts += 1
        else:
            buffers.columns[numbers] = place
            buffers.raw[numbers] = pulled_in(intake.scales[place], value) if intake.scale else value
            buffers.values[numbers] = standardised(intake.scales[place], value) if intake.scale else value
            numbers += 1
    return Example(
        buffers.columns[:numbers],
        buffers.values[:numbers],
        buffers.raw[:numbers],
        intake.scales,
        intake.rows_seen[0],
        buffers.text_columns[:texts],
        buffers.tokens[:texts],
        intake.number_places,
        intake.text_places,
        notes,
        intake.label_scale[0]["mean"] if scales_label else 0.0,
        intake.label_scale[0]["deviation"] if scales_label else 1.0,
        assumed,
        retracted[0],
        retracted[1],
    )


@inner
def _write_memo(intake: _Intake, outputs: Array, learned: int, memo: Array) -> None:
    prediction = score = math.nan
    if learned and len(intake.label_scale):
        label_scale = intake.label_scale[0]
        prediction = label_scale["mean"] + label_scale["deviation"] * outputs[0] if intake.scale else outputs[0]
        # Unscaled features can overflow any learner, and the metrics must be able to square its error.
        prediction = prediction if abs(prediction) <= LARGEST else label_scale["mean"]
        score = label_scale["deviation"] * outputs[1] if intake.scale else outputs[1]
    elif learned and intake.binary:
        # One class alone, or an overflow, says nothing about the features: only Laplace's rule of succession is left.
        uninformed = intake.class_counts[0] == 0 or intake.class_counts[1] == 0 or math.isnan(outputs[1])
        score = (intake.class_counts[1] + 1) / (learned + 2) if uninformed else outputs[1]
        prediction = 1.0 if score > 0.5 else 0.0
    elif learned:
        for number in range(len(memo) - MEMO_PROBABILITIES):
            if intake.class_places[number] >= 0:
                probability = memo[MEMO_PROBABILITIES + number] = outputs[intake.class_places[number]]
                if not probability <= score:
                    prediction, score = float(number), probability
    memo[MEMO_PREDICTION], memo[MEMO_LEARNED], memo[MEMO_SCORE] = prediction, learned, score
