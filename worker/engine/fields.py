"""Finding the fields at dotted paths in a batch of msgpack records, without building the records."""

from typing import Any

import msgspec
import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, inner, kernel
from schemas.errors import BadRecordError
from schemas.events import Faults, convert_each
from worker.engine import packed
from worker.engine.memory import copy_items, same_bytes
from worker.engine.packed import LIST, MAP, TEXT

NOWHERE = -1
_NIL, _NEVER_USED, _LONG_LIST = 0xC0, 0xC1, b"\xdd"


class Fields:
    """A place is an index into `data`. Only records that are one whole object have any, so kernels may trust them."""

    def __init__(self, records: Ragged, faults: Faults, not_an_object: BadRecordError) -> None:
        self.data, self._faults = records.items, faults
        self.starts = np.empty(len(records.bounds) - 1, np.int64)
        if _find_objects(records, self.starts):
            self._blame(self.starts, not_an_object)

    def places(self, path: str, required: bool = True) -> Array:
        places, missing = self.starts.copy(), 0
        for name in path.split("."):
            missing = _descend(self.data, places, np.frombuffer(name.encode(), np.uint8))
        if missing and required:
            self._blame(places, BadRecordError("bad_field", f'the record has no "{path}"'))
        return places

    def values(self, path: str, kind: Any, required: bool = True) -> list[Any]:
        """None where it is missing, or bad."""
        places = self.places(path, required)
        items = np.empty(_measure(self.data, places, bounds := np.zeros(len(places) + 1, np.int64)), np.uint8)
        _gather(self.data, places, rows := Ragged(bounds, items))
        try:
            whole = b"".join([_LONG_LIST, len(places).to_bytes(4), items.data])
            return msgspec.msgpack.decode(whole, type=list[kind])
        except (ValueError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError):
            found: Faults = {}
            parts = (items[span(rows, at)].data for at in range(len(places)))
            values = convert_each(msgspec.msgpack.Decoder(kind).decode, parts, None, found)
            for at, fault in found.items():
                self._faults.setdefault(at, BadRecordError(fault.reason, f'"{path}" cannot be read: {fault.detail}'))
            return values

    def strings(self, path: str) -> Ragged | None:
        """Their bytes, or None unless every record has a string there."""
        places = self.places(path, required=False)
        if not _enter_strings(self.data, places, bounds := np.zeros(len(places) + 1, np.int64)):
            return None
        _gather(self.data, places, rows := Ragged(bounds, np.empty(bounds[-1], np.uint8)))
        return rows

    def _blame(self, places: Array, fault: BadRecordError) -> None:
        for at in np.flatnonzero(places == NOWHERE).tolist():
            self._faults.setdefault(at, fault)


@kernel
def _find_objects(records: Ragged, starts: Array) -> int:
    """Return how many records are not one."""
    others = 0
    for record in range(len(starts)):
        place = span(records, record)
        good = _is_object(records.items, place.start, place.stop)
        starts[record] = place.start if good else NOWHERE
        others += not good
    return others


@inner
def _is_object(data: Array, at: int, stop: int) -> bool:
    if at == stop or packed.read(data, at)[0] != MAP:
        return False
    values = 1
    while values and at < stop and data[at] != _NEVER_USED:
        kind, size, _, at = packed.read(data, at)
        values += (2 * size if kind == MAP else size if kind == LIST else 0) - 1
    return values == 0 and at == stop


@kernel
def _descend(data: Array, places: Array, name: Array) -> int:
    """Move each place from an object to its field of this name. Return how many are then nowhere."""
    missing = 0
    for record, place in enumerate(places):
        places[record] = NOWHERE if place == NOWHERE else _field(data, place, name)
        missing += places[record] == NOWHERE
    return missing


@inner
def _field(data: Array, at: int, name: Array) -> int:
    kind, size, _, at = packed.read(data, at)
    for _ in range(size if kind == MAP else 0):
        kind, length, _, after = packed.read(data, at)
        if kind == TEXT and same_bytes(data[after - length : after], name):
            return after
        at = packed.skip(data, at, 2)
    return NOWHERE


@kernel
def _measure(data: Array, places: Array, bounds: Array) -> int:
    for record, place in enumerate(places):
        bounds[record + 1] = bounds[record] + (1 if place == NOWHERE else packed.skip(data, place, 1) - place)
    return int(bounds[-1])


@kernel
def _enter_strings(data: Array, places: Array, bounds: Array) -> bool:
    for record, place in enumerate(places):
        if place == NOWHERE or not packed.is_string(data[place]):
            return False
        _, length, _, after = packed.read(data, place)
        places[record], bounds[record + 1] = after - length, bounds[record] + length
    return True


@kernel
def _gather(data: Array, places: Array, rows: Ragged) -> None:
    for record, place in enumerate(places):
        target = rows.items[span(rows, record)]
        if place == NOWHERE:
            target[0] = _NIL
        else:
            copy_items(target, data[place:])
