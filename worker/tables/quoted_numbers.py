"""Numbers that a JSON Lines or Parquet file holds as text. A worker takes text for a category, so it is not guessed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from schemas.errors import PrequentError
from worker.tables.rows import Rows, plain

_SAMPLE_ROWS = 200
_MANY_VALUES = 10
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(?P<fraction>(\.[0-9]+)?([eE][-+]?[0-9]+)?)")


def settle_quoted_numbers(blocks: Iterator[Rows], choice: str | None) -> Iterator[Rows]:
    for at, rows in enumerate(blocks):
        label = rows.roles["label"]
        if choice == "numbers":
            label = label._replace(values=_unquoted(label.values))
            yield Rows(_unquoted(msgspec.to_builtins(list(rows.features))), rows.roles | {"label": label})
            continue
        if choice is None and at == 0:
            labels = [{label.name: value} for value in label.values[:_SAMPLE_ROWS]]
            _refuse_quantities([*msgspec.to_builtins(list(rows.features[:_SAMPLE_ROWS])), *labels])
        yield rows


def _unquoted(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _unquoted(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_unquoted, value))
    if isinstance(value, str) and (match := _NUMBER.fullmatch(value.strip())):
        return plain(float(value)) if match["fraction"] else int(value)
    return value


def _refuse_quantities(records: list[dict[str, Any]]) -> None:
    """Only where there are fractions: whole numbers in quotes are mostly codes."""
    texts = defaultdict(set)
    for record in records:
        for path, text in _texts(record):
            texts[path].add(text)
    for path, found in texts.items():
        fractions = sorted(text for text in found if type(_unquoted(text)) is float)
        if len(found) >= _MANY_VALUES and fractions and all(map(_NUMBER.fullmatch, found)):
            raise PrequentError(
                f"{path!r} holds numbers as text, such as {fractions[0]!r}, and a worker takes text for a category. "
                "Pass --quoted numbers to convert them, or --quoted text to keep them."
            )


def _texts(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _texts(value, f"{prefix}{name}.")
        elif isinstance(value, str) and value.strip():
            yield prefix + name, value.strip()
