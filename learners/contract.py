"""What a learner is: its settings, a named tuple of arrays, and `predict` and `learn` for one example."""

import zlib
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from msgspec import Meta, Struct
from numba.extending import overload

from learners.arrays import State, load, save
from learners.compiled import OPTIONS, Array, inner

_Function = TypeVar("_Function", bound=Callable[..., None])

TEXT_WIDTH = 8

NAMED = np.dtype([("name", "i8"), ("is_text", "?"), ("exact", "f8"), ("value", "f8")], align=True)
"""A feature that the learner asked for: its `name_key`, its number or token as it came, and its standardised value.

A string's standardised value is 1.
"""


class Shape(NamedTuple):
    """What a model has met so far. It only grows, and always just before the label that needs it."""

    numbers: int
    """Numeric columns."""
    texts: int
    """Text columns."""
    classes: int
    """0 in regression."""

    @property
    def width(self) -> int:
        """Places in a dense vector. New columns take the places after the old ones."""
        return self.numbers + TEXT_WIDTH * self.texts


class Example(NamedTuple):
    """One event. A missing feature, or one that the model has never learned from, has no entry."""

    columns: Array
    """(n,) numeric columns, each below `Shape.numbers`."""
    values: Array
    """(n,) their values, standardised by the stream so far and limited to a few deviations."""
    raw: Array
    """(n,) the same values on their own scale, with outliers pulled in."""
    scales: Array
    """(Shape.numbers,) the running statistics of every numeric column: see `learners.scaling.SCALE`."""
    rows_seen: int
    """Rows behind those statistics."""
    text_columns: Array
    """(t,) text columns, each below `Shape.texts`. A list of strings repeats its column."""
    tokens: Array
    """(t,) 53-bit hashes of each column's name and text."""
    number_places: Array
    """(Shape.numbers,) where each numeric column lies in a dense vector: see `learners.dense`."""
    text_places: Array
    """(Shape.texts,) where each text column's places begin."""
    notes: Array
    """`predict` writes `Learner.notes` numbers here, and `learn` reads what was written when its row was predicted.

    That may have been under a smaller shape. A row that this model never predicted has none.
    """
    label_mean: float
    label_deviation: float
    """In regression a label is `label_mean + label_deviation * value`. Both move with the stream."""
    assumed: bool
    """In `learn`: the label is the default, and no label came."""
    retracted: float
    retracted_weight: float
    """In `learn`: the label that this one corrects, and the weight that it was learned with; otherwise both are 0."""
    named: Array
    """(m,) the entries of `Learner.feature_names` once more: see `NAMED`. A list of strings has one for each."""
    complete: bool
    """Whether `columns` is 0 to n - 1 in order, and no learned row has lacked one of them."""


def name_key(name: str) -> int:
    """How a kernel knows a feature's name. Never 0."""
    return zlib.crc32(name.encode()) + 1


@inner
def slot_of(token: int, output: int, slots: int) -> int:
    """Where a token's weight for one output lies in a table that all outputs share. `slots` is a power of two."""
    return (token + output * 0x9E3779B1) & (slots - 1)


class Learner(Struct, frozen=True, kw_only=True):
    """A learner's settings. A subclass adds its own, and registers its functions with `predicts` and `learns`."""

    learn: bool = True
    scale: bool = True
    max_megabytes: Annotated[float, Meta(gt=0, le=1e6)] = 64

    tasks: ClassVar[tuple[str, ...]] = ("binary", "multiclass", "regression")
    tunable: ClassVar[tuple[str, ...]] = ()
    """The settings that may change under a trained state."""

    def check(self, task: str) -> None:
        """Raise ValueError, with the cure, if these settings cannot serve the task."""
        if task not in self.tasks:
            raise ValueError(f"this learner serves only these tasks: {', '.join(self.tasks)}")

    def allocate(self, shape: Shape) -> tuple[Any, ...]:
        """An untrained state: a named tuple of arrays, which are saved, and of numbers taken from the settings.

        A field called `work` is not saved. It holds room to compute in, and caches that change no result.
        """
        raise NotImplementedError

    def notes(self, shape: Shape) -> int:
        """How many numbers `predict` leaves with a row for `learn`. They are stored until the row expires."""
        return 0

    def grow(self, state: State, shape: Shape) -> State:
        """`state` for a larger shape. By default its arrays fill the corners of an untrained state's."""
        return load(self.allocate(shape), save(state))  # type: ignore[return-value]

    def feature_names(self) -> tuple[str, ...]:
        """The dotted names of the features to list in `Example.named`. They must not be tunable."""
        return ()

    def heavy_step(self, state: Any) -> None:
        """Change the state's arrays from Python, just after a label that left the `pauses` function true."""


def predict(state: Any, example: Example, outputs: Array) -> None:
    """Write a probability per class to `outputs`, and change nothing learned.

    In regression write the standardised value and then, if the learner has one, its standard deviation.
    """
    raise NotImplementedError("only kernels can call this")


def learn(state: Any, example: Example, label: float, weight: float) -> None:
    """Learn a class number or, in regression, a standardised value. The weight is positive."""
    raise NotImplementedError("only kernels can call this")


def is_due(state: Any) -> bool:
    """Whether the learner wants its `heavy_step` now."""
    raise NotImplementedError("only kernels can call this")


_PAUSES: dict[type, Callable[[Any], bool]] = {}


def _choose_is_due(state: Any) -> Callable[[Any], bool]:
    return _PAUSES.get(state.instance_class, lambda state: False)


overload(is_due, jit_options=OPTIONS, strict=False)(_choose_is_due)


def pauses(state_class: type) -> Callable[[Callable[[Any], bool]], Callable[[Any], bool]]:
    """Make a function the `is_due` of the states of this class. Without one, a learner never leaves the loop."""
    return lambda function: _PAUSES.setdefault(state_class, function)


def predicts(state_class: type, inline: bool = False) -> Callable[[_Function], _Function]:
    """Make a function the `predict` of the states of this class.

    `inline` copies it into its caller, which compiles slower and saves passing every array: worth it in a fast learner.
    """
    return _implementation(predict, state_class, inline)


def learns(state_class: type, inline: bool = False) -> Callable[[_Function], _Function]:
    """Make a function the `learn` of the states of this class."""
    return _implementation(learn, state_class, inline)


def _implementation(generic: Callable[..., None], state_class: type, inline: bool) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        def choose(*types: Any) -> _Function | None:
            return function if getattr(types[0], "instance_class", None) is state_class else None

        overload(generic, jit_options=OPTIONS | {"forceinline": inline}, strict=False)(choose)
        return function

    return register
