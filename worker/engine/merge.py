"""Merging inputs by timestamp, and keeping stream time (rules 4 and 5)."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from learners.arrays import Ragged, ragged, span
from learners.compiled import Array, inner, kernel
from worker.engine.blobs import Blobs, joined
from worker.engine.tape import Tape

FEATURES, LABELS = SIDES = (0, 1)
TOLERANCE_MS = 60_000
UNKNOWN = -1
"""Kafka's value for a record with no timestamp."""

_EMPTY = np.iinfo(np.int64).max
_UNDECIDED = -2
_CLOCK = np.dtype([("now", "i8"), ("origin", "i8"), ("started", "?"), ("repaired", "i8")])


class Records(NamedTuple):
    keys: Blobs
    values: Blobs
    offsets: Array
    timestamps: Array
    partitions: Any = None
    """An array of where each came from, if they were repartitioned."""

    def between(self, start: int, stop: int) -> "Records":
        return Records._make(None if column is None else column[start:stop] for column in self)


class Merged(NamedTuple):
    inputs: tuple[Records, ...]
    sides: Array
    """The input that each record came from, in merged order."""
    times: Array
    """The stream time at each of them."""
    now_ms: int

    def positions(self, side: int) -> Array:
        return np.flatnonzero(self.sides == side)


class MergeState(Struct):
    offsets: tuple[int, ...]
    now_ms: int
    origin_ms: int | None
    latest_ms: tuple[int, ...] = ()
    repaired: int = 0
    skip: int = 0
    """How many records of the bundle at the offset have been taken, where the input is repartitioned."""


class Backlog:
    """One input's records that have been read and not yet merged."""

    def __init__(self) -> None:
        self.drained = False
        """Whether the input is known to hold nothing more at present."""
        self.read_to = 0
        """The offset at which reading goes on."""
        self.offsets, self.timestamps = Tape(np.int64), Tape(np.int64)
        self._chunks: deque[tuple[Blobs, Blobs]] = deque()
        """Keys and values."""

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def merged_to(self) -> int:
        return int(self.offsets.items[0]) if len(self) else self.read_to

    @property
    def first_value(self) -> Any:
        """As an Arrow scalar."""
        return self._chunks[0][1][0]

    def add(self, records: Records) -> None:
        if not len(records.offsets):
            return
        self.read_to = int(records.offsets[-1]) + 1
        self._chunks.append((records.keys, records.values))
        self.offsets.extend(records.offsets)
        self.timestamps.extend(records.timestamps)

    def take(self, count: int) -> Records:
        offsets, timestamps = self.offsets.items[:count].copy(), self.timestamps.items[:count].copy()
        self.offsets.drop(count)
        self.timestamps.drop(count)
        all_keys, all_values = [], []
        while count:
            keys, values = self._chunks.popleft()
            if len(keys) > count:
                self._chunks.appendleft((keys.slice(count), values.slice(count)))
                keys, values = keys.slice(0, count), values.slice(0, count)
            all_keys.append(keys)
            all_values.append(values)
            count -= len(keys)
        return Records(joined(all_keys), joined(all_values), offsets, timestamps)


class Merger:
    """On a tie the earlier input goes first.

    Stream time counts from zero, so rows admitted before the first good timestamp still get their whole life.
    """

    def __init__(self, inputs: int = 2) -> None:
        self.inputs = [Backlog() for _ in range(inputs)]
        self._latest = np.full(inputs, UNKNOWN)
        self._clock = np.zeros(1, _CLOCK)

    @property
    def now_ms(self) -> int:
        return int(self._clock["now"][0])

    @property
    def offsets(self) -> tuple[int, ...]:
        """Each input's first offset that is not merged."""
        return tuple(backlog.merged_to for backlog in self.inputs)

    @property
    def ready(self) -> bool:
        """False where `take` would surely give nothing."""
        return any(map(len, self.inputs)) and all(backlog.drained or len(backlog) for backlog in self.inputs)

    def insert_input(self, place: int) -> None:
        self.inputs.insert(place, Backlog())
        self._latest = np.insert(self._latest, place, UNKNOWN)

    def tick(self, now_ms: int) -> None:
        self._clock["now"] = max(self.now_ms, now_ms)

    def take(self, wall_ms: int, limit: int, horizon_ms: int) -> Merged:
        """Up to `limit` records whose place in the order is certain. Stream time stops at the horizon."""
        heads = [backlog.timestamps.items[: limit + 1] for backlog in self.inputs]
        stamps = ragged(np.array([len(head) for head in heads]), np.concatenate(heads))
        room, drained = min(limit, len(stamps.items)), np.array([backlog.drained for backlog in self.inputs])
        sides, times, taken = np.empty(room, np.int16), np.empty(room, np.int64), np.zeros(len(heads), np.int64)
        count = _merge(self._clock, self._latest, stamps, drained, wall_ms, horizon_ms, sides, times, taken)
        return Merged(tuple(map(Backlog.take, self.inputs, taken.tolist())), sides[:count], times[:count], self.now_ms)

    def save(self) -> MergeState:
        now, origin, started, repaired = self._clock[0].item()
        return MergeState(self.offsets, now, origin if started else None, tuple(self._latest.tolist()), repaired)

    def load(self, state: MergeState) -> None:
        self.inputs += [Backlog() for _ in state.offsets[len(self.inputs) :]]
        for backlog, offset in zip(self.inputs, state.offsets, strict=True):
            backlog.read_to = offset
        self._latest = np.array(state.latest_ms, np.int64)
        self._clock[0] = (state.now_ms, state.origin_ms or 0, state.origin_ms is not None, state.repaired)


@kernel
def _merge(
    clocks: Array,
    latest: Array,
    stamps: Ragged,
    drained: Array,
    wall_ms: int,
    horizon_ms: int,
    sides: Array,
    times: Array,
    taken: Array,
) -> int:
    clock = clocks[0]
    for at in range(len(sides)):
        side, stamp, wrong = 0, _EMPTY, False
        for other in range(len(taken)):
            waiting = stamps.items[span(stamps, other)][taken[other] :]
            head, head_wrong = _head(waiting, latest[other], drained[other], wall_ms)
            if head < stamp:
                side, stamp, wrong = other, head, head_wrong
        if stamp == _UNDECIDED:
            return at
        if stamp != UNKNOWN:
            if not clock["started"]:
                clock["started"], clock["origin"] = True, stamp - clock["now"]
            if stamp - clock["origin"] > max(horizon_ms, clock["now"]):
                clock["now"] = max(horizon_ms, clock["now"])
                return at
            clock["now"] = max(clock["now"], stamp - clock["origin"])
        latest[side], sides[at], times[at] = stamp, side, clock["now"]
        taken[side] += 1
        clock["repaired"] += wrong
    return len(sides)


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
