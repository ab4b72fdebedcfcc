"""`prequent backtest` with `linear` beside River's progressive validation of the same file, as whole processes."""

import argparse
import json
from collections.abc import Callable

from benchmarks.contestants import PREQUENT, Contestant
from benchmarks.figures import Figures, spread
from benchmarks.job import whole_process


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.backtest", description=__doc__)
    parser.add_argument("file", help="a CSV file of numbers, plain or gzipped, whose column `label` holds 0 and 1")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    ours = [*PREQUENT, "backtest", options.file, "--learner", "linear", "--json"]
    river = [*Contestant("river_file").command(), options.file]
    whole_process(ours)  # Fills the kernel cache, and brings the file into memory for both.
    rounds = [(whole_process(ours), whole_process(river)) for _ in range(options.rounds)]
    readers: dict[str, Callable[[str], float]] = {"linear": _accuracy, "river": float}
    figures = Figures("", "seconds on the wall", "seconds of the CPU", "accuracy")
    for (name, accuracy), runs in zip(readers.items(), zip(*rounds, strict=True), strict=True):
        cpu_s, wall_s, outputs = zip(*runs, strict=True)
        figures.row(name, spread(wall_s, ".2f"), spread(cpu_s, ".2f"), f"{accuracy(outputs[0]):.3%}")
    cpu_ratios, wall_ratios = zip(*((peer[0] / own[0], peer[1] / own[1]) for own, peer in rounds), strict=True)
    figures.row("river / linear", spread(wall_ratios, ".2f"), spread(cpu_ratios, ".2f"), "")


def _accuracy(report: str) -> float:
    return float(json.loads(report)["models"][0]["total"]["accuracy"])


if __name__ == "__main__":
    main()
