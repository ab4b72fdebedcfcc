"""Taking over a partition: reading its state up to a safe bound, and checking it against the group's offsets."""

import time

import structlog
from confluent_kafka import Consumer, IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from schemas.config import Config
from schemas.errors import PrequentError
from worker.engine.partition import Partition
from worker.kafka.offsets import request_offsets, start_offsets
from worker.kafka.owned import Owned, commit_mark
from worker.kafka.reader import Reader
from worker.state.codec import DamagedStateError
from worker.state.journal import Journal

Committed = list[tuple[int, str | None] | None]
"""The group's offset and its mark for each input of a partition, or None where the group has none."""

_log = structlog.get_logger()


def committed_offsets(config: Config, member: Consumer, numbers: list[int]) -> dict[int, Committed]:
    """Raises KafkaException while a transaction that holds any of these offsets is still open."""
    asked = [TopicPartition(topic, number) for number in numbers for topic in config.input_topics]
    found = {}
    for each in member.committed(asked, timeout=1.0):
        if each.error:
            raise KafkaException(each.error)
        found[each.topic, each.partition] = (each.offset, each.metadata) if each.offset >= 0 else None
    return {number: [found[topic, number] for topic in config.input_topics] for number in numbers}


def is_current(owned: Owned, committed: Committed) -> bool:
    """Whether nobody else has committed for this partition since we did."""
    return committed == [(offset, commit_mark(owned.journal.commit)) for offset in owned.partition.stored_offsets]


class Restoration:
    def __init__(self, config: Config, number: int, committed: Committed, admin: AdminClient, reader: Reader) -> None:
        """`committed` must have been fetched first: that waits for a former owner's last transaction to end."""
        self.place = (config.state_topic, number)
        self._config, self._number, self._committed, self._admin, self._reader = (
            config,
            number,
            committed,
            admin,
            reader,
        )
        self._started = time.monotonic()
        # A reader's own idea of the end stops at the oldest open transaction, with committed state beyond it.
        ends = request_offsets(admin, [self.place], OffsetSpec.latest(), IsolationLevel.READ_UNCOMMITTED)
        self._end = ends[self.place].result().offset
        self._log = reader.read_state(self.place)

    @property
    def complete(self) -> bool:
        return bool(self._log.read_to >= self._end)

    def finish(self, member: Consumer) -> Owned | None:
        """None if another owner has committed meanwhile, so that the restoration must begin again."""
        config, number, journal = self._config, self._number, Journal()
        if committed_offsets(config, member, [number])[number] != self._committed:
            return None
        started = time.monotonic()
        try:
            partition = journal.restore(config, number, self._log.records) if self._log.records else self._begin()
        except DamagedStateError as error:
            raise PrequentError(
                f'Partition {number} of "{config.state_topic}" is damaged: {error}. '
                "Put the topic back from a copy, or choose another name to start a new deployment."
            ) from error
        self._check_offsets(partition, journal)
        seconds = round(time.monotonic() - self._started, 3)
        _log.info("partition ready", partition=number, commit=journal.commit, rows=partition.rows, seconds=seconds)
        return Owned(partition, journal, self._reader, time.monotonic() - started)

    def _begin(self) -> Partition:
        config = self._config
        if any(self._committed):
            raise PrequentError(
                f'The consumer group "{config.name}" has offsets for partition {self._number}, but '
                f'"{config.state_topic}" has no state for it: the topic was deleted, or the group is not ours. '
                "Choose another name, or delete the group to start from nothing."
            )
        partition = Partition(config, self._number)
        offsets = start_offsets(self._admin, [(topic, self._number) for topic in config.input_topics], config.start_at)
        for backlog, offset in zip(partition.merger.inputs, offsets, strict=True):
            backlog.read_to = offset
        return partition

    def _check_offsets(self, partition: Partition, journal: Journal) -> None:
        """A group's offsets expire while it is stopped. Then the state's own are used."""
        for topic, stored, found in zip(
            self._config.input_topics, partition.stored_offsets, self._committed, strict=True
        ):
            if found and found[1] and found[1] != commit_mark(journal.commit):
                raise PrequentError(
                    f'Partition {self._number} of "{self._config.state_topic}" ends at commit {journal.commit}, but '
                    f"the consumer group is at {found[1]}. Put the topic back from a copy, or choose another name."
                )
            if found and found[0] != stored:
                raise PrequentError(
                    f'The offset of "{topic}", partition {self._number}, was moved to {found[0]}, but the models '
                    f"have read up to {stored}. To go on from there, stop all workers and delete the consumer group "
                    f'"{self._config.name}". To learn again from another point, choose another name and set start.'
                )
