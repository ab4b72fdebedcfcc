"""Taking the values of a record that are named as earlier ones were, with no looking up of their columns."""

import math
from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner
from worker.engine import packed
from worker.engine.guesses import GUESS, fits, remember
from worker.engine.packed import FLOAT, INTEGER, TEXT
from worker.engine.tokens import token_of_text

_MOST_VALUES = 2048
_SETTING = np.dtype(
    [("parent", "u8"), ("context", "i8"), ("place", "i8"), ("name", "u8"), ("is_text", "?")], align=True
)
"""Where a guess holds, and the hash of the name that it stands for. `place` matters only in a list."""


class Habits(NamedTuple):
    """For each turn of the walk through a record, the value that was last there. A guess's meaning is its column."""

    guesses: Array
    settings: Array


def no_habits() -> Habits:
    return Habits(np.zeros(_MOST_VALUES, GUESS), np.zeros(_MOST_VALUES, _SETTING))


@inner
def note_habit(
    habits: Habits, turn: int, level: np.void, key: tuple[Array, int, int], name: np.uint64, column: int, is_text: bool
) -> None:
    """For the value that `level` has just taken. Its key is some data, a place in it and a size."""
    if turn < _MOST_VALUES:
        remember(habits.guesses[turn], key[0], key[1], key[2], column)
        setting = habits.settings[turn]
        setting["parent"], setting["context"], setting["place"] = level["hash"], level["context"], level["taken"]
        setting["name"], setting["is_text"] = name, is_text


@inner
def forget_habits(habits: Habits) -> None:
    for setting in habits.settings:
        setting["context"] = -1


@inner
def take_habitual(habits: Habits, turn: int, level: np.void, data: Array, at: int, entries: Array) -> tuple[int, int]:
    """Go on while values are like those that were there before. Return where they end, and how many they are."""
    count, most = 0, min(level["size"] - level["taken"], _MOST_VALUES - turn, len(entries))
    parent, context, is_map, first = level["hash"], level["context"], level["is_map"], level["taken"] + 1
    while count < most:
        guess, setting = habits.guesses[np.uint64(turn + count)], habits.settings[np.uint64(turn + count)]
        in_place = fits(guess, data, at) if is_map else setting["place"] == first + count
        if not in_place or setting["parent"] != parent or setting["context"] != context:
            break
        kind, size, number, after = packed.read(data, at + guess["size"])
        if kind == TEXT and setting["is_text"]:
            number = token_of_text(setting["name"], data[after - size : after])
        elif setting["is_text"] or kind not in (INTEGER, FLOAT) or not math.isfinite(number):
            break
        entry = entries[np.uint64(count)]
        entry["column"], entry["value"] = guess["meaning"], number
        at, count = after, count + 1
    level["taken"] += count
    return at, count


@inner
def take_strings(level: np.void, column: int, data: Array, at: int, entries: Array) -> tuple[int, int]:
    """The same for a list's strings after the first, which share its column."""
    count, most = 0, min(level["size"] - level["taken"], len(entries))
    while count < most and packed.is_string(data[np.uint64(at)]):
        _, size, _, at = packed.read(data, at)
        entry = entries[np.uint64(count)]
        entry["column"], entry["value"] = column, token_of_text(level["hash"], data[at - size : at])
        count += 1
    level["taken"] += count
    return at, count
