"""The baselines against a plain loop."""

import math
import statistics

import numpy as np
import pytest
from numpy.testing import assert_allclose

from learners.metrics.baselines import Baselines
from learners.steps import ASSUME, CORRECT, HOLD, LEARN, PREDICT, RETRACT, SKIP, STEP
from tests.learners.streams import reloaded

LABELS = {
    "binary": ("binary", [0, 1]),
    "multiclass": ("multiclass", [0, 1, 2, 3, 999]),
    "regression": ("regression", [-2.5, 0.1, 7, 30]),
    "offset": ("regression", [1e15, 1e15 + 1, 1e15 + 0.25]),
    "wild": ("regression", [0.1, 0.2, 0.3, 7, 9, 1e100, -1e70 / 3, 1e40]),
}


def plain_run(task, choices, seed):
    """Random steps, and the guesses that go with them."""
    random, known, steps, guesses = np.random.default_rng(seed), {}, [], []
    for row in range(200):
        labels = list(known.values())
        usual = statistics.mean if task == "regression" else lambda labels: min(statistics.multimode(labels))
        guesses.append((labels[-1], usual(labels)) if labels else (math.nan, math.nan))
        kind, label = random.choice([LEARN, ASSUME, HOLD, SKIP]), float(random.choice(choices))
        steps += [(PREDICT, row, 0, 0, 0), (kind, row, 0, label, 1)]
        if kind in (LEARN, ASSUME):
            known[row] = label
        for old in list(known)[-8:]:
            if random.random() < 0.3:
                label = float(random.choice(choices[:5]))
                steps += [(RETRACT, old, 0, known[old], 1), (CORRECT, old, 0, label, 1)]
                known[old] = label
    return np.array(steps, STEP), guesses


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("seed", range(4))
def test_guesses_match_a_plain_loop_through_corrections_and_reloads(labels, seed):
    task, choices = LABELS[labels]
    steps, expected = plain_run(task, choices, seed)
    baselines, guesses = Baselines(task), []
    for batch in np.array_split(steps, 7):
        guesses.append(baselines.run(batch))
        baselines = reloaded(baselines, Baselines(task))
    assert_allclose(np.concatenate(guesses), expected, rtol=1e-15)
