"""From an event's features, nested and of any type, to a row of numbered entries.

A feature's name is its dotted path, and a list's items are numbered, except strings: those share the list's name.
A name has one column for its numbers and another for its text.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from learners.arrays import Ragged
from learners.compiled import Array, inner, kernel
from learners.randomness import scrambled
from learners.steps import ENTRY, MAX_COLUMNS, MAX_ENTRIES
from schemas.config import RECORD_KEY, Features
from schemas.errors import BadRecordError
from schemas.events import Faults
from worker.engine import packed
from worker.engine.hashing import SEED, hash_byte, hash_bytes
from worker.engine.memory import copy_items
from worker.engine.packed import INTEGER, LIST, MAP, NOTHING, TEXT
from worker.engine.shortcuts import Habits, forget_habits, no_habits, note_habit, take_habitual, take_strings
from worker.engine.tape import end_to_end, scratch
from worker.engine.tokens import DIGITS, spell, token_of_code, token_of_text

MAX_DEPTH = 32
MAX_NAME_BYTES = 256

_GOOD, _NOT_AN_OBJECT, _BAD_NAME, _TOO_DEEP, _TOO_MANY_ENTRIES, _TOO_MANY_COLUMNS = range(6)
_FAULTS = {
    _NOT_AN_OBJECT: BadRecordError("bad_field", "the features must be an object or a list"),
    _BAD_NAME: BadRecordError("bad_field", f"a feature's name must be text of at most {MAX_NAME_BYTES} bytes"),
    _TOO_DEEP: BadRecordError("too_large", f"the features are nested over {MAX_DEPTH} deep"),
    _TOO_MANY_ENTRIES: BadRecordError("too_large", f"the event has over {MAX_ENTRIES} feature values"),
    _TOO_MANY_COLUMNS: BadRecordError(
        "too_many_features", f"the partition would have over {MAX_COLUMNS} feature names"
    ),
}
_IGNORED, _SELECTED, _CATEGORICAL = 1, 2, 4
_SLOTS = 2 * MAX_COLUMNS
_DOT = ord(".")

_COLUMN = np.dtype([("key", "i8"), ("slot", "i8"), ("length", "i8"), ("name", "u1", (MAX_NAME_BYTES,))])
_RULE = np.dtype([("key", "i8"), ("flags", "i8")])
_LEVEL = np.dtype(
    [("hash", "u8"), *((name, "i8") for name in ("length", "flags", "context", "size", "taken")), ("is_map", "?")],
    align=True,
)
"""`context` is all beside its name on which its values' names depend."""


class _Table(NamedTuple):
    slots: Array
    """Open addressing: a column's number plus one, or zero."""
    columns: Array
    is_text: Array
    used: Array
    rules: Array
    root_flags: int
    habits: Habits
    levels: Array
    """The open objects and lists above the value that is being read."""
    path: Array
    digits: Array


class Columns:
    """A partition's columns, numbered in the order in which its merged events first had them."""

    def __init__(self, mapping: Features) -> None:
        prefix = mapping.prefix
        ids = [path.removeprefix(prefix) for path in mapping.id_paths if path != RECORD_KEY and path.startswith(prefix)]
        named = {_IGNORED: [*mapping.ignore, *ids], _SELECTED: mapping.select, _CATEGORICAL: mapping.categorical}
        # A name may also be written from the top of the record, as the id is.
        rules = [
            (_key_of(spelling), flag)
            for flag, names in named.items()
            for name in names
            for spelling in {name, name.removeprefix(prefix)}
        ]
        self._table = _Table(
            slots=np.zeros(_SLOTS, np.int16),
            columns=np.zeros(MAX_COLUMNS, _COLUMN),
            is_text=np.zeros(MAX_COLUMNS, np.bool_),
            used=np.zeros(1, np.int64),
            rules=np.array(sorted(rules), _RULE),
            root_flags=0 if mapping.select else _SELECTED,
            habits=no_habits(),
            levels=np.zeros(MAX_DEPTH, _LEVEL),
            path=np.zeros(MAX_NAME_BYTES, np.uint8),
            digits=np.zeros(DIGITS, np.uint8),
        )

    def __len__(self) -> int:
        return int(self._table.used[0])

    @property
    def is_text(self) -> Array:
        return self._table.is_text[: len(self)]

    def names(self, start: int = 0) -> list[tuple[bytes, bool]]:
        """Each column's name, and whether it holds text."""
        named = zip(self._table.columns[start : len(self)], self.is_text[start:].tolist(), strict=True)
        return [(column["name"][: column["length"]].tobytes(), is_text) for column, is_text in named]

    def name(self, column: int) -> str:
        entry = self._table.columns[column]
        return str(entry["name"][: entry["length"]].tobytes().decode(errors="replace"))

    def restore(self, names: Sequence[tuple[bytes, bool]]) -> None:
        for name, is_text in names:
            _restore(self._table, np.frombuffer(bytearray(name), np.uint8), is_text)

    def flatten(self, data: Array, places: Array, faults: Faults) -> Ragged:
        """A row of entries, in column order, for the msgpack value at each place.

        A bad record's is empty, and adds no column.
        """
        verdicts, skipped = np.zeros(len(places), np.int8), np.zeros(len(places), np.bool_)
        skipped[list(faults)] = True
        # An entry takes at least a byte of its record.
        rows = Ragged(np.zeros(len(places) + 1, np.int64), scratch(len(data), ENTRY))
        ordered = _flatten(self._table, data, places, skipped, rows, verdicts)
        faults |= {at: _FAULTS[verdicts[at]] for at in np.flatnonzero(verdicts).tolist()}
        found = Ragged(rows.bounds, rows.items[: rows.bounds[-1]])
        return Ragged(rows.bounds, end_to_end([found.items]) if ordered else _in_column_order(found))


def _in_column_order(rows: Ragged) -> Array:
    """Their entries. Sums must not depend on the order in which a producer happens to write its keys."""
    owners, entries = np.repeat(np.arange(len(rows.bounds) - 1), np.diff(rows.bounds)), np.empty_like(rows.items)
    by_column = np.argsort(rows.items["column"], kind="stable")  # By counting, as columns have 16 bits.
    _deal(rows.items, by_column, owners, rows.bounds.copy(), entries)
    return entries


@kernel
def _deal(entries: Array, order: Array, owners: Array, cursors: Array, dealt: Array) -> None:
    for at in order:
        dealt[cursors[owners[at]]] = entries[at]
        cursors[owners[at]] += 1


@kernel
def _flatten(table: _Table, data: Array, places: Array, skipped: Array, rows: Ragged, verdicts: Array) -> bool:
    """Return whether every row came out in column order."""
    ordered = True
    for record in range(len(verdicts)):
        start, known, written = rows.bounds[record], table.used[0], 0
        if not skipped[record]:
            verdicts[record], written = _walk(table, data[places[record] :], rows.items[start:])
        if verdicts[record] != _GOOD and table.used[0] > known:
            forget_habits(table.habits)
        while verdicts[record] != _GOOD and table.used[0] > known:
            table.used[0] -= 1
            table.slots[table.columns[table.used[0]]["slot"]] = 0
        rows.bounds[record + 1] = start + written
        for at in range(start + 1, start + written):
            ordered &= rows.items[at - 1]["column"] <= rows.items[at]["column"]
    return ordered


@inner
def _walk(table: _Table, data: Array, entries: Array) -> tuple[int, int]:
    """Write one record's entries. Return the verdict and how many there are."""
    kind, size, _, at = packed.read(data, 0)
    if kind != MAP and kind != LIST:
        return _NOT_AN_OBJECT, 0
    _open(table.levels, 0, SEED, 0, table.root_flags, size, kind)
    depth, written, turn = 0, 0, -1
    while depth >= 0:
        level = table.levels[depth]
        at, taken = take_habitual(table.habits, turn + 1, level, data, at, entries[written:MAX_ENTRIES])
        written, turn = written + taken, turn + taken + 1
        if level["taken"] == level["size"]:
            depth -= 1
            continue
        key_kind, key, key_number, key_at = INTEGER, level["taken"], 0.0, at
        level["taken"] += 1
        if level["is_map"]:
            key_kind, key, key_number, at = packed.read(data, at)
            if key_kind != TEXT and key_kind != INTEGER:
                return _BAD_NAME, 0
        part = data[at - key : at] if key_kind == TEXT else table.digits[spell(table.digits, key, key_number) :]
        value_at = at
        kind, size, number, at = packed.read(data, at)

        name_hash, length, flags = level["hash"], level["length"], level["flags"]
        is_text = kind == TEXT or (flags & _CATEGORICAL != 0 and kind < LIST)
        if level["is_map"] or not is_text:
            name_hash, length = _extend_name(table.path, name_hash, length, part, depth > 0)
            flags |= _flags_of(table.rules, name_hash) if len(table.rules) else 0
            is_text |= flags & _CATEGORICAL != 0
        wanted = flags & (_IGNORED | _SELECTED) == _SELECTED

        if kind >= LIST and flags & _IGNORED:
            at = packed.skip(data, at, size * (2 if kind == MAP else 1))
        elif kind >= LIST:
            depth += 1
            if depth == MAX_DEPTH:
                return _TOO_DEEP, 0
            _open(table.levels, depth, name_hash, length, flags, size, kind)
        elif wanted and kind != NOTHING and math.isfinite(number):
            if length > MAX_NAME_BYTES or written == MAX_ENTRIES:
                return _BAD_NAME if length > MAX_NAME_BYTES else _TOO_MANY_ENTRIES, 0
            column = _column_of(table, name_hash, table.path[:length], is_text)
            if column < 0:
                return _TOO_MANY_COLUMNS, 0
            if kind == TEXT:
                number = token_of_text(name_hash, data[at - size : at])
            elif is_text:
                number = token_of_code(name_hash, table.digits, kind, size, number)
            entries[written]["column"], entries[written]["value"] = column, number
            written += 1
            if kind == TEXT and not level["is_map"]:
                at, taken = take_strings(level, column, data, at, entries[written:MAX_ENTRIES])
                written += taken
            elif is_text == (kind == TEXT):
                note_habit(table.habits, turn, level, (data, key_at, value_at - key_at), name_hash, column, is_text)
    return _GOOD, written


@inner
def _open(levels: Array, depth: int, name_hash: np.uint64, length: int, flags: int, size: int, kind: int) -> None:
    level = levels[depth]
    level["context"] = flags << 2 | (depth > 0) << 1 | (kind == MAP)
    level["hash"], level["length"], level["flags"] = name_hash, length, flags
    level["size"], level["taken"], level["is_map"] = size, 0, kind == MAP


@inner
def _extend_name(path: Array, name_hash: np.uint64, length: int, part: Array, dotted: bool) -> tuple[np.uint64, int]:
    """The hash and the length of a longer name. `path` holds its bytes, unless it is over the limit."""
    if length + dotted + len(part) <= MAX_NAME_BYTES:
        if dotted:
            path[length] = _DOT
        copy_items(path[length + dotted :], part)
    return hash_bytes(hash_byte(name_hash, _DOT) if dotted else name_hash, part), length + dotted + len(part)


@inner
def _flags_of(rules: Array, name_hash: np.uint64) -> int:
    key, low, high, flags = scrambled(name_hash), 0, len(rules), 0
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rules[middle]["key"] < key else (low, middle)
    while low < len(rules) and rules[low]["key"] == key:
        flags |= rules[low]["flags"]
        low += 1
    return flags


@inner
def _column_of(table: _Table, name_hash: np.uint64, name: Array, is_text: bool) -> int:
    """The column's number, a new one if need be, or -1 when there is no room."""
    key = scrambled(name_hash) * 2 + is_text
    slot = key & (_SLOTS - 1)
    while table.slots[slot]:
        if table.columns[table.slots[slot] - 1]["key"] == key:
            return int(table.slots[slot] - 1)
        slot = (slot + 1) & (_SLOTS - 1)
    number = table.used[0]
    if number == MAX_COLUMNS:
        return -1
    column = table.columns[number]
    column["key"], column["slot"], column["length"], table.is_text[number] = key, slot, len(name), is_text
    copy_items(column["name"][:], name)
    table.slots[slot] = table.used[0] = number + 1
    return int(number)


@kernel
def _restore(table: _Table, name: Array, is_text: bool) -> None:
    _column_of(table, hash_bytes(SEED, name), name, is_text)


def _key_of(name: str) -> int:
    with np.errstate(over="ignore"):
        return scrambled(hash_bytes(SEED, np.frombuffer(name.encode(), np.uint8)))
