"""Reports for people to read. Users' names and labels are shown as text, never as markup."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from schemas.outputs import Report, Scores

_MEASURES = {
    "binary": ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "kappa", "log_loss", "roc_auc", "pr_auc"),
    "multiclass": ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "kappa", "log_loss"),
    "regression": ("mae", "rmse", "r2"),
}
_NAMES = {"roc_auc": "ROC AUC", "pr_auc": "PR AUC", "mae": "MAE", "rmse": "RMSE", "r2": "R²", "f1": "F1"}


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def scores_table(reports: Sequence[Report], window: str) -> Table:
    """A column for each model and baseline. `window` is "rolling" or "total"."""
    predictors = [(report.model, report) for report in reports]
    columns = [*predictors, *((name.replace("_", " "), each) for name, each in reports[0].baselines.items())]
    table = Table(window, box=box.SIMPLE_HEAD)
    for name, _ in columns:
        table.add_column(name, justify="right")
    for measure in _MEASURES[reports[0].task]:
        table.add_row(_name(measure), *(_figure(getattr(each, window), measure) for _, each in columns))
    return table


def counts_line(report: Report) -> str:
    return f"{report.predicted:,} predicted, {report.labelled:,} labelled, {report.pending:,} waiting for a label"


def headline(report: Report) -> str:
    """The rolling main measure against the baselines, on one line."""
    measure = _MEASURES[report.task][0]
    baselines = (
        f"{name.replace('_', ' ')} {_figure(each.rolling, measure)}" for name, each in report.baselines.items()
    )
    return f"rolling {_name(measure)} {_figure(report.rolling, measure)} ({', '.join(baselines)})"


def _name(measure: str) -> str:
    return _NAMES.get(measure, measure.replace("_", " "))


def _figure(scores: Scores, measure: str) -> str:
    value = getattr(scores, measure)
    return "-" if value is None else f"{value:.5g}" if measure in ("mae", "rmse") else f"{value:.4f}"
