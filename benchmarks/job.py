"""Preloaded topics, and one process measured while it works through them."""

import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, ConsumerGroupTopicPartitions, TopicPartition

from schemas.config import Config, load_config
from worker.kafka.clients import Clients
from worker.kafka.topics import create_topics, prepare_topics
from worker.replay.feed import feed
from worker.replay.timeline import Timeline
from worker.tables import Block

COMMANDS = {
    "prequent": [sys.executable, "-m", "worker", "run"],
    "river": [sys.executable, "-m", "benchmarks.peers", "river"],
    "client": [sys.executable, "-m", "benchmarks.peers", "client"],
}


class Workload(NamedTuple):
    events: int
    features: int
    partitions: int
    format: str
    delay: int


class Cost(NamedTuple):
    start_cpu_s: float
    """Until the process was about to join the group."""
    cpu_s: float
    """From then until the group's offsets had reached the end, in all threads."""
    wall_s: float
    peak_megabytes: float


def generated(events: int, features: int) -> Iterator[Block]:
    """Gaussian features, a noisy linear rule, and ids as long as UUIDs."""
    random = np.random.default_rng(0)
    weights, names = random.normal(size=features), [f"feature_{at}" for at in range(features)]
    for start in range(0, events, 10_000):
        values = random.normal(size=(min(10_000, events - start), features))
        labels = values @ weights + random.normal(size=len(values)) > 0
        ids = [str(uuid.UUID(bytes=random.bytes(16))) for _ in values]
        yield Block([dict(zip(names, row, strict=True)) for row in values.tolist()], labels.tolist(), ids, None, None)


class Job:
    def __init__(self, address: str, directory: Path, workload: Workload) -> None:
        self._address, self._path, self._workload = address, directory / "benchmark.toml", workload
        self._prefix = f"benchmark-{uuid.uuid4().hex[:8]}"
        config = self._configure()
        self._clients = Clients(config)
        create_topics(config, self._clients, config.input_topics, workload.partitions)
        timeline = Timeline(partial(generated, workload.events, workload.features), False, str(workload.delay))
        start_ms = time.time_ns() // 1_000_000 - workload.events - workload.delay
        *_, sent = feed(timeline, config, self._clients, workload.partitions, start_ms, None)
        self._records, self._inputs = sum(sent), list(config.input_topics)

    def measure(self, name: str) -> Cost:
        config = self._configure()
        prepare_topics(config, self._clients)
        with subprocess.Popen([*COMMANDS[name], str(self._path)], stderr=subprocess.PIPE, text=True) as child:
            try:
                cost = self._watch(child, config)
                if (published := self._count_predictions(config)) != self._workload.events:
                    sys.exit(f"{name} published {published:,} predictions for {self._workload.events:,} events")
            finally:
                child.kill()
        self._delete(list(config.output_topics))
        return cost

    def close(self) -> None:
        self._delete(self._inputs)

    def _watch(self, child: "subprocess.Popen[str]", config: Config) -> Cost:
        process, peak = psutil.Process(child.pid), 0
        next(line for line in child.stderr or () if "joining" in line)
        start_cpu, started = sum(process.cpu_times()[:2]), time.monotonic()
        while self._committed(config) < self._records:
            if child.poll() is not None:
                sys.exit(child.communicate()[1])
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        return Cost(start_cpu, sum(process.cpu_times()[:2]) - start_cpu, time.monotonic() - started, peak / 1e6)

    def _committed(self, config: Config) -> int:
        found = self._clients.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(config.name)])
        return sum(max(each.offset, 0) for each in found[config.name].result().topic_partitions)

    def _count_predictions(self, config: Config) -> int:
        consumer = Consumer(
            {"bootstrap.servers": self._address, "group.id": self._prefix, "fetch.queue.backoff.ms": 10}
        )
        numbers, count = range(self._workload.partitions), 0
        consumer.assign([TopicPartition(config.predictions_topic, number, OFFSET_BEGINNING) for number in numbers])
        while batch := consumer.consume(100_000, 1):
            count += len(batch)
        consumer.close()
        return count

    def _configure(self) -> Config:
        """A new deployment on the same inputs."""
        self._path.write_text(f"""
            name = "{self._prefix}-{uuid.uuid4().hex[:8]}"
            task = "binary"
            kafka."bootstrap.servers" = "{self._address}"
            features = {{ topic = "{self._prefix}-events", format = "{self._workload.format}" }}
            labels = {{ topic = "{self._prefix}-labels", format = "{self._workload.format}" }}
            join.timeout = "{2 * self._workload.delay + 60_000}ms"
            models.main.learner = "linear"
        """)
        return load_config(self._path)

    def _delete(self, topics: list[str]) -> None:
        for future in self._clients.admin.delete_topics(topics).values():
            future.result()
