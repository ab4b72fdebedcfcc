"""Labelled events per worker CPU-second: Prequent beside a plain River loop and the Kafka client alone."""

import argparse
import statistics
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.job import COMMANDS, Cost, Job
from deploy.local_kafka import any_kafka
from worker.cli import process
from worker.replay.feed import feed
from worker.replay.timeline import Timeline
from worker.tables import Block


def generated(events: int, features: int) -> Iterator[Block]:
    """Gaussian features, a noisy linear rule, and UUIDs for ids."""
    random = np.random.default_rng(0)
    weights, names = random.normal(size=features), [f"feature_{at}" for at in range(features)]
    for start in range(0, events, 10_000):
        values = random.normal(size=(min(10_000, events - start), features))
        labels = values @ weights + random.normal(size=len(values)) > 0
        ids = [str(uuid.UUID(bytes=each.tobytes())) for each in random.integers(0, 256, (len(values), 16), np.uint8)]
        yield Block([dict(zip(names, row, strict=True)) for row in values.tolist()], labels.tolist(), ids, None, None)


def measure(job: Job, name: str, events: int) -> Cost:
    repartition = name == "repartition"
    # Behind a router the input offsets run ahead of the work, so progress is read from the metrics.
    job.deploy('join.timeout = "1m"\n' + 'join.repartition = true\nmetrics.interval = "250ms"' * repartition)
    child, reported = job.start("prequent" if repartition else name), job.reported()
    cost = child.until(lambda: reported("labelled") == events if repartition else job.committed() == 2 * events)
    with closing(job.reader(job.config.predictions_topic)) as reader:
        published, ended = 0, set()
        while len(ended) < job.partitions:
            batch = reader.consume(100_000, 0.1)
            published += sum(not message.error() for message in batch)
            ended |= {message.partition() for message in batch if message.error()}
        if published != events:
            sys.exit(f"{name} published {published:,} predictions for {events:,} events")
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--features", type=int, default=20)
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--format", choices=["msgpack", "json"], default="msgpack")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=[*COMMANDS, "repartition"], default=list(COMMANDS))
    options = parser.parse_args()
    process.start("warning")
    costs: dict[str, list[Cost]] = {name: [] for name in options.only}
    with (
        any_kafka() as address,
        tempfile.TemporaryDirectory() as directory,
        closing(Job(address, Path(directory), options.partitions, options.format)) as job,
    ):
        timeline = Timeline(partial(generated, options.events, options.features), False, delay="1000")
        start_ms = time.time_ns() // 1_000_000 - options.events - timeline.longest_wait_ms
        list(feed(timeline, job.config, job.clients, options.partitions, start_ms, None))
        for _ in range(options.rounds):
            for name, measured in costs.items():
                measured.append(measure(job, name, options.events))
    _print(options.events, costs)


def _print(events: int, costs: dict[str, list[Cost]]) -> None:
    print(f"{'':12}{'per CPU-second (range)':>32}{'per wall second':>18}{'peak memory':>14}")
    medians = {name: Cost(*map(statistics.median, zip(*measured, strict=True))) for name, measured in costs.items()}
    for name, median in medians.items():
        rates = [events / cost.cpu_s for cost in costs[name]]
        rate = f"{events / median.cpu_s:,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"
        print(f"{name:12}{rate:>32}{events / median.wall_s:>18,.0f}{median.peak_megabytes:>11,.0f} MB")
    if ours := medians.pop("prequent", None):
        for name, median in medians.items():
            print(f"prequent / {name}: {median.cpu_s / ours.cpu_s:.2f} per CPU-second")


if __name__ == "__main__":
    main()
