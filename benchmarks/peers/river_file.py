"""River's progressive validation of a CSV file of numbers with a 0 or 1 `label`: `... river_file FILE`."""

import sys

from river import evaluate, metrics, stream

from benchmarks.peers.river_models import logistic


def main(path: str) -> None:
    first, _ = next(stream.iter_csv(path, target="label"))
    rows = stream.iter_csv(path, target="label", converters=dict.fromkeys(first, float) | {"label": "1".__eq__})
    print(evaluate.progressive_val_score(rows, logistic(), metrics.Accuracy()).get())


if __name__ == "__main__":
    main(sys.argv[1])
