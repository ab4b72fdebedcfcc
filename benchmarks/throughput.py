"""Prequent beside its peers on real Kafka: throughput, memory and accuracy on a backlog, and then latency."""

import argparse
import statistics
import sys
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

import msgspec

from benchmarks import inputs, latency
from benchmarks.contestants import CONTESTANTS, add_choice
from benchmarks.figures import Figures, spread
from benchmarks.job import PATIENCE_S, Child, Job, new_job
from benchmarks.learners.streams import gaussian
from deploy.local_kafka import any_kafka
from worker.cli import process

RATIOS = [("linear", peer) for peer in ("river", "wabbit", "quix", "faust", "client")]
RATIOS += [("linear-json", "linear"), ("default", "river-forest")]


class Result(NamedTuple):
    per_cpu_s: float
    per_wall_s: float
    peak_megabytes: float
    accuracy: float
    events: int


class _Prediction(msgspec.Struct, gc=False):
    prediction: bool | None


def measure(job: Job, name: str, truth: dict[bytes | None, Any], budget_s: float) -> Result:
    """From the first commit to the last, which leaves out everyone's start-up and group joining."""
    contestant = CONTESTANTS[name]
    job.deploy(learner=contestant.learner)
    child = job.start(contestant)
    (_, first, *later), peak = child.work(job.labelled, len(truth), budget_s)
    if not later:
        sys.exit(f"{name} did everything in its first commit. Give more --events.")
    events, cpu_s, wall_s = (end - start for start, end in zip(first, later[-1], strict=True))
    accuracy = _accuracy(job, child, truth, later[-1].done)
    job.retire()
    return Result(events / cpu_s, events / wall_s, peak, accuracy, later[-1].done)


def _accuracy(job: Job, child: Child, truth: dict[bytes | None, Any], events: int) -> float:
    """This fails unless as many events have a prediction as the contestant has committed."""
    decoder = msgspec.json.Decoder if job.config.features.format == "json" else msgspec.msgpack.Decoder
    decode, right = decoder(_Prediction).decode, dict[bytes | None, bool]()

    def complete() -> bool:
        while len(right) < events and (batch := reader.consume(10_000, 0.05)):
            for message in batch:
                if not message.error():
                    right[message.key()] = decode(message.value() or b"").prediction == truth[message.key()]
        return len(right) >= events

    with closing(job.reader(job.config.predictions_topic)) as reader:
        child.until(complete, PATIENCE_S)
    return sum(right.values()) / len(right)


def race(address: str, options: argparse.Namespace) -> dict[str, list[Result]]:
    stream, results = gaussian(options.events), {name: list[Result]() for name in options.only}
    truth: dict[bytes | None, Any] = {
        key.encode(): label
        for block in inputs.blocks(stream._replace(values=stream.values[:, :0]))
        for key, label in zip(block.ids or (), block.labels, strict=True)
    }
    with ExitStack() as stack:
        wires = {CONTESTANTS[name].wire for name in results}
        jobs = {wire: stack.enter_context(new_job(address, options.partitions, wire)) for wire in wires}
        for job in jobs.values():
            job.fill(inputs.timeline(stream), options.events)
        for number in range(1, options.rounds + 1):
            for name, measured in results.items():
                measured.append(measure(jobs[CONTESTANTS[name].wire], name, truth, options.budget))
                print(f"round {number}, {name}: {measured[-1].per_cpu_s:,.0f} a CPU-second", file=sys.stderr)
    return results


def show(results: dict[str, list[Result]]) -> None:
    rates = ("labelled events a CPU-second", "labelled events a wall second")
    figures = Figures("", *rates, "peak memory in MB", "accuracy in per cent", "events done")
    for name, measured in results.items():
        cpu, wall, peak, accuracy, events = zip(*measured, strict=True)
        scored = "" if name == "client" else spread([100 * each for each in accuracy], ".1f")
        figures.row(name, spread(cpu), spread(wall), spread(peak), scored, f"{statistics.median(events):,.0f}")
    if pairs := [pair for pair in RATIOS if results.keys() >= {*pair}]:
        figures = Figures("ratio", "by the CPU-second", "by the wall second")
        for ours, peer in pairs:
            rounds = list(zip(results[ours], results[peer], strict=True))
            cpu_ratios = [one.per_cpu_s / other.per_cpu_s for one, other in rounds]
            wall_ratios = [one.per_wall_s / other.per_wall_s for one, other in rounds]
            figures.row(f"{ours} / {peer}", spread(cpu_ratios, ".2f"), spread(wall_ratios, ".2f"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.throughput", description=__doc__)
    add_choice(parser, [name for name in CONTESTANTS if not name.startswith("quix-")])
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--budget", type=float, default=8, help="seconds of work for a contestant in a round")
    parser.add_argument("--latency", type=float, default=12, help="seconds of live load for each; 0 for none")
    options = parser.parse_args()
    process.start("warning")
    for name in options.only:
        CONTESTANTS[name].command()  # An environment that cannot be installed should fail now.
    with any_kafka() as address:
        show(race(address, options))
        if options.latency:
            names = [name for name in latency.CHOSEN if {name, name.partition("-")[0]} & {*options.only}]
            latency.compare(address, names, options.partitions, options.latency)


if __name__ == "__main__":
    main()
