"""One transaction for predictions, dead letters, metrics, state and input offsets (rule 8)."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import msgspec
import structlog
from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from schemas.config import Config
from schemas.outputs import DeadLetter, Notice, Report
from schemas.registry.writing import prediction_encoder, prediction_prefix
from worker.engine.predictions import Predictions
from worker.kafka.clients import Clients, stop_if_refused
from worker.state.journal import StateRecord

DEAD_LETTER_BYTES = 900_000
"""A larger original is left out of its dead letter, whose headers say where to find it."""

_DEAD_LETTER_HEADERS = ("reason", "detail", "topic", "partition", "offset")
_log = structlog.get_logger()


@dataclass
class Writes:
    """One partition's share of a transaction."""

    partition: int
    state: list[StateRecord] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list)
    bundles: list[tuple[int, bytes]] = field(default_factory=list)
    dead_letters: list[DeadLetter] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    offsets: list[TopicPartition] = field(default_factory=list)


class Transactions:
    def __init__(self, config: Config, clients: Clients, partition_counts: dict[str, int]) -> None:
        self._config, self._clients, self._counts = config, clients, partition_counts
        self._producer = clients.transactional_producer()
        self._prefix, self._encode = prediction_prefix(config), prediction_encoder(config)
        self._ready = False

    def prepare(self) -> bool:
        """Get ready to commit, which also settles a transaction that failed. False if that needs another try."""
        self._producer.poll(0)
        if not self._ready and self._prefix.done():
            self._prefix.result()  # Raises if the registry has refused the predictions' schema.
            try:
                self._producer.init_transactions(1.0)
                self._ready = True
            except KafkaException as error:
                stop_if_refused(error.args[0], "transactions", writing=True)
                if not error.args[0].retriable():
                    self._replace_producer(error)
        return self._ready

    def commit(self, writes: Sequence[Writes], group_metadata: object) -> bool:
        """False if it failed or may have: then only the state topic can tell where these partitions stand."""
        producer = self._producer
        try:
            producer.begin_transaction()
            for share in writes:
                self._produce(producer, share)
            # Offsets go into every transaction, moved or not: only they make the group fence a former owner.
            self._send_offsets([each for share in writes for each in share.offsets], group_metadata)
            # A stranded producer would wait for ever. The time-out is safe because that producer is not used again.
            producer.commit_transaction(self._clients.transaction_timeout_ms / 1000)
        except KafkaException as error:
            stop_if_refused(error.args[0], "a transaction", writing=True)
            self._replace_producer(error)
        return self._ready

    def _send_offsets(self, offsets: list[TopicPartition], group_metadata: object) -> None:
        """After a cut connection librdkafka can stay in this call for ever, whatever time-out it is given."""
        producer, sent = self._producer, Future[None]()

        def send() -> None:
            try:
                producer.send_offsets_to_transaction(offsets, group_metadata)
                sent.set_result(None)
            except Exception as error:
                sent.set_exception(error)

        threading.Thread(target=send, daemon=True).start()
        if not wait([sent], self._clients.transaction_timeout_ms / 1000).done:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the group's coordinator did not take the offsets"))
        sent.result()

    def _replace_producer(self, error: KafkaException) -> None:
        _log.warning("transaction failed", error=error.args[0].str())
        self._producer.purge(blocking=False)
        self._producer, self._ready = self._clients.transactional_producer(), False

    def _produce(self, producer: Producer, share: Writes) -> None:
        config = self._config
        for key, value in share.state:
            producer.produce(config.state_topic, value, key, share.partition)
        for target, bundle in share.bundles:
            producer.produce(config.rekeyed_topic, bundle, None, target)
        topic, prefix = config.predictions_topic, self._prefix.result()
        for made in share.predictions:
            values, numbers = map(self._encode, made.records()), (made.partitions % self._counts[topic]).tolist()
            values = map(prefix.__add__, values) if prefix else values
            # Faster than produce_batch, and it raises where that would drop a record.
            deque(map(producer.produce, repeat(topic), values, made.keys.to_pylist(), numbers), 0)
        for letter in share.dead_letters:
            headers: dict[str, Any] = {name: str(getattr(letter, name)) for name in _DEAD_LETTER_HEADERS}
            fits = len(letter.key or b"") + len(letter.value or b"") <= DEAD_LETTER_BYTES
            topic, original = config.dead_letters_topic, (letter.value, letter.key) if fits else (None, None)
            producer.produce(topic, *original, letter.partition % self._counts[topic], headers=headers)
        topic = config.metrics_topic
        keyed: list[tuple[str, Notice | Report]] = [(f"{each.model}/{each.event}", each) for each in share.notices]
        for name, record in keyed + [(each.model, each) for each in share.reports]:
            key = f"{record.partition}/{name}".encode()
            producer.produce(topic, msgspec.json.encode(record), key, share.partition % self._counts[topic])
