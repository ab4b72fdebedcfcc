"""Merging a partition's two inputs by timestamp, and keeping its stream time (rules 4 and 5)."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from learners.compiled import Array, inner, kernel
from worker.engine.tape import Tape

FEATURES, LABELS = SIDES = (0, 1)
TOLERANCE_MS = 60_000
UNKNOWN = -1
"""Kafka's value for a record with no timestamp."""

_EMPTY = np.iinfo(np.int64).max
_UNDECIDED = -2
_CLOCK = np.dtype([("now", "i8"), ("origin", "i8"), ("started", "?"), ("latest", "i8", (2,)), ("repaired", "i8")])


class Records(NamedTuple):
    keys: list[bytes | None]
    values: list[bytes | None]
    offsets: Array
    timestamps: Array


class Merged(NamedTuple):
    inputs: tuple[Records, Records]
    sides: Array
    """The input that each record came from, in merged order."""
    times: Array
    """The stream time at each of them."""
    now_ms: int

    def positions(self, side: int) -> Array:
        return np.flatnonzero(self.sides == side)


class MergeState(Struct):
    offsets: tuple[int, int]
    now_ms: int
    origin_ms: int | None
    latest_ms: tuple[int, int]
    repaired: int


class Backlog:
    """One input's records that have been read and not yet merged."""

    def __init__(self) -> None:
        self.drained = False
        """Whether the input is known to hold nothing more at present."""
        self.read_to = 0
        """The offset at which reading goes on."""
        self.offsets, self.timestamps = Tape(np.int64), Tape(np.int64)
        self._keys: list[bytes | None] = []
        self._values: list[bytes | None] = []

    def __len__(self) -> int:
        return len(self._values)

    @property
    def merged_to(self) -> int:
        return int(self.offsets.items[0]) if len(self) else self.read_to

    def add(self, records: Records) -> None:
        if records.values:
            self.read_to = int(records.offsets[-1]) + 1
        self._keys += records.keys
        self._values += records.values
        self.offsets.extend(records.offsets)
        self.timestamps.extend(records.timestamps)

    def take(self, count: int) -> Records:
        offsets, timestamps = self.offsets.items[:count].copy(), self.timestamps.items[:count].copy()
        taken = Records(self._keys[:count], self._values[:count], offsets, timestamps)
        del self._keys[:count], self._values[:count]
        self.offsets.drop(count)
        self.timestamps.drop(count)
        return taken


class Merger:
    """Stream time counts from zero, so rows admitted before the first good timestamp still get their whole life."""

    def __init__(self) -> None:
        self.inputs = (Backlog(), Backlog())
        self._clock = np.array([(0, 0, False, (UNKNOWN, UNKNOWN), 0)], _CLOCK)

    @property
    def now_ms(self) -> int:
        return int(self._clock["now"][0])

    @property
    def offsets(self) -> tuple[int, int]:
        """Each input's first offset that is not merged."""
        return self.inputs[FEATURES].merged_to, self.inputs[LABELS].merged_to

    def tick(self, now_ms: int) -> None:
        self._clock["now"] = max(self.now_ms, now_ms)

    def take(self, wall_ms: int, limit: int, horizon_ms: int) -> Merged:
        """Up to `limit` records whose place in the order is certain. Stream time stops at the horizon."""
        features, labels = self.inputs
        room = min(limit, len(features) + len(labels))
        sides, times = np.empty(room, np.uint8), np.empty(room, np.int64)
        stamps = (features.timestamps.items, labels.timestamps.items)
        counts = _merge(self._clock, stamps, (features.drained, labels.drained), wall_ms, horizon_ms, sides, times)
        inputs = (features.take(counts[FEATURES]), labels.take(counts[LABELS]))
        return Merged(inputs, sides[: sum(counts)], times[: sum(counts)], self.now_ms)

    def save(self) -> MergeState:
        now, origin, started, latest, repaired = self._clock[0].item()
        return MergeState(self.offsets, now, origin if started else None, (int(latest[0]), int(latest[1])), repaired)

    def load(self, state: MergeState) -> None:
        self.inputs[FEATURES].read_to, self.inputs[LABELS].read_to = state.offsets
        self._clock[0] = (
            state.now_ms,
            state.origin_ms or 0,
            state.origin_ms is not None,
            state.latest_ms,
            state.repaired,
        )


@kernel
def _merge(
    clocks: Array,
    stamps: tuple[Array, Array],
    drained: tuple[bool, bool],
    wall_ms: int,
    horizon_ms: int,
    sides: Array,
    times: Array,
) -> tuple[int, int]:
    clock, features, labels = clocks[0], 0, 0
    latest = clock["latest"]
    for at in range(len(sides)):
        event, event_wrong = _head(stamps[FEATURES][features:], latest[FEATURES], drained[FEATURES], wall_ms)
        label, label_wrong = _head(stamps[LABELS][labels:], latest[LABELS], drained[LABELS], wall_ms)
        if event == _UNDECIDED or label == _UNDECIDED:
            break
        side, stamp, wrong = (FEATURES, event, event_wrong) if event <= label else (LABELS, label, label_wrong)
        if stamp != UNKNOWN:
            if not clock["started"]:
                clock["started"], clock["origin"] = True, stamp - clock["now"]
            if stamp - clock["origin"] > max(horizon_ms, clock["now"]):
                clock["now"] = max(horizon_ms, clock["now"])
                break
            clock["now"] = max(clock["now"], stamp - clock["origin"])
        latest[side] = stamp
        clock["repaired"] += wrong
        sides[at], times[at] = side, clock["now"]
        features, labels = features + (side == FEATURES), labels + (side == LABELS)
    return features, labels


@inner
def _head(stamps: Array, latest: int, drained: bool, wall_ms: int) -> tuple[int, bool]:
    """The time at which an input's next record merges, and whether its own timestamp was found wrong.

    `latest` is the time at which the record before it on this input merged.
    """
    if len(stamps) == 0:
        return _EMPTY if drained else _UNDECIDED, False
    stamp = stamps[0]
    if stamp < 0 or stamp > wall_ms + TOLERANCE_MS:
        return latest, True
    if stamp > latest + TOLERANCE_MS:
        if len(stamps) == 1 and not drained:
            return _UNDECIDED, False
        if len(stamps) > 1 and 0 <= stamps[1] < stamp - TOLERANCE_MS:
            return latest, True
    return stamp, False
