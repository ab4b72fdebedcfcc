"""The group's offsets, and the mark with which they are tied to the state."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from confluent_kafka import Consumer, KafkaException, TopicPartition

from worker.engine.partition import Place


class Mark(msgspec.Struct, frozen=True):
    """Travels as an offset's metadata."""

    commit: int
    snapshot_offset: int
    """The latest snapshot lies at or after this offset of the state topic."""
    first_partitions: int
    """A partition from this number on was added after the deployment began."""


class Committed(NamedTuple):
    offset: int
    mark: Mark | None


def committed_offsets(member: Consumer, places: Iterable[Place]) -> dict[Place, Committed]:
    """Those that the group has. Raises KafkaException while a transaction that holds any of them is still open."""
    found = {}
    for each in member.committed([TopicPartition(*place) for place in places], timeout=1.0):
        if each.error:
            raise KafkaException(each.error)
        if each.offset >= 0:
            found[each.topic, each.partition] = Committed(each.offset, _read_mark(each.metadata))
    return found


def _read_mark(metadata: str | None) -> Mark | None:
    try:
        return msgspec.json.decode(metadata or "", type=Mark)
    except msgspec.DecodeError:
        return None
