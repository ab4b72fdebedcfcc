"""Our accuracy beside the published figures, from `prequent backtest` on the data sets in a folder."""

import argparse
import json
import math
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Any

from click.testing import CliRunner

from benchmarks.paper.published import ACCURACY, LEARNERS, STREAMS
from schemas.errors import PrequentError
from schemas.settings import read_toml
from worker.cli import prequent

Figures = dict[str, dict[str, float]]
"""By data set, then learner."""

_NOT_TUNING = ("learner", "user", "item")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("data", type=Path, help="holds SET.train.csv.gz and SET.test.csv.gz, or SET.csv.gz")
    parser.add_argument("--seeds", type=int, default=3, help="how many shuffles to average")
    parser.add_argument("--defaults", action="store_true", help="use each learner's default settings")
    parser.add_argument("--sets", nargs="+", choices=[*ACCURACY, *STREAMS], default=[*ACCURACY, *STREAMS])
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    online: Figures = {}
    offline: Figures = {}
    streams = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sets:
            print(name, file=sys.stderr, flush=True)
            config = Path(__file__).with_name(f"{name}.toml")
            if arguments.defaults:
                config = _untuned(config, Path(scratch))
            if name in STREAMS:
                streams.append(_stream(arguments.data, name, config))
            else:
                online[name], offline[name] = _accuracies(arguments.data, name, config, arguments.seeds)
    if offline:
        _print_tables(online, offline)
    print(*streams, sep="\n")


def _backtest(*arguments: object) -> Any:
    result = CliRunner().invoke(prequent, ["backtest", *map(str, arguments), "--json"], catch_exceptions=False)
    if result.exit_code:
        raise PrequentError(result.output)
    return json.loads(result.stdout)


def _untuned(config: Path, folder: Path) -> Path:
    table = read_toml(config)
    lines = [f'task = "{table["task"]}"', *(f"metrics.{k} = {v}" for k, v in table.get("metrics", {}).items())]
    for name, settings in table["models"].items():
        lines += [f'models.{name}.{key} = "{settings[key]}"' for key in _NOT_TUNING if key in settings]
    (folder / config.name).write_text("\n".join(lines))
    return folder / config.name


def _accuracies(data: Path, name: str, config: Path, seeds: int) -> tuple[dict[str, float], dict[str, float]]:
    """Online, then on the test file."""

    def means(passes: list[Any]) -> dict[str, float]:
        reports = [report for each in passes for report in each["models"]]
        return {
            learner: 100 * fmean(report["total"]["accuracy"] for report in reports if report["model"] == learner)
            for learner in LEARNERS
        }

    train, test = (data / f"{name}.{part}.csv.gz" for part in ("train", "test"))
    runs = [_backtest(train, "--test", test, "--shuffle", seed, "--config", config) for seed in range(seeds)]
    return means(runs), means([run["test"] for run in runs])


def _stream(data: Path, name: str, config: Path) -> str:
    stream = STREAMS[name]
    report = _backtest(data / f"{name}.csv.gz", "--config", config, *stream.options)["models"][0]
    ours = 20 * math.log10(report["rolling"]["rmse"]) if stream.measure == "dB" else report["total"]["mae"]
    return f"{name}: {stream.learner} {ours:.4g} {stream.measure} ({stream.source}: {stream.best_known})"


def _print_tables(online: Figures, offline: Figures) -> None:
    paper = {name: ACCURACY[name] for name in offline}
    for table in (online, offline, paper):
        table["mean"] = {learner: fmean(row[learner] for row in table.values()) for learner in LEARNERS}

    def beside(name: str, learner: str) -> str:
        ours, theirs = offline[name][learner], paper[name][learner]
        if name == "mean":
            return f"{ours:.2f} ({theirs:.2f}){'!' * (ours < theirs)}"
        return f"{ours:.1f} ({theirs:.1f}){'!' * (ours < theirs - 1)}"

    print("Test accuracy (the paper's). ! marks a cell over 1 point below the paper's, or a mean below it.")
    _print_table({name: [beside(name, learner) for learner in LEARNERS] for name in offline})
    print("Online accuracy, over the training stream.")
    _print_table({name: [f"{row[learner]:.1f}" for learner in LEARNERS] for name, row in online.items()})


def _print_table(rows: dict[str, list[str]]) -> None:
    for name, cells in ({"": list(LEARNERS)} | rows).items():
        print(f"{name:9}" + "".join(f"{cell:15}" for cell in cells).rstrip())
    print()


if __name__ == "__main__":
    try:
        main()
    except PrequentError as error:
        sys.exit(str(error))
