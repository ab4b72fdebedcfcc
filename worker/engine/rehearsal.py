"""Compiling every kernel that a configuration needs, before a consumer group has to wait for it."""

import msgspec
import numpy as np

from schemas.config import Config
from worker.engine.merge import Records
from worker.engine.partition import Partition
from worker.engine.reports import reports_of


def check_settings(config: Config) -> None:
    """Raise for a setting that only the engine can judge, such as a learner's."""
    Partition(config, 0)


def rehearse(config: Config) -> None:
    """Run one labelled event through a scratch partition, and restore it."""
    plain = Config(config.task, metrics=config.metrics, models=config.models)
    partition = Partition(plain, 0)
    record = msgspec.msgpack.encode({"id": 1, "features": {"x": 1}, "label": 1})
    for backlog in partition.merger.inputs:
        backlog.add(Records([None], [record], np.zeros(1, np.int64), np.zeros(1, np.int64)))
        backlog.drained = True
    empty, output = Partition(plain, 0).snapshot(), partition.step(0)
    restored = Partition(plain, 0, empty, [output.segment] if output else [])
    restored.merger.tick(1)
    restored.step(0)
    reports_of(restored)
