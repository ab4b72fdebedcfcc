"""`auto` beside River on sets that it was not tuned on: `python -m benchmarks.held_out DATA_FOLDER`."""

import csv
import gzip
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
from river import forest, linear_model, preprocessing

from benchmarks.default_model import ACCURACY, MAE, PR_AUC, Case, Rows, figure, print_row

Features = dict[str, float | str]
CASES = {
    Case("adult.train", "binary", 100, ACCURACY): 10_000,
    Case("airlines_2007", "regression", 1000, MAE): 10_000,
    Case("mammography", "binary", 100, PR_AUC): 11_183,
    Case("border.train", "multiclass", 100, ACCURACY): 4000,
    Case("overlap.train", "multiclass", 100, ACCURACY): 3960,
    Case("letter.train", "multiclass", 100, ACCURACY): 4000,
    Case("outdoor.train", "multiclass", 100, ACCURACY): 2400,
    Case("coil.train", "multiclass", 100, ACCURACY): 1800,
    Case("dna.train", "multiclass", 100, ACCURACY): 1400,
    Case("usps.train", "multiclass", 100, ACCURACY): 2000,
}
"""With how many rows both sides get, because River is slow."""
PEERS = ("adaptive forest", "Mondrian forest", "linear")
_LABELS: dict[str, Callable[[str], object]] = {"binary": "1".__eq__, "multiclass": str, "regression": float}


def sample(folder: Path, case: Case, count: int) -> Rows:
    """Only the regression set is in time order. The others are shuffled."""
    with gzip.open(folder / f"{case.file}.csv.gz", "rt", newline="") as file:
        rows = list(csv.DictReader(file))
    if case.task != "regression":
        random.Random(0).shuffle(rows)
    if case.task == "binary":
        positive = max(row["label"] for row in rows)
        rows = [row | {"label": str(int(row["label"] == positive))} for row in rows]
    return rows[:count]


def ours(rows: Rows, case: Case) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        with gzip.open(Path(scratch, f"{case.file}.csv.gz"), "wt", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return figure(Path(scratch), case)


def rivers(rows: Rows, case: Case, peer: str) -> float:
    events, predicted = list(_events(rows, peer)), []
    texts = {name for event in events for name, value in event.items() if isinstance(value, str)}
    model = _model(peer, case.task, sorted(texts))
    labels = [_LABELS[case.task](row["label"]) for row in rows]
    for at, event in enumerate(events):
        if at > case.delay:
            predicted.append(_predict(model, event, case.task) | {"label": rows[at]["label"]})
        if at >= case.delay:
            model.learn_one(events[at - case.delay], labels[at - case.delay])
    return case.measure.of(predicted)


def _model(peer: str, task: str, texts: list[str]) -> Any:
    regression = task == "regression"
    if peer == "adaptive forest":
        # By default its regression leaves hold lines, which take no strings.
        make = partial(forest.ARFRegressor, leaf_prediction="mean") if regression else forest.ARFClassifier
        return make(n_models=10, nominal_attributes=texts or None, seed=0)
    if peer == "Mondrian forest":
        return (forest.AMFRegressor if regression else forest.AMFClassifier)(n_estimators=10, seed=0)
    if regression:
        return preprocessing.StandardScaler() | preprocessing.TargetStandardScaler(linear_model.LinearRegression())
    line = linear_model.LogisticRegression() if task == "binary" else linear_model.SoftmaxRegression()
    return preprocessing.StandardScaler() | line


def _events(rows: Rows, peer: str) -> Iterator[Features]:
    """A string stays one for the adaptive forest, is numbered for the Mondrian forest, and is one-hot for the line."""
    numbers: dict[tuple[str, str], int] = {}
    for row in rows:
        event: Features = {}
        for name, text in row.items():
            if name == "label":
                continue
            try:
                event[name] = float(text)
            except ValueError:
                if peer == "linear":
                    event[f"{name}={text}"] = 1.0
                else:
                    event[name] = text if peer == "adaptive forest" else numbers.setdefault((name, text), len(numbers))
        yield event


def _predict(model: Any, event: Features, task: str) -> dict[str, str]:
    if task == "binary":
        score = model.predict_proba_one(event).get(True, 0.0)
        return {"prediction": str(int(score > 0.5)), "score": str(score)}
    return {"prediction": str(model.predict_one(event))}


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(["auto", "river"]), help="Run one side.")
def main(data_folder: Path, only: str | None) -> None:
    peers, sides = PEERS * (only != "auto"), ("auto",) * (only != "river")
    print_row("set (delay in rows)", "rows", "measure", *sides, *peers)
    print_row(*["---"] * (3 + len(sides + peers)))
    for case, count in CASES.items():
        rows = sample(data_folder, case, count)
        figures = [*(ours(rows, case) for _ in sides), *(rivers(rows, case, peer) for peer in peers)]
        print_row(case.title, f"{len(rows):,}", case.measure.name, *map(case.measure.format, figures))


if __name__ == "__main__":
    main()
