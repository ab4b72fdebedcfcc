"""A deployment on a real broker, and processes measured while they work through its topics."""

import json
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, ConsumerGroupTopicPartitions, TopicPartition

from schemas.config import Config, load_config
from worker.kafka.clients import Clients
from worker.kafka.topics import create_topics, prepare_topics

COMMANDS = {
    "prequent": [sys.executable, "-m", "worker", "run"],
    "river": [sys.executable, "-m", "benchmarks.peers", "river"],
    "client": [sys.executable, "-m", "benchmarks.peers", "client"],
}


class Cost(NamedTuple):
    cpu_s: float
    """In all threads."""
    wall_s: float
    peak_megabytes: float


class Child:
    """A process, from the moment at which it is about to join the group."""

    def __init__(self, command: list[str], log: Path) -> None:
        with log.open("w") as file:
            self.popen = subprocess.Popen(command, stderr=file)
        self._log, self._process = log, psutil.Process(self.popen.pid)
        self.until(lambda: "joining" in log.read_text())

    def until(self, condition: Callable[[], object]) -> Cost:
        start_cpu, started, peak = sum(self._process.cpu_times()[:2]), time.monotonic(), 0
        while True:
            if self.popen.poll() is not None:
                sys.exit(self._log.read_text())
            peak = max(peak, self._process.memory_info().rss)
            if condition():
                return Cost(sum(self._process.cpu_times()[:2]) - start_cpu, time.monotonic() - started, peak / 1e6)
            time.sleep(0.05)

    def logged(self, event: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._log.read_text().splitlines() if f'"event": "{event}"' in line]

    def stop(self) -> None:
        self.popen.terminate()
        self.popen.wait()


class Job:
    def __init__(self, address: str, directory: Path, partitions: int, wire: str = "msgpack") -> None:
        self.directory, self.partitions = directory, partitions
        self._address, self._wire, self._path = address, wire, directory / "benchmark.toml"
        self._prefix = f"benchmark-{uuid.uuid4().hex[:8]}"
        self._children: list[Child] = []
        self.config = self._configure('join.timeout = "1d"')
        self.clients = Clients(self.config)
        create_topics(self.config, self.clients, self.config.input_topics, partitions)

    def deploy(self, settings: str) -> None:
        """A new deployment on the same inputs, in place of the last one."""
        self._delete_outputs()
        self.config = self._configure(settings)
        prepare_topics(self.config, self.clients)

    def start(self, name: str = "prequent") -> Child:
        self._children.append(Child([*COMMANDS[name], str(self._path)], self.directory / f"{len(self._children)}.log"))
        return self._children[-1]

    def committed(self) -> int:
        """How many input records the group is done with."""
        found = self.clients.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(self.config.name)])
        offsets = found[self.config.name].result().topic_partitions
        return sum(max(each.offset, 0) for each in offsets if each.topic in self.config.input_topics)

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

    def close(self) -> None:
        self._delete_outputs()
        self._delete(list(self.config.input_topics))

    def _configure(self, settings: str) -> Config:
        self._path.write_text(f"""
            name = "{self._prefix}-{uuid.uuid4().hex[:8]}"
            task = "binary"
            kafka."bootstrap.servers" = "{self._address}"
            features = {{ topic = "{self._prefix}-events", format = "{self._wire}" }}
            labels = {{ topic = "{self._prefix}-labels", format = "{self._wire}" }}
            storage.directory = "{self.directory.as_posix()}/disk"
            models.main.learner = "linear"
            {settings}
        """)
        return load_config(self._path)

    def _delete_outputs(self) -> None:
        for child in self._children:
            child.popen.kill()
            child.popen.wait()
        self._delete([topic for topic in self.config.output_topics if topic in self.clients.metadata().topics])

    def _delete(self, topics: list[str]) -> None:
        for future in self.clients.admin.delete_topics(topics).values() if topics else ():
            future.result()
