"""Whether this client may do all that a worker does, asked of the brokers without doing any of it."""

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation
from msgspec.structs import replace

from schemas.config import Config
from worker.check.findings import Finding
from worker.kafka.clients import CONNECT_TIMEOUT_S, Clients

_ASKING: dict[str, Any] = {"include_authorized_operations": True, "request_timeout": CONNECT_TIMEOUT_S}
_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
_LONGEST_TIMEOUT_MS = 2**31 - 1


def check_reading(config: Config, clients: Clients) -> Iterator[Finding]:
    yield from _check_topics(clients, dict.fromkeys(config.input_topics, (AclOperation.READ,)))


def check_writing(config: Config, clients: Clients) -> Iterator[Finding]:
    read_back = (config.state_topic, config.rekeyed_topic)
    needs = {
        topic: (AclOperation.WRITE, AclOperation.READ) if topic in read_back else (AclOperation.WRITE,)
        for topic in config.output_topics
    }
    yield from _check_topics(clients, needs)


def check_group(config: Config, clients: Clients) -> Iterator[Finding]:
    if (allowed := _allowed_on_group(config, clients)) is None:
        yield Finding("warning", f'Kafka does not tell the rights on the group "{config.name}". See that it has Read.')
    elif AclOperation.READ in allowed:
        yield Finding("ok", f'May join the group "{config.name}".')
    else:
        yield Finding("stop", f'May not join the group. Allow Read on the group "{config.name}".')


def check_transactions(config: Config) -> Iterator[Finding]:
    """A broker judges the right before the time-out, so asking for too long a one tells it and registers no id."""
    properties = config.kafka_properties | {"transaction.timeout.ms": _LONGEST_TIMEOUT_MS}
    try:
        Clients(replace(config, kafka=properties)).transactional_producer().init_transactions(CONNECT_TIMEOUT_S)
    except KafkaException as error:
        if error.args[0].code() == KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
            yield Finding(
                "stop", f'May not use transactions. Allow Write on transactional ids prefixed "{config.name}.".'
            )
            return
        if error.args[0].code() != KafkaError.INVALID_TRANSACTION_TIMEOUT:
            yield Finding(
                "stop",
                f"Transactions cannot begin: {error.args[0].str()}. With fewer than three brokers, lower their "
                "transaction.state.log.replication.factor and transaction.state.log.min.isr.",
            )
            return
    yield Finding("ok", "May use transactions.")


def _check_topics(clients: Clients, needs: Mapping[str, tuple[AclOperation, ...]]) -> Iterator[Finding]:
    granted, untold = [], []
    for topic, answer in clients.admin.describe_topics(TopicCollection(list(needs)), **_ASKING).items():
        if (allowed := _allowed(answer)) is None:
            untold.append(topic)
        elif lacking := [operation.name.title() for operation in needs[topic] if operation not in allowed]:
            yield Finding("stop", f'May not use the topic "{topic}". Allow {" and ".join(lacking)} on it.')
        else:
            granted.append(topic)
    if granted:
        yield Finding("ok", f"May use {', '.join(granted)}.")
    if untold:
        yield Finding("ok", f"May see {', '.join(untold)}. Kafka tells further rights only for topics that exist.")


def _allowed_on_group(config: Config, clients: Clients) -> list[AclOperation] | None:
    """A coordinator refuses to answer while it loads, which on a new cluster begins with the first question."""
    deadline = time.monotonic() + CONNECT_TIMEOUT_S
    while True:
        try:
            return _allowed(clients.admin.describe_consumer_groups([config.name], **_ASKING)[config.name])
        except KafkaException:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def _allowed(answer: Future[Any]) -> list[AclOperation] | None:
    try:
        return answer.result().authorized_operations  # type: ignore[no-any-return]
    except KafkaException as error:
        if error.args[0].code() in _DENIED:
            return []
        if error.args[0].code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.GROUP_ID_NOT_FOUND):
            return None
        raise
