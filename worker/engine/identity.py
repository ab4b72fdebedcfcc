"""The settings that a snapshot keeps, so that a later run can tell what has changed."""

import msgspec

from schemas.config import Config
from schemas.errors import PrequentError
from schemas.settings import Table
from worker.engine.choice import choose_learner, origin_of, settings_of
from worker.engine.classes import positive_name


def identity_of(config: Config) -> Table:
    fixed = {
        "task": config.task,
        "features.topic": config.features.topic,
        "labels.topic": config.labels.topic,
        "labels.positive": positive_name(config),
        "join.repartition": config.join.repartition,
    }
    changeable = {
        "features": config.features,
        "labels": config.labels,
        "metrics": config.metrics,
        "join": config.join,
        "decisions": config.decisions,
        "models": {
            name: settings_of(choose_learner(name, table, config.task)) for name, table in config.models.items()
        },
        "origins": {name: origin_of(name, table) for name, table in config.models.items()},
    }
    return {"fixed": fixed} | {name: msgspec.json.encode(value) for name, value in changeable.items()}


def check_unchanged(stored: Table, wanted: Table) -> None:
    for key, value in stored["fixed"].items():
        if wanted["fixed"][key] != value:
            raise PrequentError(
                f"{key} is {wanted['fixed'][key]!r}, but this deployment's state was built with {value!r}. "
                "Put that back, or choose another name to start a new deployment."
            )
