"""The kernel that reads plain JSON gives what the library gives, or nothing."""

import json
import random

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.config import Labels
from schemas.formats import json_to_msgpack
from worker.engine.blobs import blobs, from_rows
from worker.engine.decoding import LabelDecoder
from worker.engine.transcoding.json import from_json

PLAIN_TEXT = st.text(st.characters(min_codepoint=32, exclude_characters='"\\', exclude_categories=["Cs"]), max_size=40)
PLAIN_SCALARS = st.none() | st.booleans() | st.integers(1 - 2**63, 2**63 - 1) | st.floats(1e-9, 1e9) | PLAIN_TEXT
PIECES = [*'{}[]",:\\ \t\n\r\f\0-+.eE019aé', "true", "false", "null", "NaN", '"a"', '"a":', "1" * 8]


def nested(scalars, keys):
    return st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=12)


def spelled(packed):
    """Tells 1 from 1.0, 0.0 from -0.0, and shows the keys in order and as often as they come."""
    return repr(msgpack.unpackb(packed, object_pairs_hook=tuple))


def taken(*records):
    """Which were not declined. Those must equal the library's."""
    rows = from_rows(from_json(blobs(records), np.ones(len(records), bool), 0)).to_pylist()
    for record, row in zip(records, rows, strict=True):
        assert not row or spelled(row) == spelled(json_to_msgpack(record)), record
    return list(map(bool, rows))


@given(st.lists(nested(PLAIN_SCALARS, PLAIN_TEXT), min_size=1, max_size=4), st.sampled_from([None, 1, "\t"]))
def test_plain_records_are_taken(values, indent):
    assert all(taken(*(json.dumps(value, indent=indent, ensure_ascii=False).encode() for value in values)))


@settings(max_examples=300)
@given(nested(st.floats() | st.integers() | st.text(), st.text(max_size=2)), st.data())
def test_a_changed_record_is_read_as_the_library_reads_it(value, data):
    text = json.dumps(value, ensure_ascii=data.draw(st.booleans())).encode()
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.binary(max_size=2) | st.sampled_from(PIECES).map(str.encode))
    assert taken(b"1", text, text[:start], text[:start] + patch + text[start + data.draw(st.integers(0, 2)) :])[0]


def test_records_that_share_keys():
    rng, keys = random.Random(0), [f'"{"n" * size}{last}"' for size in (0, 5, 28, 29) for last in "aé"]
    chosen = [rng.choices(keys[:: rng.randint(1, 4)], k=3) for _ in range(3000)]
    fields = ["".join(f"{key}{rng.choice([':', ': ', ' :'])}1, " for key in each) for each in chosen]
    found = taken(*(f'{{{each}"padding": "{"x" * 32}"}}'.encode() for each in fields))
    assert found == [len(set(each)) == 3 for each in chosen]


def test_any_jumble_of_its_signs():
    rng = random.Random(0)
    assert sum(taken(*("".join(rng.choices(PIECES, k=rng.randint(1, 7))).encode() for _ in range(100_000)))) > 1000


def test_numbers_are_rounded_to_the_nearest_float():
    rng = random.Random(0)
    usual = [repr(rng.gauss(0, 1) * 10.0 ** rng.randint(-30, 12)) for _ in range(20_000)]
    long = [f"{rng.randrange(10 ** rng.randint(1, 21))}e{rng.randint(-110, 110)}" for _ in range(20_000)]
    halves = [f"{2**52 + whole}.{rest}" for whole in range(50) for rest in (499, 5, 501)]
    edges = ["0.0", "-0.0", "-0", "0e99", "0.5", "1E+2", "0.99999999999999999", "9007199254740993.0", "1e23", "1e999"]
    integers = [str(sign * 2**power + step) for sign in (1, -1) for power in (63, 64) for step in (-1, 0, 1)]
    assert all(taken(*map(str.encode, usual + long + halves + edges + integers))[: len(usual)])


@pytest.mark.parametrize(
    "record",
    [
        b'{"id": 7, "label": 0, "label": 1}',
        b'{"id": 7, "l\\u0061bel": 1}',
        b'{"id": 7, "label": 1, "x": NaN}',
        b'{"id": 7, "label": 1, "x": %b}' % (b"[" * 100 + b"]" * 100),
        json.dumps({"id": 7, "label": 1} | dict.fromkeys(range(5000), 0)).encode(),
    ],
    ids=["repeated", "escaped", "nan", "deep", "wide"],
)
def test_a_declined_record_is_read_all_the_same(record):
    records = [b'{"id": "\xc3\xa9", "label": 0}', b"", record, b'{"id": "\xff", "label": 0}', b'{"id": 8, "label": 2}']
    assert taken(record) == [False]
    labels = LabelDecoder(Labels(format="json"))(blobs([None] * 5), blobs(records))
    assert {at: fault.reason for at, fault in labels.faults.items()} == {1: "empty", 3: "undecodable"}
    assert (labels.id_texts.to_pylist()[::2], labels.labels[::2]) == (["é".encode(), b"7", b"8"], [0, 1, 2])
