"""The page of `backtest --report`, in the monitor's style. The template escapes every value."""

from pathlib import Path

from jinja2 import FileSystemLoader

from worker.monitor.render import PAGE, TEMPLATES
from worker.replay.backtest import Pass
from worker.replay.curves import POINTS, RECENT_POINTS, Curves

_COLOURS = 10


def render(
    name: str, task: str, online: Pass, curves: Curves, comparison: list[list[str]], details: dict[str, list[list[str]]]
) -> str:
    """Each table has a heading, then a row for each model and baseline."""
    first = online.models[0]
    styles = [f"model{at % _COLOURS}" for at in range(len(online.models))]
    styles += [f"baseline{at}" for at in range(len(first.baselines))]
    names = [row[0] for row in comparison[1:]]
    spans = {f"in a rolling window of {RECENT_POINTS / POINTS:.0%} of the rows": RECENT_POINTS, "so far": POINTS}
    charts = {title: list(zip(names, styles, curves.lines(span), strict=True)) for title, span in spans.items()}
    templates = TEMPLATES.overlay(loader=FileSystemLoader([Path(__file__).parent, PAGE]))
    return templates.get_template("report.html").render(
        name=name,
        task=task,
        rows=online.rows,
        scored=first.total.count,
        measure="mae" if first.task == "regression" else "accuracy",
        styles=styles,
        charts=charts,
        comparison=comparison,
        details=details,
    )
