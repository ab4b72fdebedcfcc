"""Repartitioning: one router merges all source partitions, and sends each record to the partition of its id.

Records travel in bundles, with their stream time and their original key and position. So a partition downstream
neither merges nor reads a clock, and none can run ahead and fire another's time-outs.
"""

from bisect import bisect_right
from itertools import compress, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from learners.compiled import Array
from schemas.config import Config
from schemas.errors import PrequentError
from schemas.outputs import DeadLetter
from worker.engine.blobs import Blobs, blobs, joined, sizes_of
from worker.engine.decoding import IdDecoder
from worker.engine.letters import Original, dead_letter
from worker.engine.merge import SIDES, Backlog, Merged, Merger, MergeState, Records
from worker.engine.murmur import partitions_of
from worker.engine.opening import oversized

BUNDLE_VERSION = 1
BUNDLE_BYTES = 100_000
"""A bundle ends with the record that takes it past this."""
TICK_MS = 1000
"""A partition that gets no records is told the time this often."""
_RECORD_OVERHEAD_BYTES = 32


class Bundle(msgspec.Struct):
    """A record of the rekeyed topic. The lists are columns, in merged order."""

    version: int
    now_ms: int
    origin_ms: int | None
    sides: list[int] = []
    times: list[int] = []
    keys: list[bytes | None] = []
    values: list[bytes | None] = []
    partitions: list[int] = []
    offsets: list[int] = []


class Routed(NamedTuple):
    bundles: list[tuple[int, bytes]]
    """Each with its partition."""
    dead_letters: list[DeadLetter]
    records: int


class Router:
    def __init__(self, config: Config) -> None:
        self.merger = Merger(0)
        """Its inputs are the features' partitions, and then the labels'."""
        self._config = config
        self._decoders = [IdDecoder(mapping, config.registry) for mapping in (config.features, config.labels)]
        self._told_ms: dict[int, int] = {}

    def step(self, wall_ms: int, limit: int, feature_partitions: int, targets: int) -> Routed:
        bundles: list[tuple[int, bytes]] = []
        letters: list[DeadLetter] = []
        merged = self.merger.take(wall_ms, limit, 2**62) if self.merger.ready else None
        if merged and len(merged.sides):
            columns, routes, letters = self._route(merged, feature_partitions, targets)
            order = np.argsort(routes, kind="stable")
            bounds = np.searchsorted(routes[order], np.arange(targets + 1))
            for target in np.flatnonzero(np.diff(bounds)).tolist():
                bundles += self._bundles(
                    target, [column[order[bounds[target] : bounds[target + 1]]] for column in columns]
                )
        for target in range(targets):
            if self.merger.now_ms - self._told_ms.setdefault(target, self.merger.now_ms) >= TICK_MS:
                bundles.append(self._bundle(target, self.merger.now_ms, []))
        return Routed(bundles, letters, len(merged.sides) if merged else 0)

    def _route(
        self, merged: Merged, feature_partitions: int, targets: int
    ) -> tuple[list[Array], Array, list[DeadLetter]]:
        """The columns of a bundle and each record's size, then each record's partition, or -1 for a dead letter."""
        keys, values = joined([each.keys for each in merged.inputs]), joined([each.values for each in merged.inputs])
        events = sum(len(records.keys) for records in merged.inputs[:feature_partitions])
        parts = zip(self._decoders, (slice(events), slice(events, None)), strict=True)
        ids = joined([decode(keys[part], values[part]) for decode, part in parts])
        # Those columns go input by input, and this is where each record of the merged order lies in them.
        places = np.argsort(np.argsort(merged.sides, kind="stable"))
        sides = (merged.sides >= feature_partitions).astype(np.int64)
        partitions = merged.sides - sides * feature_partitions
        offsets = np.concatenate([records.offsets for records in merged.inputs])[places]
        # A record with no id goes on too, so that a partition downstream judges it and counts it.
        routes = np.where(sizes_of(ids)[places] > 0, partitions_of(ids, targets)[places], partitions % targets)
        faults, letters = oversized(keys, values), []
        for at in np.flatnonzero(np.isin(places, list(faults))).tolist():
            key, value = (column[places[at]].as_py() for column in (keys, values))
            original = Original(key, value, int(partitions[at]), int(offsets[at]))
            letters.append(dead_letter(self._config, int(sides[at]), original, faults[places[at]]))
            routes[at] = -1
        sizes = sizes_of(keys) + sizes_of(values)
        keys_and_values = (column.to_numpy(zero_copy_only=False)[places] for column in (keys, values))
        return (
            [sides, merged.times, *keys_and_values, partitions, offsets, sizes[places] + _RECORD_OVERHEAD_BYTES],
            routes,
            letters,
        )

    def _bundles(self, target: int, columns: list[Array]) -> list[tuple[int, bytes]]:
        *columns, sizes = columns
        cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // BUNDLE_BYTES)) + 1
        parts = [
            [column[start:stop].tolist() for column in columns] for start, stop in pairwise([0, *cuts, len(sizes)])
        ]
        return [self._bundle(target, part[1][-1], part) for part in parts]

    def _bundle(self, target: int, now_ms: int, columns: list[list[Any]]) -> tuple[int, bytes]:
        self._told_ms[target] = now_ms
        return target, msgspec.msgpack.encode(Bundle(BUNDLE_VERSION, now_ms, self.merger.save().origin_ms, *columns))


class Unbundler:
    """Takes a Merger's place where a partition reads bundles."""

    def __init__(self) -> None:
        self.inputs = [Backlog()]
        self.now_ms = self._skip = 0
        self._origin_ms: int | None = None

    @property
    def offsets(self) -> tuple[int, ...]:
        return (self.inputs[0].merged_to,)

    @property
    def ready(self) -> bool:
        return len(self.inputs[0]) > 0

    def take(self, _wall_ms: int, limit: int, horizon_ms: int) -> Merged:
        backlog, horizon_ms = self.inputs[0], max(horizon_ms, self.now_ms)
        columns: list[list[Any]] = [[] for _ in range(6)]
        while len(backlog) and len(columns[0]) < limit:
            bundle = _open(backlog.first_value)
            stop = min(bisect_right(bundle.times, horizon_ms), self._skip + limit - len(columns[0]))
            for column, more in zip(columns, msgspec.structs.astuple(bundle)[3:], strict=True):
                column += more[self._skip : stop]
            self._origin_ms, self._skip = bundle.origin_ms, stop
            next_ms = bundle.times[stop] if stop < len(bundle.times) else bundle.now_ms
            self.now_ms = max(self.now_ms, min(next_ms, horizon_ms))
            if stop < len(bundle.times) or next_ms > horizon_ms:
                break
            backlog.take(1)
            self._skip = 0
        sides, times, partitions, offsets = (np.array(columns[at], np.int64) for at in (0, 1, 4, 5))
        inputs = []
        for chosen in (sides == side for side in SIDES):
            keys, values = (blobs(compress(column, chosen.tolist())) for column in columns[2:4])
            inputs.append(Records(keys, values, offsets[chosen], times[chosen], partitions[chosen]))
        return Merged(tuple(inputs), sides.astype(np.int16), times, self.now_ms)

    def save(self) -> MergeState:
        return MergeState(self.offsets, self.now_ms, self._origin_ms, skip=self._skip)

    def load(self, state: MergeState) -> None:
        self.inputs[0].read_to, self.now_ms = state.offsets[0], state.now_ms
        self._origin_ms, self._skip = state.origin_ms, state.skip


def bundled_values(bundles: Blobs) -> tuple[Blobs, Blobs]:
    """The events and the labels that these records of the rekeyed topic carry."""
    values: tuple[list[bytes | None], list[bytes | None]] = ([], [])
    for bundle in map(_open, bundles.to_pylist()):
        for side, value in zip(bundle.sides, bundle.values, strict=True):
            values[side].append(value)
    return blobs(values[0]), blobs(values[1])


_decode = msgspec.msgpack.Decoder(Bundle).decode


def _open(value: bytes | None) -> Bundle:
    try:
        bundle = _decode(value or b"")
        lengths = set(map(len, msgspec.structs.astuple(bundle)[3:]))
        if bundle.version == BUNDLE_VERSION and len(lengths) == 1 and {*bundle.sides} <= {*SIDES}:
            return bundle
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    raise PrequentError(
        "The rekeyed topic holds a record that this release cannot read. Upgrade, or find what else writes there."
    )
