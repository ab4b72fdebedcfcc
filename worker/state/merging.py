"""Making one segment of several that follow each other. Batching changes no result, so it stands for them all."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from worker.engine.partition import Partition
from worker.engine.stored import Checkpoint, Segment
from worker.engine.tape import Packed, end_to_end, joined
from worker.state.codec import DamagedStateError

LOAD_BYTES = 1 << 20


def merged(segments: Sequence[Segment]) -> Segment:
    """All of them have a checkpoint, or none."""
    if len(segments) == 1:
        return segments[0]
    examples = {name: part for segment in segments for name, part in segment.parts.items()}
    parts = {
        name: joined([each.parts.get(name) or _blank(example, each.rows) for each in segments])
        for name, example in examples.items()
    }
    rows, steps = sum(each.rows for each in segments), end_to_end([each.steps for each in segments])
    checkpoints = [each.checkpoint for each in segments if each.checkpoint]
    return Segment(segments[0].first_row, rows, parts, steps, _latest(checkpoints) if checkpoints else None)


def _blank(example: Packed, rows: int) -> Packed:
    return np.zeros(rows, example[0].dtype), example[1][:0]


def _latest(checkpoints: Sequence[Checkpoint]) -> Checkpoint:
    classes = next((each.classes for each in reversed(checkpoints) if each.classes is not None), None)
    return replace(checkpoints[-1], columns=[name for each in checkpoints for name in each.columns], classes=classes)


class Loader:
    """Hands segments to a partition several at a time, since a load costs as much as some hundred rows."""

    def __init__(self, partition: Partition) -> None:
        self._partition, self._end = partition, partition.rows.end
        self._held: list[Segment] = []
        self._bytes = self._settled_before = 0

    def add(self, segment: Segment, size: int, settled_before: int) -> None:
        if segment.first_row != self._end or settled_before != self._settled_before or self._bytes >= LOAD_BYTES:
            self.flush()
        self._held.append(segment)
        self._end, self._settled_before = segment.first_row + segment.rows, settled_before
        self._bytes += size

    def flush(self) -> None:
        if self._held:
            if self._held[0].first_row > self._partition.rows.end:
                raise DamagedStateError("rows are missing")
            self._partition.load(merged(self._held), self._settled_before)
        self._held, self._bytes = [], 0
