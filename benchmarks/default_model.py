"""How well `auto` does untuned, on 1, 4 and 16 partitions: `python -m benchmarks.default_model DATA_FOLDER`."""

import csv
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click
from sklearn.metrics import average_precision_score  # type: ignore[import-untyped]

Rows = list[dict[str, str]]
PARTITIONS = (1, 4, 16)


def accuracy(rows: Rows) -> float:
    return 100 * sum(row["prediction"] == row["label"] for row in rows) / len(rows)


def pr_auc(rows: Rows) -> float:
    """A row with no score gets the worst one that it could have had."""
    positive = [row["label"] == "1" for row in rows]
    scores = [float(row["score"] or not label) for row, label in zip(rows, positive, strict=True)]
    return float(average_precision_score(positive, scores))


def mean_absolute_error(rows: Rows) -> float:
    """A row with no prediction counts as a prediction of 0."""
    return sum(abs(float(row["prediction"] or 0) - float(row["label"])) for row in rows) / len(rows)


class Measure(NamedTuple):
    name: str
    of: Callable[[Rows], float]
    digits: int


class Case(NamedTuple):
    file: str
    task: str
    delay: int
    measure: Measure
    target: float
    options: tuple[str, ...] = ()


ACCURACY = Measure("accuracy", accuracy, 2)
CASES = (
    Case("electricity", "binary", 1000, ACCURACY, 78.0),
    Case("weather", "binary", 1000, ACCURACY, 80.0),
    Case("outdoor_stream", "multiclass", 100, ACCURACY, 61.5),
    Case("covertype_50k", "multiclass", 1000, ACCURACY, 68.5),
    Case("creditcard", "binary", 6000, Measure("PR AUC", pr_auc, 3), 0.74, ("--ignore", "Time")),
    Case("electricity", "binary", 0, ACCURACY, 91.0),
    Case("bike_hourly", "regression", 24, Measure("MAE", mean_absolute_error, 2), 38.0),
)


def figure(folder: Path, case: Case, partitions: int) -> float:
    """Over every row but those that come before the stream's first label."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "predictions.csv")
        command = [sys.executable, "-m", "worker", "backtest", str(folder / f"{case.file}.csv.gz"), *case.options]
        command += ["--task", case.task, "--delay", str(case.delay), "--learner", "auto"]
        command += ["--partitions", str(partitions), "--predictions", str(out)]
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
            raise click.ClickException(f"The backtest of {case.file} failed.")
        with out.open(newline="", encoding="utf-8") as file:
            return case.measure.of(list(csv.DictReader(file))[case.delay + 1 :])


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data_folder: Path) -> None:
    _print_row(
        "file (delay in rows)", "measure", "target", *(f"{count} partition{'s' * (count > 1)}" for count in PARTITIONS)
    )
    _print_row(*["---"] * (3 + len(PARTITIONS)))
    for case in CASES:
        figures = (case.target, *(figure(data_folder, case, count) for count in PARTITIONS))
        cells = (f"{value:.{case.measure.digits}f}" for value in figures)
        _print_row(f"{case.file} ({case.delay:,})", case.measure.name, *cells)


def _print_row(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
