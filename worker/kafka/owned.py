"""A partition that this worker runs: when its time ticks, and when it writes snapshots and reports."""

import math
import time

import msgspec
from confluent_kafka import TopicPartition

from schemas.outputs import Report
from worker.engine.merge import FEATURES
from worker.engine.partition import Partition, Place
from worker.engine.reports import reports_of
from worker.kafka.marks import Committed, Mark
from worker.kafka.reader import FRESH_S, Reader
from worker.kafka.transactions import Writes
from worker.state.disk import SqliteDisk
from worker.state.journal import Journal

REPLAY_LIMIT_S = 2.0
"""A snapshot is written once the steps since the last one took this long. Replaying them takes less."""
OVERDUE = 1.5
"""At this urgency a snapshot waits for its turn no longer."""
STEP_S = 0.05
FEWEST_RECORDS, MOST_RECORDS = 64, 8000
"""A step takes as many records as the learners get through in STEP_S, within these bounds."""
STEP_BYTES = 1_800_000
"""And no more than have about this size, so that its arrays reuse memory: see `worker.cli.process.start`."""
ROUTED_RECORDS = 6000
"""At a time, or a tenth of that for each target where that is more."""
UNSAVED_TICKS_MS = 10_000
"""Ticks that fire no time-out are committed only this often."""


class Owned:
    def __init__(self, partition: Partition, journal: Journal, disk: SqliteDisk, reader: Reader, targets: int) -> None:
        """`targets` is how many partitions the group shares out."""
        self.partition, self.journal, self.disk = partition, journal, disk
        self._reader, self._targets = reader, targets
        self._inputs = {place: reader.read_input(place, backlog) for place, backlog in partition.inputs.items()}
        self._state_place = (partition.config.state_topic, partition.number)
        self._state_end = reader.watch_end(self._state_place)
        self._replay_s = REPLAY_LIMIT_S / 2 if journal.root and journal.commit > journal.root.commit else 0.0
        self._step_records = FEWEST_RECORDS
        self._quiet_since: tuple[float, int] | None = None
        self._unreported, self._reported_at = True, -math.inf
        self._latest_reports: list[Report] = []
        self.committed_reports: list[Report] = []

    @property
    def lost_input(self) -> bool:
        return any(each.lost for each in self._inputs.values())

    @property
    def lag(self) -> int:
        return sum(max(each.end - each.backlog.merged_to, 0) for each in self._inputs.values())

    @property
    def urgency(self) -> float:
        """From 1 on, a snapshot is due."""
        return max(self._replay_s / REPLAY_LIMIT_S, self.journal.crowding)

    def is_current(self, committed: dict[Place, Committed]) -> bool:
        """Whether nobody else has committed for this partition since we did."""
        if self.partition.reconfigured:
            return False
        offsets = zip(self._inputs, self.partition.stored_offsets, strict=True)
        shared = [(place, offset) for place, offset in offsets if place[0] in self.partition.config.shared_topics]
        return all(committed.get(place) == (offset, self._mark) for place, offset in shared)

    def step(self, writes: Writes, limit: int) -> int:
        """Work off up to `limit` records, and return how many."""
        partition, wall_ms, routed = self.partition, time.time_ns() // 1_000_000, 0
        self.journal.end_offset = max(self.journal.end_offset, self._state_end.probed_end)
        if partition.reconfigured:
            self._snapshot(writes)
        self._tick()
        if partition.router:
            sources, most = partition.supply.partitions[FEATURES], ROUTED_RECORDS * max(self._targets, 10) // 10
            bundles, letters, routed = partition.router.step(wall_ms, min(limit, most), sources, self._targets)
            writes.bundles += bundles
            writes.dead_letters += letters
        started = time.monotonic()
        if not (output := partition.step(wall_ms, min(limit, self._step_records), UNSAVED_TICKS_MS)):
            return routed
        writes.state += self.journal.append(output.segment)
        writes.predictions += [output.predictions] if len(output.predictions.offsets) else []
        writes.dead_letters += output.dead_letters
        writes.notices += output.notices
        spent_s = time.monotonic() - started
        self._replay_s, self._unreported = self._replay_s + spent_s, True
        load = max(spent_s / STEP_S, output.value_bytes / STEP_BYTES)
        if output.records == self._step_records or load > 1:
            self._step_records = min(max(int(output.records / load), FEWEST_RECORDS), MOST_RECORDS)
        return max(routed, output.records)

    def seal(self, writes: Writes, snapshot: bool) -> bool:
        """Add any snapshot and reports, and the offsets. Return whether there is anything to write."""
        if snapshot or self.partition.reconfigured or self.urgency > OVERDUE:
            self._snapshot(writes)
        if (time.monotonic() - self._reported_at) * 1000 >= self.partition.config.metrics.interval_ms:
            self._report(writes)
        if not (writes.state or writes.reports or writes.bundles):
            return False
        mark, offsets = msgspec.json.encode(self._mark).decode(), self.partition.stored_offsets
        writes.offsets = [TopicPartition(*place, at, mark) for place, at in zip(self._inputs, offsets, strict=True)]
        return True

    def wind_up(self, snapshot: bool) -> Writes | None:
        """The last report and, on a clean stop, a snapshot that leaves nothing to replay."""
        writes = Writes(self.partition.number)
        self._report(writes)
        return writes if self.seal(writes, snapshot and self._replay_s > 0) else None

    def committed(self) -> None:
        self.committed_reports = self._latest_reports
        self.disk.commit(self.journal.history, self.journal.commit)

    def close(self) -> None:
        for place in (*self._inputs, self._state_place):
            self._reader.release(place)
        self.disk.close()

    @property
    def _mark(self) -> Mark:
        snapshot_offset = self.journal.root.offset if self.journal.root else 0
        return Mark(self.journal.commit, snapshot_offset, self.partition.supply.first_partitions)

    def _tick(self) -> None:
        """Stream time moves on by the wall time between two probes that both found the inputs drained."""
        if not (merger := self.partition.timekeeper):
            return
        probed_at = min(each.probed_at for each in self._inputs.values())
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
            writes.reports = self._latest_reports = reports_of(self.partition)
            for report in writes.reports:
                report.lag = self.lag
            self._unreported, self._reported_at = False, time.monotonic()
