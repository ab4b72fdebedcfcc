"""A model: a learner's state with its scaling, which grows within a budget as steps run through it."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from learners.arrays import Ragged, Saved, load, ragged, save, size_bytes, span
from learners.compiled import Array, kernel
from learners.contract import NAMED, TEXT_WIDTH, Learner, Shape, name_key
from learners.notes import Notebook
from learners.scaling import REMEMBERED, SCALE
from learners.step_loop import OVER_BUDGET, UNSEEN, Buffers, Intake, Rows, take_steps
from learners.steps import ENTRY, MAX_COLUMNS, MAX_ENTRIES, MEMO_PROBABILITIES, PREDICT, STEP

RESERVED_CLASSES = 10
"""Columns leave room for this many, or a wide first row could shut out every class but its own."""


class Model:
    def __init__(self, learner: Learner, task: str) -> None:
        self.learner = learner
        self.task = task
        self.shape = Shape(0, 0, 2 if task == "binary" else 0)
        self.state = learner.allocate(self.shape)
        self._intake = self._allocate_intake(self.shape, 0, 0)
        kinds = ("i8", "f8", "f8", "i8", "i8", "f8", NAMED)
        self._buffers = Buffers(*(np.empty(MAX_ENTRIES, kind) for kind in kinds))

    @staticmethod
    def check_budget(learner: Learner, task: str) -> None:
        """Raise ValueError where the budget would turn away the very first features."""
        smallest = Shape(1, 1, _classes_to_allow(task, 0))
        if not _fits(learner, smallest):
            raise ValueError(
                f"these settings need max_megabytes of at least {_needed_bytes(learner, smallest) / 1e6:.3f}"
            )

    @property
    def learned(self) -> int:
        return int(self._intake.class_counts.sum())

    @property
    def class_counts(self) -> Array:
        """Labels learned, by place."""
        return self._intake.class_counts

    @property
    def class_numbers(self) -> list[int]:
        """The partition's number for each class that the learner has, by place."""
        places = self._intake.class_places
        return list(np.argsort(places)[np.count_nonzero(places < 0) :].tolist())

    @property
    def usual_label(self) -> float:
        """The number of the class that it has learned most or, in regression, its labels' mean."""
        if self.task == "regression":
            return float(self._intake.label_scale["mean"][0])
        return self.class_numbers[int(self.class_counts.argmax())]

    @property
    def number_places(self) -> Array:
        return self._intake.number_places

    @property
    def size_bytes(self) -> int:
        return size_bytes((self.state, self._intake.scales))

    @property
    def columns_over_budget(self) -> int:
        return int(np.count_nonzero(self._intake.column_places == OVER_BUDGET))

    @property
    def classes_over_budget(self) -> int:
        return int(np.count_nonzero(self._intake.class_places == OVER_BUDGET))

    @property
    def unmet_names(self) -> list[str]:
        """The features that the learner's settings name, and that no event has had."""
        return [name for name in self.learner.feature_names() if name_key(name) not in self._intake.column_names]

    def columns_by_place(self, is_text: Array) -> dict[int, int]:
        """The partition's number for each column that the learner has. A text column is under -1 minus its place."""
        places = enumerate(self._intake.column_places.tolist())
        return {-1 - place if is_text[column] else place: column for column, place in places if place >= 0}

    def run(
        self,
        steps: Array,
        features: Ragged,
        is_text: Array,
        classes: int,
        notebook: Notebook | None = None,
        names: Callable[[int], str] | None = None,
    ) -> Array:
        """Take the steps in order, and return a memo for each PREDICT among them.

        A step's row is its place in `features`. `is_text` says which of the partition's columns hold text, and
        `classes` is how many classes the partition has numbered. Without a `notebook`, notes last for this run only.
        `names` gives a column's dotted name.
        """
        known = len(self._intake.column_places)
        if len(is_text) > known or classes > len(self._intake.class_places):
            self._intake = load(self._allocate_intake(self.shape, len(is_text), classes), save(self._intake))
            self._name_columns(known, names)
        width = MEMO_PROBABILITIES + (classes if self.task == "multiclass" else 0)
        memos = np.zeros((np.count_nonzero(steps["kind"] == PREDICT), width))
        notebook, done, written = notebook or Notebook(steps), 0, 0
        while True:
            notes = self.learner.notes(self.shape)
            rows = Rows(features, is_text, notebook.pages(notes), notes)
            done, written, paused = _loop_for(type(self.learner))(
                self.state, self._intake, self._buffers, steps, rows, memos, done, written
            )
            if paused:
                self.learner.heavy_step(self.state)
                continue
            if done == len(steps):
                return memos
            step = steps[done]
            self._admit(features.items[span(features, step["row"])]["column"], is_text, step["label"])

    def compile(self) -> None:
        """Do now what the first run would."""
        self.run(np.zeros(0, STEP), ragged(np.zeros(0, np.int64), np.zeros(0, ENTRY)), np.zeros(0, np.bool_), 0)

    def save(self) -> Saved:
        return {"shape": list(self.shape), "state": save(self.state), "intake": save(self._intake)}

    def load(self, saved: Saved) -> None:
        self.shape = Shape(*saved["shape"])
        self.state = load(self.learner.allocate(self.shape), saved["state"])
        columns, classes = len(saved["intake"]["column_places"]), len(saved["intake"]["class_places"])
        self._intake = load(self._allocate_intake(self.shape, columns, classes), saved["intake"])

    def load_foreign(self, saved: Saved, is_text: Sequence[bool], classes: int) -> None:
        """Load a model that has just these columns and classes. Raise ValueError where its arrays say otherwise.

        Kernels check no bounds, so sizes and numberings are checked here. A learner's own indices are trusted.
        """
        texts = np.array(is_text, np.bool_)
        shape = Shape(int((~texts).sum()), int(texts.sum()), classes)
        if self.task != "multiclass" and classes != _classes_to_allow(self.task, 0):
            raise ValueError("its classes do not fit its task")
        try:
            state, intake = self.learner.allocate(shape), self._allocate_intake(shape, len(texts), classes)
        except MemoryError:
            raise ValueError("its settings need more memory than there is") from None
        if _layout(saved) != _layout({"shape": list(shape), "state": save(state), "intake": save(intake)}):
            raise ValueError("its arrays do not fit its settings")
        self.load(saved)
        intake = self._intake
        dense = np.concatenate([intake.number_places, np.add.outer(intake.text_places, range(TEXT_WIDTH)).ravel()])
        numberings = (intake.column_places[texts], intake.column_places[~texts], intake.class_places, dense)
        distinct = np.concatenate([intake.scales["distinct"], intake.label_scale["distinct"]])
        if (
            not all(np.array_equal(np.sort(places), np.arange(len(places))) for places in numberings)
            or not np.all((distinct >= 0) & (distinct <= REMEMBERED))
            or intake.class_counts.min() < 0
            or (self.task == "multiclass" and self.learned and not classes)
        ):
            raise ValueError("its columns or classes are out of range")

    def renumber(
        self, columns: Sequence[int | None], classes: Sequence[int | None], names: Callable[[int], str]
    ) -> None:
        """Move to another numbering. Each of its columns and classes is given by its old number, or None if new."""

        def moved(places: Array, numbers: Sequence[int | None]) -> Array:
            return np.array([UNSEEN if old is None else places[old] for old in numbers], places.dtype)

        self._intake = self._intake._replace(
            column_places=moved(self._intake.column_places, columns),
            class_places=moved(self._intake.class_places, classes),
            column_names=self._allocate_intake(self.shape, len(columns), 0).column_names,
        )
        self._name_columns(0, names)

    def retune(self, learner: Learner) -> None:
        """Go on under other tunable settings. What a smaller budget turned away gets another chance."""
        saved = self.save()
        self.learner = learner
        self.load(saved)
        for places in (self._intake.column_places, self._intake.class_places):
            places[places == OVER_BUDGET] = UNSEEN

    def _name_columns(self, first: int, names: Callable[[int], str] | None) -> None:
        keys = self._intake.column_names
        if names and (wanted := {name: name_key(name) for name in self.learner.feature_names()}):
            keys[first:] = [wanted.get(names(new), 0) for new in range(first, len(keys))]

    def _allocate_intake(self, shape: Shape, columns: int, classes: int) -> Intake:
        binary = self.task == "binary"
        return Intake(
            column_places=np.full(min(columns, MAX_COLUMNS), UNSEEN, np.int32),
            column_names=np.zeros(columns if self.learner.feature_names() else 0, np.int64),
            class_places=np.arange(2, dtype=np.int32) if binary else np.full(classes, UNSEEN, np.int32),
            class_counts=np.zeros(max(shape.classes, 1), np.int64),
            scales=np.zeros(shape.numbers, SCALE),
            number_places=np.zeros(shape.numbers, np.int64),
            text_places=np.zeros(shape.texts, np.int64),
            label_scale=np.zeros(int(self.task == "regression"), SCALE),
            rows_seen=np.zeros(1, np.int64),
            classes=shape.classes,
            binary=binary,
            scale=self.learner.scale,
            learns=self.learner.learn,
        )

    def _admit(self, columns: Array, is_text: Array, label: float) -> None:
        """Make room for a row's new class and columns, as far as the size budget goes."""
        shape, intake = self.shape, self._intake
        if self.task == "multiclass" and intake.class_places[int(label)] == UNSEEN:
            fits = _fits(self.learner, larger := shape._replace(classes=shape.classes + 1))
            intake.class_places[int(label)] = shape.classes if fits else OVER_BUDGET
            shape = larger if fits else shape
        classes = _classes_to_allow(self.task, shape.classes)
        new = np.unique(columns[intake.column_places[columns] == UNSEEN])
        for field, group in (("numbers", new[~is_text[new]]), ("texts", new[is_text[new]])):
            had, admitted = getattr(shape, field), len(group)
            while admitted and not _fits(self.learner, shape._replace(classes=classes, **{field: had + admitted})):
                admitted //= 2
            # Those left out stay unseen, and so are tried again, until not even one fits.
            intake.column_places[group[: admitted or None]] = had + np.arange(admitted) if admitted else OVER_BUDGET
            shape = shape._replace(**{field: had + admitted})
        if shape != self.shape:
            self._grow(shape)

    def _grow(self, shape: Shape) -> None:
        old, intake = self.shape, self._intake
        intake = load(self._allocate_intake(shape, len(intake.column_places), len(intake.class_places)), save(intake))
        texts_from = old.width + shape.numbers - old.numbers
        intake.number_places[old.numbers :] = range(old.width, texts_from)
        intake.text_places[old.texts :] = range(texts_from, shape.width, TEXT_WIDTH)
        self.shape, self.state, self._intake = shape, self.learner.grow(self.state, shape), intake


def _layout(saved: object) -> object:
    if isinstance(saved, dict):
        return {name: _layout(value) for name, value in saved.items()}
    if isinstance(saved, np.ndarray):
        return saved.shape, saved.dtype
    return repr(saved)


def _classes_to_allow(task: str, known: int) -> int:
    return {"binary": 2, "multiclass": max(known, RESERVED_CLASSES), "regression": 0}[task]


def _needed_bytes(learner: Learner, shape: Shape) -> int:
    return size_bytes(learner.allocate(shape)) + shape.numbers * SCALE.itemsize


def _fits(learner: Learner, shape: Shape) -> bool:
    return _needed_bytes(learner, shape) <= learner.max_megabytes * 1e6


@functools.cache
def _loop_for(kind: type[Learner]) -> Callable[..., tuple[int, int, bool]]:
    return kernel(take_steps, kind)
