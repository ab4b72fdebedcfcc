"""Following the metrics topic from shortly before its end.

The worker's own client does the reading. Faust's transport sees committed records only if it may also run transactions,
needs a group, and takes none of librdkafka's properties.
"""

import math
import time
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from schemas.config import Config
from schemas.errors import PrequentError
from worker.kafka.clients import CONNECT_TIMEOUT_S, Clients
from worker.kafka.topics import partition_counts

REPLAY_OFFSETS, LEAST_REPLAY_OFFSETS = 40_000, 200
"""A start goes back this far over the whole topic, and at least that far in each of its partitions."""
_REFRESH_S, _RETRY_S = 10, 1


class Record(NamedTuple):
    value: bytes | None
    time_ms: int
    after_gap: bool = False
    """Earlier records of its partition were not read."""


class Batch(NamedTuple):
    records: list[Record]
    partitions: int
    """How many should be reporting."""
    problem: str | None
    """Why the figures may be out of date."""


class Tail:
    def __init__(self, config: Config) -> None:
        self._config, self._topic, self._clients = config, config.metrics_topic, Clients(config)
        self._followed: dict[int, int] = {}
        """Each partition's next offset."""
        self._behind: set[int] = set()
        self._gaps: set[int] = set()
        self._partitions, self._refresh_at = 0, -math.inf
        self._problem: str | None = None
        self._clients.metadata()
        self._consumer = self._clients.consumer()

    def poll(self) -> Batch:
        if self._clients.stranded:
            self._reconnect()
        if time.monotonic() >= self._refresh_at:
            self._refresh()
        records = []
        for message in self._consumer.consume(500, 0.2):
            if error := message.error():
                self._on_error(error, message.partition() or 0)
            else:
                records.append(self._record(message))
        catching_up = "Reading the history. The figures are not current yet." if self._behind else None
        return Batch(records, self._partitions, self._problem or catching_up)

    def close(self) -> None:
        self._consumer.close()

    def _reconnect(self) -> None:
        self._consumer.close()
        self._clients.renew()
        self._consumer = self._clients.consumer()
        self._read_from(self._followed)

    def _refresh(self) -> None:
        try:
            counts = partition_counts(self._clients)
            self._follow(counts.get(self._topic, 0))
        except (PrequentError, KafkaException):
            self._problem = "Kafka cannot be reached, so these figures may be old."
        else:
            self._partitions = counts.get(self._config.features.topic) or counts.get(self._topic, 0)
            self._problem = None
            if self._topic not in counts:
                self._problem = f'Waiting for the topic "{self._topic}": no worker has made it, or it may not be read.'
        self._refresh_at = time.monotonic() + (_RETRY_S if self._problem else _REFRESH_S)

    def _follow(self, partitions: int) -> None:
        starts = {}
        for number in range(partitions) - self._followed.keys():
            low, high = self._consumer.get_watermark_offsets(TopicPartition(self._topic, number), CONNECT_TIMEOUT_S)
            starts[number] = max(low, high - max(REPLAY_OFFSETS // partitions, LEAST_REPLAY_OFFSETS))
        self._read_from(starts)
        self._gaps |= {number for number, start in starts.items() if start}

    def _read_from(self, starts: dict[int, int]) -> None:
        if starts:
            self._consumer.incremental_assign([TopicPartition(self._topic, *start) for start in starts.items()])
        self._followed |= starts
        self._behind |= starts.keys()

    def _record(self, message: Message) -> Record:
        number, now_ms, stamp_ms = message.partition() or 0, time.time_ns() // 1_000_000, message.timestamp()[1]
        after_gap = number in self._gaps
        self._gaps.discard(number)
        if number in self._followed:
            self._followed[number] = (message.offset() or 0) + 1
        return Record(message.value(), stamp_ms if 0 < stamp_ms < now_ms else now_ms, after_gap)

    def _on_error(self, error: KafkaError, number: int) -> None:
        """The client gets over other errors by itself, and needs no group, so a refusal of that is no matter."""
        if error.code() == KafkaError._PARTITION_EOF:
            self._behind.discard(number)
        elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise PrequentError(f'Kafka refused to let the monitor read "{self._topic}". Allow it Read on that topic.')
        elif error.code() == KafkaError._AUTO_OFFSET_RESET and number in self._followed:
            self._consumer.incremental_unassign([TopicPartition(self._topic, number)])
            del self._followed[number]
            self._refresh_at = -math.inf
