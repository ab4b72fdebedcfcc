"""A partition that this worker runs: when its time ticks, and when it writes snapshots and reports."""

import math
import time

from confluent_kafka import TopicPartition

from worker.engine.partition import Partition
from worker.engine.reports import reports_of
from worker.kafka.reader import FRESH_S, Reader
from worker.kafka.transactions import Writes
from worker.state.journal import Journal

REPLAY_LIMIT_S = 2.0
"""A snapshot is written once the steps since the last one took this long. Replaying them takes less."""
STEP_S = 0.05
FEWEST_RECORDS, MOST_RECORDS = 64, 4000
"""A step takes as many records as the learners get through in STEP_S, within these bounds."""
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
        self._step_records = FEWEST_RECORDS
        self._quiet_since: tuple[float, int] | None = None
        self._unreported, self._reported_at = True, -math.inf

    def step(self, writes: Writes, limit: int) -> int:
        """Work off up to `limit` records, and return how many."""
        if self.partition.reconfigured:
            self._snapshot(writes)
        self._tick()
        started, limit = time.monotonic(), min(limit, self._step_records)
        if not (output := self.partition.step(time.time_ns() // 1_000_000, limit, UNSAVED_TICKS_MS)):
            return 0
        writes.state += self.journal.append(output.segment)
        writes.add_predictions(self.partition.config, output.predictions)
        writes.dead_letters += output.dead_letters
        spent_s = time.monotonic() - started
        self._replay_s, self._unreported = self._replay_s + spent_s, True
        if output.records == self._step_records or spent_s > STEP_S:
            self._step_records = min(max(int(output.records * STEP_S / spent_s), FEWEST_RECORDS), MOST_RECORDS)
        return output.records

    def seal(self, writes: Writes) -> bool:
        """Add a snapshot and reports if they are due, and the offsets. Return whether there is anything to write."""
        if self._replay_s > REPLAY_LIMIT_S or self.journal.crowded:
            self._snapshot(writes)
        if (time.monotonic() - self._reported_at) * 1000 >= self.partition.config.metrics.interval_ms:
            self._report(writes)
        if not (writes.state or writes.reports):
            return False
        mark, offsets = commit_mark(self.journal.commit), self.partition.stored_offsets
        writes.offsets = [TopicPartition(*place, at, mark) for place, at in zip(self.places, offsets, strict=True)]
        return True

    def wind_up(self, snapshot: bool) -> Writes | None:
        """The last report and, on a clean stop, a snapshot that leaves nothing to replay."""
        writes = Writes(self.partition.number)
        if snapshot and self._replay_s:
            self._snapshot(writes)
        self._report(writes)
        return writes if self.seal(writes) else None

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
