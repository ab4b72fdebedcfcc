"""The checks in order. One that rests on another is left out where that has failed."""

import os
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka import KafkaException

from schemas.config import Config, load_config
from schemas.errors import PrequentError
from worker.check import cluster, registry, rights
from worker.check.delays import check_delays
from worker.check.findings import Finding, Noted, finding_of, under
from worker.check.sizing import check_size, disk_folder
from worker.check.stored import check_state
from worker.check.trial import Trial
from worker.engine.merge import SIDES
from worker.engine.portable import check_files
from worker.kafka.clients import Clients
from worker.kafka.sampling import Sample, check_samples, sample
from worker.kafka.topics import group_partitions, partition_counts
from worker.rehearsal import check_settings


def check_up(path: Path, restore: bool) -> Iterator[Noted]:
    try:
        config = load_config(path)
        clients = Clients(config)
    except PrequentError as error:
        yield Noted("settings", finding_of(error))
        return
    settled = yield from under("settings", _check_settings(config))
    if not (yield from under("connection", cluster.check_connection(config, clients))):
        return
    yield from under("connection", cluster.check_limits(config, clients))
    counts = partition_counts(clients)
    readable = yield from under("rights", rights.check_reading(config, clients))
    writable = yield from under("rights", rights.check_writing(config, clients))
    joinable = yield from under("rights", rights.check_group(config, clients))
    yield from under("rights", rights.check_transactions(config))
    registered = settled and (yield from under("registry", registry.check_predictions(config)))
    if not (yield from under("topics", cluster.check_inputs(config, counts))):
        return
    yield from under("topics", cluster.check_outputs(config, clients, counts))
    if readable and registered:
        yield from _check_records(config, clients, counts)
    if settled and writable and joinable and restore:
        yield from under("state", check_state(config, clients, counts))


def _check_settings(config: Config) -> Iterator[Finding]:
    check_settings(config)
    check_files(config)
    yield Finding("ok", f"The task is {config.task}; models: {', '.join(config.models)}.")
    folder = disk_folder(config)
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        yield Finding(
            "warning",
            f"Cannot write in {folder}, so the worker would stop once its rows outgrow storage.memory_megabytes. "
            "Set storage.directory.",
        )


def _check_partitioning(config: Config, clients: Clients, counts: dict[str, int]) -> Iterator[Finding]:
    if config.join.repartition:
        yield Finding("ok", "The worker brings labels to their events itself.")
    elif (partitions := counts[config.features.topic]) > 1:
        check_samples(config, clients, partitions)
        yield Finding("ok", "The sample gives no sign that labels land on other partitions than their events.")


def _sample(config: Config, clients: Clients, counts: dict[str, int], topic: str) -> Sample:
    """Where a new deployment begins, and otherwise the newest records."""
    from_start = config.state_topic not in counts and config.start_at != "latest"
    first = sample(clients, topic, range(counts[topic]), config.start_at) if from_start else None
    return first or sample(clients, topic, range(counts[topic]), "latest", before=True)


def _check_records(config: Config, clients: Clients, counts: dict[str, int]) -> Iterator[Noted]:
    try:
        events, labels = (_sample(config, clients, counts, topic) for topic in config.input_topics)
        registry.await_sampled_schemas(config, events, labels)
        yield from under("partitioning", _check_partitioning(config, clients, counts))
        trial = Trial(config, events, labels)
    except (PrequentError, KafkaException) as error:
        yield Noted("records", finding_of(error))
        return
    for side in SIDES:
        yield from under("records", trial.decoding(side))
    yield from under("features", trial.features())
    yield from under("matching", trial.matching())
    if trial.matched:
        yield from under("matching", check_delays(config, events, labels))
    if cost := trial.row_cost:
        partitions = group_partitions(config, counts)
        yield from under("size", check_size(config, clients, counts[config.features.topic], partitions, cost))
