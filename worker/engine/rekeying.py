"""Repartitioning: one router merges all source partitions, and sends each record to the partition of its id.

Records travel in bundles, with their stream time and their original key and position. So a partition downstream
neither merges nor reads a clock, and none can run ahead and fire another's time-outs.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from learners.compiled import Array
from schemas.config import Config
from schemas.outputs import DeadLetter
from worker.engine.blobs import joined, joined_columns, picked, sizes_of
from worker.engine.bundles import NO_CARGO, Bundle, Cargo, encode_bundle, open_bundle
from worker.engine.decoding import IdDecoder
from worker.engine.letters import Original, dead_letter
from worker.engine.merge import SIDES, Backlog, Merged, Merger, MergeState
from worker.engine.murmur import partitions_of
from worker.engine.opening import oversized

BUNDLE_BYTES = 100_000
"""A bundle ends with the record that takes it past this."""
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
            cargo, bounds, letters = self._route(merged, feature_partitions, targets)
            for target in np.flatnonzero(np.diff(bounds)).tolist():
                bundles += self._bundles(target, cargo.between(bounds[target], bounds[target + 1]))
        for target in range(targets):
            if self.merger.now_ms - self._told_ms.setdefault(target, self.merger.now_ms) >= TICK_MS:
                bundles.append(self._bundle(target, self.merger.now_ms, NO_CARGO))
        return Routed(bundles, letters, len(merged.sides) if merged else 0)

    def _route(self, merged: Merged, feature_partitions: int, targets: int) -> tuple[Cargo, Array, list[DeadLetter]]:
        """The records by partition, and where each partition's begin. The dead letters lie before them all."""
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
        order = np.argsort(routes, kind="stable")
        numbers = (column[order] for column in (sides, merged.times, partitions, offsets))
        cargo = Cargo(picked(keys, places[order]), picked(values, places[order]), *numbers)
        return cargo, np.searchsorted(routes[order], np.arange(targets + 1)), letters

    def _bundles(self, target: int, cargo: Cargo) -> list[tuple[int, bytes]]:
        sizes = sizes_of(cargo.keys) + sizes_of(cargo.values) + _RECORD_OVERHEAD_BYTES
        cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // BUNDLE_BYTES)) + 1
        parts = (cargo.between(start, stop) for start, stop in pairwise([0, *cuts, len(sizes)]))
        return [self._bundle(target, int(part.times[-1]), part) for part in parts]

    def _bundle(self, target: int, now_ms: int, cargo: Cargo) -> tuple[int, bytes]:
        self._told_ms[target] = now_ms
        return target, encode_bundle(Bundle(now_ms, self.merger.save().origin_ms, cargo))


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
        parts = [NO_CARGO]
        while len(backlog) and limit:
            bundle = open_bundle(backlog.first_value)
            times = bundle.cargo.times
            stop = min(int(np.searchsorted(times, horizon_ms, "right")), self._skip + limit)
            parts.append(bundle.cargo.between(self._skip, stop))
            limit -= len(parts[-1].times)
            self._origin_ms, self._skip = bundle.origin_ms, stop
            next_ms = int(times[stop]) if stop < len(times) else bundle.now_ms
            self.now_ms = max(self.now_ms, min(next_ms, horizon_ms))
            if stop < len(times) or next_ms > horizon_ms:
                break
            backlog.take(1)
            self._skip = 0
        cargo = Cargo(*joined_columns(parts))
        return Merged(tuple(map(cargo.of_side, SIDES)), cargo.sides.astype(np.int16), cargo.times, self.now_ms)

    def save(self) -> MergeState:
        return MergeState(self.offsets, self.now_ms, self._origin_ms, skip=self._skip)

    def load(self, state: MergeState) -> None:
        self.inputs[0].read_to, self.now_ms = state.offsets[0], state.now_ms
        self._origin_ms, self._skip = state.origin_ms, state.skip
