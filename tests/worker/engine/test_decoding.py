"""Decoding records by the field mapping."""

import math

import msgpack
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.config import RECORD_KEY, Features, Labels
from worker.engine.blobs import blobs
from worker.engine.decoding import EventDecoder, LabelDecoder, listed


def decode(decoder, *records):
    values = [each if isinstance(each, bytes) else msgpack.packb(each) for each in records]
    return decoder(blobs([None] * len(records)), blobs(values))


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (b'{"id": "secret", "label": 1}', "undecodable"),
        (["secret"], "undecodable"),
        ({"label": "secret"}, "bad_field"),
        ({"id": 1, "label": ["secret"]}, "bad_field"),
        ({"id": 1, "label": 1, "weight": "secret"}, "bad_field"),
        *[({"id": bad, "label": 1}, "bad_id") for bad in (None, True, 1.5, 2.0**53, "", ["secret"])],
        *[({"id": 1, "label": 1, "weight": bad}, "bad_weight") for bad in (-1, 1e6 + 1, math.nan)],
    ],
)
def test_a_bad_record_is_explained_without_its_values_and_spares_its_neighbours(record, reason):
    labels = decode(LabelDecoder(Labels()), {"id": "a", "label": 0}, record, {"id": 7, "label": "b", "weight": 1e6})
    assert {at: fault.reason for at, fault in labels.faults.items()} == {1: reason}
    assert "secret" not in labels.faults[1].detail
    assert labels.id_texts.to_pylist()[::2] == [b"a", b"7"]
    assert (labels.labels[::2], labels.weights[::2].tolist()) == ([0, "b"], [1, 1e6])


def test_the_parts_of_a_compound_id_do_not_run_together():
    pairs = [("a,1:b", "c"), ("a", "b,1:c"), (1, 23), (12, 3), ("12", "3")]
    events = decode(EventDecoder(Features(id=("a", "b"))), *({"a": a, "b": b, "features": {}} for a, b in pairs))
    texts = events.id_texts.to_pylist()
    assert [texts.index(text) for text in texts] == [0, 1, 2, 3, 3]


@pytest.mark.parametrize(
    ("mapping", "weight"),
    [({}, 2), ({"value": "label"}, 1), ({"constant": 1}, 1), ({"value": "label", "weight": "meta.w"}, 3)],
)
def test_a_field_called_weight_counts_only_in_the_default_mapping(mapping, weight):
    labels = decode(LabelDecoder(Labels(**mapping)), {"id": 1, "label": 1, "weight": 2, "meta": {"w": 3}})
    assert (labels.weights.tolist(), labels.faults) == ([weight], {})


@pytest.mark.parametrize("rest", [{}, {"meta": None}, {"meta": {}}, {"meta": {"w": None}}])
def test_a_weight_may_be_missing_or_null_at_any_level(rest):
    labels = decode(LabelDecoder(Labels(weight="meta.w")), {"id": 1, "label": 1} | rest)
    assert (labels.weights.tolist(), labels.faults) == ([1], {})


anything = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "label", "a"]), inner),
    max_leaves=6,
)


@settings(max_examples=500)
@given(anything, st.integers(0, 40), st.integers(0, 2), st.binary(max_size=2))
def test_a_record_is_an_object_exactly_where_a_library_finds_one(other, at, dropped, added):
    whole = msgpack.packb({"other": other, "id": "b", "label": 2})
    record = whole[:at] + added + whole[at + dropped :]
    try:
        msgspec.msgpack.decode(record, type=msgspec.Raw)
        is_object = record[0] >> 4 == 8 or record[0] in (0xDE, 0xDF)
    except msgspec.DecodeError:
        is_object = False
    labels = decode(LabelDecoder(Labels()), {"id": "a", "label": 1}, record, {"id": "c", "label": 3})
    assert (1 in labels.faults and labels.faults[1].detail == "the record is not a msgpack object") != is_object
    assert labels.faults.keys() <= {1}
    assert labels.labels[:: 1 if record == whole else 2] == ([1, 2, 3] if record == whole else [1, 3])


@settings(max_examples=200)
@given(st.lists(st.binary(max_size=4) | st.text(max_size=400).map(str.encode), min_size=1, max_size=4), st.booleans())
def test_ids_are_read_alike_whether_or_not_all_of_a_batch_are_strings(texts, from_key):
    decoder = EventDecoder(Features(id=RECORD_KEY if from_key else "id"))
    values = [b"\x82\xa8features\x80\xa2id\xda" + len(text).to_bytes(2) + text for text in texts]
    alone = decoder(blobs(texts), blobs(values))
    mixed = decoder(blobs([*texts, None]), blobs([*values, b"\x80"]))
    assert alone.faults.keys() == mixed.faults.keys() - {len(texts)}
    assert (listed(alone.ids), alone.id_texts.to_pylist()) == (mixed.ids[:-1], mixed.id_texts.to_pylist()[:-1])
