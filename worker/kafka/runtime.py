"""One member of the consumer group: read, step, commit, and follow the rebalances."""

import threading
import time

import structlog
from confluent_kafka import Consumer, KafkaException, TopicPartition

from schemas.config import Config
from worker.engine.shelf import DamagedDiskError
from worker.health.status import Figures, State, Status, View
from worker.kafka.clients import Clients, stop_if_refused
from worker.kafka.holdings import Holdings
from worker.kafka.reader import Reader
from worker.kafka.restore import Surroundings
from worker.kafka.sampling import StrayWatch
from worker.kafka.topics import partition_counts
from worker.kafka.transactions import Transactions, Writes
from worker.kafka.watchdog import exit_unless_done_in

CLOSE_PATIENCE_S = 26
"""After a cut connection, closing a consumer can hang with the GIL held. Where it is free, a stop gives up first."""
IDLE_WAIT_S = 0.1
ROUND_S = 0.1
SNAPSHOT_GAP_S = 0.3
POLL_RECORDS = 24_000
"""Enough for large steps on a few partitions, since a step costs as much as 200 events whatever its size."""

_log = structlog.get_logger()


def work(config: Config, clients: Clients, stop: threading.Event, status: Status | None = None) -> None:
    counts, status = partition_counts(clients), status or Status()
    while not stop.is_set():
        Worker(config, clients, counts, status).run(stop)
        if clients.stranded:
            clients.renew()
    _log.info("stopped")


class Worker:
    """Between two rounds nothing is computed but uncommitted, so a rebalance never has work to throw away."""

    def __init__(self, config: Config, clients: Clients, counts: dict[str, int], status: Status) -> None:
        self._clients, self._counts, self._status = clients, counts, status
        self._config, self._transactions = config, Transactions(config, clients, counts)
        self._member, self._strays = clients.consumer(), StrayWatch(config, clients)
        self._reader = Reader(config, clients, hidden_s=config.join.timeout_ms / 1000 / 10)
        self._holdings = Holdings(Surroundings(config, clients.admin, self._member, self._reader, counts), clients)
        self._snapshot_at, self._leaving = 0.0, False
        self._generation: object | None = None
        """The group's metadata from the last assignment; None during a rebalance."""

    def run(self, stop: threading.Event) -> None:
        """Until it is stopped, or its clients are stranded."""
        # The inputs are always among the topics, so that the group rebalances when they get more partitions.
        topics = sorted({*self._config.input_topics, *self._config.shared_topics})
        self._member.subscribe(topics, on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_lost)
        _log.info("joining", group=self._config.name)
        try:
            busy = False
            while not stop.is_set():
                if self._clients.stranded:
                    return
                self._show_status()
                if (event := self._member.poll(0)) is not None and (error := event.error()):
                    stop_if_refused(error, "the consumer group")
                    _log.warning("consumer group error", error=error.str())
                self._reader.poll(POLL_RECORDS, 0 if busy else IDLE_WAIT_S)
                busy = (
                    self._transactions.prepare() and self._generation is not None and self._take_over() | self._round()
                )
            self._status.show(View("stopping"))
            self._wind_up(snapshot=True)
        finally:
            self._generation = None  # After an error the partitions are ahead of the log, and must not be committed.
            self._leaving = True
            with exit_unless_done_in(CLOSE_PATIENCE_S):
                self._member.close()
                self._holdings.close()
                self._reader.close()

    def _show_status(self) -> None:
        running = {at: Figures(owned.committed_reports, owned.lag) for at, owned in self._holdings.running.items()}
        awaited = self._holdings.awaited
        state: State = "joining" if self._generation is None else "restoring" if awaited else "running"
        self._status.show(View(state, running, awaited, self._counts.get(self._config.shared_topics[0], 0)))

    def _take_over(self) -> bool:
        """Return whether there is more to do at once."""
        try:
            self._strays.check([owned.partition for owned in self._holdings.running.values()])
            return self._holdings.take_over(time.monotonic() + ROUND_S)
        except KafkaException as error:
            stop_if_refused(error.args[0], "to tell offsets")
            _log.info("waiting for offsets", cause=error.args[0].str())
        except DamagedDiskError:
            pass  # The partition's next step that reads the page finds it too, and knows whose disk it is.
        return False

    def _round(self) -> bool:
        """Step and read until nothing is left or the time is up, and commit. Return whether anything was written."""
        running, deadline, room = self._holdings.running, time.monotonic() + ROUND_S, self._config.batch_records
        writes = {number: Writes(number) for number in running}
        while running and room > 0 and time.monotonic() < deadline:
            room_before = room
            for number in list(running):
                running[number] = running.pop(number)  # Whoever misses a turn is first next time.
                with self._holdings.watching_disk(number):
                    room -= running[number].step(writes[number], room)
                if room <= 0 or time.monotonic() > deadline:
                    break
            if room == room_before:
                # More is read only under a backlog: a trickle would keep its predictions waiting for the whole round.
                if not self._reader.behind or self._holdings.restoring:
                    break
                self._reader.poll(POLL_RECORDS, 0)
        due, turn = [], self._snapshot_turn()
        for number in list(running):
            with self._holdings.watching_disk(number):
                due += [writes[number]] if running[number].seal(writes[number], number == turn) else []
        self._commit(due)
        return bool(due)

    def _snapshot_turn(self) -> int | None:
        """Partitions fall due together, and their snapshots in one commit would hold up predictions for long."""
        running = self._holdings.running
        number = max(running, key=lambda each: running[each].urgency, default=None)
        if number is None or running[number].urgency < 1 or time.monotonic() < self._snapshot_at + SNAPSHOT_GAP_S:
            return None
        self._snapshot_at = time.monotonic()
        return number

    def _commit(self, writes: list[Writes]) -> None:
        succeeded = bool(writes) and self._transactions.commit(writes, self._generation)
        for share in writes:
            if succeeded:
                with self._holdings.watching_disk(share.partition):
                    self._holdings.running[share.partition].committed()
            else:
                self._holdings.reclaim(share.partition)

    def _wind_up(self, snapshot: bool) -> None:
        if self._generation is not None and self._transactions.prepare():
            due: list[Writes] = []
            for number, owned in list(self._holdings.running.items()):
                with self._holdings.watching_disk(number):
                    due += filter(None, [owned.wind_up(snapshot)])
            self._commit(due)

    def _on_assign(self, member: Consumer, assigned: list[TopicPartition]) -> None:
        member.assign([])  # The reader fetches them.
        if self._leaving:  # Closing serves an assignment that was under way.
            return
        self._generation = member.consumer_group_metadata()
        numbers = {each.partition for each in assigned if each.topic == self._config.shared_topics[0]}
        self._holdings.assign(numbers)
        _log.info("assigned", partitions=sorted(numbers))

    def _on_revoke(self, _member: Consumer, _revoked: list[TopicPartition]) -> None:
        self._wind_up(snapshot=False)
        self._holdings.suspend()
        self._generation = None

    def _on_lost(self, _member: Consumer, _lost: list[TopicPartition]) -> None:
        _log.warning("partitions lost", partitions=sorted(self._holdings.running))
        self._holdings.suspend()
        self._generation = None
