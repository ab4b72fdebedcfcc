"""From a `[models.NAME]` table to a learner's settings, and back."""

import msgspec
from numba.core.errors import NumbaError

from learners.contract import Learner
from learners.model import Model
from learners.registry import DEFAULT_LEARNER, LEARNERS, import_learner
from schemas.errors import PrequentError
from schemas.settings import Table, parse_settings, suggestion

_known = dict(LEARNERS)
"""Ours, and those that a configuration has imported."""


def import_learners(models: dict[str, Table], task: str) -> None:
    """Import and compile the `module:Class` learners of a configuration. Never pass it stored settings."""
    for name, table in models.items():
        reference = str(table.get("learner"))
        if ":" not in reference:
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


def choose_learner(name: str, table: Table, task: str) -> Learner:
    """This imports nothing, so the table may come from stored state."""
    key, settings = f"models.{name}", dict(table)
    kind = str(settings.pop("learner", DEFAULT_LEARNER))
    if kind not in _known:
        if ":" in kind:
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


def check_retunable(name: str, stored: Learner, wanted: Learner) -> None:
    """Refuse settings under which what a model has learned would mean something else."""
    before, after = settings_of(stored), settings_of(wanted)
    for key, value in before.items():
        if after.get(key) != value and key not in ("learn", "max_megabytes", *stored.tunable):
            raise PrequentError(
                f"models.{name}.{key} is {after.get(key)!r}, but the stored model was trained with {value!r}. "
                "Put that back, or give the model another name to start it from nothing."
            )
