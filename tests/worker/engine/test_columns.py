"""The compiled walk through msgpack against a plain one through the decoded values."""

import random
import struct

import msgpack
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.config import Features
from tests.worker.engine.plain_features import flatten
from worker.engine.columns import Columns

INTEGER_TAGS = dict(zip("BHIQbhiq", range(0xCC, 0xD4), strict=True))
NAMES = ["a", "b", "é", "", "a.a", "a.b", "a.0", "b.1", "0", "7", "-1"]


def sized(tags, size, short_tag=None, short_limit=0):
    """Every header that can announce this size, the wasteful ones included."""
    wide = [bytes([tag]) + struct.pack(">" + code, size) for code, tag in tags.items() if code != "B" or size < 256]
    return st.sampled_from(wide + ([bytes([short_tag + size])] if size < short_limit else []))


def with_header(tags, short_tag=None, short_limit=0):
    return lambda data: sized(tags, len(data), short_tag, short_limit).map(lambda header: header + data)


def integers_of(code):
    bits = 8 * struct.calcsize(">" + code)
    low = -(2 ** (bits - 1)) if code.islower() else 0
    numbers = st.integers(low, low + 2**bits - 1) | st.sampled_from([low, low + 2**bits - 1])
    return numbers.map(lambda number: bytes([INTEGER_TAGS[code]]) + struct.pack(">" + code, number))


def strings(texts):
    return texts.map(str.encode).flatmap(with_header({"B": 0xD9, "H": 0xDA, "I": 0xDB}, 0xA0, 32))


def containers(values):
    keys = strings(st.sampled_from(NAMES[:5])) | st.sampled_from([7, -1, 2**64 - 1]).map(msgpack.packb)
    pairs = st.lists(st.tuples(keys, values), max_size=4, unique_by=lambda pair: msgpack.unpackb(pair[0]))

    def joined(tags, short_tag):
        return lambda items: sized(tags, len(items), short_tag, 16).map(lambda header: header + b"".join(items))

    maps = pairs.map(lambda found: [key + value for key, value in found]).flatmap(joined({"H": 0xDE, "I": 0xDF}, 0x80))
    return maps | st.lists(values, max_size=4).flatmap(joined({"H": 0xDC, "I": 0xDD}, 0x90))


def leaves(floats):
    extensions = st.sampled_from([0, 1, 2, 3, 4, 8, 16, 300, 70_000]).map(
        lambda size: msgpack.ExtType(5, b"\x91" * size)
    )
    return st.one_of(
        *map(integers_of, INTEGER_TAGS),
        (st.none() | st.booleans() | st.integers(-32, 127) | floats(64) | extensions).map(msgpack.packb),
        floats(32).map(lambda number: b"\xca" + struct.pack(">f", number)),
        strings(st.text(max_size=40)),
        st.binary(max_size=5).flatmap(with_header({"B": 0xC4, "H": 0xC5, "I": 0xC6})),
    )


def records(floats):
    return st.lists(containers(st.recursive(leaves(floats), containers, max_leaves=8)), min_size=1, max_size=3)


def end_to_end(packed):
    return np.frombuffer(bytearray().join(packed), np.uint8), np.cumsum([0, *map(len, packed[:-1])])


def assert_flattened_alike(packed, **rules):
    columns, faults, numbering = Columns(Features(**rules)), {}, {}
    rows = columns.flatten(*end_to_end(packed), faults)
    assert faults == {}
    for at, record in enumerate(packed):
        named = flatten(msgpack.unpackb(record, strict_map_key=False), **rules)
        expected = [(numbering.setdefault(column, len(numbering)), value) for column, value in named]
        assert rows.items[rows.bounds[at] : rows.bounds[at + 1]].tolist() == sorted(expected, key=lambda pair: pair[0])
    assert columns.names() == list(numbering)


ALIKE = ["n" * size + last for size in (0, 7, 30, 31) for last in "ab"]
some_names = st.lists(st.sampled_from([name for name in NAMES if name]), max_size=2).map(tuple)


@settings(max_examples=200)
@given(records(lambda width: st.floats(width=width)))
def test_any_msgpack_is_flattened_as_plain_python_would(packed):
    assert_flattened_alike(packed)


@settings(max_examples=200)
@given(records(lambda _: st.sampled_from([-3.0, -0.0, 7.0, float("nan")])), some_names, some_names, some_names)
def test_select_ignore_and_categorical_cover_all_below_a_name(packed, select, ignore, categorical):
    assert_flattened_alike(packed, select=select, ignore=ignore, categorical=categorical)


@given(st.lists(st.dictionaries(st.sampled_from(ALIKE), st.sampled_from([1, 2.5, "t", None, {"a": 1}])), min_size=1))
def test_records_that_share_names_are_flattened_as_each_alone_would_be(values):
    assert_flattened_alike([msgpack.packb(value | {"padding": "x" * 32}) for value in values])


def test_a_bad_record_leaves_no_guess_at_a_column_behind():
    packed = map(msgpack.packb, [{"a": 1, "n" * 300: 1}, {"a": "text"}, {"a": 2}, {"b" * 40: None}])
    columns, faults = Columns(Features()), {}
    assert columns.flatten(*end_to_end(list(packed)), faults).items["column"].tolist() == [0, 1]
    assert (list(faults), columns.names()) == ([0], [(b"a", True), (b"a", False)])


def test_a_code_is_one_category_however_it_is_written():
    codes = [7, 7.0, "7", 7.5, -7.5, 8]
    packed = [msgpack.packb({"code": code}) for code in codes]
    rows = Columns(Features(categorical=("code",))).flatten(*end_to_end(packed), {})
    tokens = rows.items["value"].tolist()
    assert [tokens.index(token) for token in tokens] == [0, 0, 0, 3, 4, 5]


def varied(rng, depth=3):
    """From so few names and kinds that the same place often holds something else."""
    if depth == 0 or (depth < 3 and rng.random() < 0.5):
        return rng.choice([1, 7.0, "x", "y", None])
    if rng.random() < 0.4:
        return [varied(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {name: varied(rng, depth - 1) for name in rng.sample(["a", "", "a.a", "0"], rng.randrange(3))}


@given(st.integers(), some_names, some_names, some_names)
def test_a_record_is_not_taken_for_the_one_before_at_any_depth(seed, ignore, select, categorical):
    rng = random.Random(seed)
    packed = [msgpack.packb(each) for _ in range(200) for each in [varied(rng)] * rng.randint(1, 2)]
    assert_flattened_alike(packed, ignore=ignore, select=select, categorical=categorical)
