"""One member of the consumer group: read, step, commit, and follow the rebalances."""

import threading
import time

import structlog
from confluent_kafka import Consumer, KafkaException, TopicPartition

from schemas.config import Config
from worker.kafka.clients import Clients, stop_if_refused
from worker.kafka.owned import Owned
from worker.kafka.reader import Reader
from worker.kafka.restore import Restoration, committed_offsets, is_current
from worker.kafka.topics import partition_counts, prepare_topics
from worker.kafka.transactions import Transactions, Writes

IDLE_WAIT_S = 0.1
ROUND_S = 0.1
READ_RECORDS = 2000
"""Few enough to stay in the processor's cache on their way through Python."""

_log = structlog.get_logger()


class Worker:
    """Between two rounds nothing is computed but uncommitted, so a rebalance never has work to throw away."""

    def __init__(self, config: Config, clients: Clients) -> None:
        self._config, self._clients = config, clients
        self._counts = partition_counts(clients)
        self._transactions = Transactions(config, clients, self._counts)
        self._member, self._reader = clients.consumer(), Reader(clients)
        self._generation: object | None = None
        """The group's metadata from the last assignment; None during a rebalance."""
        self._running: dict[int, Owned] = {}
        self._restoring: dict[int, Restoration] = {}
        self._unclaimed: set[int] = set()
        self._set_aside: dict[int, Owned] = {}
        """Revoked, and kept in case they come straight back."""

    def run(self, stop: threading.Event) -> None:
        self._member.subscribe(
            list(self._config.input_topics), on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_lost
        )
        _log.info("joining", group=self._config.name)
        try:
            busy = False
            while not stop.is_set():
                if (event := self._member.poll(0)) is not None and (error := event.error()):
                    stop_if_refused(error, "the consumer group")
                    _log.warning("consumer group error", error=error.str())
                self._reader.poll(READ_RECORDS, 0 if busy else IDLE_WAIT_S)
                busy = self._transactions.prepare() and self._generation is not None and self._round()
            self._wind_up(snapshot=True)
        finally:
            self._generation = None  # After an error the partitions are ahead of the log, and must not be committed.
            self._member.close()
            self._reader.close()
        _log.info("stopped")

    def _round(self) -> bool:
        """Step and read until nothing is left or the time is up, and commit. Return whether anything was written."""
        self._take_over()
        deadline, writes = time.monotonic() + ROUND_S, {number: Writes(number) for number in self._running}
        room = self._config.batch_records
        while room > 0 and time.monotonic() < deadline:
            room_before = room
            for number in list(self._running):
                self._running[number] = self._running.pop(number)  # Whoever misses a turn is first next time.
                room -= self._running[number].step(writes[number], room)
                if room <= 0 or time.monotonic() > deadline:
                    break
            # More is read only under a backlog: a trickle would keep its predictions waiting for the whole round.
            if self._reader.behind:
                self._reader.poll(READ_RECORDS, 0)
            elif room == room_before:
                break
        due = [share for number, share in writes.items() if self._running[number].seal(share)]
        self._commit(due)
        return bool(due)

    def _commit(self, writes: list[Writes]) -> None:
        if writes and not self._transactions.commit(writes, self._generation):
            for share in writes:
                self._discard(self._running.pop(share.partition))
                self._unclaimed.add(share.partition)

    def _wind_up(self, snapshot: bool) -> None:
        if self._generation is not None and self._transactions.prepare():
            self._commit([share for owned in self._running.values() if (share := owned.wind_up(snapshot))])

    def _take_over(self) -> None:
        try:
            if self._unclaimed:
                self._claim(sorted(self._unclaimed))
            for number, restoration in list(self._restoring.items()):
                if restoration.complete:
                    owned = restoration.finish(self._member)
                    self._reader.release(self._restoring.pop(number).place)
                    if owned:
                        self._running[number] = owned
                    else:
                        self._unclaimed.add(number)
        except KafkaException as error:
            stop_if_refused(error.args[0], "to tell offsets")
            _log.info("waiting for offsets", cause=error.args[0].str())

    def _claim(self, numbers: list[int]) -> None:
        if numbers[-1] >= min(self._counts[topic] for topic in (*self._config.input_topics, self._config.state_topic)):
            prepare_topics(self._config, self._clients)
            self._counts.update(partition_counts(self._clients))
        for number, committed in committed_offsets(self._config, self._member, numbers).items():
            kept = self._set_aside.pop(number, None)
            if kept and is_current(kept, committed):
                self._running[number] = kept
            else:
                self._discard(kept)
                self._restoring[number] = Restoration(
                    self._config, number, committed, self._clients.admin, self._reader
                )
            self._unclaimed.remove(number)

    def _discard(self, owned: Owned | None) -> None:
        for place in owned.places if owned else ():
            self._reader.release(place)

    def _on_assign(self, member: Consumer, assigned: list[TopicPartition]) -> None:
        member.assign([])  # The reader fetches them.
        self._generation = member.consumer_group_metadata()
        self._unclaimed = {each.partition for each in assigned if each.topic == self._config.features.topic}
        for number in self._set_aside.keys() - self._unclaimed:
            self._discard(self._set_aside.pop(number))
        _log.info("assigned", partitions=sorted(self._unclaimed))

    def _on_revoke(self, _member: Consumer, _revoked: list[TopicPartition]) -> None:
        self._wind_up(snapshot=False)
        self._suspend()

    def _on_lost(self, _member: Consumer, _lost: list[TopicPartition]) -> None:
        _log.warning("partitions lost", partitions=sorted(self._running))
        self._suspend()

    def _suspend(self) -> None:
        for restoration in self._restoring.values():
            self._reader.release(restoration.place)
        self._set_aside |= self._running
        self._generation, self._running, self._restoring, self._unclaimed = None, {}, {}, set()
