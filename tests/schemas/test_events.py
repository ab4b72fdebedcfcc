"""Decoding records by the field mapping."""

import math

import msgpack
import pytest

from schemas.config import Features, Labels
from schemas.events import EventDecoder, LabelDecoder


def decode(decoder, *records):
    return decoder(
        [None] * len(records), [each if isinstance(each, bytes) else msgpack.packb(each) for each in records]
    )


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
    assert (labels.id_texts[::2], labels.labels[::2], labels.weights[::2]) == ([b"a", b"7"], [0, "b"], [1, 1e6])


def test_the_parts_of_a_compound_id_do_not_run_together():
    pairs = [("a,1:b", "c"), ("a", "b,1:c"), (1, 23), (12, 3), ("12", "3")]
    events = decode(EventDecoder(Features(id=("a", "b"))), *({"a": a, "b": b, "features": {}} for a, b in pairs))
    assert [events.id_texts.index(text) for text in events.id_texts] == [0, 1, 2, 3, 3]


@pytest.mark.parametrize(
    ("mapping", "weight"),
    [({}, 2), ({"value": "label"}, 1), ({"constant": 1}, 1), ({"value": "label", "weight": "meta.w"}, 3)],
)
def test_a_field_called_weight_counts_only_in_the_default_mapping(mapping, weight):
    labels = decode(LabelDecoder(Labels(**mapping)), {"id": 1, "label": 1, "weight": 2, "meta": {"w": 3}})
    assert (labels.weights, labels.faults) == ([weight], {})


@pytest.mark.parametrize("rest", [{}, {"meta": None}, {"meta": {}}, {"meta": {"w": None}}])
def test_a_weight_may_be_missing_or_null_at_any_level(rest):
    labels = decode(LabelDecoder(Labels(weight="meta.w")), {"id": 1, "label": 1} | rest)
    assert (labels.weights, labels.faults) == ([1], {})
