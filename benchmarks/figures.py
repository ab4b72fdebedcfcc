"""Printing results as Markdown tables, a row at a time."""

import statistics
from collections.abc import Sequence

_FIRST_WIDTH, _WIDTH = 28, 10


class Figures:
    def __init__(self, *headings: str) -> None:
        self._widths = [_FIRST_WIDTH, *(max(len(heading), _WIDTH) for heading in headings[1:])]
        print()
        self.row(*headings)
        self.row(*("-" * width for width in self._widths))

    def row(self, *cells: str) -> None:
        print("|", " | ".join(map(str.ljust, cells, self._widths)), "|", flush=True)


def spread(values: Sequence[float], style: str = ",.0f", middle: float | None = None) -> str:
    """The median, or `middle`, with the least and the greatest value."""
    text = format(statistics.median(values) if middle is None else middle, style)
    return f"{text} ({min(values):{style}} to {max(values):{style}})" if len(values) > 1 else text
