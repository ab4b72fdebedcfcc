"""A summary as HTML. The templates escape every value, so users' strings stay text."""

from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from schemas.durations import rough_duration
from schemas.outputs import MEASURES
from worker.monitor.charts import axis_for
from worker.monitor.summary import Summary

PAGE = Path(__file__).with_name("page")


def render(summary: Summary) -> str:
    measures = {field: name[0].upper() + name[1:] for field, name in MEASURES[summary.task].items()}
    if summary.task == "binary":
        del measures["kappa"]  # The table has no room for it beside the two areas.
    return TEMPLATES.get_template("index.html").render(s=summary, measures=measures)


def _count(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}" if 0 < value < 10 and value % 1 else f"{value:,.0f}"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.2%}"


def _figure(value: float | None, measure: str) -> str:
    if value is None or measure in ("accuracy", "balanced_accuracy", "precision", "recall"):
        return _share(value)
    return f"{value:,.5g}" if measure in ("mae", "rmse") else f"{value:.4f}"


def _tick(value: float, measure: str | None) -> str:
    if measure == "accuracy":
        return f"{100 * value:.5g}%"
    size, suffix = next((unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= unit[0]), (1, ""))
    return f"{value / size:.5g}{suffix}"


def _duration(span_ms: float | None) -> str:
    return "-" if span_ms is None else rough_duration(span_ms)


def _link(model: str | None, partition: int | None) -> str:
    wanted = {"model": model, "partition": partition}
    return "?" + urlencode({name: value for name, value in wanted.items() if value is not None})


TEMPLATES = Environment(
    loader=FileSystemLoader(PAGE), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.filters |= {"number": _count, "share": _share, "figure": _figure, "tick": _tick, "duration": _duration}
TEMPLATES.globals |= {"axis_for": axis_for, "link": _link}
