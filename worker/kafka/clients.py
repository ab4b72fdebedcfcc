"""Kafka clients: the user's properties, between our defaults and the properties that the guarantees depend on."""

import logging
import math
import time
import uuid
from collections.abc import Callable
from typing import TypeVar

import msgspec
import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient, ClusterMetadata

from schemas.config import Config
from schemas.errors import PrequentError
from schemas.settings import Table
from worker.kafka.connection import what_to_check, what_to_correct, why_rejected
from worker.kafka.redaction import Redaction

CONNECT_TIMEOUT_S = 10
ANSWER_TIMEOUT_S = 3
WARN_EVERY_S = 5
TRANSACTION_TIMEOUT_MS = 10_000
FETCH_BYTES = 2_000_000
"""Small, compressed records take tens of times this much memory once they are fetched."""

STATISTICS_EVERY_MS = 3000

_Client = TypeVar("_Client")
_log = structlog.get_logger()

_CONSUMER_DEFAULTS = {
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 500,
    "fetch.wait.max.ms": 100,
    "topic.metadata.refresh.interval.ms": 10_000,
    "fetch.queue.backoff.ms": 10,
    "queued.max.messages.kbytes": 16_384,
    "queued.min.messages": 30_000,
}
_CONSUMER_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
    "auto.offset.reset": "error",
    "group.protocol": "classic",
    "partition.assignment.strategy": "range",
}
_PRODUCER_DEFAULTS = {"compression.type": "lz4", "retry.backoff.ms": 10, "batch.num.messages": 100_000}
_PRODUCER_FIXED = {
    "enable.idempotence": True,
    "acks": "all",
    "delivery.report.only.error": True,
    # A transaction is computed in full and then queued in full.
    "queue.buffering.max.messages": 0,
    "queue.buffering.max.kbytes": 2**31 - 1,
}
_ALL_FIXED = {"statistics.interval.ms": STATISTICS_EVERY_MS}
_RESERVED = {*_ALL_FIXED, *_CONSUMER_FIXED, *_PRODUCER_FIXED, "group.id", "transactional.id", "request.required.acks"}
_REFUSALS = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.FENCED_INSTANCE_ID,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.POLICY_VIOLATION,
}


def stop_if_refused(error: KafkaError, doing: str, writing: bool = False) -> None:
    """Raise where trying again cannot help."""
    if error.code() in _REFUSALS:
        raise PrequentError(f"Kafka refused {doing}: {error.str().rstrip('.')}. {_cure(error, writing)}")


def _cure(error: KafkaError, writing: bool) -> str:
    if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
        return "Allow Read on the group that has this deployment's name."
    if error.code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
        return "Allow Write on transactional ids prefixed with this deployment's name and a dot."
    if error.code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
        return "See docs/operations.md for what the worker needs."
    if not writing or "commit offsets" in error.str():
        return "Allow Read on that topic."
    return "Allow Write on the topics prefixed with this deployment's name and a dot."


class _Broker(msgspec.Struct):
    source: str


class _Statistics(msgspec.Struct):
    brokers: dict[str, _Broker]


class Clients:
    """Every client must be polled, or its logs and statistics pile up."""

    def __init__(self, config: Config) -> None:
        self._config, self._properties = config, config.kafka_properties
        self._transactional_id = f"{config.name}.{uuid.uuid4()}"
        self._connected, self._redact = False, Redaction(self._properties)
        self._last_error, self._warned_at = "", -math.inf
        if reserved := sorted(_RESERVED & self._properties.keys()):
            raise PrequentError(f'kafka."{reserved[0]}" cannot be set, because the guarantees depend on it. Remove it.')
        if "@" in str(self._properties.get("bootstrap.servers")):  # Every error would quote it.
            raise PrequentError('kafka."bootstrap.servers" cannot hold a login. Use sasl.username and sasl.password.')
        self.renew()

    def renew(self) -> None:
        """The cure for `stranded`, once all other clients are closed."""
        self.admin = self._create(AdminClient, {}, {})
        self.stranded = False
        """Whether a client has forgotten every broker, and so will never connect again.

        librdkafka does that when a broker lists none, as a lone one does for a moment after a long pause.
        """

    @property
    def transaction_timeout_ms(self) -> int:
        return int(self._properties.get("transaction.timeout.ms", TRANSACTION_TIMEOUT_MS))

    def metadata(self) -> ClusterMetadata:
        """Asks for all topics, since asking for one by name could create it."""
        # A first, short try keeps a wrong password from being sent again and again.
        for share in (1.0,) if self._connected else (0.1, 0.9):
            try:
                metadata = self.admin.list_topics(timeout=share * CONNECT_TIMEOUT_S)
            except KafkaException as error:
                self.admin.poll(0)
                cause, brokers = self._last_error or error.args[0].str(), self._properties["bootstrap.servers"]
                if rejection := why_rejected(cause, brokers):
                    raise PrequentError(rejection) from error
            else:
                self.admin.poll(0)  # Its log waits for this.
                self._connected = True
                return metadata
        raise PrequentError(
            f"Cannot reach Kafka at {brokers} within {CONNECT_TIMEOUT_S} s: {cause}. {what_to_check(cause)}"
        )

    def kafka_answers(self) -> bool:
        """For any thread."""
        admin = self.admin  # Kept alive until it has answered, even if it is renewed meanwhile.
        return admin.describe_cluster(request_timeout=ANSWER_TIMEOUT_S).exception() is None

    def consumer(self) -> Consumer:
        # librdkafka refuses a fetch that is smaller than the largest record that the producers may write.
        largest = str(self._properties.get("message.max.bytes"))
        defaults = _CONSUMER_DEFAULTS | {
            "fetch.max.bytes": max(FETCH_BYTES, int(largest) if largest.isdecimal() else 0)
        }
        return self._create(Consumer, defaults, _CONSUMER_FIXED | {"group.id": self._config.name})

    def producer(self, on_failure: Callable[[KafkaError, Message], None]) -> Producer:
        defaults = _PRODUCER_DEFAULTS | {"message.timeout.ms": 30_000}
        return self._create(Producer, defaults, _PRODUCER_FIXED | {"on_delivery": on_failure})

    def transactional_producer(self) -> Producer:
        """Every one of a process has the same id, so initialising it ends the transaction of the one before."""
        defaults = _PRODUCER_DEFAULTS | {"transaction.timeout.ms": TRANSACTION_TIMEOUT_MS, "linger.ms": 100}
        return self._create(Producer, defaults, _PRODUCER_FIXED | {"transactional.id": self._transactional_id})

    def log(self, level: int, _template: str, facility: str, client: str, message: str) -> None:
        """Takes librdkafka's own log, as a `logging.Logger` would."""
        if facility == "CONFWARN" and "will be ignored by this" in message:
            level = logging.DEBUG  # Consumers and producers get the same properties.
        elif facility == "FAIL" and not self._connected:
            level = logging.DEBUG  # If no try succeeds, the error tells this once.
            self._last_error = self._redact(message.partition("]: ")[2])
        _log.log(level, "librdkafka", facility=facility, client=client, message=self._redact(message))

    def _create(self, kind: Callable[[Table], _Client], defaults: Table, fixed: Table) -> _Client:
        callbacks = {"logger": self, "error_cb": self._on_error, "stats_cb": self._on_statistics}
        try:
            return kind({"client.id": "prequent"} | defaults | self._properties | _ALL_FIXED | fixed | callbacks)
        except (KafkaException, TypeError, ValueError) as error:
            cause = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            raise PrequentError(f"The [kafka] settings are not valid: {what_to_correct(self._redact(cause))}") from None

    def _on_statistics(self, text: str) -> None:
        sources = {broker.source for broker in msgspec.json.decode(text, type=_Statistics).brokers.values()}
        if not self.stranded and sources.isdisjoint(("configured", "learned")):
            _log.warning("a client knows no broker, so all are made anew")
            self.stranded = True

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error = self._redact(error.str())
            if self._connected and time.monotonic() - self._warned_at > WARN_EVERY_S:
                self._warned_at = time.monotonic()
                _log.warning("kafka error", error=self._last_error)
