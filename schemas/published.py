"""The JSON Schemas of `docs/schemas`, made from the types. `python -m schemas.published docs/schemas` writes them."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from schemas.config import Config, Label
from schemas.events import MAX_ID_BYTES, MAX_WEIGHT
from schemas.outputs import Notice, Prediction, Report

_Id = Annotated[str, Meta(min_length=1, max_length=MAX_ID_BYTES)] | int
_FROM_ENVIRONMENT = {"type": "string", "pattern": r"\$\{"}


class Event(Struct):
    """A record of the features topic, with the default field mapping."""

    id: _Id
    features: dict[str, Any] | list[Any]


class LabelEvent(Struct):
    """A record of the labels topic, with the default field mapping."""

    id: _Id
    label: Label
    weight: Annotated[float, Meta(ge=0, le=MAX_WEIGHT)] | None = None


def json_schema_of(kind: Any) -> dict[str, Any]:
    schema = msgspec.json.schema(kind)
    if name := schema.pop("$ref", "").rpartition("/")[2]:
        schema = schema["$defs"].pop(name) | (schema if schema["$defs"] else {})
    return schema


def published() -> dict[str, str]:
    """Each file's text, by its name."""
    kinds = {"event": Event, "label": LabelEvent, "prediction": Prediction, "metrics": Report | Notice}
    schemas = {name: json_schema_of(kind) for name, kind in kinds.items()} | {"configuration": _configuration()}
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.json": json.dumps(draft | schema, indent=1) + "\n" for name, schema in schemas.items()}


def _configuration() -> dict[str, Any]:
    """With the two rules of `schemas.settings` that the types do not hold."""
    schema = json_schema_of(Config)
    for table in (schema, *schema["$defs"].values()):
        table["additionalProperties"] = False
        table["properties"] = {
            name: each if "$ref" in each else {"anyOf": [each, _FROM_ENVIRONMENT]}
            for name, each in table["properties"].items()
        }
    return schema


if __name__ == "__main__":
    for file, text in published().items():
        Path(sys.argv[1], file).write_text(text)
