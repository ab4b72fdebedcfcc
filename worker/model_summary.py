"""What a model file has learned, for people to read."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from learners.model import Model
from learners.weights import number_weights
from schemas.config import Label
from schemas.settings import Table
from worker.engine.choice import is_imported
from worker.engine.portable import open_model
from worker.state.model_file import ModelFile, read_model_file


class Feature(Struct):
    name: str
    type: str


class Class(Struct):
    label: Label | None
    learned: int | None


class Weight(Struct, omit_defaults=True):
    feature: str
    weight: float
    label: Label | None = None
    """The class that it speaks for, in a multiclass task."""


class Summary(Struct):
    """`size_bytes` and the counts of labels are None for a user's own learner, which is not imported."""

    source: str
    checksum: str
    task: str
    learner: str
    settings: Table
    size_bytes: int | None
    learned: int | None
    threshold: float | None
    class_weights: dict[str, float]
    features: list[Feature]
    classes: list[Class]
    weights: list[Weight] | None


class _Opened(NamedTuple):
    size_bytes: int | None = None
    learned: int | None = None
    counts: dict[int, int] | None = None
    weights: list[Weight] | None = None


def summarise(path: Path, top: int) -> Summary:
    content, checksum = read_model_file(path)
    settings, opened = dict(content.settings), _Opened()
    learner = str(settings.pop("learner", ""))
    features = [Feature(name.decode(errors="replace"), "text" if text else "number") for name, text in content.columns]
    if not is_imported(learner):
        model = open_model(content, path)
        counts = dict(zip(model.class_numbers, model.class_counts.tolist(), strict=False))
        opened = _Opened(model.size_bytes, model.learned, counts, _largest(model, content, features, top))
    return Summary(
        source=content.source,
        checksum=checksum,
        task=content.task,
        learner=learner,
        settings=settings,
        size_bytes=opened.size_bytes,
        learned=opened.learned,
        threshold=content.threshold,
        class_weights=content.class_weights,
        features=features,
        classes=[Class(label, (opened.counts or {}).get(number)) for number, label in enumerate(content.classes)],
        weights=opened.weights,
    )


def _largest(model: Model, content: ModelFile, features: list[Feature], top: int) -> list[Weight] | None:
    if (weights := number_weights(model)) is None:
        return None
    labels: list[Label | None] = [None]
    if content.task == "binary":
        weights = weights[1:] - weights[:1]
    elif content.task == "multiclass":
        # Only the differences between classes mean anything.
        weights, labels = weights - weights.mean(axis=0), [content.classes[number] for number in model.class_numbers]
    columns = model.columns_by_place(np.array([text for _, text in content.columns], np.bool_))
    order = np.unravel_index(np.argsort(-abs(weights), axis=None, kind="stable")[:top], weights.shape)
    return [
        Weight(features[columns[place]].name, float(weights[output, place]), labels[output])
        for output, place in zip(*(each.tolist() for each in order), strict=True)
    ]
