"""Decoding a batch of input records by the configured field mapping."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import permutations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from learners.compiled import Array
from schemas.config import RECORD_KEY, WHOLE_RECORD, Features, Input, Label, Labels
from schemas.errors import BadRecordError, PrequentError
from schemas.events import (
    MAX_ID_BYTES,
    MAX_WEIGHT,
    Faults,
    compound_id_text,
    convert_each,
    id_text,
)
from schemas.settings import Table
from worker.engine.blobs import Blobs, as_text, blobs, digits_of, from_rows, sizes_of
from worker.engine.fields import NOWHERE, Fields
from worker.engine.opening import Opener

Ids: TypeAlias = Any
"""An Arrow array where all are good strings, and else a list."""


def listed(ids: Ids) -> Any:
    return ids if isinstance(ids, list) else ids.to_pylist()


class Events(NamedTuple):
    """Columns with an entry per record. A bad record's entries are placeholders."""

    ids: Ids
    id_texts: Blobs
    data: Array
    features: Array
    """Where each one's begin in `data`, which is msgpack."""
    faults: Faults


class LabelEvents(NamedTuple):
    id_texts: Blobs
    labels: Sequence[Any]
    weights: Array
    faults: Faults


def id_texts(ids: Sequence[Any], faults: Faults) -> Blobs:
    """`id_text` of each. Where all are plainly strings or all integers, no Python code runs for any one."""
    kinds = set(map(type, ids))
    with suppress(UnicodeError, OverflowError):
        if kinds == {int}:
            return digits_of(ids)
        if kinds == {str} and _fit_for_ids(texts := blobs(ids)):
            return texts
    return blobs(convert_each(id_text, ids, b"", faults))


class IdDecoder:
    """Only the ids' texts, which are empty for records that have none."""

    def __init__(self, mapping: Input, registry: Table | None = None) -> None:
        self._mapping, self._open = mapping, Opener(mapping, registry)

    def __call__(self, keys: Blobs, values: Blobs) -> Blobs:
        faults: Faults = {}
        return _ids(self._mapping, self._open(keys, values, faults), keys, faults)[1]


class EventDecoder:
    def __init__(self, mapping: Features, registry: Table | None = None) -> None:
        self._mapping, self._open = mapping, Opener(mapping, registry)
        _check_apart(*mapping.id_paths)
        if not any(path.startswith(f"{mapping.values}.") for path in mapping.id_paths):
            _check_apart(*mapping.id_paths, mapping.values)

    def __call__(self, keys: Blobs, values: Blobs) -> Events:
        faults: Faults = {}
        fields, path = self._open(keys, values, faults), self._mapping.values
        features = fields.starts if path == WHOLE_RECORD else fields.places(path)
        ids, texts = _ids(self._mapping, fields, keys, faults)
        return Events(ids, texts, fields.data, features, faults)


class LabelDecoder:
    def __init__(self, mapping: Labels, registry: Table | None = None) -> None:
        self._mapping, self._open = mapping, Opener(mapping, registry)
        _check_apart(*mapping.id_paths, mapping.value_path, mapping.weight_path)

    def __call__(self, keys: Blobs, values: Blobs) -> LabelEvents:
        mapping, faults, weights = self._mapping, Faults(), np.ones(len(values))
        fields = self._open(keys, values, faults)
        labels = fields.values(mapping.value_path, Label) if mapping.value_path else [mapping.constant] * len(values)
        texts = _ids(mapping, fields, keys, faults)[1]
        if mapping.weight_path and (fields.places(mapping.weight_path, required=False) != NOWHERE).any():
            given = fields.values(mapping.weight_path, float | None, required=False)
            weights[:] = convert_each(_weight, given, 1.0, faults)
        return LabelEvents(texts, labels, weights, faults)


def _check_apart(*paths: str | None) -> None:
    for path, other in permutations(filter(None, paths), 2):
        if path == other:
            raise PrequentError(f'"{path}" cannot be the id and another field too.')
        if other.startswith(f"{path}."):
            raise PrequentError(f'"{path}" cannot be a value and also contain "{other}".')


def _ids(mapping: Input, fields: Fields, keys: Blobs, faults: Faults) -> tuple[Ids, Blobs]:
    """The ids and their texts."""
    if len(mapping.id_paths) == 1:
        [path] = mapping.id_paths
        texts = keys if path == RECORD_KEY else (rows := fields.strings(path)) and from_rows(rows)
        if texts is not None and _fit_for_ids(texts) and (strings := as_text(texts)) is not None:
            return strings, texts
    parts = [
        convert_each(_key_as_id, keys.to_pylist(), "", faults) if path == RECORD_KEY else fields.values(path, Any)
        for path in mapping.id_paths
    ]
    if len(parts) == 1:
        return parts[0], id_texts(parts[0], faults)
    ids = list(zip(*parts, strict=True))
    return ids, blobs(convert_each(compound_id_text, ids, b"", faults))


def _fit_for_ids(texts: Blobs) -> bool:
    sizes = sizes_of(texts)
    return bool(((sizes > 0) & (sizes <= MAX_ID_BYTES)).all())


def _weight(value: float | None) -> float:
    if value is not None and not 0 <= value <= MAX_WEIGHT:
        raise BadRecordError("bad_weight", f"the weight must be a number from 0 to {MAX_WEIGHT:,.0f}")
    return 1.0 if value is None else value


def _key_as_id(key: bytes | None) -> str | bytes:
    if not key:
        raise BadRecordError("bad_id", "the record has no key")
    try:
        return key.decode()
    except UnicodeDecodeError:
        return key
