"""The configuration of a command that runs on a file: its `--config`, if any, under its options."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from schemas.config import Config
from schemas.errors import PrequentError
from schemas.settings import Table, expand_environment, parse_settings, read_toml, suggestion
from worker.engine.choice import file_of
from worker.replay.task import settle_task
from worker.replay.timeline import Source

_SECTIONS = ("features", "labels", "join", "metrics", "models")


def read_offline(path: Path | None) -> Table:
    """Without `[kafka]`, whose secrets need not be in the environment of a backtest."""
    table = read_toml(path) if path else {}
    table.pop("kafka", None)
    return dict(expand_environment(table))


def choose_models(table: Table, model: str | None, learner: str | None, assignments: Sequence[str]) -> None:
    """Apply `--model`, `--learner` and `--set`. A key that begins with no section's name is the first model's."""
    models = table.setdefault("models", {learner or "main": {}})
    if not isinstance(models, dict) or not models or not all(isinstance(each, dict) for each in models.values()):
        raise PrequentError("models must be tables, such as [models.main].")
    if model is not None:
        if model not in models:
            raise PrequentError(f'The configuration has no model "{model}". {suggestion(model, models)}')
        table["models"] = models = {model: models[model]}
    first = next(iter(models.values()))
    if learner is not None:
        first["learner"] = learner
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        *parents, name = key.strip().split(".")
        target = table if parents and parents[0] in _SECTIONS else first
        for parent in parents:
            target = target.setdefault(parent, {}) if isinstance(target, dict) else target
        if not equals or not isinstance(target, dict):
            raise PrequentError(f'--set "{assignment}" is not a setting and its value, such as learning_rate=0.1.')
        target[name] = _value(text.strip())


def configure(table: Table, source: Source, task: str | None, positive: str | None) -> Config:
    labels = table.setdefault("labels", {})
    if isinstance(labels, dict):
        given = labels.get("positive") if positive is None else positive
        task = task or table.get("task")
        # Left to guess, the labels of another file might show another task, or another class as the rarer.
        for name, model in table.get("models", {}).items():
            if "from" in model:
                trained = file_of(name, model)[0]
                task = task or trained.task
                given = trained.positive if given is None and task == "binary" and trained.positive != "1" else given
        table["task"], labels["positive"] = settle_task(source, task, given)
    return parse_settings(table, Config)


def _value(text: str) -> object:
    """As TOML reads it; what it cannot read is text, so that `loss=hinge` needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
