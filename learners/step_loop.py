"""The one compiled loop that runs steps through any learner."""

import math
from typing import Any, NamedTuple

import numpy as np

from learners import contract
from learners.arrays import Ragged, span
from learners.compiled import Array, inner
from learners.contract import Example
from learners.notes import Pages, count_new, stored_span
from learners.scaling import LARGEST, observe, pulled_in, standardised
from learners.steps import (
    ASSUME,
    CORRECT,
    LEARN,
    MEMO_LEARNED,
    MEMO_PREDICTION,
    MEMO_PROBABILITIES,
    MEMO_SCORE,
    PREDICT,
    RETRACT,
)

UNSEEN = -1
OVER_BUDGET = -2


class Intake(NamedTuple):
    """How a partition's columns and classes reach a learner, which numbers them in the order that it learns them."""

    column_places: Array
    column_names: Array
    """The `name_key` of each column that the learner names, else 0. Empty where it names none."""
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


class Buffers(NamedTuple):
    columns: Array
    values: Array
    raw: Array
    text_columns: Array
    tokens: Array
    outputs: Array
    named: Array


class Rows(NamedTuple):
    features: Ragged
    is_text: Array
    pages: Pages
    notes: int


def take_steps(
    state: Any,
    intake: Intake,
    buffers: Buffers,
    steps: Array,
    rows: Rows,
    memos: Array,
    start: int,
    written: int,
) -> tuple[int, int, bool]:
    """Take steps from `start` until one needs a larger model, or the learner its heavy step.

    Return the next step, the memos written, and whether the heavy step is due.
    """
    learned, pages, any_unseen = 0, rows.pages, False
    for place in intake.column_places:
        any_unseen |= place == UNSEEN
    for count in intake.class_counts:
        learned += count
    for at in range(start, len(steps)):
        step = steps[at]
        kind = step["kind"]
        teaches = (kind in (LEARN, ASSUME, CORRECT)) and step["weight"] > 0 and intake.learns
        if kind != PREDICT and not teaches:
            continue
        entries = rows.features.items[span(rows.features, step["row"])]
        label, place, target, retracted = step["label"], 0, 0.0, (0.0, 0.0)
        if teaches:
            if len(intake.label_scale) == 0:
                place = intake.class_places[int(label)]
            if place == OVER_BUDGET:
                continue
            if place == UNSEEN or (any_unseen and _has_unseen_column(intake, entries)):
                return at, written, False
            intake.rows_seen[0] += 1
            target = _observe_label(intake, label) if len(intake.label_scale) else float(place)
            if kind == CORRECT and at > 0 and steps[at - 1]["kind"] == RETRACT:
                retracted = _as_learned(intake, steps[at - 1])
        elif learned:
            pages.lengths[step["row"] - pages.first_new] = rows.notes
        new_notes = count_new(pages, step["row"])
        if new_notes > 0:
            notes = pages.table[step["row"] - pages.first_new, :new_notes]
        else:
            notes = pages.stored.items[stored_span(pages, step["row"])]
        example = _example(intake, buffers, entries, rows.is_text, teaches, notes, kind == ASSUME, retracted)
        if teaches:
            contract.learn(state, example, target, step["weight"])
            intake.class_counts[place] += 1
            learned += 1
            if contract.is_due(state):
                return at + 1, written, True
        else:
            outputs = buffers.outputs[: 2 if len(intake.label_scale) else intake.classes]
            buffers.outputs[1] = math.nan
            if learned:
                contract.predict(state, example, outputs)
            _write_memo(intake, outputs, learned, memos[written])
            written += 1
    return len(steps), written, False


@inner
def _has_unseen_column(intake: Intake, entries: Array) -> bool:
    unseen = False
    for entry in entries:
        unseen |= intake.column_places[entry["column"]] == UNSEEN
    return unseen


@inner
def _observe_label(intake: Intake, label: float) -> float:
    observe(intake.label_scale[0], label)
    return standardised(intake.label_scale[0], label) if intake.scale else label


@inner
def _as_learned(intake: Intake, step: np.void) -> tuple[float, float]:
    """A step's label as a learner knows it, and its weight."""
    if len(intake.label_scale):
        return standardised(intake.label_scale[0], step["label"]) if intake.scale else step["label"], step["weight"]
    place = intake.class_places[int(step["label"])]
    return (float(place), step["weight"]) if place >= 0 else (0.0, 0.0)


@inner
def _example(
    intake: Intake,
    buffers: Buffers,
    entries: Array,
    is_text: Array,
    observes: bool,
    notes: Array,
    assumed: bool,
    retracted: tuple[float, float],
) -> Example:
    scales_label = intake.scale and len(intake.label_scale) > 0
    # An unsigned index spares the check for a negative one.
    numbers = texts = np.uint64(0)
    rows_seen, complete = float(intake.rows_seen[0]), True
    for entry in entries:
        place, value = intake.column_places[entry["column"]], entry["value"]
        if place < 0:
            continue
        if is_text[entry["column"]]:
            buffers.text_columns[texts], buffers.tokens[texts] = place, int(value)
            texts += np.uint64(1)
        else:
            scale = intake.scales[place]
            if observes:
                observe(scale, value)
            raw, standard = (pulled_in(scale, value), standardised(scale, value)) if intake.scale else (value, value)
            buffers.columns[numbers], buffers.raw[numbers], buffers.values[numbers] = place, raw, standard
            complete &= (place == np.int64(numbers)) & (scale["count"] >= rows_seen)
            numbers += np.uint64(1)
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
        buffers.named[: _list_named(intake, buffers.named, entries, is_text) if len(intake.column_names) else 0],
        complete,
    )


@inner
def _list_named(intake: Intake, named: Array, entries: Array, is_text: Array) -> int:
    count = 0
    for entry in entries:
        column, exact = entry["column"], entry["value"]
        if intake.column_names[column] and intake.column_places[column] >= 0:
            found = named[count]
            found["name"], found["is_text"], found["exact"] = intake.column_names[column], is_text[column], exact
            found["value"] = 1.0 if is_text[column] else exact
            if intake.scale and not is_text[column]:
                found["value"] = standardised(intake.scales[intake.column_places[column]], exact)
            count += 1
    return count


@inner
def _write_memo(intake: Intake, outputs: Array, learned: int, memo: Array) -> None:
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
