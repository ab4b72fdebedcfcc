"""Teaching a kernel learner a whole stream, and reading what it holds."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from learners.model import Model
from learners.steps import LEARN, PREDICT
from tests.learners.streams import Stream


def taught(model, stream, rows=slice(None)):
    steps = stream.steps()
    stream.play(model, steps[steps["kind"] == LEARN][rows])
    return model


def fitted(learner, stream):
    return taught(Model(learner, stream.task), stream)


def asked(model, stream):
    steps = stream.steps()
    return stream.play(model, steps[steps["kind"] == PREDICT])


def members(model, pair=0):
    """A machine's points, their coefficients and signed bounds, and its bias."""
    pool, machines = model.state.pairs.pool, model.state.pairs.machines
    held = slice(1, machines.status["size"][pair])
    points = pool.points.T[machines.slots[pair, held]]
    return points, machines.coefficients[pair, held], machines.bounds[pair, held], machines.coefficients[pair, 0]


def decisions(model, values, pair=0):
    points, coefficients, _, bias = members(model, pair)
    return rbf_kernel(values, points, gamma=0.5 / model.learner.width**2) @ coefficients + bias


def blobs(rows, classes=2, seed=0, spread=0.8):
    """Overlapping classes around a circle."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    angles = 2 * np.pi * labels / classes
    values = np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, spread, (rows, 2))
    return Stream("binary" if classes == 2 else "multiclass", values, labels)
