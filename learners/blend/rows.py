"""An example as a row on the features' own scales, with each string as it was known when the row was predicted.

A string has two places: its hash, and the mean label of its earlier examples (Micci-Barreca 2001). Both are missing
if it had no label yet. By the time that a late label comes, its neighbours' labels have made a date or a session look
telling, which it never is in time. So `predict` notes what it knew, and `learn` goes by that.
"""

import math

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.contract import TEXT_WIDTH, Example, Shape, slot_of

_STRING = np.dtype([("token", "<i8"), ("count", "<f8"), ("mean", "<f8")])
_SLOTS = 2**15
_PRIOR = 5.0
_MEMORY = 1000.0


def places_of(shape: Shape) -> int:
    return shape.numbers + 2 * shape.texts


def string_notes(shape: Shape) -> int:
    """The number of text columns, and a mean for each."""
    return 1 + shape.texts


def allocate_strings(shape: Shape) -> Array:
    """The last entry counts every example."""
    return np.zeros(_SLOTS + 1 if shape.texts else 0, _STRING)


@inner
def number_place(example: Example, column: int) -> int:
    """As in a dense vector, but with two places to a text column."""
    return int(column + 2 * ((example.number_places[column] - column) // TEXT_WIDTH))


@inner
def text_place(example: Example, column: int) -> int:
    return int(example.text_places[column] - (TEXT_WIDTH - 2) * column)


@outlined
def fill_row(example: Example, row: Array) -> None:
    """The numbers and the hashes, and NaN elsewhere. Of a list of strings, the last stands for all."""
    row[:] = math.nan
    for at, column in enumerate(example.columns):
        row[number_place(example, column)] = example.raw[at]
    for at, column in enumerate(example.text_columns):
        row[text_place(example, column)] = example.tokens[at]


@outlined
def row_to_predict(strings: Array, example: Example, row: Array) -> None:
    _fill_as_known(strings, example, row, 0)
    example.notes[0] = len(example.text_places)
    for column in range(len(example.text_places)):
        example.notes[1 + column] = row[text_place(example, column) + 1]


@outlined
def row_to_learn(strings: Array, example: Example, label: float, row: Array) -> None:
    """Then count the label, in its own units, toward the example's strings."""
    _fill_as_known(strings, example, row, int(example.notes[0]) if len(example.notes) else 0)
    for token in example.tokens:
        string = strings[slot_of(token, 0, _SLOTS)]
        if string["token"] != token and string["count"] > 1:
            string["count"] -= 1  # The commoner of two strings keeps the slot.
            continue
        if string["token"] != token:
            string["token"], string["count"], string["mean"] = token, 0.0, 0.0
        _count(string, label)
    if len(strings):
        _count(strings[_SLOTS], label)


@inner
def _fill_as_known(strings: Array, example: Example, row: Array, noted: int) -> None:
    fill_row(example, row)
    for column in range(len(example.text_places)):
        place = text_place(example, column)
        if not math.isnan(row[place]):
            row[place + 1] = example.notes[1 + column] if column < noted else _lift(strings, int(row[place]))
        if math.isnan(row[place + 1]):
            row[place] = math.nan


@inner
def _lift(strings: Array, token: int) -> float:
    """How far the string's mean label is from the usual one, and less so while the string is rare."""
    string = strings[slot_of(token, 0, _SLOTS)]
    if string["token"] != token or string["count"] == 0:
        return math.nan
    return float((string["mean"] - strings[_SLOTS]["mean"]) * string["count"] / (string["count"] + _PRIOR))


@inner
def _count(string: np.void, label: float) -> None:
    string["count"] = min(string["count"] + 1, _MEMORY)
    string["mean"] += (label - string["mean"]) / string["count"]
