"""Running the feeder and the production worker against librdkafka's embedded broker."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from confluent_kafka import Producer
from msgspec.structs import replace

from schemas.config import Config
from schemas.outputs import Report
from worker.kafka.clients import CONNECT_TIMEOUT_S, Clients
from worker.kafka.runtime import work
from worker.kafka.topics import partition_counts
from worker.monitor.app import Monitor
from worker.replay.feed import feed
from worker.replay.timeline import Timeline

_SHOW_EVERY_S = 0.5


@contextmanager
def embedded_broker(config: Config) -> Iterator[Config]:
    """The configuration, pointed at a broker that has its topics."""
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    for topic in (*config.input_topics, *config.output_topics):
        broker = next(iter(host.list_topics(topic, CONNECT_TIMEOUT_S).brokers.values()))  # Asking creates the topic.
    yield replace(config, kafka={"bootstrap.servers": f"{broker.host}:{broker.port}"})


def perform(
    config: Config, monitor: Monitor, timeline: Timeline, rate: float, duration_s: float | None, stop: threading.Event
) -> Iterator[Report]:
    """Yield the monitor's sum as it changes, until the time is up, the rows run out or `stop` is set."""
    clients, worker_stop = Clients(config), threading.Event()
    partitions = partition_counts(clients)[config.features.topic]
    with ThreadPoolExecutor(1) as pool:
        worker = pool.submit(work, config, clients, worker_stop)

        def going() -> bool:
            return not (worker.done() or stop.is_set())

        try:
            while going() and sum(each.state != "never" for each in monitor.summary().partitions) < partitions:
                stop.wait(0.1)
            started = shown_at = time.monotonic()
            sent = (0, 0)
            # The embedded broker has no retention by age, so the stream may begin long ago and never reach the future.
            for sent in feed(timeline, config, clients, partitions, 1, rate):  # noqa: B007
                if time.monotonic() - shown_at >= _SHOW_EVERY_S and (total := monitor.summary().total):
                    shown_at = time.monotonic()
                    yield total
                if not going() or time.monotonic() - started > (duration_s or float("inf")):
                    break
            while (total := monitor.summary().total) and going() and _records_read(total) < sum(sent):
                stop.wait(0.1)
            if total:
                yield total
        finally:
            worker_stop.set()
            worker.result()


def _records_read(report: Report) -> int:
    dropped = ("bad_events", "bad_labels", "duplicate_events", "duplicate_labels", "replaced_labels", "corrections")
    labels = ("matched", "waiting_labels", "unmatched_labels")
    return report.predicted + sum(report.join[name] for name in (*dropped, *labels))
