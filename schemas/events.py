"""Decoding a batch of input records by the configured field mapping."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import msgspec

from schemas.config import RECORD_KEY, WHOLE_RECORD, Features, Input, Label, Labels
from schemas.errors import BadRecordError, PrequentError
from schemas.formats import FORMATS

MAX_ID_BYTES = 1024
MAX_KEY_BYTES = 65_536
MAX_VALUE_BYTES = 800_000
MAX_WEIGHT = 1e6

Faults = dict[int, BadRecordError]
"""The first thing found wrong with each bad record of a batch, by position."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Events(NamedTuple):
    """Columns with an entry per record. A bad record's entries are placeholders."""

    ids: Sequence[Any]
    id_texts: list[bytes]
    features: Sequence[bytes | msgspec.Raw]
    faults: Faults


class LabelEvents(NamedTuple):
    id_texts: list[bytes]
    labels: Sequence[Label]
    weights: list[float]
    faults: Faults


def convert_each(
    convert: Callable[[_Item], _Result], items: Iterable[_Item], placeholder: _Result, faults: Faults
) -> list[_Result]:
    """`map` at full speed, where an item that fails is noted in `faults` and the rest go on."""
    results: list[_Result] = []
    remaining = map(convert, items)
    while True:
        try:
            results.extend(remaining)
            return results
        except BadRecordError as error:
            fault = error.with_traceback(None)
        except msgspec.ValidationError as error:
            fault = BadRecordError("bad_field", str(error))
        except (ValueError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
            fault = BadRecordError("undecodable", str(error))
        faults.setdefault(len(results), fault)
        results.append(placeholder)


def id_text(value: object) -> bytes:
    """The text that identifies an event: `7`, `7.0` and `"7"` are one id."""
    if type(value) is str:
        text = value.encode()
    elif type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        text = b"%d" % value
    elif type(value) is bytes:
        text = value
    else:
        raise BadRecordError("bad_id", "the id must be text or a whole number of at most 64 bits")
    if not 0 < len(text) <= MAX_ID_BYTES:
        raise BadRecordError("bad_id", f"the id must have 1 to {MAX_ID_BYTES} bytes")
    return text


def id_texts(ids: Sequence[Any], faults: Faults) -> list[bytes]:
    """`id_text` of each. Where all are plainly strings or all integers, no Python code runs for any one."""
    kinds = set(map(type, ids))
    if kinds == {int}:
        return list(map(b"%d".__mod__, ids))
    if (
        kinds == {str}
        and all(texts := convert_each(str.encode, ids, b"", faults))
        and max({*map(len, texts)}) <= MAX_ID_BYTES
    ):
        return texts
    return convert_each(id_text, ids, b"", faults)


def oversized(keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> Faults:
    faults: Faults = {}
    for what, column, limit in (("key", keys, MAX_KEY_BYTES), ("value", values, MAX_VALUE_BYTES)):
        if max({*map(len, filter(None, column))}, default=0) > limit:
            fault = BadRecordError("too_large", f"the {what} has over {limit:,} bytes")
            faults |= {at: fault for at, each in enumerate(column) if len(each or b"") > limit}
    return faults


class IdDecoder:
    """Only the ids' texts, which are empty for records that have none."""

    def __init__(self, mapping: Input) -> None:
        self._envelope = _Envelope(mapping, {})

    def __call__(self, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> list[bytes]:
        return self._envelope(keys, values, {})[2]


class EventDecoder:
    def __init__(self, mapping: Features) -> None:
        nested = mapping.values != WHOLE_RECORD
        around_id = any(path.startswith(mapping.values + ".") for path in mapping.id_paths)
        values = {mapping.values: msgspec.Raw} if nested else {}
        self._values_path = mapping.values
        self._envelope = _Envelope(mapping, {} if around_id else values)
        self._second_pass = _Picker(values) if around_id else None

    def __call__(self, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> Events:
        faults: Faults = {}
        columns, ids, texts = self._envelope(keys, values, faults)
        if self._second_pass:
            columns |= self._second_pass(columns[WHOLE_RECORD], faults)
        return Events(ids, texts, columns[self._values_path], faults)


class LabelDecoder:
    def __init__(self, mapping: Labels) -> None:
        self._mapping = mapping
        required = {mapping.value_path: Label} if mapping.value_path else {}
        self._envelope = _Envelope(
            mapping, required, {mapping.weight_path: float | None} if mapping.weight_path else {}
        )

    def __call__(self, keys: Sequence[bytes | None], values: Sequence[bytes | None]) -> LabelEvents:
        faults: Faults = {}
        columns, _, texts = self._envelope(keys, values, faults)
        value_path, weight_path = self._mapping.value_path, self._mapping.weight_path
        labels: Sequence[Any] = columns[value_path] if value_path else [self._mapping.constant] * len(values)
        weighted = weight_path and columns[weight_path].count(None) < len(values)
        weights = convert_each(_weight, columns[weight_path or ""], 1.0, faults) if weighted else [1.0] * len(values)
        return LabelEvents(texts, labels, weights, faults)


def _weight(value: float | None) -> float:
    if value is not None and not 0 <= value <= MAX_WEIGHT:
        raise BadRecordError("bad_weight", f"the weight must be a number from 0 to {MAX_WEIGHT:,.0f}")
    return 1.0 if value is None else value


class _Envelope:
    """What both inputs do to a record: turn it into msgpack, then pick its id and other fields."""

    def __init__(self, mapping: Input, required: dict[str, Any], optional: dict[str, Any] | None = None) -> None:
        self._format = mapping.format
        self._to_msgpack = FORMATS[mapping.format].to_msgpack
        self._id_paths = mapping.id_paths
        id_fields = {path: Any for path in mapping.id_paths if path != RECORD_KEY}
        if both := id_fields.keys() & {*required, *(optional or ())}:
            raise PrequentError(f'"{both.pop()}" cannot be the id and another field too.')
        self._pick = _Picker(id_fields | required, optional)

    def __call__(
        self, keys: Sequence[bytes | None], values: Sequence[Any], faults: Faults
    ) -> tuple[dict[str, Sequence[Any]], Sequence[Any], list[bytes]]:
        too_large = oversized(keys, values)
        if too_large:
            values = [b"" if at in too_large else value for at, value in enumerate(values)]
        records = convert_each(self._to_msgpack, values, b"", faults) if self._to_msgpack else values
        columns = self._pick(records, faults)
        columns[WHOLE_RECORD] = [record or b"" for record in records] if faults else records
        for at, fault in faults.items():
            if not values[at]:
                faults[at] = BadRecordError("empty", "the record has no value")
            elif fault.reason == "undecodable" or re.fullmatch(r"Expected `object`, got `\w+`", fault.detail):
                faults[at] = BadRecordError("undecodable", f"the record is not a {self._format} object: {fault.detail}")
        faults |= too_large
        if RECORD_KEY in self._id_paths:
            columns[RECORD_KEY] = convert_each(_key_as_id, keys, "", faults)
        parts = [columns[path] for path in self._id_paths]
        if len(parts) == 1:
            return columns, parts[0], id_texts(parts[0], faults)
        ids = list(zip(*parts, strict=True))
        return columns, ids, convert_each(compound_id_text, ids, b"", faults)


def compound_id_text(parts: Iterable[object]) -> bytes:
    return b",".join([b"%d:%b" % (len(text), text) for text in map(id_text, parts)])


def _key_as_id(key: bytes | None) -> str | bytes:
    if not key:
        raise BadRecordError("bad_id", "the record has no key")
    try:
        return key.decode()
    except UnicodeDecodeError:
        return key


class _Picker:
    """Reads the fields at some dotted paths out of msgpack records, and skips the rest without building it."""

    def __init__(self, required: dict[str, Any], optional: dict[str, Any] | None = None) -> None:
        self._types = required | (optional or {})
        self._required = required
        self._getters: dict[str, Callable[[Any], Any]] = {}
        record_type, self._blank = self._build("", "")
        self._decode: Callable[[bytes], Any] = msgspec.msgpack.Decoder(record_type).decode

    def __call__(self, records: Sequence[bytes], faults: Faults) -> dict[str, Sequence[Any]]:
        decoded = convert_each(self._decode, records, self._blank, faults)
        return {path: list(map(getter, decoded)) for path, getter in self._getters.items()}

    def _build(self, prefix: str, attribute_prefix: str) -> tuple[type, Any]:
        """The struct for the object at `prefix`, and an instance that stands in for a bad record."""
        names = dict.fromkeys(
            path.removeprefix(prefix).split(".")[0] for path in self._types if path.startswith(prefix)
        )
        renamed = {f"field{number}": name for number, name in enumerate(names)}
        fields: list[Any] = []
        blanks = {}
        for attribute, name in renamed.items():
            path = prefix + name
            inner = [other for other in self._types if other.startswith(path + ".")]
            if path not in self._types:
                kind, blank = self._build(path + ".", f"{attribute_prefix}{attribute}.")
            elif inner:
                raise PrequentError(f'"{path}" cannot be a value and also contain "{inner[0]}".')
            else:
                kind, blank = self._types[path], b"" if self._types[path] is msgspec.Raw else None
                nullable_parent = prefix and path not in self._required
                self._getters[path] = (_through_nulls if nullable_parent else attrgetter)(attribute_prefix + attribute)
            needed = not self._required.keys().isdisjoint([path, *inner])
            fields.append((attribute, kind) if needed else (attribute, kind | None, blank))
            blanks[attribute] = blank
        struct = msgspec.defstruct("Record", fields, rename=renamed, kw_only=True, frozen=True, gc=False)
        return struct, struct(**blanks)


def _through_nulls(attributes: str) -> Callable[[Any], Any]:
    """`attrgetter`, but None where an object on the way is."""
    names = attributes.split(".")
    return lambda record: reduce(lambda parent, name: getattr(parent, name, None), names, record)
