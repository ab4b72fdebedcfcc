"""Which records each commit writes to the state topic, and restoring a partition from them.

Commits are numbered. Each writes a segment, or a snapshot with a manifest of the segments whose rows are still alive.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np
from msgspec import Struct

from schemas.config import Config
from worker.engine.partition import Partition
from worker.engine.stored import Packed, Segment, Snapshot
from worker.state.codec import DamagedStateError, chunk_count, chunk_key, from_chunks, pack, to_chunks, unpack

SMALL_SEGMENT_BYTES = 64 * 1024
MOST_SMALL_BYTES = 4 * 1024 * 1024
"""Small segments stay in memory until a snapshot merges them. This many bring that snapshot forward."""

StateRecord = tuple[bytes, bytes | None]
"""A key and a value, or None for a tombstone."""

_FIRST_CHUNK = re.compile(rb"(snapshot|segment)/(\d{1,18})/0")


class Listed(Struct):
    name: str
    chunks: int
    last_row: int
    """The highest row that it mentions. Once that has expired, the segment is of no use."""


class Root(Struct):
    snapshot: Snapshot
    manifest: list[Listed]


class Journal:
    def __init__(self) -> None:
        self.commit = 0
        """The number of the last segment or snapshot."""
        self._manifest: list[Listed] = []
        self._root: Listed | None = None
        self._small: dict[str, bytes] = {}
        self._small_bytes = 0

    @property
    def crowded(self) -> bool:
        return self._small_bytes > MOST_SMALL_BYTES

    def append(self, segment: Segment) -> list[StateRecord]:
        self.commit += 1
        name, data = f"segment/{self.commit}", pack(segment)
        self._list(name, segment, data)
        return list(to_chunks(name, data))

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
                name = f"merged/{self.commit}.{len(self._manifest)}"
                data = pack(_merge([unpack(self._small[listed.name], Segment) for listed in run]))
                records += to_chunks(name, data)
                useless += run
                run = [Listed(name, chunk_count(len(data)), max(listed.last_row for listed in run))]
            self._manifest += run
        self._small, self._small_bytes = {}, 0

        name, data = f"snapshot/{self.commit}", pack(Root(partition.snapshot(), self._manifest))
        useless += [self._root] if self._root else []
        self._root = Listed(name, chunk_count(len(data)), -1)
        tombstones = [(chunk_key(listed.name, index), None) for listed in useless for index in range(listed.chunks)]
        return [*records, *to_chunks(name, data), *tombstones]

    def restore(self, config: Config, number: int, records: Mapping[bytes, bytes]) -> Partition:
        """The partition as of the last commit in `records`, which are the latest value of each key."""
        found = [(match[1], int(match[2])) for match in map(_FIRST_CHUNK.fullmatch, records) if match]
        snapshots = [commit for kind, commit in found if kind == b"snapshot"]
        if not snapshots:
            raise DamagedStateError("it has no snapshot")
        self.commit, name = max(commit for _, commit in found), f"snapshot/{max(snapshots)}"
        data = from_chunks(name, records)
        root = unpack(data, Root)
        self._root, self._manifest = Listed(name, chunk_count(len(data)), -1), root.manifest.copy()

        def segments() -> Iterator[Segment]:
            for listed in root.manifest:
                segment = unpack(from_chunks(listed.name, records), Segment)
                segment.checkpoint = None  # The snapshot is later, and has learned these steps already.
                yield segment
            for commit in range(max(snapshots) + 1, self.commit + 1):
                data = from_chunks(f"segment/{commit}", records)
                segment = unpack(data, Segment)
                self._list(f"segment/{commit}", segment, data)
                yield segment

        return Partition(config, number, root.snapshot, segments())

    def _list(self, name: str, segment: Segment, data: bytes) -> None:
        self._manifest.append(Listed(name, chunk_count(len(data)), int(segment.steps["row"].max(initial=-1))))
        if len(data) < SMALL_SEGMENT_BYTES:
            self._small[name] = data
            self._small_bytes += len(data)


def _merge(parts: Sequence[Segment]) -> Segment:
    def joined(pieces: Sequence[Packed]) -> Packed:
        return np.concatenate([lengths for lengths, _ in pieces]), np.concatenate([items for _, items in pieces])

    return Segment(
        first_row=parts[0].first_row,
        ids=joined([part.ids for part in parts]),
        features=joined([part.features for part in parts]),
        memos={model_id: joined([part.memos[model_id] for part in parts]) for model_id in parts[0].memos},
        parked=[label for part in parts for label in part.parked],
        steps=np.concatenate([part.steps for part in parts]),
        checkpoint=None,
    )
