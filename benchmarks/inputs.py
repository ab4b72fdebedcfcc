"""A generated stream as rows of a table, and as the timeline that `feed` plays."""

import uuid
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.learners.streams import Stream
from worker.replay.timeline import Timeline
from worker.tables import Block

DELAY_ROWS = 1000
_BLOCK_ROWS = 10_000


def timeline(stream: Stream, as_list: bool = False, label_every: int = 1) -> Timeline:
    return Timeline(partial(blocks, stream, as_list, label_every), False, delay=str(DELAY_ROWS))


def blocks(stream: Stream, as_list: bool = False, label_every: int = 1) -> Iterator[Block]:
    """With UUIDs for ids. `as_list` makes all of a row's values one feature."""
    random = np.random.default_rng(0)
    names = stream.text_names or [f"feature_{at}" for at in range(stream.values.shape[1])]
    kind = {"binary": bool, "multiclass": int, "regression": float}[stream.task]
    for start in range(0, len(stream.labels), _BLOCK_ROWS):
        part = stream.take(slice(start, start + _BLOCK_ROWS))
        rows: list[Any] = part.values.tolist()
        if stream.text_names:
            rows = [[f"{int(value) >> 21:x}" for value in row] for row in rows]
        features = [{"words": row} if as_list else dict(zip(names, row, strict=True)) for row in rows]
        labels = [None if at % label_every else kind(label) for at, label in enumerate(part.labels.tolist(), start)]
        ids = [str(uuid.UUID(bytes=each.tobytes())) for each in random.integers(0, 256, (len(rows), 16), np.uint8)]
        yield Block(features, labels, ids, None, None)
