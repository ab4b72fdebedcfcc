"""Labelled events per worker CPU-second: Prequent beside a plain River loop and the Kafka client alone."""

import argparse
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

import structlog

from benchmarks.job import COMMANDS, Cost, Job, Workload
from deploy.local_kafka import any_kafka


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--features", type=int, default=20)
    parser.add_argument("--partitions", type=int, default=4)
    parser.add_argument("--format", choices=["msgpack", "json"], default="msgpack")
    parser.add_argument("--delay", type=int, default=1000, help="rows between an event and its label")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=list(COMMANDS), default=list(COMMANDS))
    arguments = parser.parse_args()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    workload = Workload(*(getattr(arguments, field) for field in Workload._fields))
    costs: dict[str, list[Cost]] = {name: [] for name in arguments.only}
    print(workload, flush=True)
    with (
        any_kafka() as address,
        tempfile.TemporaryDirectory() as directory,
        closing(Job(address, Path(directory), workload)) as job,
    ):
        for _ in range(arguments.rounds):
            for name, measured in costs.items():
                measured.append(job.measure(name))
    _print(workload.events, costs)


def _print(events: int, costs: dict[str, list[Cost]]) -> None:
    print(f"{'':10}{'per CPU-second (range)':>34}{'per wall second':>18}{'start-up CPU':>14}{'peak memory':>14}")
    medians = {name: Cost(*map(statistics.median, zip(*measured, strict=True))) for name, measured in costs.items()}
    for name, median in medians.items():
        rates = [events / cost.cpu_s for cost in costs[name]]
        rate = f"{events / median.cpu_s:,.0f} ({min(rates):,.0f} to {max(rates):,.0f})"
        rest = f"{events / median.wall_s:>18,.0f}{median.start_cpu_s:>12.1f} s{median.peak_megabytes:>11,.0f} MB"
        print(f"{name:10}{rate:>34}{rest}")
    if ours := medians.pop("prequent", None):
        for name, median in medians.items():
            print(f"prequent / {name}: {median.cpu_s / ours.cpu_s:.2f} per CPU-second")


if __name__ == "__main__":
    main()
