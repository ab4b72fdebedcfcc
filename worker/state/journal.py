"""Which records each commit writes to the state topic.

Commits are numbered. Each writes a segment, or a snapshot with a manifest of the segments whose rows are still alive.
"""

import uuid
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from worker.engine.partition import Partition
from worker.engine.stored import Segment, Snapshot
from worker.state.codec import CHUNK_BYTES, chunk_count, chunk_key, pack, to_chunks, unpack
from worker.state.merging import merged

SMALL_SEGMENT_BYTES = 64 * 1024
MOST_SMALL_BYTES = 4 * 1024 * 1024
"""Small segments stay in memory until a snapshot merges them. This many bring that snapshot forward."""
MOST_TAIL_BYTES = 32 * 1024 * 1024
"""A restore holds the segments after the snapshot in memory. So many bring the next forward, unless it is large."""

StateRecord = tuple[bytes, bytes | None]
"""A key and a value, or None for a tombstone."""


class Listed(Struct, frozen=True):
    name: str
    chunks: int
    commit: int
    """The last one that it covers."""
    offset: int
    """Its records lie at or after this offset."""
    last_row: int = -1
    """The highest row that it mentions. Once that has expired, the segment is of no use."""


class Root(Struct):
    history: str
    """Random, and the same in all snapshots of a partition, so that a local disk from another life is not believed."""
    snapshot: Snapshot
    manifest: list[Listed]


class Journal:
    def __init__(self, root: Root | None = None, place: Listed | None = None) -> None:
        """A new one, or one that goes on from a stored root. `note` must then see each later segment."""
        self.history = root.history if root else str(uuid.uuid4())
        self.root = place
        self.commit = place.commit if place else 0
        """The number of the last segment or snapshot."""
        self.end_offset = 0
        """An offset that the topic is known to have reached."""
        self._manifest = root.manifest.copy() if root else []
        self._small: dict[str, Segment] = {}
        self._small_bytes = self._tail_bytes = 0

    @property
    def crowding(self) -> float:
        """From 1 on, the segments since the last snapshot call for another."""
        most_tail_bytes = max(MOST_TAIL_BYTES, 4 * CHUNK_BYTES * (self.root.chunks if self.root else 0))
        return max(self._small_bytes / MOST_SMALL_BYTES, self._tail_bytes / most_tail_bytes)

    def append(self, segment: Segment) -> list[StateRecord]:
        data = pack(segment)
        # A small one is copied now: decoding them all at the snapshot would hold up predictions.
        name = self.note(unpack(data, Segment) if len(data) < SMALL_SEGMENT_BYTES else segment, len(data))
        return list(to_chunks(name, data))

    def note(self, segment: Segment, size: int) -> str:
        """List the next commit's segment, and return its name. A small one is kept."""
        self.commit += 1
        name, last_row = f"segment/{self.commit}", int(segment.steps["row"].max(initial=-1))
        self._manifest.append(Listed(name, chunk_count(size), self.commit, self.end_offset, last_row))
        self._tail_bytes += size
        if size < SMALL_SEGMENT_BYTES:
            self._small[name] = replace(segment, checkpoint=None)
            self._small_bytes += size
        return name

    def snapshot(self, partition: Partition) -> list[StateRecord]:
        """A snapshot, with merged small segments, and tombstones for all that it makes useless."""
        self.commit += 1
        alive_from = partition.join["alive_from"]
        useless = [listed for listed in self._manifest if listed.last_row < alive_from]
        living = [listed for listed in self._manifest if listed.last_row >= alive_from]
        records: list[StateRecord] = []
        self._manifest = []
        for small, group in groupby(living, key=lambda listed: listed.name in self._small):
            run = list(group)
            if small and len(run) > 1:
                name, last_row = f"merged/{self.commit}.{len(self._manifest)}", max(listed.last_row for listed in run)
                data = pack(merged([self._small[listed.name] for listed in run]))
                records += to_chunks(name, data)
                useless += run
                run = [Listed(name, chunk_count(len(data)), run[-1].commit, self.end_offset, last_row)]
            self._manifest += run
        self._small, self._small_bytes, self._tail_bytes = {}, 0, 0

        name, data = f"snapshot/{self.commit}", pack(Root(self.history, partition.snapshot(), self._manifest))
        useless += [self.root] if self.root else []
        self.root = Listed(name, chunk_count(len(data)), self.commit, self.end_offset)
        tombstones = [(chunk_key(listed.name, index), None) for listed in useless for index in range(listed.chunks)]
        return [*records, *to_chunks(name, data), *tombstones]
