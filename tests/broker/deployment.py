"""A deployment on a real broker, seen only from outside: its configuration file, its processes and its topics."""

import json
import signal
import subprocess
import time
import uuid

import msgpack
from confluent_kafka import OFFSET_BEGINNING, Consumer, IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from tests.program import COMMAND, PATIENCE_S, the_message, wait_until

HOUR_MS = 3_600_000


def now_ms():
    return time.time_ns() // 1_000_000


def an_hour_ago():
    return now_ms() - HOUR_MS


def decode(value):
    return json.loads(value) if value.startswith(b"{") else msgpack.unpackb(value)


def overlay(base, changes):
    return base | {
        key: overlay(base.get(key, {}), value) if isinstance(value, dict) else value for key, value in changes.items()
    }


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


class Process:
    def __init__(self, command, log, **options):
        self._log = log
        with log.open("w") as file:
            self.popen = subprocess.Popen(command, stderr=file, **options)

    @property
    def log(self):
        return self._log.read_text()

    def events(self, name):
        lines = [line for line in self.log.splitlines() if line.startswith("{") and line.endswith("}")]
        return [entry for entry in map(json.loads, lines) if entry["event"] == name]

    @property
    def partitions(self):
        """Those that it was last assigned."""
        return assigned[-1]["partitions"] if (assigned := self.events("assigned")) else []

    def stop(self):
        self.popen.terminate()
        assert self.popen.wait(PATIENCE_S) == 0, self.log

    def kill(self):
        self.popen.send_signal(signal.SIGKILL)
        self.popen.wait()

    def failure(self):
        return the_message(self.popen.wait(PATIENCE_S), self.log)


class Deployment:
    def __init__(self, address, name, directory, partitions, settings):
        self.address, self.name, self.directory, self.partitions = address, name, directory, partitions
        self.admin = AdminClient({"bootstrap.servers": address, "log_level": 0})
        self.workers, self._readers = [], {}
        self.path = directory / f"{name}.toml"
        self.settings = {
            "name": name,
            "task": "binary",
            "kafka": {"bootstrap.servers": address, "session.timeout.ms": 6000, "transaction.timeout.ms": 5000},
            "features": {"topic": f"{name}-events"},
            "labels": {"topic": f"{name}-labels"},
            "join": {"timeout": "1d"},
            "metrics": {"interval": "200ms"},
            "models": {"main": {"learner": "linear"}},
            "storage": {"directory": str(directory / "disk")},
        }
        if "models" in settings:
            del self.settings["models"]
        self.configure(**settings)
        self.events_topic, self.labels_topic = (self.settings[side]["topic"] for side in ("features", "labels"))
        if partitions:
            for topic in {self.events_topic, self.labels_topic} - self.topics().keys():
                self.create(topic, partitions)

    @property
    def inputs(self):
        """The settings with which another deployment reads the same topics."""
        return {side: self.settings[side] for side in ("features", "labels")} | {"partitions": self.partitions}

    def configure(self, **changes):
        self.settings = overlay(self.settings, changes)
        self.path.write_text("".join(f"{key} = {toml(value)}\n" for key, value in self.settings.items()))

    def topics(self):
        return {name: len(topic.partitions) for name, topic in self.admin.list_topics(timeout=30).topics.items()}

    def create(self, topic, partitions, **config):
        config = {key.replace("_", "."): str(value) for key, value in config.items()}
        self.admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
        wait_until(lambda: self.topics().get(topic) == partitions)

    def send(self, topic, records, encode=msgpack.packb):
        """Records are (key, value, timestamp), and go where Java's partitioner would put them."""
        producer = Producer(
            {"bootstrap.servers": self.address, "partitioner": "murmur2_random", "enable.idempotence": True}
        )
        failures = []
        for at, (key, value, timestamp) in enumerate(records):
            raw = value if value is None or isinstance(value, bytes) else encode(value)
            producer.produce(topic, raw, str(key), timestamp=timestamp, on_delivery=lambda e, _: failures.append(e))
            if at % 50_000 == 49_999:
                producer.flush()
        producer.flush()
        assert not any(failures)

    def send_rows(self, rows, start_ms, delay_ms, first_id=0):
        """Row i is stamped start + i."""
        numbered = list(enumerate(rows, first_id))
        events = [(i, {"id": i, "features": {k: v for k, v in row.items() if k != "label"}}) for i, row in numbered]
        labels = [(i, {"id": i, "label": row["label"]}) for i, row in numbered if row["label"] is not None]
        self.send(self.events_topic, [(i, value, start_ms + i) for i, value in events])
        self.send(self.labels_topic, [(i, value, start_ms + i + delay_ms) for i, value in labels])

    def start(self, command=COMMAND, **options):
        log = self.directory / f"{self.name}-{len(self.workers)}.log"
        self.workers.append(Process([*command, "run", str(self.path)], log, **options))
        return self.workers[-1]

    def wait(self, condition):
        """Fails at once, with its log, if a worker ends by itself."""

        def check():
            for worker in self.workers:
                assert worker.popen.returncode is not None or worker.popen.poll() is None, worker.log
            return condition()

        return wait_until(check, lambda: "\n".join(worker.log for worker in self.workers))

    def read(self, suffix):
        """The committed records of an output topic so far."""
        topic = f"{self.name}.{suffix}"
        if topic not in self._readers:
            if not (partitions := self.topics().get(topic)):
                return []
            properties = {"bootstrap.servers": self.address, "group.id": str(uuid.uuid4()), "log_level": 0}
            properties |= {"enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 20}
            consumer = Consumer(properties | {"fetch.queue.backoff.ms": 10})
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(partitions)])
            self._readers[topic] = consumer, [], dict.fromkeys(range(partitions), 0)
        consumer, messages, positions = self._readers[topic]
        while batch := consumer.consume(100_000, 0):
            messages += [message for message in batch if not message.error()]
            positions |= {
                each.partition(): each.offset() for each in batch if each.error() and each.offset() is not None
            }
        return messages

    def forget(self, suffix):
        """The next read begins again at the start of the topic."""
        self._readers.pop(f"{self.name}.{suffix}")[0].close()

    def read_all(self, suffix):
        """Everything that the topic holds, once every transaction in it has ended."""
        topic = f"{self.name}.{suffix}"
        self.read(suffix)
        positions = self._readers[topic][2]
        wanted = {TopicPartition(topic, number): OffsetSpec.latest() for number in positions}
        futures = self.admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_UNCOMMITTED)
        ends = {place.partition: future.result().offset for place, future in futures.items()}
        self.wait(lambda: (self.read(suffix), all(positions[number] >= end for number, end in ends.items()))[1])
        return self.read(suffix)

    def predictions(self):
        """By id, of which each must have exactly one."""
        values = [decode(message.value()) for message in self.read_all("predictions")]
        by_id = {value["id"]: value for value in values}
        assert len(by_id) == len(values), f"{len(values) - len(by_id)} predictions were published twice"
        return by_id

    def dead_letters(self):
        return [
            {name: value.decode() for name, value in message.headers()}
            | {"key": message.key(), "value": message.value()}
            for message in self.read_all("dead-letters")
        ]

    def reports(self, model="main"):
        """The latest of each partition."""
        latest = {each.key(): each for each in self.read("metrics") if each.value().startswith(b'{"kind":"report"')}
        reports = [json.loads(message.value()) for message in latest.values()]
        return sorted((each for each in reports if each["model"] == model), key=lambda each: each["partition"])

    def total(self, field):
        return sum(report[field] if field in report else report["join"][field] for report in self.reports())

    def wait_for(self, **totals):
        self.wait(lambda: all(self.total(field) >= wanted for field, wanted in totals.items()))

    def run_until(self, workers=1, **totals):
        running = [self.start() for _ in range(workers)]
        self.wait_for(**totals)
        for worker in running:
            worker.stop()
        return self.predictions()

    def close(self):
        for worker in self.workers:
            worker.kill()
        for consumer, *_ in self._readers.values():
            consumer.close()
