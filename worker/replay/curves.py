"""Learning curves: the accuracy or mean absolute error of each model and baseline along the stream."""

from collections.abc import Sequence

import numpy as np

from learners.compiled import Array
from learners.metrics.tally import Counts
from worker.engine.panel import Panel

POINTS = 100
RECENT_POINTS = 5


class Curves:
    def __init__(self) -> None:
        self._totals: dict[int, Array] = {}
        """By the first model's scored rows: (predictors, 2), each one's rows and its hits or absolute errors."""

    def note(self, panels: Sequence[Panel]) -> None:
        totals = np.sum([[_sums(counts) for counts in _predictors(panel)] for panel in panels], axis=0)
        self._totals[int(totals[0, 0])] = totals

    def lines(self, points_back: int = POINTS) -> list[list[float | None]]:
        """For each model and then each baseline, the score at even steps, over the last `points_back` of them."""
        scored, totals = [0, *self._totals], list(self._totals.values())
        steps = np.linspace(0, scored[-1], POINTS + 1)
        sums = np.apply_along_axis(lambda noted: np.interp(steps, scored, [0, *noted]), 0, np.array(totals))
        spans = sums - sums[np.maximum(np.arange(POINTS + 1) - points_back, 0)]
        return [[total / rows if rows else None for rows, total in line] for line in spans.swapaxes(0, 1).tolist()]


def _predictors(panel: Panel) -> list[Counts]:
    totals = [member.scoreboard.total() for member in panel.members]
    return [total[0] for total in totals] + totals[0][1:]


def _sums(counts: Counts) -> tuple[float, float]:
    return counts.rows, (counts.absolute_error_sum or 0) if counts.classes is None else counts.classes[:, 2].sum()
