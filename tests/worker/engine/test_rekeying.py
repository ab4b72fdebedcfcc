import random
from contextlib import suppress

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from schemas.errors import PrequentError
from schemas.events import MAX_KEY_BYTES, MAX_VALUE_BYTES
from tests.worker.engine.driver import START_MS, WALL_MS, configure
from tests.worker.engine.reference import Record, Reference
from worker.engine.blobs import blobs
from worker.engine.bundles import Bundle, bundled_values, encode_bundle
from worker.engine.merge import Records
from worker.engine.murmur import partitions_of
from worker.engine.partition import Partition

CONFIG = configure(
    join={"timeout": "50ms", "grace": "30ms", "default_label": False, "repartition": True},
    models={"main": {"learner": "linear", "hash_bits": 4}},
)
SOURCES, TARGETS = (3, 2), 2


def offer(backlog, values, stamps):
    offsets = backlog.read_to + np.arange(len(values))
    backlog.add(Records(blobs([b"customer"] * len(values)), blobs(values), offsets, np.array(stamps, np.int64)))


@pytest.mark.parametrize("seed", range(6))
def test_scattered_sources_read_at_any_pace_give_what_aligned_topics_give(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr("worker.engine.rekeying.BUNDLE_BYTES", rng.choice([200, 100_000]))
    monkeypatch.setattr("worker.engine.partition.MOST_TIMEOUTS", rng.choice([2, 50_000]))
    times = np.cumsum([rng.choice([1, 1, 1, 2, 90]) for _ in range(400)]) * 2 + START_MS
    events = [(int(time), {"id": at, "features": {"x": rng.random()}}) for at, time in enumerate(times)]
    late = {
        time + 2 * rng.randint(-5, 50) + 1: {"id": each["id"], "label": True}
        for time, each in events
        if rng.random() < 0.6
    }
    timed = (events, sorted(late.items()))
    unread = [[] for _ in range(sum(SOURCES))]
    for side, records in enumerate(timed):
        for time, value in records:
            unread[side * SOURCES[0] + rng.randrange(SOURCES[side])].append((msgpack.packb(value), time))

    partitions, scores = [Partition(CONFIG, number) for number in range(TARGETS)], {}
    partitions[0].resupply(partitions=SOURCES)
    router = partitions[0].router
    while any(unread) or any(len(backlog) for each in partitions for backlog in each.inputs.values()):
        source, count = rng.randrange(len(unread)), rng.choice([1, 5, 200])
        batch, unread[source] = unread[source][:count], unread[source][count:]
        offer(router.merger.inputs[source], [value for value, _ in batch], [time for _, time in batch])
        router.merger.inputs[source].drained = not unread[source]
        for target, bundle in router.step(WALL_MS, rng.choice([3, 1000]), SOURCES[0], TARGETS).bundles:
            offer(partitions[target].merger.inputs[0], [bundle], [0])
        if output := rng.choice(partitions).step(WALL_MS, rng.choice([2, 1000])):
            scores |= {each.id: each.score for each in output.predictions.records()}
            assert set(output.predictions.keys.to_pylist()) <= {b"customer"}

    expected = {}
    for target in range(TARGETS):
        own = [
            [(time, value) for time, value in side if partitions_of(blobs([str(value["id"])]), TARGETS) == target]
            for side in timed
        ]
        aligned = (
            [Record(None, msgpack.packb(value), time, at) for at, (time, value) in enumerate(side)] for side in own
        )
        reference = Reference(replace(CONFIG, join=replace(CONFIG.join, repartition=False))).play(*aligned)
        expected |= {each.id: each.score for each in reference.predictions}
    assert scores == expected
    assert len(set(scores.values())) > 50


def bundle_of(values, sides):
    zeros = np.zeros(len(values), np.int64)
    return encode_bundle(
        Bundle(0, 0, np.array(sides), Records(blobs(values[::-1]), blobs(values), zeros, zeros, zeros))
    )


@given(st.lists(st.none() | st.binary(max_size=9), min_size=1, max_size=9), st.randoms(use_true_random=True))
def test_a_bundle_keeps_nulls_and_a_damaged_one_is_refused_or_safe_to_read(values, rng):
    bundle = bundle_of(values, [1] * len(values))
    assert bundled_values(blobs([bundle]))[1].to_pylist() == values
    for at in rng.sample(range(len(bundle)), 100):
        with suppress(PrequentError):
            for column in bundled_values(blobs([bundle[:at] + rng.randbytes(1) + bundle[at + 1 :]])):
                column.validate(full=True)


@pytest.mark.parametrize(
    "value", [None, b"\xc1", b"PRQB\2".ljust(24, b"\0"), b"PRQB\1".ljust(32, b"\0"), bundle_of([b""], [2])]
)
def test_a_foreign_record_on_the_rekeyed_topic_stops_the_worker(value):
    partition = Partition(CONFIG, 1)
    offer(partition.merger.inputs[0], [value], [0])
    with pytest.raises(PrequentError, match="cannot read"):
        partition.step(WALL_MS)


@settings(max_examples=30)
@given(st.lists(st.sampled_from([10, 199_000, 399_000, 401_000, MAX_VALUE_BYTES]), min_size=1, max_size=8))
def test_every_bundle_fits_in_a_record_of_kafkas_default_size(sizes):
    router = Partition(CONFIG, 0).router
    router.merger.insert_input(0)
    offer(router.merger.inputs[0], [bytes(size) for size in sizes], [START_MS] * len(sizes))
    router.merger.inputs[0].drained = True
    bundles = [bundle for _, bundle in router.step(WALL_MS, 100, 1, 1).bundles]
    assert max(map(len, bundles)) < 1_000_000 - MAX_KEY_BYTES
    assert list(map(len, bundled_values(blobs(bundles))[0].to_pylist())) == sizes
