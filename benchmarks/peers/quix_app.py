"""Quix Streams with River: exactly once, with waiting rows in its state store. The models are in memory only.

Its first argument is the milliseconds between commits.
"""

import sys
from collections import defaultdict
from typing import Any

import msgpack
from quixstreams import Application, message_context
from quixstreams.models import JSONDeserializer, JSONSerializer
from quixstreams.state.rocksdb import RocksDBOptions

from benchmarks.peers import deployment
from benchmarks.peers.join import Record, on_event, on_label
from benchmarks.peers.river_models import Logistic

_models: dict[int, Logistic] = defaultdict(Logistic)


class _Slot:
    """One name in a state, which Quix has already narrowed to the record's key."""

    def __init__(self, state: Any, name: str) -> None:
        self._state, self._name = state, name

    def pop(self, _key: str, _default: None) -> Any:
        if (value := self._state.get(self._name)) is not None:
            self._state.delete(self._name)
        return value

    def __setitem__(self, _key: str, value: Any) -> None:
        self._state.set(self._name, value)


def _handle(record: Record, state: Any) -> Record | None:
    handle = on_event if "features" in record else on_label
    return handle(record, _models[message_context().partition], _Slot(state, "row"), _Slot(state, "label"))


def main() -> None:
    app = Application(
        broker_address=deployment.SERVERS,
        consumer_group=deployment.GROUP,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=int(sys.argv[1]) / 1000,
        consumer_poll_timeout=0.005 if deployment.LIVE else 0.1,
        consumer_extra_config=deployment.FETCH_TUNING,
        producer_extra_config={"compression.type": "lz4", "retry.backoff.ms": 10},
        state_dir=deployment.DIRECTORY,
        rocksdb_options=RocksDBOptions(use_fsync=False),
        loglevel="WARNING",
    )
    events, labels = (
        app.dataframe(app.topic(name, value_deserializer=JSONDeserializer(loads=msgpack.unpackb)))
        for name in (deployment.EVENTS, deployment.LABELS)
    )
    output = app.topic(deployment.PREDICTIONS, value_serializer=JSONSerializer(dumps=msgpack.Packer().pack))
    events.concat(labels).apply(_handle, stateful=True).filter(bool).to_topic(output)
    deployment.announce()
    app.run()


if __name__ == "__main__":
    main()
