"""Reports for people to read. Users' names and labels are shown as text, never as markup."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from schemas.config import Config
from schemas.outputs import MEASURES, Baseline, Report, Scores

if TYPE_CHECKING:
    from worker.replay.backtest import Pass

Grid = list[list[str]]
"""A heading, then rows."""


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def table(grid: Grid) -> Table:
    """Cells fold, since a narrow terminal would otherwise cut figures short."""
    columns = (Column(name, justify="right" if at else "left", overflow="fold") for at, name in enumerate(grid[0]))
    shown = Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True)
    for row in grid[1:]:
        shown.add_row(*row)
    return shown


def scores_table(reports: Sequence[Report], window: str) -> Table:
    """A column for each model and baseline. `window` is "rolling" or "total"."""
    return table([list(row) for row in zip(*scores(reports, window), strict=True)])


def scores(reports: Sequence[Report], window: str, measures: Sequence[str] = ()) -> Grid:
    """A row for each model and baseline, with every measure of the task unless some are named."""
    names = MEASURES[reports[0].task]
    measures = measures or list(names)
    predictors: list[tuple[str, Report | Baseline]] = [(report.model, report) for report in reports]
    predictors += [(name.replace("_", " "), each) for name, each in reports[0].baselines.items()]
    rows = [[name, *(_figure(getattr(each, window), measure) for measure in measures)] for name, each in predictors]
    return [[window, *map(names.__getitem__, measures)], *rows]


def comparison(online: "Pass", tested: "Pass | None") -> Grid:
    """A row for each model and baseline: its scores in both settings, its size and its speed."""
    measures = ("mae", "rmse") if online.models[0].task == "regression" else ("accuracy", "log_loss")
    grid = [["model"], *(row[:1] for row in scores(online.models, "total")[1:])]

    def extend(heading: list[str], rows: Grid) -> None:
        for row, cells in zip_longest(grid, [heading, *rows], fillvalue=["-"] * len(heading)):
            row += cells

    for setting, result in (("online", online), ("test", tested)):
        if result:
            names, *rows = (row[1:] for row in scores(result.models, "total", measures))
            extend([f"{setting}\n{name}" for name in names], rows)
    costs = [
        [decimal(each.model_bytes), _rate(online.rows, online.model_seconds[each.model])] for each in online.models
    ]
    extend(["size", "events\na second"], costs)
    return grid


def task_name(config: Config) -> str:
    positive = config.labels.positive
    return config.task if positive is None else f"binary, with {positive!r} as the positive class"


def counts_line(report: Report) -> str:
    return f"{report.predicted:,} predicted, {report.labelled:,} labelled, {report.pending:,} waiting for a label"


def headline(report: Report) -> str:
    """The rolling main measure against the baselines, on one line."""
    measure, title = next(iter(MEASURES[report.task].items()))
    baselines = (
        f"{name.replace('_', ' ')} {_figure(each.rolling, measure)}" for name, each in report.baselines.items()
    )
    return f"rolling {title} {_figure(report.rolling, measure)} ({', '.join(baselines)})"


def _figure(scores: Scores, measure: str) -> str:
    value = getattr(scores, measure)
    return "-" if value is None else f"{value:.5g}" if measure in ("mae", "rmse") else f"{value:.4f}"


def _rate(events: int, seconds: float) -> str:
    return f"{float(f'{events / seconds:.3g}'):,.0f}" if seconds else "-"
