"""The time from producing an event to a `read_committed` reader seeing its prediction, under a steady load."""

import argparse
import math
import time
from contextlib import closing
from operator import itemgetter
from typing import Any

import numpy as np
from confluent_kafka import Producer

from benchmarks import inputs
from benchmarks.contestants import CONTESTANTS, add_choice
from benchmarks.figures import Figures, spread
from benchmarks.job import PATIENCE_S, Child, Job, new_job
from benchmarks.learners.streams import gaussian
from deploy.local_kafka import any_kafka
from learners.compiled import Array
from worker.cli import process
from worker.replay.records import slices

CHOSEN = ["linear", "default", "river", "wabbit", "quix-100ms", "quix-25ms", "faust", "client"]
"""Quix stops working while it commits, so which interval serves it best depends on the machine."""
RATE = 5000
WARM_UP_S, DRAIN_S, TICK_S = 2, 3, 0.001
BROKER_WARM_UP_S = 60
"""Until then, Java is still compiling the broker's code for small requests and transactions."""
PROBES = 200
"""The load begins once these first events have their predictions."""


class Load:
    """One thread produces records that are already encoded, and reads only the keys of the predictions."""

    def __init__(self, job: Job, events: int) -> None:
        self._records: list[tuple[int, str, Any, Any, Any]] = []
        for part in slices(inputs.timeline(gaussian(events)), job.config, job.partitions, events):
            for topic, sent in zip(job.config.input_topics, (part.events, part.labels), strict=True):
                columns = (
                    sent.times.tolist(),
                    [topic] * len(sent.keys),
                    sent.values.to_pylist(),
                    sent.keys.to_pylist(),
                )
                self._records += zip(*columns, sent.partitions.tolist(), strict=True)
        self._records.sort(key=itemgetter(0), reverse=True)
        self._unseen = {key: row for row, topic, _, key, _ in self._records if topic == job.config.features.topic}
        self._seen_at = np.full(events, math.inf)
        unbounded = {"queue.buffering.max.messages": 0, "delivery.report.only.error": True}
        self._producer = Producer(job.config.kafka_properties | unbounded)
        self._reader = job.reader(job.config.predictions_topic)

    def probe(self, child: Child) -> None:
        def answered() -> bool:
            self._read()
            return bool(np.isfinite(self._seen_at[:PROBES]).all())

        self._send_before(PROBES)
        child.until(answered, PATIENCE_S)

    def play(self, rate: int) -> Array:
        """Each event's seconds from when it was due, so a late generator hides nothing. Infinite if never seen."""
        due_at = time.monotonic() + (np.arange(len(self._seen_at)) - PROBES) / rate
        while self._unseen and (now := time.monotonic()) < due_at[-1] + DRAIN_S:
            self._send_before(PROBES + (now - due_at[PROBES]) * rate)
            self._read()
        return np.asarray(self._seen_at - due_at)[PROBES:]

    def close(self) -> None:
        self._producer.flush()
        self._reader.close()

    def _send_before(self, row: float) -> None:
        while self._records and self._records[-1][0] < row:
            self._producer.produce(*self._records.pop()[1:])

    def _read(self) -> None:
        batch, now = self._reader.consume(10_000, TICK_S), time.monotonic()
        for message in batch:
            if (row := self._unseen.pop(message.key(), None)) is not None:
                self._seen_at[row] = now


def compare(address: str, names: list[str], partitions: int, seconds: float, rate: int = RATE) -> None:
    percentiles = ("median in ms (thirds)", "99th percentile in ms (thirds)")
    figures = Figures(f"at {rate:,} events a second", *percentiles, "longest", "snapshots", "worker CPU", "load CPU")
    _measure(address, "linear", partitions, BROKER_WARM_UP_S, rate)
    for name in names:
        figures.row(name, *_measure(address, name, partitions, seconds, rate))


def _measure(address: str, name: str, partitions: int, seconds: float, rate: int) -> list[str]:
    contestant = CONTESTANTS[name]
    with new_job(address, partitions, contestant.wire) as job:
        job.deploy(learner=contestant.learner)
        with closing(Load(job, PROBES + int((WARM_UP_S + seconds) * rate))) as load:
            load.probe(child := job.start(contestant, BENCHMARK_LIVE="1"))
            since_ms = (time.time() + WARM_UP_S) * 1000
            before = np.array([child.cpu_s(), time.process_time(), time.monotonic()])
            delays_ms = 1000 * load.play(rate)[WARM_UP_S * rate :]
            worker_s, load_s, wall_s = np.array([child.cpu_s(), time.process_time(), time.monotonic()]) - before
        snapshots = "" if contestant.peer else str(_snapshots(job, since_ms, since_ms + 1000 * seconds))
    shares = (f"{cpu_s / wall_s:.0%}" for cpu_s in (worker_s, load_s))
    return [_percentile(delays_ms, 50), _percentile(delays_ms, 99), f"{delays_ms.max():,.0f}", snapshots, *shares]


def _percentile(delays_ms: Array, level: int) -> str:
    whole, *thirds = (
        float(np.percentile(part, level, method="higher")) for part in (delays_ms, *np.array_split(delays_ms, 3))
    )
    return spread(thirds, ",.1f", whole)


def _snapshots(job: Job, since_ms: float, until_ms: float) -> int:
    count, ended = 0, set[int | None]()
    with closing(job.reader(job.config.state_topic)) as reader:
        while len(ended) < job.partitions:
            for message in reader.consume(1000, 0.05):
                if message.error():
                    ended.add(message.partition())
                elif (key := message.key() or b"").startswith(b"snapshot/") and key.endswith(b"/0") and message.value():
                    count += since_ms < message.timestamp()[1] < until_ms
    return count


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.latency", description=__doc__)
    add_choice(parser, CHOSEN)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--rate", type=int, default=RATE, help="events a second")
    options = parser.parse_args()
    process.start("warning")
    with any_kafka() as address:
        compare(address, options.only, options.partitions, options.seconds, options.rate)


if __name__ == "__main__":
    main()
