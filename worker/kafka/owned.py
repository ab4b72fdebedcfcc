"""A partition that this worker runs: when its time ticks, and when it writes snapshots and reports."""

import math
import time

from confluent_kafka import TopicPartition

from worker.engine.partition import Partition
from worker.engine.reports import reports_of
from worker.kafka.reader import FRESH_S, Reader
from worker.kafka.transactions import Writes, encode_predictions
from worker.state.journal import Journal

REPLAY_LIMIT_S = 2.0
"""A snapshot is written once the steps since the last one took this long. Replaying them takes less."""
UNSAVED_TICKS_MS = 10_000
"""Ticks that fire no time-out are committed only this often."""


def commit_mark(commit: int) -> str:
    """Goes with the group's offsets, and ties them to the state."""
    return f"prequent commit {commit}"


class Owned:
    def __init__(self, partition: Partition, journal: Journal, reader: Reader, restore_s: float) -> None:
        self.partition, self.journal = partition, journal
        self.places = [(topic, partition.number) for topic in partition.config.input_topics]
        self._inputs = [reader.read_input(*pair) for pair in zip(self.places, partition.merger.inputs, strict=True)]
        self._replay_s = restore_s
        self._quiet_since: tuple[float, int] | None = None
        self._unreported, self._reported_at = True, -math.inf

    def work(self, limit: int) -> tuple[Writes | None, int]:
        """What is due to be written, and how many records that took."""
        started, writes, records = time.monotonic(), Writes(self.partition.number), 0
        if self.partition.reconfigured:
            self._snapshot(writes)
        self._tick()
        if output := self.partition.step(time.time_ns() // 1_000_000, limit, UNSAVED_TICKS_MS):
            writes.state += self.journal.append(output.segment)
            writes.predictions = encode_predictions(self.partition.config, output.predictions)
            writes.dead_letters, records = output.dead_letters, output.records
            self._replay_s += time.monotonic() - started
            self._unreported = True
            if self._replay_s > REPLAY_LIMIT_S or self.journal.crowded:
                self._snapshot(writes)
        if (started - self._reported_at) * 1000 >= self.partition.config.metrics.interval_ms:
            self._report(writes)
        return self._sealed(writes), records

    def wind_up(self, snapshot: bool) -> Writes | None:
        """The last report and, on a clean stop, a snapshot that leaves nothing to replay."""
        writes = Writes(self.partition.number)
        if snapshot and self._replay_s:
            self._snapshot(writes)
        self._report(writes)
        return self._sealed(writes)

    def _tick(self) -> None:
        """Stream time moves on by the wall time between two probes that both found the inputs drained."""
        merger, probed_at = self.partition.merger, min(each.probed_at for each in self._inputs)
        if self._quiet_since and probed_at == self._quiet_since[0]:
            return
        quiet = all(backlog.drained and not len(backlog) for backlog in merger.inputs)
        if quiet and self._quiet_since and probed_at - self._quiet_since[0] < FRESH_S:
            merger.tick(self._quiet_since[1] + round(1000 * (probed_at - self._quiet_since[0])))
        self._quiet_since = (probed_at, merger.now_ms) if quiet else None

    def _snapshot(self, writes: Writes) -> None:
        writes.state += self.journal.snapshot(self.partition)
        self._replay_s = 0.0

    def _report(self, writes: Writes) -> None:
        if self._unreported:
            writes.reports = reports_of(self.partition)
            self._unreported, self._reported_at = False, time.monotonic()

    def _sealed(self, writes: Writes) -> Writes | None:
        if not (writes.state or writes.reports):
            return None
        offsets, mark = self.partition.stored_offsets, commit_mark(self.journal.commit)
        writes.offsets = [
            TopicPartition(*place, offset, mark) for place, offset in zip(self.places, offsets, strict=True)
        ]
        return writes
