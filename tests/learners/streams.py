"""Seeded streams, and playing them through a model as the engine does."""

import copy
from dataclasses import dataclass, field

import numpy as np

from learners.arrays import ragged
from learners.notes import Notebook
from learners.steps import ENTRY, LEARN, MEMO_PREDICTION, MEMO_PROBABILITIES, MEMO_SCORE, PREDICT, STEP

CLASSES = {"binary": 2, "multiclass": 3, "regression": 0}


@dataclass
class Stream:
    task: str
    values: np.ndarray
    """(rows, columns), with NaN where a value is missing."""
    labels: np.ndarray
    texts: int = 0
    """How many of the last columns hold tokens."""
    weights: np.ndarray = field(default=None)
    notes: dict = field(default_factory=dict)
    """What each row was left with when it was last predicted."""

    def __post_init__(self):
        self.labels = self.labels.astype(float)
        if self.weights is None:
            self.weights = np.ones(len(self.labels))

    def steps(self, delay=0):
        """Row i is learned just after row i + delay is predicted."""
        rows = np.arange(len(self.labels))
        steps = np.zeros(2 * len(rows), STEP)
        steps["kind"], steps["row"] = np.repeat([PREDICT, LEARN], len(rows)), np.tile(rows, 2)
        steps["label"][len(rows) :], steps["weight"][len(rows) :] = self.labels, self.weights
        return steps[np.argsort(np.concatenate([rows, rows + delay]), kind="stable")]

    def play(self, model, steps=None):
        """The memos. The model is told of no column or class beyond those that these steps need. Column 0 is x0."""
        steps = self.steps() if steps is None else steps
        first, end = steps["row"].min(), steps["row"].max() + 1
        present = ~np.isnan(self.values[first:end])
        entries = np.zeros(present.sum(), ENTRY)
        entries["column"], entries["value"] = np.nonzero(present)[1], self.values[first:end][present]
        columns = np.flatnonzero(~np.isnan(self.values[:end]).all(axis=0)).max(initial=-1) + 1
        is_text = np.arange(columns) >= self.values.shape[1] - self.texts
        classes = self._classes(end)
        stored = [self.notes.get(row, ()) for row in range(first, end)]
        steps = steps.copy()
        steps["row"] -= first
        notebook = Notebook(steps, ragged([*map(len, stored)], np.concatenate(stored)))
        features = ragged(present.sum(axis=1), entries)
        memos = model.run(steps, features, is_text, classes, notebook, "x{}".format)
        lengths, notes = notebook.written()
        predicted = np.sort(first + steps["row"][steps["kind"] == PREDICT]).tolist()
        self.notes.update(zip(predicted, np.split(notes, np.cumsum(lengths)), strict=False))
        unmet = self._classes(len(self.labels)) - classes
        return np.pad(memos, ((0, 0), (0, unmet)))

    def probabilities(self, memos):
        if self.task == "binary":
            return np.column_stack([1 - memos[:, MEMO_SCORE], memos[:, MEMO_SCORE]])
        return memos[:, MEMO_PROBABILITIES:]

    def skill(self, memos, last=300):
        """Accuracy or R² over the last rows."""
        predictions, labels = memos[-last:, MEMO_PREDICTION], self.labels[-last:]
        if self.task == "regression":
            return 1 - np.mean((predictions - labels) ** 2) / labels.var()
        return np.mean(predictions == labels)

    def _classes(self, end):
        return int(self.labels[:end].max()) + 1 if self.task == "multiclass" else CLASSES[self.task]


def easy_stream(task, rows=1000, seed=0):
    """Four columns: well-separated classes, or a linear function with little noise."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 4))
    if task == "regression":
        return Stream(task, values, values @ [2, -1, 1, 1] + 5 + random.normal(0, 0.1, rows))
    labels = random.integers(CLASSES[task], size=rows)
    centres = 2.5 * np.array([[1, 1, -1, 0], [-1, -1, -1, 1], [-1, 1, 1, -1]])
    return Stream(task, values + centres[labels], labels)


def untidy_stream(task, rows=200):
    """Missing values, an outlier, uneven weights, text, and columns and a class that come late."""
    random, easy = np.random.default_rng(1), easy_stream(task, rows)
    values = np.column_stack([easy.values, random.choice(tokens(7), (rows, 2))])
    values[random.random(values.shape) < 0.2] = np.nan
    values[: rows // 4, 3:] = values[: rows // 2, 5:] = np.nan
    values[5, 0] = 1e30
    if task == "multiclass":
        easy.labels[-rows // 3 :: 4] = 3
    return Stream(task, values, easy.labels, texts=2, weights=random.choice([0, 0.5, 1, 1, 3], rows))


def with_bias(values):
    return np.column_stack([np.ones(len(values)), values])


def tokens(count):
    return np.random.default_rng(2).integers(2**53, size=count).astype(float)


def reloaded(original, fresh):
    fresh.load(copy.deepcopy(original.save()))
    return fresh


def fingerprint(saved):
    """Equal only where two saved states are equal to the bit."""
    if isinstance(saved, dict):
        return {name: fingerprint(value) for name, value in saved.items()}
    return (saved.shape, saved.tobytes()) if isinstance(saved, np.ndarray) else saved
