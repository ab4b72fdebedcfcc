"""Reading a partition's committed state from outside the group, which notices nothing."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from confluent_kafka import IsolationLevel, KafkaException

from schemas.config import Config
from schemas.errors import PrequentError
from worker.engine.partition import Partition, Place
from worker.kafka.clients import Clients, stop_if_refused
from worker.kafka.marks import committed_offsets
from worker.kafka.offsets import offsets_at
from worker.kafka.reader import Reader, StateFeed
from worker.kafka.restore import damaged_state, shared_places
from worker.state.codec import DamagedStateError
from worker.state.disk import SqliteDisk
from worker.state.journal import Journal
from worker.state.recovery import MORE, Recovery, Seek

PATIENCE_S = 60
ATTEMPTS = 3
"""A running worker may drop a segment, and the cleaner remove it, between our reading a manifest and that segment."""
_READ_RECORDS = 64


class Look(NamedTuple):
    partition: Partition
    """Under its stored settings: it has not been resumed."""
    journal: Journal
    bytes_read: int


@contextmanager
def look_at(config: Config, clients: Clients, number: int) -> Iterator[Look | None]:
    """None if the partition has no state. Rows past the memory budget lie in a temporary file meanwhile."""
    with closing(SqliteDisk(None)) as disk, closing(Reader(config, clients, hidden_s=0)) as reader:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                look = _read(config, clients, reader, number, disk)
                break
            except DamagedStateError as error:
                if attempt == ATTEMPTS:
                    raise damaged_state(config, number, error) from error
            except KafkaException as error:
                stop_if_refused(error.args[0], f'to read "{config.state_topic}"')
                raise PrequentError(f'Cannot read "{config.state_topic}": {error.args[0].str()}. Try again.') from error
        yield look


def _read(config: Config, clients: Clients, reader: Reader, number: int, disk: SqliteDisk) -> Look | None:
    place, start = (config.state_topic, number), _snapshot_offset(config, clients, number)
    end = _settled_end(clients, place)
    recovery = Recovery(config, number, disk, config.storage.memory_megabytes * 1e6)
    # What lies beyond the end could be the first part of a transaction.
    feed = StateFeed(lambda offset, key, value: recovery.add(offset, key, value) if offset < end else None)
    steps, heard_at = recovery.replay(start if start < end else 0), time.monotonic()
    while True:
        try:
            need, before = next(steps), feed.read_to
        except StopIteration as done:
            return Look(done.value[0], done.value[1], feed.bytes_read) if done.value else None
        if isinstance(need, Seek):
            reader.read_state(place, need.offset, feed)
        elif need == MORE:
            reader.poll(_READ_RECORDS, 0.1)
        if need != MORE or feed.read_to != before:
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > PATIENCE_S:
            raise PrequentError(f'"{place[0]}" has sent nothing for {PATIENCE_S} s. Check the brokers, and try again.')
        recovery.at_end = feed.read_to >= end


def _snapshot_offset(config: Config, clients: Clients, number: int) -> int:
    """The group's offsets only save reading, so it is no matter if they are not to be had."""
    with closing(clients.consumer()) as outsider, suppress(KafkaException):
        committed = committed_offsets(outsider, shared_places(config, number))
        return next((each.mark.snapshot_offset for each in committed.values() if each.mark), 0)
    return 0


def _settled_end(clients: Clients, place: Place) -> int:
    """An offset between two transactions, with all that is committed by now before it."""
    written = offsets_at(clients.admin, [place], "latest", IsolationLevel.READ_UNCOMMITTED)[place]
    deadline = time.monotonic() + PATIENCE_S
    while (end := offsets_at(clients.admin, [place], "latest")[place]) < written:
        if time.monotonic() > deadline:
            raise PrequentError(f'A transaction has been open on "{place[0]}" for {PATIENCE_S} s. Try again later.')
        time.sleep(0.05)
    return end
