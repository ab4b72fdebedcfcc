"""The partitions that a worker is assigned, each on its way from claimed to restoring to running."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import structlog
from confluent_kafka import KafkaException

from worker.engine.shelf import DamagedDiskError
from worker.kafka.clients import Clients
from worker.kafka.marks import committed_offsets
from worker.kafka.owned import Owned
from worker.kafka.restore import Restoration, StartOverError, Surroundings, disk_path, shared_places
from worker.kafka.topics import current_counts
from worker.state.disk import remove_abandoned

MOST_RESTORING = 8
"""Each holds its latest snapshot and segments in memory."""

_log = structlog.get_logger()


class Holdings:
    def __init__(self, around: Surroundings, clients: Clients) -> None:
        self.running: dict[int, Owned] = {}
        self.restoring: dict[int, Restoration] = {}
        self._around, self._config, self._clients = around, around.config, clients
        self._unclaimed: set[int] = set()
        self._set_aside: dict[int, Owned] = {}
        """Revoked, and kept in case they come straight back."""
        self._budget_bytes, self._counted = 0.0, False
        self._uneven_since: float | None = None

    @property
    def awaited(self) -> list[int]:
        """Assigned, and not running yet."""
        return [*self._unclaimed, *self.restoring]

    def assign(self, numbers: set[int]) -> None:
        self._unclaimed, self._counted = set(numbers), False
        self._budget_bytes = self._config.storage.memory_megabytes * 1e6 / max(len(numbers), 1)
        for number in self._set_aside.keys() - numbers:
            self._set_aside.pop(number).close()
        remove_abandoned(disk_path(self._config, 0).parent, (disk_path(self._config, number) for number in numbers))

    def suspend(self) -> None:
        while self.restoring:
            self.restoring.popitem()[1].close()
        self._set_aside |= self.running
        self.running, self._unclaimed = {}, set()

    def close(self) -> None:
        self.suspend()
        while self._set_aside:
            self._set_aside.popitem()[1].close()

    def reclaim(self, number: int) -> None:
        """Forget what is in memory, and take the partition from the state topic again."""
        (self.running.pop(number, None) or self.restoring.pop(number)).close()
        self._unclaimed.add(number)
        self._counted = False  # A topic may have been deleted, or made anew.

    @contextmanager
    def watching_disk(self, number: int) -> Iterator[None]:
        try:
            yield
        except DamagedDiskError as error:
            _log.warning("local disk is damaged, and is rebuilt", partition=number, cause=str(error))
            (self.running.get(number) or self.restoring[number]).disk.wipe()
            self.reclaim(number)

    def take_over(self, deadline: float) -> bool:
        """Return whether there is more to do at once. Raises KafkaException if a broker does not answer."""
        for number in [number for number, owned in self.running.items() if owned.lost_input]:
            self.reclaim(number)
        if self._unclaimed and self._count_partitions():
            self._claim()
        for number, restoration in list(self.restoring.items()):
            with self.watching_disk(number):
                try:
                    if owned := restoration.advance(deadline):
                        owned.partition.rows.budget_bytes = self._budget_bytes
                        self.running[number] = owned
                        del self.restoring[number]
                except StartOverError:
                    self.reclaim(number)
                except KafkaException:
                    self.reclaim(number)
                    raise
        return any(restoration.busy for restoration in self.restoring.values())

    def _count_partitions(self) -> bool:
        """False while one input has been given more partitions and the other not yet."""
        if not self._counted:
            self._uneven_since = self._uneven_since or time.monotonic()
            if counts := current_counts(self._config, self._clients, time.monotonic() - self._uneven_since):
                self._around.counts.update(counts)
                self._counted, self._uneven_since = True, None
        return self._counted

    def _claim(self) -> None:
        config, waiting = self._config, sorted(self._unclaimed - self._set_aside.keys())
        numbers = [*self._set_aside, *waiting[: max(MOST_RESTORING - len(self.restoring), 0)]]
        if not numbers:
            return
        places = (place for number in numbers for place in shared_places(config, number))
        committed = committed_offsets(self._around.member, places)
        counts = tuple(self._around.counts[topic] for topic in config.input_topics)
        for number in numbers:
            kept = self._set_aside.pop(number, None)
            if kept and kept.is_current(committed) and kept.partition.supply.partitions == counts:
                kept.partition.rows.budget_bytes, self.running[number] = self._budget_bytes, kept
            else:
                if kept:
                    kept.close()
                self.restoring[number] = Restoration(self._around, number, committed, self._budget_bytes)
            self._unclaimed.remove(number)
