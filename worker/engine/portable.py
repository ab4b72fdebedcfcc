"""Taking a model out of one partition and into another, which numbers its columns and classes in its own way."""

import copy
from pathlib import Path

from learners.contract import Learner
from learners.model import Model
from learners.steps import MAX_CLASSES, MAX_COLUMNS
from schemas.config import Config, Features
from schemas.errors import BadRecordError, PrequentError
from schemas.settings import Table, parse_settings
from worker.engine.choice import file_of, settings_of, stored_learner
from worker.engine.class_weights import Weights, configured_weights
from worker.engine.classes import Classes, class_name, positive_name
from worker.engine.columns import MAX_NAME_BYTES, Columns
from worker.state.model_file import ModelFile, damaged

_MAPPING = ("id", "values", "select", "ignore", "categorical")


def detach(
    model: Model,
    config: Config,
    columns: Columns,
    classes: Classes,
    weights: Weights,
    threshold: float | None,
    source: str,
) -> ModelFile:
    """Shares memory with the model. Its columns keep their order, on which the last bits of its sums depend."""
    alone, names = Model(model.learner, model.task), columns.names()
    alone.load(model.save())
    kept_columns, kept_classes = sorted(model.columns_by_place(columns.is_text).values()), sorted(model.class_numbers)
    alone.renumber(kept_columns, kept_classes, lambda new: columns.name(kept_columns[new]))
    return ModelFile(
        source=source,
        task=config.task,
        positive=positive_name(config),
        # Whether it goes on learning is for its next deployment to say.
        settings={key: value for key, value in settings_of(model.learner).items() if key != "learn"},
        mapping={key: getattr(config.features, key) for key in _MAPPING},
        columns=[names[number] for number in kept_columns],
        classes=[classes.spellings[number] for number in kept_classes],
        class_weights=weights,
        threshold=threshold,
        model=alone.save(),
    )


def open_model(content: ModelFile, path: Path) -> Model:
    """A copy of the file's model, numbered as the file is. No kernel sees arrays that do not fit its settings."""
    model = Model(stored_learner(f"{path}: settings", content.settings, content.task), content.task)
    try:
        _check_names(content)
        model.load_foreign(copy.deepcopy(content.model), [text for _, text in content.columns], len(content.classes))
    except ValueError as error:
        raise damaged(path, str(error)) from error
    return model


def _check_names(content: ModelFile) -> None:
    """Raise ValueError for columns or classes that no partition could have."""
    columns, named = content.columns, [label for label in content.classes if label is not None]
    if not len({*columns}) == len(columns) <= MAX_COLUMNS or any(len(name) > MAX_NAME_BYTES for name, _ in columns):
        raise ValueError("its features' names are not valid")
    try:
        distinct = len({*map(class_name, named)})
    except BadRecordError:
        distinct = -1
    if distinct != len(named if content.task == "binary" else content.classes) or distinct > MAX_CLASSES:
        raise ValueError("its classes are not valid")


def mapping_of(content: ModelFile, path: Path) -> Features:
    return parse_settings(content.mapping, Features, f"{path}: mapping")


def adopt(name: str, table: Table, learner: Learner, columns: Columns, classes: Classes) -> Model:
    """The model of the table's `from`, under `learner`. The partition gains the columns and classes that it lacks."""
    content, origin = file_of(name, table)
    model = open_model(content, Path(origin.path))
    columns.restore(content.columns)
    in_file, here = {column: number for number, column in enumerate(content.columns)}, columns.names()
    try:
        class_numbers = {number: old for old, number in enumerate(classes.adopt(content.classes))}
        if not in_file.keys() <= {*here}:
            raise BadRecordError("too_many_features", f"the partition would have over {MAX_COLUMNS} feature names")
    except BadRecordError as error:
        raise PrequentError(
            f"models.{name}.from: with {origin.path}, {error.detail}. Choose another name to start a new deployment."
        ) from error
    model.renumber([*map(in_file.get, here)], [*map(class_numbers.get, range(len(classes)))], columns.name)
    model.retune(learner)
    return model


def check_files(config: Config) -> None:
    """Refuse a `from` whose model would mean something else in this deployment."""
    for name, table in config.models.items():
        if "from" in table:
            content, origin = file_of(name, table)
            for key, wanted, trained in (
                ("labels.positive", positive_name(config), content.positive),
                ("decisions.class_weights", configured_weights(config), content.class_weights),
            ):
                if wanted != trained:
                    raise PrequentError(
                        f"{key} is {wanted!r}, but {origin.path}, which models.{name} starts from, was trained with "
                        f"{trained!r}. Set that, or use another file."
                    )
