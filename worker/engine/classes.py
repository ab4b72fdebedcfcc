"""From labels as producers write them to numbers, and from predicted numbers back to labels."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from learners.compiled import Array
from learners.steps import MAX_CLASSES
from schemas.config import Config, Label
from schemas.errors import BadRecordError, PrequentError
from schemas.events import Faults, convert_each

MAX_CLASS_BYTES = 200
LARGEST_LABEL = 1e100

_SPELLINGS = {"true": "1", "false": "0", "1.0": "1", "0.0": "0"}
_OPPOSITES = {"true": "false", "True": "False", "TRUE": "FALSE", "1": "0", "1.0": "0.0"}
_OPPOSITES |= {negative: positive for positive, negative in _OPPOSITES.items()}


def class_name(label: Label) -> str:
    """What all spellings of one class have in common."""
    if isinstance(label, str):
        return _SPELLINGS.get(label.lower(), label)
    if not math.isfinite(label):
        raise BadRecordError("bad_label", "the label is not a finite number")
    return str(int(label)) if label == int(label) else repr(label)


def positive_name(config: Config) -> str | None:
    positive = config.labels.positive
    return None if config.task != "binary" else "1" if positive is None else class_name(positive)


def with_nulls(numbers: Array) -> list[Any]:
    missing = np.isnan(numbers)
    return list((np.where(missing, np.array(None), numbers) if missing.any() else numbers).tolist())


def spelled(predictions: Array, choices: list[Label | None] | None) -> list[Any]:
    if choices is None:
        return with_nulls(predictions)
    numbers = np.where(np.isnan(predictions), -1, predictions).astype(np.intp)
    return list(np.array([*choices, None], object)[numbers].tolist())


class Classes:
    """A partition's classes, each spelled as it first came. In regression there are none."""

    def __init__(self, config: Config) -> None:
        self._task = config.task
        self._positive = None if config.labels.positive is None else class_name(config.labels.positive)
        self._numbers: dict[str, float] = {}
        self._known: dict[Label, float] = {}
        self.spellings: list[Label | None] = [None, None] if config.task == "binary" else []
        coders: dict[str, Callable[[Label], float]] = {"binary": self._binary, "multiclass": self._multiclass}
        self._number_of = coders.get(config.task, _amount)

    def __len__(self) -> int:
        return len(self.spellings)

    @property
    def choices(self) -> list[Label | None] | None:
        """For `spelled`: a copy of the spellings, or None in regression."""
        return None if self._task == "regression" else self.spellings.copy()

    def restore(self, spellings: Sequence[Label | None]) -> None:
        self.spellings = list(spellings)
        if self._task == "multiclass":
            self._numbers = {class_name(label): float(at) for at, label in enumerate(spellings) if label is not None}

    def adopt(self, spellings: Sequence[Label | None]) -> list[int]:
        """The numbers here of another partition's classes. Those that are known here keep their spelling."""
        if self._task == "multiclass":
            return [int(self._multiclass(label)) for label in spellings if label is not None]
        pairs = zip(self.spellings, spellings, strict=True)
        self.spellings = [other if own is None else own for own, other in pairs]
        return list(range(len(self)))

    def configured(self, label: Label | None, setting: str) -> float:
        """The number of a label that the configuration gives, or NaN where it gives none."""
        spellings = self.spellings.copy()
        try:
            number = math.nan if label is None else self._number_of(label)
        except BadRecordError as error:
            raise PrequentError(f"{setting}: {error.detail}.") from error
        if self._task == "binary" and self._positive is None:
            self.spellings = spellings  # The first real label tells how both classes are spelled.
        return number

    def encode(self, labels: Sequence[Label], faults: Faults) -> Array:
        def number_at(at: int) -> float:
            return 0.0 if at in faults else self._learn(labels[at])

        if self._task == "regression":
            return np.array(convert_each(_amount, labels, 0.0, faults), np.float64)
        numbers = list(map(self._known.get, labels))
        return np.array(convert_each(number_at, range(len(labels)), 0.0, faults) if None in numbers else numbers, float)

    def _learn(self, label: Label) -> float:
        if (number := self._known.get(label)) is None:
            number = self._number_of(label)
            if len(self._known) < 4 * MAX_CLASSES:
                self._known[label] = number
        return number

    def _binary(self, label: Label) -> float:
        name = _checked(class_name(label))
        if self._positive is None and name not in ("0", "1"):
            raise BadRecordError("bad_label", "the label is not true, false, 1 or 0, and labels.positive is not set")
        number = int(name == (self._positive or "1"))
        if self.spellings[number] is None:
            self.spellings[number] = label
        if self._positive is None and self.spellings[1 - number] is None:
            self.spellings[1 - number] = _opposite(label)
        return float(number)

    def _multiclass(self, label: Label) -> float:
        name = _checked(class_name(label))
        if name not in self._numbers:
            if len(self) == MAX_CLASSES:
                raise BadRecordError("too_many_classes", f"the partition would have over {MAX_CLASSES} classes")
            self._numbers[name] = float(len(self))
            self.spellings.append(label)
        return self._numbers[name]


def _checked(name: str) -> str:
    if not 0 < len(name.encode()) <= MAX_CLASS_BYTES:
        raise BadRecordError("bad_label", f"the label must have 1 to {MAX_CLASS_BYTES} bytes")
    return name


def _opposite(label: Label) -> Label:
    if isinstance(label, str):
        return _OPPOSITES.get(label) or _OPPOSITES[label.lower()]
    return type(label)(not label)


def _amount(label: Label) -> float:
    try:
        amount = float(label)
    except ValueError:
        amount = math.nan
    if not abs(amount) <= LARGEST_LABEL:
        raise BadRecordError("bad_label", f"the label is not a number between -{LARGEST_LABEL} and {LARGEST_LABEL}")
    return amount
