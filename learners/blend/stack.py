"""Stacking (Wolpert 1992; Breiman 1996): a model of the label whose features are what the members predicted.

A logistic stack weighs the members' log probabilities, and any other weighs their outputs under squared loss. The
weights take Newton steps on fading curvature (Hazan, Agarwal, Kale 2007), and are never negative. A correction adds its
own gradient and takes away that of the label which it replaces.
"""

from typing import NamedTuple

import numpy as np

from learners.compiled import Array, inner, outlined
from learners.probability import softmax

_SWEEPS = 4
_NEGLIGIBLE = 1e-4


class Lesson(NamedTuple):
    label: float
    weight: float
    retracted: float
    retracted_weight: float


class _Work(NamedTuple):
    outputs: Array
    means: Array
    gradient: Array
    step: Array


class Stack(NamedTuple):
    weights: Array
    curvature: Array
    biases: Array
    bias_curvature: Array
    steps: Array
    """(1,)"""
    work: _Work
    classes: int
    logistic: bool
    memory: float
    damping: float
    bias_damping: float


def allocate_stack(members: int, classes: int, logistic: bool, memory: float) -> Stack:
    outputs = max(classes, 1)
    return Stack(
        weights=np.full(members, 1 / members),
        curvature=np.zeros((members, members)),
        biases=np.zeros(outputs),
        bias_curvature=np.zeros(outputs),
        steps=np.zeros(1),
        work=_Work(np.zeros(outputs), np.zeros(members), np.zeros(members), np.zeros(members)),
        classes=classes,
        logistic=logistic,
        memory=float(memory),
        damping=30.0 if logistic else 3.0,
        bias_damping=1000.0 if logistic or not classes else 10_000.0,
    )


@outlined
def combine(stack: Stack, features: Array, outputs: Array) -> None:
    """`features` has a row per member."""
    _weigh(stack, features, outputs)
    if stack.classes and not stack.logistic:
        total = 0.0
        for output in range(len(outputs)):
            outputs[output] = max(outputs[output], 1e-9)
            total += outputs[output]
        for output in range(len(outputs)):
            outputs[output] /= total


@outlined
def improve(stack: Stack, features: Array, lesson: Lesson) -> None:
    work, members = stack.work, len(features)
    outputs = work.outputs[: features.shape[1]]
    _weigh(stack, features, outputs)
    stack.steps[0] += 1
    # Young members change quickly, and what they said at first must not hold the weights for long.
    fading = 1 - 1 / min(stack.memory, 20 + stack.steps[0])
    for member in range(members):
        work.gradient[member] = work.means[member] = 0.0
        for output in range(len(outputs) if stack.logistic else 0):
            work.means[member] += outputs[output] * features[member, output]
        for other in range(members):
            stack.curvature[member, other] *= fading
    for output in range(len(outputs)):
        error = net_error(lesson, outputs[output], output, stack.classes)
        bend = max(lesson.weight - lesson.retracted_weight, 0.0) * (outputs[output] if stack.logistic else 1.0)
        for member in range(members):
            centred = features[member, output] - work.means[member]
            work.gradient[member] += error * centred
            for other in range(members if bend > _NEGLIGIBLE else 0):
                stack.curvature[member, other] += bend * centred * (features[other, output] - work.means[other])
        stack.bias_curvature[output] = fading * stack.bias_curvature[output] + bend
        stack.biases[output] -= error / (stack.bias_damping + stack.bias_curvature[output])
    _newton_step(stack)


@inner
def net_error(lesson: Lesson, value: float, output: int, classes: int) -> float:
    added = lesson.weight * (value - _target(lesson.label, output, classes))
    return added - lesson.retracted_weight * (value - _target(lesson.retracted, output, classes))


@inner
def net_squared_error(lesson: Lesson, outputs: Array, classes: int) -> float:
    total = 0.0
    for output, value in enumerate(outputs):
        total += lesson.weight * (value - _target(lesson.label, output, classes)) ** 2
        total -= lesson.retracted_weight * (value - _target(lesson.retracted, output, classes)) ** 2
    return total


@inner
def _target(label: float, output: int, classes: int) -> float:
    return (1.0 if output == label else 0.0) if classes else label


@inner
def _weigh(stack: Stack, features: Array, outputs: Array) -> None:
    for output in range(len(outputs)):
        outputs[output] = stack.biases[output]
        for member in range(len(features)):
            outputs[output] += stack.weights[member] * features[member, output]
    if stack.logistic:
        softmax(outputs)


@inner
def _newton_step(stack: Stack) -> None:
    """Minimise the quadratic model of the loss one weight at a time, which makes it easy to keep them from below 0."""
    step, curvature = stack.work.step, stack.curvature
    step[:] = 0.0
    for _ in range(_SWEEPS):
        for member in range(len(step)):
            slope = stack.work.gradient[member] + stack.damping * step[member]
            for other in range(len(step)):
                slope += curvature[member, other] * step[other]
            best = step[member] - slope / (curvature[member, member] + stack.damping)
            step[member] = max(best, -stack.weights[member])
    for member in range(len(step)):
        stack.weights[member] += step[member]
