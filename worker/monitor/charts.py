"""The geometry of line charts, in a box of 100 by 100 whose origin is at the top left."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from worker.monitor.summary import Series


class Axis(NamedTuple):
    ticks: list[float]
    """Round values, from the lowest up."""

    def height(self, value: float) -> float:
        return 100 * (self.ticks[-1] - value) / (self.ticks[-1] - self.ticks[0])

    def path(self, series: Series) -> str:
        """An undefined value breaks the line."""
        parts = []
        for at, value in enumerate(series):
            if value is not None:
                point = f"{100 * at / (len(series) - 1):.1f},{self.height(value):.1f}"
                parts.append(f"L{point}" if at and series[at - 1] is not None else f"M{point}h0")
        return "".join(parts)


def axis_for(lines: Iterable[Series], from_zero: bool = False) -> Axis:
    """Unless it starts from zero, it leaves out the first twentieth, where a new model's scores swing widely."""
    values = [value for line in lines for value in line[0 if from_zero else len(line) // 20 :] if value is not None]
    low, high = (0, max([*values, 4])) if from_zero else (min(values, default=0), max(values, default=1))
    if high - low <= 1e-9 * high:
        low, high = (0.99 * high, high) if high else (0, 1)
    least_step = (high - low) / 4
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
    return Axis([at * step for at in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)])
