"""Running the feeder and the production worker against librdkafka's embedded broker."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from msgspec.structs import replace

from schemas.config import Config
from schemas.outputs import Report
from worker.engine.reports import add_reports
from worker.kafka.clients import CONNECT_TIMEOUT_S, Clients
from worker.kafka.runtime import Worker
from worker.kafka.topics import partition_counts
from worker.replay.feed import feed
from worker.replay.timeline import Timeline


def perform(
    config: Config, timeline: Timeline, rate: float, duration_s: float | None, stop: threading.Event
) -> Iterator[Report]:
    """Yield the sum of the metrics topic as it changes, until the time is up, the rows run out or `stop` is set."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    for topic in (*config.input_topics, *config.output_topics):
        broker = next(iter(host.list_topics(topic, CONNECT_TIMEOUT_S).brokers.values()))  # Asking creates the topic.
    config = replace(config, kafka={"bootstrap.servers": f"{broker.host}:{broker.port}"})
    clients, worker_stop = Clients(config), threading.Event()
    partitions = partition_counts(clients)[config.features.topic]
    scores = _Scores(clients.consumer(), config.metrics_topic, partitions)
    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(Worker(config, clients).run, worker_stop)
        try:
            while len(scores.latest) < partitions and not (worker.done() or stop.is_set()):
                scores.poll(0.1)
            started, sent = time.monotonic(), (0, 0)
            # The embedded broker has no retention by age, so the stream may begin long ago and never reach the future.
            for sent in feed(timeline, config, clients, partitions, 1, rate):  # noqa: B007
                if scores.poll(0):
                    yield scores.total()
                if worker.done() or stop.is_set() or time.monotonic() - started > (duration_s or float("inf")):
                    break
            while not (worker.done() or stop.is_set()) and _records_read(scores.total()) < sum(sent):
                scores.poll(0.1)
            if scores.latest:
                yield scores.total()
        finally:
            worker_stop.set()
            scores.close()
            worker.result()


def _records_read(report: Report) -> int:
    dropped = ("bad_events", "bad_labels", "duplicate_events", "duplicate_labels", "replaced_labels", "corrections")
    labels = ("matched", "waiting_labels", "unmatched_labels")
    return report.predicted + sum(report.join[name] for name in (*dropped, *labels))


class _Scores:
    """The latest report of each partition."""

    def __init__(self, consumer: Consumer, topic: str, partitions: int) -> None:
        self.latest: dict[int | None, Report] = {}
        self._consumer = consumer
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in range(partitions)])

    def poll(self, wait_s: float) -> bool:
        values = [message.value() for message in self._consumer.consume(1000, wait_s) if not message.error()]
        reports = [msgspec.json.decode(value, type=Report) for value in values if value]
        self.latest |= {report.partition: report for report in reports}
        return bool(reports)

    def total(self) -> Report:
        return add_reports(list(self.latest.values()))

    def close(self) -> None:
        self._consumer.close()
