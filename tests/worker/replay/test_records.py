import json
from functools import partial
from io import BytesIO

import msgpack
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from schemas.config import Config, Features, Join, Labels
from worker.engine.decoding import EventDecoder, LabelDecoder
from worker.replay.records import slices
from worker.replay.timeline import Timeline
from worker.tables import Block

PLAIN = st.recursive(
    st.none() | st.integers(-(2**63), 2**63) | st.floats(-1e9, 1e9) | st.text(), st.lists, max_leaves=4
)


def played(times, waits, config, most_rows):
    arrivals = np.array([np.nan if wait is None else time + wait for time, wait in zip(times, waits, strict=True)])
    block = Block([{"x": at} for at in range(len(times))], [1] * len(times), None, np.array(times), arrivals)
    return list(slices(Timeline(partial(iter, [block]), True, None), config, 3, most_rows))


@given(
    rows=st.lists(st.tuples(st.integers(0, 20), st.none() | st.integers(-3, 30)), min_size=1, max_size=40),
    most_rows=st.integers(1, 10),
)
def test_slices_follow_one_another_in_merged_order(rows, most_rows):
    times, waits = zip(*rows, strict=True)
    merged = [
        record
        for part in played(times, waits, Config("binary"), most_rows)
        for record in sorted(
            (time, side, int(key))
            for side, sent in enumerate((part.events, part.labels))
            for time, key in zip(sent.times.tolist(), sent.keys.to_pylist(), strict=True)
        )
    ]
    events = [(time - min(times), 0, at) for at, time in enumerate(times)]
    labels = [(time + max(waits[at], 0), 1, at) for time, _, at in events if waits[at] is not None]
    assert [record[:2] for record in merged] == [record[:2] for record in sorted(events + labels)]
    assert sorted(merged) == sorted(events + labels)


@given(
    id_paths=st.lists(st.sampled_from(["id", "a.id", "a.b.id", "@key"]), min_size=1, max_size=2, unique=True),
    values=st.sampled_from([".", "features", "a", "a.b"]),
    wire=st.sampled_from(["msgpack", "json"]),
)
def test_the_worker_reads_what_is_fed_under_any_mapping(id_paths, values, wire):
    features = Features(format=wire, id=tuple(id_paths), values=values)
    labels = Labels(format=wire, id=tuple(id_paths), value="a.outcome")
    first, last = played([0], [0], Config("binary", features=features, labels=labels), 10)
    event = EventDecoder(features)(first.events.keys, first.events.values)
    label = LabelDecoder(labels)(last.labels.keys, last.labels.values)
    assert (event.faults, label.faults, label.labels) == ({}, {}, [1])
    assert event.id_texts == label.id_texts
    assert next(msgpack.Unpacker(BytesIO(event.data[event.features[0] :])))["x"] == 0


@given(
    features=st.lists(st.dictionaries(st.text(max_size=3), PLAIN, max_size=20), min_size=1, max_size=20),
    id_path=st.sampled_from(["id", "a.id", "@key"]),
    values=st.sampled_from([".", "features", "a.b"]),
    constant=st.sampled_from([None, 1]),
)
def test_records_packed_by_the_column_hold_what_those_encoded_one_by_one_do(features, id_path, values, constant):
    def records(wire, decode):
        mappings = Features(format=wire, id=id_path, values=values), Labels(format=wire, id=id_path, constant=constant)
        block = Block(features, [1] * len(features), None, None, None)
        config = Config("binary", features=mappings[0], labels=mappings[1], join=Join(default_label=0))
        parts = slices(Timeline(partial(iter, [block]), False, "2"), config, 1, 18)
        return [decode(value) for part in parts for sent in part[1:] for value in sent.values.to_pylist()]

    assert records("msgpack", msgpack.unpackb) == records("json", json.loads)
