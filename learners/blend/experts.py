"""Exponentially weighted experts (Vovk 1990) under squared loss, with scores that add up to a rare class's rate.

The rate of learning follows the best expert's loss (Auer, Cesa-Bianchi, Gentile 2002), and losses fade. Squared loss
hardly notices an expert that scores a rare class at twice its rate, so a factor on the odds corrects that.
It is only for the rare one of two classes: elsewhere it would chase runs of one class that late labels have missed.
"""

import math
from typing import NamedTuple

import numpy as np

from learners.blend.stack import Lesson, net_error, net_squared_error
from learners.compiled import Array, inner, outlined
from learners.probability import softmax

_SHARPNESS = 2.5
_MEMORY = 20_000
_RATE_MEMORY = 3000
_RATE_DAMPING = 20.0
_RARE = 0.05
_LARGEST_LOG = 3.0
_FACTOR_FADING = 0.99


class _Work(NamedTuple):
    head_starts: Array
    shares: Array
    outputs: Array


class Experts(NamedTuple):
    losses: Array
    log_factor: Array
    """(1,): on the odds of class 1."""
    mean_score: Array
    """(1,)"""
    judged: Array
    """(1,)"""
    work: _Work
    classes: int


def allocate_experts(head_starts: list[float], classes: int) -> Experts:
    """A head start is the logarithm of an expert's prior weight."""
    work = _Work(np.array(head_starts), np.zeros(len(head_starts)), np.zeros(classes))
    return Experts(np.zeros(len(head_starts)), np.zeros(1), np.zeros(1), np.zeros(1), work, classes)


@outlined
def consult(experts: Experts, said: Array, outputs: Array) -> None:
    """`said` has a row per expert."""
    _share_out(experts)
    for output in range(len(outputs)):
        outputs[output] = 0.0
        for expert, share in enumerate(experts.work.shares):
            outputs[output] += share * said[expert, output]
    if experts.classes == 2:
        outputs[1] *= math.exp(experts.log_factor[0])
    total = outputs.sum()
    for output in range(experts.classes):
        outputs[output] /= total


@outlined
def judge(experts: Experts, said: Array, lesson: Lesson) -> None:
    experts.judged[0] += 1
    if experts.classes == 2:
        _match_rate(experts, said, lesson)
    fading = 1 - 1 / min(20 + experts.judged[0] / 2, _MEMORY)
    for expert, loss in enumerate(experts.losses):
        experts.losses[expert] = fading * loss + net_squared_error(lesson, said[expert], experts.classes)


@inner
def _match_rate(experts: Experts, said: Array, lesson: Lesson) -> None:
    consult(experts, said, experts.work.outputs)
    score, labels = experts.work.outputs[1], min(experts.judged[0], _RATE_MEMORY)
    experts.mean_score[0] += (score - experts.mean_score[0]) / labels
    rarity = min(experts.mean_score[0], 1 - experts.mean_score[0])
    if rarity < _RARE:
        step = net_error(lesson, score, 1, 2) / (_RATE_DAMPING + rarity * labels)
        experts.log_factor[0] = min(max(experts.log_factor[0] - step, -_LARGEST_LOG), _LARGEST_LOG)
    else:
        experts.log_factor[0] *= _FACTOR_FADING


@inner
def _share_out(experts: Experts) -> None:
    """An expert's lag behind the best is measured against the lag that chance alone would bring."""
    least, work = math.inf, experts.work
    for loss in experts.losses:
        least = min(least, loss)
    if experts.classes:
        chance = math.sqrt(max(least, 0.0) + 1)
    else:
        chance = max(least, 1e-12) / math.sqrt(min(experts.judged[0], _MEMORY) + 1)
    for expert, loss in enumerate(experts.losses):
        work.shares[expert] = work.head_starts[expert] - _SHARPNESS * (loss - least) / chance
    softmax(work.shares)
