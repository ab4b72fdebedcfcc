"""From a `[models.NAME]` table to a learner's settings, and back."""

import msgspec

from learners.contract import Learner
from learners.model import Model
from learners.registry import DEFAULT_LEARNER, LEARNERS
from schemas.errors import PrequentError
from schemas.settings import Table, parse_settings, suggestion


def choose_learner(name: str, table: Table, task: str) -> Learner:
    key, settings = f"models.{name}", dict(table)
    kind = str(settings.pop("learner", DEFAULT_LEARNER))
    if kind not in LEARNERS:
        raise PrequentError(f'{key}.learner cannot be "{kind}". {suggestion(kind, LEARNERS)}')
    learner = parse_settings(settings, LEARNERS[kind], key)
    try:
        learner.check(task)
        Model.check_budget(learner, task)
    except ValueError as error:
        raise PrequentError(f"{key}: {error}.") from error
    return learner


def settings_of(learner: Learner) -> Table:
    kind = next(name for name, known in LEARNERS.items() if type(learner) is known)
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
