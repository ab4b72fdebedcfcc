"""Seeded streams as arrays, and their way through a model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from learners.arrays import ragged
from learners.compiled import Array
from learners.model import Model
from learners.steps import ENTRY, LEARN, PREDICT, STEP
from schemas.settings import Table
from worker.engine.choice import choose_learner

FEATURES = 20
TURN_ROWS = 200_000


class Stream(NamedTuple):
    task: str
    values: Array
    """(rows, columns). A text column holds hashes."""
    labels: Array
    text_names: tuple[str, ...] = ()
    """If given, every column is text."""

    def take(self, rows: Array | slice) -> "Stream":
        return self._replace(values=self.values[rows], labels=self.labels[rows])


def compiled_model(settings: Table, task: str) -> Model:
    model = Model(choose_learner("benchmark", settings, task), task)
    model.compile()
    return model


def prepare(model: Model, stream: Stream, kinds: tuple[int, ...] = (PREDICT, LEARN)) -> Callable[[], Array]:
    """Lay the rows out as the engine does. The result takes each through these steps, and returns the memos."""
    rows, columns = stream.values.shape
    entries, steps = np.zeros((rows, columns), ENTRY), np.zeros((rows, len(kinds)), STEP)
    entries["column"], entries["value"] = np.arange(columns), stream.values
    steps["kind"], steps["weight"] = kinds, 1
    steps["row"], steps["label"] = np.arange(rows)[:, None], stream.labels[:, None]
    features, is_text = ragged(np.full(rows, columns), entries.ravel()), np.full(columns, bool(stream.text_names))
    classes = {"regression": 0, "binary": 2}.get(stream.task, int(stream.labels.max()) + 1)
    names = stream.text_names.__getitem__ if stream.text_names else None
    return lambda: model.run(steps.ravel(), features, is_text, classes, names=names)


def gaussian(rows: int, features: int = FEATURES, task: str = "binary") -> Stream:
    """A noisy linear rule. A multiclass task has five classes."""
    random = np.random.default_rng(0)
    weights = random.normal(size=(features, {"binary": 2, "multiclass": 5, "regression": 1}[task]))
    values = random.normal(size=(rows, features))
    outputs = values @ weights + random.normal(size=(rows, weights.shape[1]))
    return Stream(task, values, outputs[:, 0] if task == "regression" else outputs.argmax(axis=1).astype(float))


def words(rows: int, columns: int) -> Stream:
    """Strings from a long-tailed vocabulary of 100,000, each of which adds its own amount to the log odds."""
    random = np.random.default_rng(0)
    chosen = (100_000 * random.random((rows, columns)) ** 6).astype(np.int64)
    labels = random.logistic(size=rows) < random.normal(0, 0.5, 100_000)[chosen].sum(axis=1)
    return Stream("binary", _hashes(chosen), labels.astype(float), tuple(f"text_{at}" for at in range(columns)))


def drifting(start: int, rows: int) -> Stream:
    """A curved border that turns full circle in TURN_ROWS, with a tenth of the labels flipped."""
    random = np.random.default_rng(start)
    values, angle = random.normal(size=(rows, FEATURES)), 2 * np.pi * np.arange(start, start + rows) / TURN_ROWS
    margin = np.cos(angle) * values[:, 0] + np.sin(angle) * values[:, 1] + 0.5 * values[:, 2] * values[:, 3]
    return Stream("binary", values, ((margin > 0) ^ (random.random(rows) < 0.1)).astype(float))


def ratings(start: int, rows: int) -> Stream:
    """Noisy ratings by 2,000 users of 1,000 items. Users and items keep arriving, and the oldest leave."""
    random, now = np.random.default_rng(start), np.arange(start, start + rows)
    users, items = now // 20 + random.integers(2000, size=rows), now // 25 + random.integers(1000, size=rows)
    labels = 3 + 0.5 * np.sin(users) + 0.5 * np.cos(items) + np.sin(2 * users) * np.sin(3 * items)
    values = np.column_stack([_hashes(users), _hashes(-1 - items)])
    return Stream("regression", values, labels + random.normal(0, 0.5, rows), ("user", "item"))


def class_by_class(classes: int, rows_each: int, seed: int) -> Stream:
    """Each class is three Gaussian clouds, which are the same for every seed."""
    centres, random = np.random.default_rng(0).normal(size=(classes, 3, FEATURES)), np.random.default_rng([1, seed])
    labels = np.repeat(np.arange(classes), rows_each)
    values = centres[labels, random.integers(3, size=len(labels))] + random.normal(size=(len(labels), FEATURES))
    return Stream("multiclass", values, labels.astype(float))


def clicks(rows: int) -> Stream:
    """Each string adds its own amount to the log odds of a click. Within a column, popularity has a long tail."""
    random, sizes = np.random.default_rng(0), {"user": 3_000_000, "page": 1_000_000, "ad": 50_000, "site": 2000}
    log_odds, columns, first = np.full(rows, -2.0), [], 0
    for size in sizes.values():
        chosen = (size * random.random(rows) ** 6).astype(np.int64)
        log_odds += random.normal(0, 0.7, size)[chosen]
        columns.append(_hashes(first + chosen))
        first += size
    labels = random.logistic(size=rows) < log_odds
    return Stream("binary", np.column_stack(columns), labels.astype(float), tuple(sizes))


def _hashes(numbers: Array) -> Array:
    """53 bits each, as the engine makes of a string."""
    mixed = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.asarray(mixed >> np.uint64(11), float)
