"""From the reasons in a run's notes to features by name."""

import math

from learners.compiled import Array
from learners.model import Model
from learners.notes import Notebook
from learners.reasons import Explaining
from learners.steps import MEMO_LEARNED, MEMO_SCORE
from worker.engine.class_weights import is_uninformed
from worker.engine.columns import Columns

Reasons = dict[str, float] | None


def reasons_of(model: Model, memos: Array, notebook: Notebook, columns: Columns) -> list[Reasons]:
    """One for each memo. In a binary task they speak for the positive class."""
    found: list[Reasons] = [None] * len(memos)
    if not isinstance(model.learner, Explaining) or not model.learner.reasons:
        return found
    numbers, binary = model.columns_by_place(columns.is_text), model.task == "binary"
    lengths, written = notebook.written()
    notes = written.reshape(-1, model.learner.notes(model.shape))
    names = {place: columns.name(numbers[place]) for place in numbers.keys() & notes[:, 1::2].ravel().tolist()}
    for at, (favoured, *pairs) in zip(lengths.nonzero()[0].tolist(), notes.tolist(), strict=True):
        if not (binary and is_uninformed(memos[at, MEMO_SCORE], memos[at, MEMO_LEARNED])):
            sign, terms = -1 if binary and not favoured else 1, zip(pairs[::2], pairs[1::2], strict=True)
            found[at] = {names[place]: sign * term for place, term in terms if term and math.isfinite(term)}
    return found
