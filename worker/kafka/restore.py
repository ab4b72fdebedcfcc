"""Taking over a partition: reading its state up to a safe bound, and checking it against the group's offsets."""

import time
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import platformdirs
import structlog
from confluent_kafka import Consumer, IsolationLevel, KafkaException
from confluent_kafka.admin import AdminClient

from schemas.config import Config
from schemas.errors import PrequentError
from worker.engine.partition import Partition, Place
from worker.kafka.clients import stop_if_refused
from worker.kafka.marks import Committed, Mark, committed_offsets
from worker.kafka.offsets import offsets_at
from worker.kafka.owned import Owned
from worker.kafka.reader import Reader, StateFeed
from worker.kafka.supply import resupply
from worker.state.codec import DamagedStateError
from worker.state.disk import SqliteDisk
from worker.state.journal import Journal
from worker.state.recovery import BUSY, ENOUGH, Recovery, Seek

_log = structlog.get_logger()


class Surroundings(NamedTuple):
    config: Config
    admin: AdminClient
    member: Consumer
    reader: Reader
    counts: dict[str, int]
    """Each topic's partitions, as of the last assignment."""


class StartOverError(Exception):
    """What was read so far is of no use, and the partition must be claimed again."""


def disk_path(config: Config, number: int) -> Path:
    root = config.storage.directory or Path(platformdirs.user_cache_dir("prequent"), "rows")
    return Path(root, f"{config.name}.rows", f"{number}.sqlite").expanduser()


def shared_places(config: Config, number: int) -> list[Place]:
    return [(topic, number) for topic in config.shared_topics]


def damaged_state(config: Config, number: int, error: DamagedStateError) -> PrequentError:
    return PrequentError(
        f'Partition {number} of "{config.state_topic}" is damaged: {error}. '
        "Put the topic back from a copy, or choose another name to start a new deployment."
    )


class Restoration:
    def __init__(
        self, around: Surroundings, number: int, committed: dict[Place, Committed], budget_bytes: float
    ) -> None:
        """`committed` must have been fetched first: that waits for a former owner's last transaction to end."""
        self.busy = True
        """Whether it can go on without waiting for records."""
        self._around, self._config, self._number = around, around.config, number
        self._committed = {
            place: committed[place] for place in shared_places(around.config, number) if place in committed
        }
        self._place, self._started = (self._config.state_topic, number), time.monotonic()
        # A reader's own idea of the end stops at the oldest open transaction, with committed state beyond it.
        self._end = offsets_at(around.admin, [self._place], "latest", IsolationLevel.READ_UNCOMMITTED)[self._place]
        self.disk = SqliteDisk(disk_path(self._config, number))
        self._recovery = Recovery(self._config, number, self.disk, budget_bytes)
        self._feed = StateFeed(self._recovery.add)
        self._steps = self._run()

    def advance(self, deadline: float) -> Owned | None:
        """Work until records are lacking or, with few waiting, the time is up. Return the partition when ready."""
        try:
            while (busy := next(self._steps)) and (time.monotonic() < deadline or self._recovery.behind):
                pass
            self.busy = busy
            return None
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]

    def close(self) -> None:
        self._around.reader.release(self._place)
        self.disk.close()

    def _run(self) -> Generator[bool, None, Owned]:
        around, config, number = self._around, self._config, self._number
        mark = next((each.mark for each in self._committed.values() if each.mark), None)
        try:
            found = yield from self._read(mark.snapshot_offset if mark and mark.snapshot_offset < self._end else 0)
        except DamagedStateError as error:
            yield from self._fetch_offsets([])
            raise damaged_state(config, number, error) from error
        partition, journal = found or (Partition(config, number, self.disk), Journal())
        offsets = yield from self._fetch_offsets(list(partition.inputs))
        check_offsets(partition, journal, offsets, mark)
        first_partitions = None if found else (yield from self._first_partitions())
        resupply(partition, around.admin, around.counts, first_partitions)
        journal.end_offset = self._end
        self.disk.commit(journal.history, journal.commit)
        around.reader.release(self._place)
        figures = {
            "rows": len(partition.rows),
            "segments_read": self._recovery.segments_read,
            "bytes_read": self._feed.bytes_read,
        }
        _log.info("partition ready", partition=number, seconds=round(time.monotonic() - self._started, 3), **figures)
        return Owned(partition, journal, self.disk, around.reader, around.counts[config.shared_topics[0]])

    def _read(self, snapshot_offset: int) -> Generator[bool, None, tuple[Partition, Journal] | None]:
        steps = self._recovery.run(snapshot_offset)
        while True:
            try:
                need = next(steps)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            if isinstance(need, Seek):
                self._around.reader.read_state(self._place, need.offset, self._feed)
            elif need == ENOUGH:
                self._around.reader.release(self._place)
            else:
                yield need == BUSY
            # An empty topic is fetched too, or a missing right to read it would show only at the first restart.
            self._recovery.at_end = self._feed.answered and self._feed.read_to >= self._end

    def _first_partitions(self) -> Generator[bool, None, int | None]:
        """Partition 0's mark tells a new deployment from an added partition, to which `start` does not apply."""
        place = shared_places(self._config, 0)[0]
        while self._number:
            first = (yield from self._fetch_offsets([place])).get(place)
            if first and first.mark:
                return first.mark.first_partitions
            if self._config.start_at == "earliest":
                break
            yield False
        return None

    def _fetch_offsets(self, others: list[Place]) -> Generator[bool, None, dict[Place, Committed]]:
        places, found = shared_places(self._config, self._number), None
        while found is None:
            try:
                found = committed_offsets(self._around.member, {*places, *others})
            except KafkaException as error:
                stop_if_refused(error.args[0], "to tell offsets")
                yield False
        if self._committed != {place: found[place] for place in places if place in found}:
            raise StartOverError  # Another owner has committed meanwhile.
        return found


def check_offsets(partition: Partition, journal: Journal, offsets: dict[Place, Committed], mark: Mark | None) -> None:
    """A group's offsets expire while it is stopped. Then the state's own are used."""
    name, state = partition.config.name, f'partition {partition.number} of "{partition.config.state_topic}"'
    if offsets.keys() & shared_places(partition.config, partition.number) and not journal.root:
        raise PrequentError(
            f'The consumer group "{name}" has offsets, but {state} has no state for it: the topic was deleted, '
            "or the group is not ours. Choose another name, or delete the group to start from nothing."
        )
    if mark and mark.commit != journal.commit:
        raise PrequentError(
            f"The consumer group is at commit {mark.commit}, but {state} ends at {journal.commit}. "
            "Put the topic back from a copy, or choose another name."
        )
    for place, stored in zip(partition.inputs, partition.stored_offsets, strict=True):
        if place in offsets and offsets[place].offset != stored:
            raise PrequentError(
                f'The offset of "{place[0]}", partition {place[1]}, was moved to {offsets[place].offset}, but the '
                f"models have read up to {stored}. To go on from there, stop all workers and delete the consumer "
                f'group "{name}". To learn again from another point, choose another name and set start.'
            )
