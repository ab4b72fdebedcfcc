"""How long the program takes to start, with and without its kernel cache, and what an idle worker costs."""

import argparse
import tempfile
import time

from benchmarks import inputs
from benchmarks.contestants import CONTESTANTS, PREQUENT
from benchmarks.figures import Figures, spread
from benchmarks.job import PATIENCE_S, Child, Job, new_job, whole_process
from benchmarks.learners.streams import gaussian
from deploy.local_kafka import any_kafka
from worker.cli import process

EVENTS = 20_000
SETTLE_S = 6
"""Longer than the metrics interval, so that the last report is out."""


def started(job: Job, name: str, **environment: str) -> Child:
    job.deploy('join.timeout = "1d"', CONTESTANTS[name].learner)
    return job.start(CONTESTANTS[name], **environment)


def idle_share(job: Job, name: str, seconds: float) -> float:
    """Of a worker that has its partitions, trained models and waiting rows."""
    child = started(job, name)
    child.until(lambda: job.labelled() == EVENTS, PATIENCE_S)
    time.sleep(SETTLE_S)
    before = child.cpu_s()
    time.sleep(seconds)
    return (child.cpu_s() - before) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.startup", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=["linear", "default"], default=["linear", "default"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--idle", type=float, default=20, help="seconds")
    parser.add_argument("--cold", action=argparse.BooleanOptionalAction, default=True, help="also a first-ever start")
    options = parser.parse_args()
    process.start("warning")
    figures, rounds = Figures("", "median (least to greatest)"), range(options.rounds)
    figures.row("`--help`, s", spread([whole_process([*PREQUENT, "--help"])[1] for _ in rounds], ".2f"))
    with any_kafka() as address, new_job(address, partitions=4) as job:
        job.fill(inputs.timeline(gaussian(EVENTS)), EVENTS)
        for name in options.only:
            # This comes first, since it also fills the cache.
            figures.row(f"{name}: idle CPU", f"{idle_share(job, name, options.idle):.2%}")
            figures.row(f"{name}: warm start, s", spread([started(job, name).starting.wall_s for _ in rounds], ".2f"))
            if options.cold:
                with tempfile.TemporaryDirectory() as empty:
                    child = started(job, name, PREQUENT_CACHE_DIR=empty)
                    job.retire()
                notice = "says" if "compiling" in child.log.read_text() else "does not say"
                figures.row(f"{name}: first start, s", f"{child.starting.wall_s:.1f}, and {notice} that it compiles")


if __name__ == "__main__":
    main()
