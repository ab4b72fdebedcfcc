"""Millions of waiting rows: memory, disk, labels for old rows, restoring, and the pauses when a partition moves."""

import argparse
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable
from functools import partial

import msgspec
import numpy as np
from confluent_kafka import KafkaError, Message

from benchmarks.job import Child, Job, new_job
from deploy.local_kafka import any_kafka
from worker.cli import process

PARTITIONS = 4
_SETTINGS = 'join.timeout = "30d"\n'


class Writer:
    """Event i has 20 features, goes to partition i modulo the count, and is stamped at i / 4 ms."""

    def __init__(self, job: Job, total: int) -> None:
        self.events = self.records = 0
        self._job, self._start_ms = job, time.time_ns() // 1_000_000 - total // 4 - 60_000
        self._producer = job.clients.producer(_fail)
        names, values = [f"feature_{at}" for at in range(20)], np.random.default_rng(0).normal(size=(10_007, 20))
        self._features = [
            msgspec.Raw(msgspec.msgpack.encode(dict(zip(names, row, strict=True)))) for row in values.tolist()
        ]

    def write(self, count: int, labels_for: list[int] | None = None) -> None:
        """More events and, beside each, a label for one of these."""
        produce, encode, (events, labels) = (
            self._producer.produce,
            msgspec.msgpack.encode,
            self._job.config.input_topics,
        )
        for at in range(self.events, self.events + count):
            key, stamp = f"{at:036}", self._start_ms + at // 4
            value = encode({"id": key, "features": self._features[at % len(self._features)]})
            produce(events, value, key, at % self._job.partitions, timestamp=stamp)
            if labels_for:
                key = f"{(old := labels_for[at - self.events]):036}"
                produce(
                    labels, encode({"id": key, "label": old % 3 == 0}), key, old % self._job.partitions, timestamp=stamp
                )
            if at % 100_000 == 0:
                self._producer.flush()
        self._producer.flush()
        self.events, self.records = self.events + count, self.records + count + len(labels_for or ())


def _fail(error: KafkaError, _message: Message) -> None:
    sys.exit(error.str())


def waiting(job: Job, rows: int, labels: int, in_memory: bool) -> None:
    job.deploy(_SETTINGS + 'metrics.interval = "1s"\n' + "storage.memory_megabytes = 20_000" * in_memory)
    writer = Writer(job, rows + 2 * labels)
    writer.write(rows)
    child, reported = job.start(), job.reported()
    filling = child.until(lambda: job.committed() == writer.records)
    disk = sum(file.stat().st_size for file in job.directory.glob("disk/*/*"))
    print(f"{rows:,} rows {'in memory' if in_memory else 'under the default budget'}")
    print(f"  filled in {filling.wall_s:.1f} s, {filling.cpu_s:.1f} CPU-s")
    print(f"  peak {filling.peak_megabytes:,.0f} MB; disk {disk / 1e6:,.0f} MB")

    child.stop()
    child = _restore(job, "Kafka")
    if not in_memory:
        child.stop()
        child = _restore(job, "its disk")

    chosen = np.random.default_rng(1).choice(rows, (2, labels), replace=False).tolist()
    for olds, cached in zip(chosen, [True] if in_memory else [True, False], strict=False):
        _prepare_cache(job, cached)
        # Frozen, so that writing takes none of its time; for less than a session, so that it keeps its partitions.
        child.popen.send_signal(signal.SIGSTOP)
        writer.write(labels, olds)
        read_before = child.device_bytes()
        child.popen.send_signal(signal.SIGCONT)
        cost = child.until(lambda: job.committed() == writer.records)
        child.until(lambda: reported("predicted") == writer.events and not reported("lag"))
        print(
            f"  new events, each with a label for a random old row{'' if cached else ', out of the cache'}: "
            f"{labels / cost.cpu_s:,.0f} a CPU-second, {labels / cost.wall_s:,.0f} a second; "
            f"peak {cost.peak_megabytes:,.0f} MB; {(child.device_bytes() - read_before) / 1e6:,.0f} MB from the device"
        )
    print(f"  {reported('matched'):,} of {writer.records - writer.events:,} labels joined", flush=True)


def _prepare_cache(job: Job, cached: bool) -> None:
    """Put the worker's files into the operating system's cache, or out of it: the broker's compete for it here."""
    os.sync()
    # A page that was read only once may be dropped again within seconds.
    for path in list(job.directory.glob("disk/*/*")) * 3:
        with path.open("rb", buffering=0) as file:
            if not cached:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while cached and file.read(1 << 20):
                pass


def small_commits(job: Job, rows: int, per_commit: int) -> None:
    job.deploy(f"{_SETTINGS}batch_records = {per_commit}")
    Writer(job, rows).write(rows)
    child = job.start()
    child.until(lambda: job.committed() == rows)
    child.popen.kill()
    child.popen.wait()
    print(f"{rows:,} rows in commits of {per_commit}, after a crash")
    _restore(job, "Kafka")


def _restore(job: Job, source: str) -> Child:
    if source == "Kafka":
        shutil.rmtree(job.directory / "disk", ignore_errors=True)
    child = job.start()
    child.until(lambda: child.logged("assigned"))
    cost = child.until(lambda: len(child.logged("partition ready")) == job.partitions)
    rows, read = (sum(each[field] for each in child.logged("partition ready")) for field in ("rows", "bytes_read"))
    print(
        f"  restored from {source} in {cost.wall_s:.1f} s, {rows / cost.wall_s:,.0f} rows a second; "
        f"read {read / 1e6:,.0f} MB; peak {cost.peak_megabytes:,.0f} MB"
    )
    return child


def pauses(job: Job) -> None:
    """The longest wait between two predictions of one partition, under a steady 200 events a second."""
    job.deploy(_SETTINGS)
    writer, reader = Writer(job, 0), job.reader(job.config.predictions_topic)
    latest, longest = dict.fromkeys(range(job.partitions), time.monotonic()), 0.0

    def flows_since(moment: float) -> bool:
        nonlocal longest
        writer.write(10)
        for number in {message.partition() or 0 for message in reader.consume(10_000, 0) if not message.error()}:
            longest, latest[number] = max(longest, time.monotonic() - latest[number]), time.monotonic()
        return min(latest.values()) > moment

    stays = job.start()
    for how, ending in (("a clean stop", signal.SIGTERM), ("a crash", signal.SIGKILL)):
        leaves = job.start()
        stays.until(lambda leaves=leaves: flows_since(0) and leaves.logged("partition ready"))  # type: ignore[misc]
        stays.until(partial(flows_since, time.monotonic() + 1))
        longest = 0.0
        leaves.popen.send_signal(ending)
        stays.until(partial(flows_since, time.monotonic() + 1))
        print(f"after {how}, predictions paused for {longest:.2f} s, restore included", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[2_000_000, 20_000_000])
    parser.add_argument("--labels", type=int, default=500_000)
    parser.add_argument("--parts", nargs="*", default=["memory", "commits", "pauses"], help="beside the rows on disk")
    options = parser.parse_args()
    process.start("warning")
    parts: dict[str, Callable[[Job], None]] = {
        "memory": partial(waiting, rows=2_000_000, labels=options.labels, in_memory=True),
        "commits": partial(small_commits, rows=2_000_000, per_commit=200),
        "pauses": pauses,
    }
    on_disk: list[Callable[[Job], None]] = [
        partial(waiting, rows=rows, labels=options.labels, in_memory=False) for rows in options.rows
    ]
    with any_kafka() as address:
        for part in [parts[name] for name in options.parts] + on_disk:
            with new_job(address, PARTITIONS) as job:
                part(job)


if __name__ == "__main__":
    main()
