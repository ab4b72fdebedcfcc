"""How the learners, with their default settings, bear a long stream, classes in turn, and a million strings."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.learners import wabbit
from benchmarks.learners.streams import Stream, class_by_class, clicks, compiled_model, drifting, prepare, ratings
from learners.registry import LEARNERS
from learners.steps import MEMO_PREDICTION, MEMO_SCORE, PREDICT

CLASSES, EARLY_CLASSES = 10, 5


def main() -> None:
    parts = ["long", "forgetting", "clicks"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learners.endurance", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--learners", nargs="+", choices=sorted(LEARNERS), default=sorted(LEARNERS))
    parser.add_argument("--events", type=int, default=1_000_000, help="in the long stream")
    arguments = parser.parse_args()
    if "long" in arguments.parts:
        print(f"{arguments.events:,} noisy, drifting events, by tenths")
        for learner in arguments.learners:
            _long_stream(learner, arguments.events // 10)
    if "forgetting" in arguments.parts:
        _forgetting([name for name in arguments.learners if "multiclass" in LEARNERS[name].tasks])
    if "clicks" in arguments.parts:
        _clicks()


def _long_stream(learner: str, rows: int) -> None:
    generate = drifting if "binary" in LEARNERS[learner].tasks else ratings
    model, tenths = compiled_model({"learner": learner}, generate(0, 1).task), []
    for tenth in range(10):
        stream = generate(tenth * rows, rows)
        run, started = prepare(model, stream), time.process_time()
        memos = run()
        micros = 1e6 * (time.process_time() - started) / rows
        error = np.nanmean(np.abs(memos[:, MEMO_PREDICTION] - stream.labels))
        tenths.append((model.size_bytes / 1e6, psutil.Process().memory_info().rss / 1e6, micros, error))
    print(learner)
    titles = ("model, MB", "process, MB", "CPU µs an event", "error rate" if generate is drifting else "MAE")
    for title, figures in zip(titles, zip(*tenths, strict=True), strict=True):
        print(f"  {title:16}" + "".join(f"{figure:>9.4g}" for figure in figures), flush=True)


def _forgetting(learners: list[str]) -> None:
    few, many, test = (class_by_class(CLASSES, rows, seed) for seed, rows in enumerate((500, 5000, 400)))
    shuffled = few.take(np.random.default_rng(0).permutation(len(few.labels)))
    streams = {"500 shuffled": shuffled, "500 in turn": few, "5,000 in turn": many}
    print(f"Accuracy (%) on the first {EARLY_CLASSES} of {CLASSES} classes (on the others), by rows of each class")
    print(f"{'':14}" + "".join(f"{title:>16}" for title in streams))
    for learner in learners:
        cells = (_early_and_late(learner, stream, test) for stream in streams.values())
        print(f"{learner:14}" + "".join(f"{cell:>16}" for cell in cells), flush=True)


def _early_and_late(learner: str, stream: Stream, test: Stream) -> str:
    model = compiled_model({"learner": learner}, stream.task)
    prepare(model, stream)()
    hits, early = prepare(model, test, (PREDICT,))()[:, MEMO_PREDICTION] == test.labels, test.labels < EARLY_CLASSES
    return f"{100 * hits[early].mean():.1f} ({100 * hits[~early].mean():.1f})"


def _clicks() -> None:
    stream = clicks(1_500_000)
    print(f"Log loss on {len(stream.labels):,} clicks with {len(np.unique(stream.values)):,} distinct strings")
    with tempfile.TemporaryDirectory() as folder:
        native = wabbit.prepare(stream, Path(folder))
        for bits in (22, 18):
            model = compiled_model({"learner": "linear", "hash_bits": bits, "max_megabytes": 128}, stream.task)
            memos = prepare(model, stream)()
            scores = np.where(np.isnan(memos[:, MEMO_PREDICTION]), 0.5, memos[:, MEMO_SCORE])
            ours = -np.log(np.where(stream.labels, scores, 1 - scores)).mean()
            print(f"  {bits} bits: linear {ours:.4f}, Vowpal Wabbit {native('-b', str(bits)):.4f}", flush=True)


if __name__ == "__main__":
    main()
