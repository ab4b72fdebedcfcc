"""Repartitioning: one router merges all source partitions, and sends each record to the partition of its id.

Records travel in bundles, with their stream time and their original key and position. So a partition downstream
neither merges nor reads a clock, and none can run ahead and fire another's time-outs.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from learners.compiled import Array
from schemas.config import Config
from schemas.outputs import DeadLetter
from worker.engine.blobs import joined, joined_columns, picked_columns, sizes_of
from worker.engine.bundles import NO_RECORDS, Bundle, encode_bundle, open_bundle
from worker.engine.decoding import IdDecoder
from worker.engine.letters import Original, dead_letter
from worker.engine.merge import FEATURES, SIDES, Backlog, Merged, Merger, MergeState, Records
from worker.engine.murmur import partitions_of
from worker.engine.opening import oversized

BUNDLE_BYTES = 400_000
"""A bundle ends with the record that takes it past this. A larger record travels alone, so all stay under 1 MB."""
TICK_MS = 1000
"""A partition that gets no records is told the time this often."""
_RECORD_OVERHEAD_BYTES = 40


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
            sides = (merged.sides >= feature_partitions).astype(np.uint8)
            records, places = _end_to_end(merged, feature_partitions)
            routes, letters = self._route(records, int((sides == FEATURES).sum()), targets)
            bundles += self._bundles(records, places, sides, routes[places])
        for target in range(targets):
            if self.merger.now_ms - self._told_ms.setdefault(target, self.merger.now_ms) >= TICK_MS:
                bundles.append(self._bundle(target, NO_RECORDS._replace(now_ms=self.merger.now_ms)))
        return Routed(bundles, letters, len(merged.sides) if merged else 0)

    def _route(self, records: Records, events: int, targets: int) -> tuple[Array, list[DeadLetter]]:
        """Each record's partition, or -1 for a dead letter. The events come first."""
        keys, values, offsets, _, sources = records
        parts = zip(self._decoders, (slice(events), slice(events, None)), strict=True)
        ids = joined([decode(keys[part], values[part]) for decode, part in parts])
        # A record with no id goes on too, so that a partition downstream judges it and counts it.
        routes, letters = np.where(sizes_of(ids) > 0, partitions_of(ids, targets), sources % targets), []
        for at, fault in oversized(keys, values).items():
            original = Original(keys[at].as_py(), values[at].as_py(), int(sources[at]), int(offsets[at]))
            letters.append(dead_letter(self._config, int(at >= events), original, fault))
            routes[at] = -1
        return routes, letters

    def _bundles(self, records: Records, places: Array, sides: Array, routes: Array) -> Iterator[tuple[int, bytes]]:
        """The arrays are in merged order."""
        order = np.argsort(routes, kind="stable")[np.count_nonzero(routes < 0) :]
        places, sides, routes = places[order], sides[order], routes[order]
        sizes = (sizes_of(records.keys) + sizes_of(records.values))[places] + _RECORD_OVERHEAD_BYTES
        before = np.cumsum(sizes) - sizes
        windows = (before - before[np.searchsorted(routes, routes)]) // BUNDLE_BYTES
        opens = np.diff(routes, prepend=-1) | np.diff(windows, prepend=0) | (sizes > BUNDLE_BYTES)
        for start, stop in pairwise([*np.flatnonzero(opens), len(routes)]):
            at = places[start:stop][np.argsort(sides[start:stop], kind="stable")]
            carried = Records(*picked_columns(records, at))
            now_ms = int(carried.timestamps.max())
            yield self._bundle(int(routes[start]), Bundle(now_ms, None, sides[start:stop], carried))

    def _bundle(self, target: int, bundle: Bundle) -> tuple[int, bytes]:
        self._told_ms[target] = bundle.now_ms
        return target, encode_bundle(bundle._replace(origin_ms=self.merger.save().origin_ms))


def _end_to_end(merged: Merged, feature_partitions: int) -> tuple[Records, Array]:
    """All records input by input, with stream times, and where each record of the merged order lies among them."""
    order, places = np.argsort(merged.sides, kind="stable"), np.empty(len(merged.sides), np.int64)
    places[order], inputs = np.arange(len(order)), merged.sides[order].astype(np.int32)
    keys, values, offsets = joined_columns([records[:3] for records in merged.inputs])
    sources = np.where(inputs < feature_partitions, inputs, inputs - feature_partitions)
    return Records(keys, values, offsets, merged.times[order], sources), places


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
        parts, sides, all_times = [NO_RECORDS.between(0, 0)], [NO_RECORDS.sides], [NO_RECORDS.times]
        while len(backlog) and limit:
            bundle = open_bundle(backlog.first_value)
            times = bundle.times
            stop = min(int(np.searchsorted(times, horizon_ms, "right")), self._skip + limit)
            parts.append(bundle.between(self._skip, stop))
            sides.append(bundle.sides[self._skip : stop])
            all_times.append(times[self._skip : stop])
            limit -= len(sides[-1])
            self._origin_ms, self._skip = bundle.origin_ms, stop
            next_ms = int(times[stop]) if stop < len(times) else bundle.now_ms
            self.now_ms = max(self.now_ms, min(next_ms, horizon_ms))
            if stop < len(times) or next_ms > horizon_ms:
                break
            backlog.take(1)
            self._skip = 0
        inputs = tuple(Records(*joined_columns([part[side] for part in parts])) for side in SIDES)
        return Merged(inputs, np.concatenate(sides).astype(np.int16), np.concatenate(all_times), self.now_ms)

    def save(self) -> MergeState:
        return MergeState(self.offsets, self.now_ms, self._origin_ms, skip=self._skip)

    def load(self, state: MergeState) -> None:
        self.inputs[0].read_to, self.now_ms = state.offsets[0], state.now_ms
        self._origin_ms, self._skip = state.origin_ms, state.skip
