"""How well `auto` does untuned, on 1, 4 and 16 partitions: `python -m benchmarks.default_model DATA_FOLDER`."""

import csv
import math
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

    def format(self, value: float) -> str:
        return f"{value:.{self.digits}f}"


class Case(NamedTuple):
    file: str
    task: str
    delay: int
    measure: Measure
    target: float = math.nan
    options: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.file.removesuffix('.train')} ({self.delay:,})"


ACCURACY = Measure("accuracy", accuracy, 2)
PR_AUC = Measure("PR AUC", pr_auc, 3)
MAE = Measure("MAE", mean_absolute_error, 2)
CASES = (
    Case("electricity", "binary", 1000, ACCURACY, 78.0),
    Case("weather", "binary", 1000, ACCURACY, 80.0),
    Case("outdoor_stream", "multiclass", 100, ACCURACY, 61.5),
    Case("covertype_50k", "multiclass", 1000, ACCURACY, 68.5),
    Case("creditcard", "binary", 6000, PR_AUC, 0.74, ("--ignore", "Time")),
    Case("electricity", "binary", 0, ACCURACY, 91.0),
    Case("bike_hourly", "regression", 24, MAE, 38.0),
)


def figure(folder: Path, case: Case, partitions: int = 1, seed: int = 0) -> float:
    """Over every row but those that come before the stream's first label."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "predictions.csv")
        command = [sys.executable, "-m", "worker", "backtest", str(folder / f"{case.file}.csv.gz"), *case.options]
        command += ["--task", case.task, "--delay", str(case.delay), "--learner", "auto"]
        command += ["--set", f"seed={seed}", "--partitions", str(partitions), "--predictions", str(out)]
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode:
            raise click.ClickException(f"The backtest of {case.file} failed.")
        with out.open(newline="", encoding="utf-8") as file:
            return case.measure.of(list(csv.DictReader(file))[case.delay + 1 :])


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", type=click.IntRange(1), help="Run seeds from 0 on one partition instead.")
def main(data_folder: Path, seeds: int | None) -> None:
    runs = {f"seed {seed}": (1, seed) for seed in range(seeds or 0)}
    runs = runs or {f"{count} partition{'s' * (count > 1)}": (count, 0) for count in PARTITIONS}
    print_row("file (delay in rows)", "measure", "target", *runs)
    print_row(*["---"] * (3 + len(runs)))
    for case in CASES:
        figures = (case.target, *(figure(data_folder, case, *run) for run in runs.values()))
        print_row(case.title, case.measure.name, *map(case.measure.format, figures))


def print_row(*cells: str) -> None:
    click.echo(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
