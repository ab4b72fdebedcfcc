"""A model file in Python: it predicts as the worker did when the file was written, and learns nothing."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from learners.notes import Notebook
from learners.steps import MEMO_PREDICTION, MEMO_PROBABILITIES, MEMO_SCORE, PREDICT, STEP
from schemas.config import Config, Label
from schemas.errors import PrequentError
from schemas.events import Faults, convert_each
from worker.engine.blobs import as_rows, blobs
from worker.engine.choice import import_learners
from worker.engine.class_weights import by_number, unweigh
from worker.engine.classes import Classes, spelled, with_nulls
from worker.engine.columns import Columns
from worker.engine.judge import decide
from worker.engine.portable import mapping_of, open_model
from worker.engine.reasons import Reasons, reasons_of
from worker.state.model_file import read_model_file


class Answer(NamedTuple):
    """The fields of a record on the predictions topic, and in a multiclass task each class's probability."""

    prediction: Label | None
    score: float | None
    std: float | None
    reasons: Reasons
    probabilities: dict[Label | None, float] | None


class Predictor:
    """One thread at a time may use it."""

    def __init__(self, path: str | os.PathLike[str], learner: str | None = None) -> None:
        """`learner` is the `module:Class` of a learner of your own, which a file alone never gets imported."""
        self._file = content = read_model_file(path := Path(path))[0]
        if learner is not None and learner == content.settings.get("learner"):
            import_learners({"predictor": content.settings}, content.task)
        self._model = open_model(content, path)
        self._columns, self._classes = Columns(mapping_of(content, path)), Classes(Config(content.task))
        self._columns.restore(content.columns)
        self._classes.restore(content.classes)

    @property
    def learned(self) -> int:
        return self._model.learned

    def predict(self, features: Any) -> Answer:
        """`features` is what an event has under `features.values`."""
        return self.predict_many([features])[0]

    def predict_many(self, events: Iterable[Any]) -> list[Answer]:
        content, columns, faults = self._file, self._columns, Faults()
        packed = as_rows(blobs(convert_each(_encode, events, b"", faults)))
        rows = columns.flatten(packed.items, packed.bounds[:-1], faults)
        if faults:
            raise PrequentError(f"Event {min(faults)} cannot be predicted: {faults[min(faults)].detail}.")
        steps = np.zeros(len(rows.bounds) - 1, STEP)
        steps["kind"], steps["row"] = PREDICT, np.arange(len(steps))
        notebook = Notebook(steps)
        memos = self._model.run(steps, rows, columns.is_text, len(self._classes), notebook, columns.name)
        if content.class_weights:
            unweigh(memos, by_number(content.class_weights, content.task, content.classes))
        if content.threshold is not None and content.task == "binary":
            decide(memos, content.threshold)
        labels, scores = spelled(memos[:, MEMO_PREDICTION], self._classes.choices), with_nulls(memos[:, MEMO_SCORE])
        reasons, chances = reasons_of(self._model, memos, notebook, columns), memos[:, MEMO_PROBABILITIES:].tolist()
        return [
            Answer(label, None, score, why, None)
            if content.task == "regression"
            else Answer(label, score, None, why, dict(zip(content.classes, each, strict=True)) if each else None)
            for label, score, why, each in zip(labels, scores, reasons, chances, strict=True)
        ]


def _as_plain(value: object) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is not a feature value")


_encode = msgspec.msgpack.Encoder(enc_hook=_as_plain).encode
