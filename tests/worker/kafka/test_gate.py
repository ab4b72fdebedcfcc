import numpy as np

from schemas.config import Config, Labels
from tests.program import wait_until
from tests.registry import Registry, flat_schema
from worker.engine.blobs import beginnings, blobs
from worker.engine.bundles import NO_RECORDS, Bundle, encode_bundle
from worker.engine.merge import LABELS, Backlog, Records
from worker.kafka.gate import Gate


def test_a_bundle_and_all_behind_it_wait_for_the_schemas_inside():
    with Registry() as registry:
        label = registry.serializer("avro", "t", flat_schema("avro", "L", {"id": int}))({"id": 1})
        config = Config("binary", name="job", registry=registry.settings, labels=Labels(format="avro"))
        carried = Records(blobs([None]), blobs([label]), *np.zeros((3, 1), np.int64))
        bundles = [Bundle(0, 0, np.array([LABELS]), carried), NO_RECORDS]
        backlog, registry.outage = Backlog(), 503
        gate = Gate(config, config.rekeyed_topic, backlog)
        for offset, bundle in enumerate(bundles):
            values = blobs([encode_bundle(bundle)])
            gate.add(Records(blobs([None]), values, np.array([offset]), np.zeros(1, np.int64)))
        gate.reach(5)
        gate.let_through()
        assert (gate.held, len(backlog), backlog.merged_to) == (2, 0, 0)
        registry.outage = None
        wait_until(lambda: gate.let_through() or not gate.held)
        assert (backlog.offsets.items.tolist(), backlog.read_to) == ([0, 1], 5)


def test_every_prefix_of_a_slice_is_found():
    values = blobs([b"\0\0\0\0\7x", b"\0\0\0\1\0y", None, b"\0\0", b"\0\0\0\0\2", b"\0\0\0\1\0z"]).slice(1)
    assert beginnings(values, 5) == {b"\0\0\0\1\0", b"\0\0\0\0\2"}
    assert beginnings(blobs([None]), 5) == beginnings(blobs([]), 5) == set()
