"""A batch's predictions, ready to be encoded."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from learners.compiled import Array
from learners.steps import MEMO_LEARNED, MEMO_PREDICTION, MEMO_SCORE
from schemas.config import Label
from worker.engine.blobs import Blobs
from worker.engine.classes import Classes, with_nulls
from worker.engine.merge import Records
from worker.engine.panel import Published
from worker.engine.reasons import Reasons


class Predictions(NamedTuple):
    """Columns, with an entry for each new event."""

    models: list[str]
    keys: Blobs
    ids: Sequence[Any]
    partitions: Array
    offsets: Array
    labels: list[Label | None]
    scores: list[float | None]
    learned: list[int]
    deviations: list[float | None]
    reasons: list[Reasons]


def predictions_of(
    partition: int, events: Records, ids: Sequence[Any], new: Array, published: Published, classes: Classes
) -> Predictions:
    """`new` says which of the events were predicted."""
    memos = published.memos
    all_new, regression, scores = len(memos) == len(new), not len(classes), with_nulls(memos[:, MEMO_SCORE])
    nothing: list[float | None] = [None] * len(memos)
    return Predictions(
        models=published.models,
        keys=events.keys if all_new else events.keys.filter(new),
        ids=ids if all_new else list(compress(ids, new.tolist())),
        partitions=np.full(len(memos), partition) if events.partitions is None else events.partitions[new],
        offsets=events.offsets[new],
        labels=classes.decode(memos[:, MEMO_PREDICTION]),
        scores=nothing if regression else scores,
        learned=memos[:, MEMO_LEARNED].astype(np.int64).tolist(),
        deviations=scores if regression else nothing,
        reasons=published.reasons,
    )
