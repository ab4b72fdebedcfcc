"""Class weights: they multiply what a model learns, and are divided out of its probabilities again (Elkan 2001)."""

import math
from collections.abc import Sequence

import numpy as np

from learners.compiled import Array, inner, kernel
from learners.steps import MEMO_LEARNED, MEMO_PREDICTION, MEMO_PROBABILITIES, MEMO_SCORE
from schemas.config import Config, Label
from schemas.errors import PrequentError
from worker.engine.classes import Classes, class_name

Weights = dict[str, float]
"""By class name or, in a binary task, by "0" and "1". A weight of 1 is left out."""


def configured_weights(config: Config) -> Weights:
    given, classes = config.decisions.class_weights, Classes(config)
    numbers = [classes.configured(label, f"decisions.class_weights.{label}") for label in given]
    if len({*numbers}) < len(numbers):
        raise PrequentError("decisions.class_weights names one class twice. Keep one.")
    names = map(class_name, numbers if config.task == "binary" else given)
    return {name: weight for name, weight in zip(names, given.values(), strict=True) if weight != 1}


def by_number(weights: Weights, task: str, spellings: Sequence[Label | None]) -> Array:
    labels = (0, 1) if task == "binary" else spellings
    return np.array([1.0 if label is None else weights.get(class_name(label), 1.0) for label in labels])


def weigh(steps: Array, weights: Array) -> None:
    labelled = ~np.isnan(steps["label"])
    steps["weight"][labelled] *= weights[steps["label"][labelled].astype(np.intp)]


@inner
def is_uninformed(score: float, learned: float) -> bool:
    """A binary model that has met one class answers by the rule of succession, which ignores features and weights."""
    return score == 1 / (learned + 2) or score == (learned + 1) / (learned + 2)


@kernel
def unweigh(memos: Array, weights: Array) -> None:
    """The predicted class stays the one that the weights favour."""
    for memo in memos:
        score, learned, probabilities = memo[MEMO_SCORE], memo[MEMO_LEARNED], memo[MEMO_PROBABILITIES:]
        if math.isnan(memo[MEMO_PREDICTION]):
            continue
        if len(probabilities):
            total = 0.0
            for number in range(len(probabilities)):
                probabilities[number] /= weights[number]
                total += probabilities[number]
            for number in range(len(probabilities) if total else 0):
                probabilities[number] /= total
            memo[MEMO_SCORE] = probabilities[int(memo[MEMO_PREDICTION])]
        elif not is_uninformed(score, learned):
            memo[MEMO_SCORE] = score / weights[1] / (score / weights[1] + (1 - score) / weights[0])
