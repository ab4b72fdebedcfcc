"""From a `[models.NAME]` table to a learner's settings, and back."""

import functools
from pathlib import Path

import msgspec
from numba.core.errors import NumbaError

from learners.contract import Learner
from learners.model import Model
from learners.registry import DEFAULT_LEARNER, LEARNERS, import_learner
from schemas.errors import PrequentError
from schemas.settings import Table, parse_settings, suggestion
from worker.engine.stored import Origin
from worker.state.model_file import ModelFile, read_model_file

_known = dict(LEARNERS)
"""Ours, and those that a configuration has imported."""
_read_once = functools.cache(read_model_file)
"""So that all of a process's partitions start from one model, and a rebalance does not need the file."""


def is_imported(reference: object) -> bool:
    """Whether this `learner` setting names a user's own."""
    return ":" in str(reference)


def import_learners(models: dict[str, Table], task: str) -> None:
    """Import and compile the `module:Class` learners of a configuration. Never pass it stored settings."""
    for name, table in models.items():
        reference = str(table.get("learner"))
        if not is_imported(reference):
            continue
        try:
            _known[reference] = import_learner(reference)
            Model(choose_learner(name, table, task), task).compile()
        except ValueError as error:
            raise PrequentError(f'models.{name}.learner cannot be "{reference}": {error}.') from error
        except NumbaError as error:
            raise PrequentError(
                f'models.{name}.learner "{reference}" does not compile. Its state must be a named tuple with a '
                f"@predicts and a @learns function that allocate nothing. numba says: {error}"
            ) from error


def file_of(name: str, table: Table) -> tuple[ModelFile, Origin]:
    """What a table's `from` names."""
    path = table["from"]
    if not isinstance(path, str) or not path or "\0" in path:
        raise PrequentError(f"models.{name}.from must be the path of a model file.")
    try:
        content, checksum = _read_once(Path(path).expanduser().absolute())
    except PrequentError as error:
        raise PrequentError(f"models.{name}.from: {error}") from error
    return content, Origin(path, checksum)


def origin_of(name: str, table: Table) -> Origin | None:
    return file_of(name, table)[1] if "from" in table else None


def choose_learner(name: str, table: Table, task: str) -> Learner:
    """The table's settings, over those of its `from`."""
    key = f"models.{name}"
    if "from" not in table:
        return stored_learner(key, table, task)
    content, origin = file_of(name, table)
    if content.task != task:
        raise PrequentError(f'{key}.from: {origin.path} is for task = "{content.task}". Use a file of a {task} model.')
    trained = stored_learner(f"{key}.from", content.settings, task)
    changes = {setting: value for setting, value in table.items() if setting != "from"}
    holder, cure = origin.path, "Remove that setting, or use another file."
    if (kind := changes.get("learner")) not in (None, settings_of(trained)["learner"]):
        raise _trained_otherwise(f"{key}.learner", kind, holder, settings_of(trained)["learner"], cure)
    learner = stored_learner(key, content.settings | changes, task)
    check_retunable(name, trained, learner, holder, cure)
    return learner


def stored_learner(key: str, table: Table, task: str) -> Learner:
    """This imports and opens nothing, so the table may come from stored state or from a file."""
    settings = dict(table)
    kind = str(settings.pop("learner", DEFAULT_LEARNER))
    if kind not in _known:
        if is_imported(kind):
            raise PrequentError(
                f'{key} needs the learner "{kind}", which is imported only if the configuration names it.'
            )
        raise PrequentError(f'{key}.learner cannot be "{kind}". {suggestion(kind, LEARNERS)}')
    learner = parse_settings(settings, _known[kind], key)
    try:
        learner.check(task)
        Model.check_budget(learner, task)
    except ValueError as error:
        raise PrequentError(f"{key}: {error}.") from error
    return learner


def settings_of(learner: Learner) -> Table:
    kind = next(name for name, known in _known.items() if type(learner) is known)
    return {"learner": kind} | msgspec.structs.asdict(learner)


def check_retunable(
    name: str,
    stored: Learner,
    wanted: Learner,
    holder: str = "the stored model",
    cure: str = "Put that back, or give the model another name to start it from nothing.",
) -> None:
    """Refuse settings under which what a model has learned would mean something else."""
    before, after = settings_of(stored), settings_of(wanted)
    for key, value in before.items():
        if after.get(key) != value and key not in ("learn", "max_megabytes", *stored.tunable):
            raise _trained_otherwise(f"models.{name}.{key}", after.get(key), holder, value, cure)


def _trained_otherwise(key: str, wanted: object, holder: str, trained: object, cure: str) -> PrequentError:
    return PrequentError(f"{key} is {wanted!r}, but {holder} was trained with {trained!r}. {cure}")
