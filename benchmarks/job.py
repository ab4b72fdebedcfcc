"""A deployment on a real broker, and processes measured while they work through its topics."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, ConsumerGroupTopicPartitions, KafkaError, TopicPartition

from benchmarks.contestants import CONTESTANTS, Contestant
from deploy.local_registry import LocalRegistry
from learners.compiled import Array
from schemas.config import Config, load_config
from schemas.formats import REGISTRY_FORMATS
from schemas.settings import Table
from worker.kafka.clients import Clients
from worker.kafka.topics import create_topics, prepare_topics
from worker.replay.feed import feed
from worker.replay.timeline import Timeline

TIMEOUT = 'join.timeout = "1m"\n'
PATIENCE_S = 180


class Cost(NamedTuple):
    cpu_s: float
    """In all threads and child processes."""
    wall_s: float
    peak_megabytes: float


class Sample(NamedTuple):
    done: int
    cpu_s: float
    wall_s: float


class Child:
    """A process, from the moment at which it is about to join the group."""

    def __init__(self, command: list[str], log: Path, environment: Mapping[str, str]) -> None:
        with log.open("w") as file:
            self.popen = subprocess.Popen(command, stdout=file, stderr=file, env={**os.environ, **environment})
        self.log, self._process = log, psutil.Process(self.popen.pid)
        self.starting = self.until(lambda: "joining" in log.read_text())

    def cpu_s(self) -> float:
        return float(sum(sum(each.cpu_times()[:4]) for each in self._family()))

    def device_bytes(self) -> int:
        """Read so far, and not from the operating system's cache."""
        return int(self._process.io_counters().read_bytes)

    def until(self, condition: Callable[[], object], patience_s: float = math.inf) -> Cost:
        start_cpu, started, peak = self.cpu_s(), time.monotonic(), 0
        while True:
            if self.popen.poll() is not None or time.monotonic() - started > patience_s:
                sys.exit(f"{self.popen.args!r} stopped or is stuck. Its log:\n{self.log.read_text()}")
            peak = max(peak, sum(each.memory_info().rss for each in self._family()))
            if condition():
                return Cost(self.cpu_s() - start_cpu, time.monotonic() - started, peak / 1e6)
            time.sleep(0.05)

    def work(self, progress: Callable[[], int], total: int, budget_s: float) -> tuple[list[Sample], float]:
        """A sample now and at each advance, until the total or the budget's end, and the peak megabytes.

        The budget runs from the first advance.
        """
        samples, peak = [Sample(0, self.cpu_s(), time.monotonic())], 0.0

        def advanced() -> bool:
            if (done := progress()) <= samples[-1].done:
                return False
            samples.append(Sample(done, self.cpu_s(), time.monotonic()))
            return True

        while samples[-1].done < total and (len(samples) < 3 or samples[-1].wall_s - samples[1].wall_s < budget_s):
            peak = max(peak, self.until(advanced, PATIENCE_S).peak_megabytes)
        return samples, peak

    def logged(self, event: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.log.read_text().splitlines() if f'"event": "{event}"' in line]

    def stop(self) -> None:
        self.popen.terminate()
        self.popen.wait()

    def _family(self) -> list[Any]:
        return [self._process, *self._process.children(recursive=True)]


class Job:
    def __init__(self, address: str, directory: Path, partitions: int, wire: str, task: str, registry: Table) -> None:
        self.directory, self.partitions, self.path = directory, partitions, directory / "benchmark.toml"
        self._address, self._wire, self._task = address, wire, task
        self._registry = "".join(f'registry."{name}" = "{value}"\n' for name, value in registry.items())
        self._prefix = f"benchmark-{uuid.uuid4().hex[:8]}"
        self._children: list[Child] = []
        self.config = self._configure(TIMEOUT, "linear")
        self.clients = Clients(self.config)
        create_topics(self.config, self.clients, self.config.input_topics, partitions)

    def fill(self, timeline: Timeline, rows: int) -> None:
        start_ms = time.time_ns() // 1_000_000 - rows - timeline.longest_wait_ms
        list(feed(timeline, self.config, self.clients, self.partitions, start_ms, None))

    def deploy(self, settings: str = TIMEOUT, learner: str = "linear") -> None:
        """A new deployment on the same inputs, in place of the last one."""
        self.retire()
        self.config = self._configure(settings, learner)
        prepare_topics(self.config, self.clients)
        # `offsets` crashes in librdkafka (its issue 5040) unless the group's coordinator is ready, which this awaits.
        with closing(self.clients.consumer()) as consumer:
            consumer.committed([TopicPartition(self.config.features.topic, 0)], PATIENCE_S)

    def start(self, contestant: Contestant = CONTESTANTS["linear"], **environment: str) -> Child:
        log, environment["BENCHMARK_PARTITIONS"] = self.directory / f"{len(self._children)}.log", str(self.partitions)
        self._children.append(Child([*contestant.command(), str(self.path)], log, environment))
        return self._children[-1]

    def offsets(self) -> Array:
        """(2, partitions): how many events and how many labels the group is done with."""
        found = self.clients.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(self.config.name)])
        offsets = np.zeros((2, self.partitions), np.int64)
        for each in found[self.config.name].result().topic_partitions:
            if each.topic in self.config.input_topics:
                offsets[self.config.input_topics.index(each.topic), each.partition] = max(each.offset, 0)
        return offsets

    def committed(self) -> int:
        return int(self.offsets().sum())

    def labelled(self) -> int:
        """Events that are committed with their labels, where every event has one and labels keep the events' order."""
        return int(self.offsets().min(axis=0).sum())

    def reader(self, topic: str) -> Consumer:
        consumer = self.clients.consumer()
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(self.partitions)])
        return consumer

    def reported(self) -> Callable[[str], int]:
        """Gives the sum of a field of the partitions' latest reports, or of one of their join counters."""
        consumer, latest = self.reader(self.config.metrics_topic), {}

        def total(field: str) -> int:
            for message in consumer.consume(1000, 0):
                if not message.error() and (report := json.loads(message.value() or b""))["kind"] == "report":
                    latest[message.key()] = report | report["join"]
            return sum(report[field] for report in latest.values())

        return total

    def retire(self) -> None:
        """End the deployment's processes, and delete its topics, a peer's changelogs among them."""
        for child in self._children:
            child.popen.kill()
            child.popen.wait()
        self._delete([topic for topic in self.clients.metadata().topics if self.config.name in topic])

    def close(self) -> None:
        self.retire()
        self._delete(list(self.config.input_topics))

    def _configure(self, settings: str, learner: str) -> Config:
        self.path.write_text(f"""
            name = "{self._prefix}-{uuid.uuid4().hex[:8]}"
            task = "{self._task}"
            kafka."bootstrap.servers" = "{self._address}"
            features = {{ topic = "{self._prefix}-events", format = "{self._wire}" }}
            labels = {{ topic = "{self._prefix}-labels", format = "{self._wire}" }}
            storage.directory = "{self.directory.as_posix()}/disk"
            models.main.learner = "{learner}"
            {self._registry}
            {settings}
        """)
        return load_config(self.path)

    def _delete(self, topics: list[str]) -> None:
        for future in self.clients.admin.delete_topics(topics).values() if topics else ():
            # The broker's metadata may still list a topic that was deleted a moment ago.
            if (failure := future.exception()) and failure.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise failure


@contextmanager
def new_job(address: str, partitions: int, wire: str = "msgpack", task: str = "binary") -> Iterator[Job]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        registry = stack.enter_context(LocalRegistry()).settings if wire in REGISTRY_FORMATS else {}
        yield stack.enter_context(closing(Job(address, folder, partitions, wire, task, registry)))


def whole_process(command: list[str]) -> tuple[float, float, str]:
    """CPU seconds, wall seconds and standard output of a command that ends by itself."""
    start_cpu, started = sum(os.times()[2:4]), time.monotonic()
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        sys.exit(ended.stderr)
    return sum(os.times()[2:4]) - start_cpu, time.monotonic() - started, ended.stdout
