"""The brokers' limits, and the topics."""

from collections.abc import Iterator
from contextlib import closing, suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import ResourceType

from schemas.config import Config
from worker.check.findings import Finding
from worker.kafka.clients import Clients
from worker.kafka.topics import (
    check_compacted,
    create_topics,
    group_partitions,
    input_partitions,
    settings_at_broker,
    widen_state,
)

LARGEST_RECORD_BYTES = 1_000_000


def check_connection(config: Config, clients: Clients) -> Iterator[Finding]:
    with closing(clients.consumer()):  # Only a consumer judges its own properties.
        brokers = clients.metadata().brokers
    yield Finding("ok", f"Reached {config.kafka_properties['bootstrap.servers']}; brokers: {len(brokers)}.")


def check_limits(config: Config, clients: Clients) -> Iterator[Finding]:
    """Silent where the brokers' settings may not be read, since a worker needs no such right."""
    limits: dict[str, str] = {}
    with suppress(KafkaException):
        limits = settings_at_broker(clients, ResourceType.BROKER, str(min(clients.metadata().brokers)))
    ours = config.kafka_properties | {"transaction.timeout.ms": clients.transaction_timeout_ms}
    for key, limit, sign in (
        ("transaction.timeout.ms", "transaction.max.timeout.ms", 1),
        ("session.timeout.ms", "group.max.session.timeout.ms", 1),
        ("session.timeout.ms", "group.min.session.timeout.ms", -1),
    ):
        if key in ours and limit in limits and sign * (int(ours[key]) - int(limits[limit])) > 0:
            bound = f"{'at most' if sign > 0 else 'at least'} {limits[limit]}"
            yield Finding("stop", f'The brokers\' {limit} rules out {ours[key]}. Set kafka."{key}" to {bound}.')


def check_inputs(config: Config, counts: dict[str, int]) -> Iterator[Finding]:
    input_partitions(config, counts)
    sizes = (f'"{topic}": {counts[topic]}' for topic in config.input_topics)
    yield Finding("ok", f"Partitions of {', and of '.join(sizes)}.")


def check_outputs(config: Config, clients: Clients, counts: dict[str, int]) -> Iterator[Finding]:
    partitions = group_partitions(config, counts)
    for topic in filter(counts.__contains__, config.output_topics):
        with suppress(KafkaException):
            limit = int(settings_at_broker(clients, ResourceType.TOPIC, topic)["max.message.bytes"])
            if limit < LARGEST_RECORD_BYTES:
                yield Finding(
                    "warning",
                    f'"{topic}" takes records of up to {limit:,} bytes, and a larger one would stop the worker. '
                    f"Raise its max.message.bytes to {LARGEST_RECORD_BYTES}.",
                )
    if config.state_topic in counts and (doubt := check_compacted(config, clients)):
        yield Finding(
            "warning",
            f'Cannot tell whether "{config.state_topic}" is compacted: {doubt} Allow DescribeConfigs on it.',
        )
    if counts.get(config.state_topic, partitions) < partitions:
        widen_state(config, clients, partitions, dry_run=True)
        yield Finding("ok", f'The worker will give "{config.state_topic}" {partitions} partitions.')
    if missing := [topic for topic in config.output_topics if topic not in counts]:
        create_topics(config, clients, missing, partitions, dry_run=True)
    yield Finding("ok", f"The worker will create {', '.join(missing)}." if missing else "The output topics exist.")
