"""Writing a timeline to the two input topics."""

import time
from collections.abc import Iterator

from confluent_kafka import KafkaError, KafkaException, Message

from schemas.config import Config
from schemas.errors import PrequentError
from worker.kafka.clients import Clients
from worker.replay.records import slices
from worker.replay.timeline import Timeline
from worker.tables.rows import BLOCK_ROWS

SLICES_PER_SECOND = 50


def feed(
    timeline: Timeline, config: Config, clients: Clients, partitions: int, start_ms: int, rate: float | None
) -> Iterator[tuple[int, int]]:
    """Yield how many events and labels have been delivered so far. `rate` is in events a second."""
    failures: list[KafkaError] = []

    def on_failure(error: KafkaError, _message: Message) -> None:
        failures.append(error)

    producer, started, events, labels = clients.producer(on_failure), time.monotonic(), 0, 0
    most_rows = min(max(int(rate / SLICES_PER_SECOND), 1), BLOCK_ROWS) if rate else BLOCK_ROWS
    for part in slices(timeline, config, partitions, most_rows):
        if rate:
            time.sleep(max(started + events / rate - time.monotonic(), 0))
        for topic, sent in zip(config.input_topics, (part.events, part.labels), strict=True):
            numbers = sent.partitions.tolist(), (sent.times + start_ms).tolist()
            try:
                for value, key, partition, timestamp in zip(
                    sent.values.to_pylist(), sent.keys.to_pylist(), *numbers, strict=True
                ):
                    producer.produce(topic, value, key, partition, timestamp=timestamp)
            except KafkaException as error:
                failures.append(error.args[0])
        producer.flush()
        clients.admin.poll(0)
        if failures:
            raise PrequentError(f"Kafka did not take a record after the first {events:,} rows: {failures[0].str()}.")
        events, labels = events + len(part.events.keys), labels + len(part.labels.keys)
        yield events, labels
