"""A batch's predictions, kept in arrays: as Python objects they would not stay in the processor's cache."""

from collections.abc import Iterator
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from learners.compiled import Array
from learners.steps import MEMO_LEARNED, MEMO_PREDICTION, MEMO_SCORE
from schemas.config import Label
from schemas.outputs import Prediction
from worker.engine.blobs import Blobs
from worker.engine.classes import Classes, spelled, with_nulls
from worker.engine.decoding import Ids, listed
from worker.engine.merge import Records
from worker.engine.panel import Published


class Predictions(NamedTuple):
    """Columns, with an entry for each new event."""

    keys: Blobs
    partitions: Array
    offsets: Array
    published: Published
    spellings: list[Label | None] | None
    """The classes as they were then, or None in regression."""
    ids: Ids

    @property
    def labels(self) -> list[Label | None]:
        return spelled(self.published.memos[:, MEMO_PREDICTION], self.spellings)

    @property
    def scores(self) -> list[float | None]:
        return [None] * len(self.offsets) if self.spellings is None else with_nulls(self.published.memos[:, MEMO_SCORE])

    def records(self) -> Iterator[Prediction]:
        memos, models, reasons, _ = self.published
        learned = memos[:, MEMO_LEARNED].astype(np.int64).tolist()
        deviations: Any = with_nulls(memos[:, MEMO_SCORE]) if self.spellings is None else repeat(None)
        return map(Prediction, listed(self.ids), self.labels, self.scores, models, learned, deviations, reasons)


def predictions_of(
    partition: int, events: Records, ids: Ids, new: Array, published: Published, classes: Classes
) -> Predictions:
    """`new` says which of the events were predicted."""
    count = len(published.memos)
    return Predictions(
        keys=events.keys if count == len(new) else events.keys.filter(new),
        partitions=np.full(count, partition) if events.partitions is None else events.partitions[new],
        offsets=events.offsets[new],
        published=published,
        spellings=classes.choices,
        ids=ids if count == len(new) else list(compress(listed(ids), new.tolist())),
    )
