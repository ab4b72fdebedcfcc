"""Rebuilding a partition from the state topic, in bounded memory and in small steps.

The topic is read twice: first for the latest snapshot and the segments after it, and then for those segments of its
manifest that the local disk lacks. The manifest decides what counts, never a tombstone.
"""

import re
from collections.abc import Generator
from typing import NamedTuple

from schemas.config import Config
from worker.engine.partition import Partition
from worker.engine.portable import check_files
from worker.engine.stored import Segment
from worker.state.codec import DamagedStateError, chunk_count, chunk_key, from_chunks, unpack
from worker.state.disk import SqliteDisk, Stamp
from worker.state.journal import Journal, Listed, Root
from worker.state.merging import Loader

MOST_EARLY_BYTES = 2**30
"""Segments that come before their turn wait in memory. So many mean that the one in turn is missing."""

_BEHIND_BYTES = 2**21
_NUMBERED = re.compile(rb"(snapshot|segment)/(\d{1,18})/\d+")


class Seek(NamedTuple):
    offset: int


MORE, ENOUGH, BUSY = "more", "enough", "busy"
Need = Seek | str
"""What a recovery asks for between two steps: the records from an offset on, more, no more, or only to be resumed."""


class Recovery:
    def __init__(self, config: Config, number: int, disk: SqliteDisk, budget_bytes: float) -> None:
        self.at_end = False
        """Set by the reader, once it has passed on every committed record."""
        self.segments_read = 0
        """How many of the manifest's the disk lacked."""
        self._config, self._number, self._disk, self._budget_bytes = config, number, disk, budget_bytes
        self._records: dict[bytes, bytes] = {}
        self._wanted: set[bytes] | None = None
        self._snapshot = self._last_commit = self._waiting_bytes = 0
        self._offsets: dict[int, int] = {}
        self._saw_records = False

    @property
    def behind(self) -> bool:
        """Whether records come faster than they are taken in."""
        return self._waiting_bytes > _BEHIND_BYTES

    def add(self, offset: int, key: bytes, value: bytes | None) -> None:
        self._saw_records = True
        if value is None:
            return
        if self._wanted is not None:
            if key in self._wanted:
                self._records[key] = value
                self._waiting_bytes += len(value)
        elif (match := _NUMBERED.fullmatch(key)) and (commit := int(match[2])) >= self._snapshot:
            if match[1] == b"snapshot" and commit > self._snapshot:
                self._snapshot = commit
                self._records = {old: held for old, held in self._records.items() if int(old.split(b"/")[1]) > commit}
                self._offsets = {}
            if self._snapshot:  # Before the first one come only segments that some manifest lists.
                self._records[key], self._last_commit = value, max(self._last_commit, commit)
                self._offsets.setdefault(commit, offset)

    def run(self, snapshot_offset: int) -> Generator[Need, None, tuple[Partition, Journal] | None]:
        """Returns None if the topic is empty. `snapshot_offset` is at or before the latest snapshot."""
        check_files(self._config)
        if found := (yield from self.replay(snapshot_offset)):
            found[0].resume()
        return found

    def replay(self, snapshot_offset: int) -> Generator[Need, None, tuple[Partition, Journal] | None]:
        """As `run`, but the partition stays under its stored settings."""
        yield Seek(snapshot_offset)
        while not self.at_end:
            yield MORE
        if not self._saw_records:
            self._disk.wipe()
            return None
        if not self._snapshot:
            raise DamagedStateError("it has no snapshot")
        tail, self._records, name = self._records, {}, f"snapshot/{self._snapshot}"
        root = unpack(data := from_chunks(name, tail), Root)
        journal = Journal(root, Listed(name, chunk_count(len(data)), self._snapshot, self._offsets[self._snapshot]))
        partition = Partition(self._config, self._number, self._disk, root.snapshot)
        partition.rows.budget_bytes = self._budget_bytes
        stamp = self._usable_disk(root.history, partition.join["alive_from"])
        for _ in partition.rows.recover(partition.join["alive_from"]):
            yield BUSY
        lacking = [listed for listed in root.manifest if listed.last_row >= stamp.end or listed.commit > stamp.commit]
        self.segments_read = len(lacking)
        loader = Loader(partition)
        yield from self._load_listed(loader, lacking, stamp)
        yield ENOUGH
        for commit in range(self._snapshot + 1, self._last_commit + 1):
            segment = unpack(data := from_chunks(f"segment/{commit}", tail), Segment)
            journal.end_offset = self._offsets[commit]
            journal.note(segment, len(data))
            loader.add(segment, len(data), stamp.end if commit <= stamp.commit else 0)
            yield BUSY
        loader.flush()
        if partition.rows.end != partition.join["end"]:
            raise DamagedStateError("rows are missing")
        return partition, journal

    def _usable_disk(self, history: str, alive_from: int) -> Stamp:
        stamp = self._disk.stamp()
        if (
            stamp
            and stamp.history == history
            and stamp.commit <= self._last_commit
            and stamp.first <= alive_from < stamp.end
        ):
            return stamp
        self._disk.wipe()
        return Stamp(history, 0, 0, 0)

    def _load_listed(self, loader: Loader, lacking: list[Listed], stamp: Stamp) -> Generator[Need, None, None]:
        keys = {listed: [chunk_key(listed.name, index) for index in range(listed.chunks)] for listed in lacking}
        self._wanted = {key for chunks in keys.values() for key in chunks}
        if lacking:
            self.at_end = False
            yield Seek(min(listed.offset for listed in lacking))
        for listed in lacking:
            while not (
                self.at_end or self._waiting_bytes > MOST_EARLY_BYTES or all(map(self._records.get, keys[listed]))
            ):
                yield MORE
            segment = unpack(data := from_chunks(listed.name, self._records), Segment)
            self._waiting_bytes -= sum(len(self._records.pop(key, b"")) for key in keys[listed])
            segment.checkpoint = None  # The snapshot is later, and has learned these steps already.
            loader.add(segment, len(data), stamp.end if listed.commit <= stamp.commit else 0)
            yield BUSY
        loader.flush()
