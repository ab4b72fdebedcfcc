"""Predict-then-train speed, side by side with Vowpal Wabbit, River and scikit-learn.

Each side gets its input ready-made in its own form. Reading it from text and compiling are not timed.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from river import forest, linear_model, naive_bayes
from sklearn.svm import SVC  # type: ignore[import-untyped]

from benchmarks import paper
from benchmarks.learners import wabbit
from benchmarks.learners.streams import FEATURES, Stream, compiled_model, drifting, prepare
from learners.steps import LEARN, PREDICT
from schemas.settings import Table, read_toml

Run = Callable[[], object]


class Side(NamedTuple):
    name: str
    events: int
    fresh: Callable[[], Run]
    """Makes an untrained model, and returns what is timed."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learners.speed", description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="holds letter.train.csv.gz and usps.train.csv.gz")
    parser.add_argument("--rounds", type=int, default=3, help="the median of this many; the SVMs run once")
    arguments = parser.parse_args()
    print(f"{'':44}{'events':>10}{'a second':>13}{'a CPU-second':>14}   times the peer's speed (by CPU)")
    with tempfile.TemporaryDirectory() as folder:
        for sides in _streaming(Path(folder)):
            _race(sides, arguments.rounds)
    for name in ("letter", "usps") if arguments.data else ():
        _race(_machines(arguments.data, name), rounds=1)


def _streaming(folder: Path) -> Iterator[list[Side]]:
    """Each race has the peer first. Trees cost more as they grow, so there both sides get the same rows."""
    stream = drifting(0, 500_000)
    short, amounts = stream.take(slice(4000)), stream._replace(task="regression")
    native = wabbit.prepare(stream, folder)
    native()
    yield [Side("Vowpal Wabbit, from its cache file", len(stream.labels), lambda: native), _ours(stream, "linear")]
    yield [_river(short, naive_bayes.GaussianNB), _ours(stream, "gaussian_nb")]
    yield [_river(amounts.take(slice(4000)), linear_model.BayesianLinearRegression), _ours(amounts, "rls")]
    adaptive = _river(short, partial(forest.ARFClassifier, n_models=10, seed=0))
    yield [adaptive, _ours(short, "orf", trees=10), _ours(short, "auto")]


def _machines(data: Path, name: str) -> list[Side]:
    """With the settings that reach the published accuracy. The batch fit has the same kernel and cost."""
    table = np.random.default_rng(0).permutation(np.loadtxt(data / f"{name}.train.csv.gz", str, delimiter=",")[1:])
    stream = Stream("multiclass", table[:, :-1].astype(float), np.unique(table[:, -1], return_inverse=True)[1])
    models = read_toml(Path(paper.__file__).with_name(f"{name}.toml"))["models"]
    batch = SVC(C=models["lasvm"]["cost"], gamma=0.5 / models["lasvm"]["width"] ** 2)
    sides = [
        Side(f"scikit-learn's SVC fit, {name}", len(table), lambda: lambda: batch.fit(stream.values, stream.labels))
    ]
    for learner in ("lasvm", "isvm"):
        for title, kinds in (("training only", (LEARN,)), ("predict-then-train", (PREDICT, LEARN))):
            sides.append(Side(f"  {learner}, {title}", len(table), partial(_fresh, models[learner], stream, kinds)))
    return sides


def _ours(stream: Stream, learner: str, **settings: object) -> Side:
    fresh = partial(_fresh, {"learner": learner} | settings, stream, (PREDICT, LEARN))
    return Side(f"  {learner}", len(stream.labels), fresh)


def _fresh(settings: Table, stream: Stream, kinds: tuple[int, ...]) -> Run:
    return prepare(compiled_model(settings, stream.task), stream, kinds)


def _river(stream: Stream, make: Callable[[], Any]) -> Side:
    regression = stream.task == "regression"
    rows = [dict(zip(range(FEATURES), row, strict=True)) for row in stream.values.tolist()]
    labels = stream.labels.astype(float if regression else bool).tolist()

    def run(model: Any) -> None:
        predict = model.predict_one if regression else model.predict_proba_one
        for row, label in zip(rows, labels, strict=True):
            predict(row)
            model.learn_one(row, label)

    return Side(f"River's {type(make()).__name__}", len(rows), lambda: partial(run, make()))


def _race(sides: list[Side], rounds: int) -> None:
    timings = [[_rates(side) for side in sides] for _ in range(rounds)]
    rates = [[statistics.median(each) for each in zip(*side, strict=True)] for side in zip(*timings, strict=True)]
    for side, (wall, cpu) in zip(sides, rates, strict=True):
        ratio = "" if side is sides[0] else f"   {wall / rates[0][0]:.3g} ({cpu / rates[0][1]:.3g})"
        print(f"{side.name:44}{side.events:>10,}{wall:>13,.0f}{cpu:>14,.0f}{ratio}", flush=True)


def _rates(side: Side) -> tuple[float, float]:
    run = side.fresh()
    wall, cpu = time.perf_counter(), time.process_time()
    run()
    return side.events / (time.perf_counter() - wall), side.events / (time.process_time() - cpu)


if __name__ == "__main__":
    main()
