"""Compiling every kernel that a configuration needs, before a consumer group has to wait for it."""

import msgspec
import numpy as np

from schemas.config import Config
from worker.engine.blobs import blobs
from worker.engine.merge import Records
from worker.engine.murmur import partitions_of
from worker.engine.opening import Opener
from worker.engine.partition import Partition
from worker.engine.reports import reports_of
from worker.state.disk import SqliteDisk


def check_settings(config: Config) -> None:
    """Raise for a setting that only the engine can judge, such as a learner's."""
    Partition(config, 0)


def rehearse(config: Config) -> None:
    """Run one labelled event through a scratch partition, restore it onto a disk, and correct it."""
    plain = Config(config.task, metrics=config.metrics, models=config.models)
    partition = Partition(plain, 0)
    _offer(partition, {"x": 1, "y": 1}, label=1)
    empty, output = Partition(plain, 0).snapshot(), partition.step(0)
    restored = Partition(plain, 0, SqliteDisk(None), empty)
    restored.rows.budget_bytes = 0
    if output:
        restored.load(output.segment)
    restored.resume()
    _offer(restored, {"y": 1, "x": 1}, label=0)
    restored.step(0)
    restored.rows.borrow(np.zeros(1, np.int64))
    reports_of(restored)
    partitions_of(blobs([b""]), 1)
    for mapping in (config.features, config.labels):
        Opener(mapping, config.registry)(blobs([]), blobs([]), {})


def _offer(partition: Partition, features: dict[str, int], label: int) -> None:
    """With enough duplicates to make the index grow."""
    record, count = msgspec.msgpack.encode({"id": 1, "features": features, "label": label}), 500
    keys, values = blobs([None] * count), blobs([record] * count)
    for backlog in partition.merger.inputs:
        backlog.add(Records(keys, values, np.arange(count), np.zeros(count, np.int64)))
        backlog.drained = True
