"""Checking the input topics, and creating the output topics where that is allowed."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import repeat

import structlog
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ClusterMetadata, ConfigResource, NewPartitions, NewTopic, ResourceType

from schemas.config import Config
from schemas.errors import PrequentError
from schemas.settings import suggestion
from worker.kafka.clients import CONNECT_TIMEOUT_S, Clients
from worker.kafka.offsets import REQUEST_TIMEOUT_S
from worker.kafka.sampling import check_samples

UNEVEN_PATIENCE_S = 60

# The cleaner skips the segment that is being written, so segments must roll for old state to leave.
STATE_TOPIC_CONFIG = {"cleanup.policy": "compact", "segment.ms": "600000", "segment.bytes": str(128 * 1024 * 1024)}

_log = structlog.get_logger()


def partition_counts(clients: Clients) -> dict[str, int]:
    return _counts(clients.metadata())


def input_partitions(config: Config, counts: dict[str, int], cure: str = "Create it, or correct the setting.") -> int:
    """How many partitions the features have."""
    for setting, topic in zip(("features.topic", "labels.topic"), config.input_topics, strict=True):
        if topic not in counts:
            hint = suggestion(topic, counts.keys() - {*config.output_topics})
            raise PrequentError(
                f'{setting}: the topic "{topic}" does not exist, or this client may not see it (that takes Read). '
                + (f"{hint} If not: {cure}" if hint.endswith("?") else cure)
            )
    features, labels = (counts[topic] for topic in config.input_topics)
    if features != labels and not config.join.repartition:
        raise PrequentError(
            f'"{config.features.topic}" has {features} partitions and "{config.labels.topic}" has {labels}, so a label '
            "would not reach its event. Give them as many, or set join.repartition = true."
        )
    return features


def group_partitions(config: Config, counts: dict[str, int]) -> int:
    """How many partitions the group shares out, or will once the output topics exist."""
    return counts.get(config.shared_topics[0], input_partitions(config, counts))


def prepare_topics(config: Config, clients: Clients) -> None:
    counts = partition_counts(clients)
    partitions = group_partitions(config, counts)
    if config.state_topic in counts:
        if doubt := check_compacted(config, clients):
            _log.warning("cannot check that the state topic is compacted", error=doubt)
    elif partitions > 1 and not config.join.repartition:
        with suppress(KafkaException):  # The worker looks again once it runs.
            check_samples(config, clients, partitions)
    create_topics(config, clients, [topic for topic in config.output_topics if topic not in counts], partitions)
    if counts.get(config.state_topic, partitions) < partitions:
        widen_state(config, clients, partitions)


def current_counts(config: Config, clients: Clients, waited_s: float) -> dict[str, int] | None:
    """For a running worker. None while only one input has its new partitions. Raises KafkaException with no broker."""
    counts = _counts(clients.admin.list_topics(timeout=REQUEST_TIMEOUT_S))
    features, labels = map(counts.get, config.input_topics)
    if (features != labels and not config.join.repartition) or not counts.keys() >= {*config.output_topics}:
        if waited_s < UNEVEN_PATIENCE_S:
            return None
        prepare_topics(config, clients)
    elif input_partitions(config, counts) and counts[config.state_topic] < counts[config.shared_topics[0]]:
        widen_state(config, clients, counts[config.shared_topics[0]])
    return counts if counts.keys() >= {*config.output_topics} else None


def _counts(metadata: ClusterMetadata) -> dict[str, int]:
    return {name: len(topic.partitions) for name, topic in metadata.topics.items() if topic.partitions}


def create_topics(
    config: Config, clients: Clients, names: Sequence[str], partitions: int, dry_run: bool = False
) -> None:
    if not names:
        return
    configs = {config.state_topic: STATE_TOPIC_CONFIG}
    wanted = [NewTopic(name, partitions, config=configs.get(name, {})) for name in names]
    futures = clients.admin.create_topics(wanted, request_timeout=CONNECT_TIMEOUT_S, validate_only=dry_run)
    for name, future in futures.items():
        try:
            future.result()
            if not dry_run:
                _log.info("topic created", topic=name, partitions=partitions)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                policy = (
                    f", and {config.state_topic} with cleanup.policy=compact" if config.state_topic in names else ""
                )
                raise PrequentError(
                    f'Cannot create the topic "{name}": {error.args[0].str()} '
                    f"Have {', '.join(names)} created with {partitions} partitions{policy}."
                ) from error
    if not dry_run:
        _await_partitions(clients, names, partitions)


def widen_state(config: Config, clients: Clients, partitions: int, dry_run: bool = False) -> None:
    wanted = [NewPartitions(config.state_topic, partitions)]
    try:
        clients.admin.create_partitions(wanted, validate_only=dry_run)[config.state_topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.INVALID_PARTITIONS:  # Another worker was first.
            raise PrequentError(
                f'"{config.state_topic}" needs {partitions} partitions, as the inputs have, and they cannot be added: '
                f"{error.args[0].str()} Allow Alter on it, or have them added."
            ) from error
    if not dry_run:
        _await_partitions(clients, [config.state_topic], partitions)


def _await_partitions(clients: Clients, names: Sequence[str], partitions: int) -> None:
    """Brokers learn of a change a moment after the controller has confirmed it."""
    deadline = time.monotonic() + CONNECT_TIMEOUT_S
    while min(map(partition_counts(clients).get, names, repeat(0))) < partitions:
        if time.monotonic() > deadline:
            raise PrequentError(
                f"{', '.join(names)} did not appear with {partitions} partitions. "
                "Allow Write on them: this client sees only topics that it may use."
            )
        time.sleep(0.05)


def settings_at_broker(clients: Clients, kind: ResourceType, name: str) -> dict[str, str]:
    """Raises KafkaException where they may not be read."""
    resource = ConfigResource(kind, name)
    entries = clients.admin.describe_configs([resource], request_timeout=CONNECT_TIMEOUT_S)[resource].result()
    return {key: entry.value for key, entry in entries.items()}


def check_compacted(config: Config, clients: Clients) -> str | None:
    """Return why that cannot be told, if so."""
    try:
        policy = settings_at_broker(clients, ResourceType.TOPIC, config.state_topic)["cleanup.policy"]
    except KafkaException as error:
        return str(error.args[0].str())
    if policy != "compact":
        raise PrequentError(
            f'"{config.state_topic}" has cleanup.policy={policy}, so retention would delete models and waiting rows. '
            "Set cleanup.policy=compact on it."
        )
    return None
