"""Vowpal Wabbit's logistic regression, run natively: its own driver reads the file, with no Python for each example."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.learners.streams import Stream


def prepare(stream: Stream, folder: Path) -> Callable[..., float]:
    """Write the stream. The result runs over it with more options, and returns the predict-then-train log loss.

    The first run makes the cache file that later ones read, if they have no more bits.
    """
    columns = [f"{name}=%d" for name in stream.text_names] or [f"{at}:%.6g" for at in range(stream.values.shape[1])]
    data = folder / "stream.vw"
    np.savetxt(data, np.column_stack([2 * stream.labels - 1, stream.values]), fmt=f"%d | {' '.join(columns)}")

    def run(*options: str) -> float:
        workspace = Workspace(arg_list=["-d", str(data), "--cache", "--loss_function", "logistic", "--quiet", *options])
        examples, loss = workspace.get_weighted_examples(), workspace.get_sum_loss()
        workspace.finish()
        if examples != len(stream.labels):
            raise RuntimeError(f"Vowpal Wabbit read {examples:.0f} of {len(stream.labels)} examples.")
        return float(loss / examples)

    return run
