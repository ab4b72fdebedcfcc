"""From a TOML file to typed settings, with errors that name the key."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from schemas.errors import PrequentError

Table = dict[str, Any]
_Settings = TypeVar("_Settings", bound=msgspec.Struct)
_VARIABLE = re.compile(r"\$\$\{|\$\{(\w+)(?::-([^}]*))?\}")


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise PrequentError(f"Cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise PrequentError(f"{path} is not valid TOML: {error}.") from error


def expand_environment(value: Any, key: str = "") -> Any:
    """Replace `${NAME}` and `${NAME:-default}` in every string. `$${` stands for `${` itself."""

    def lookup(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return "${"
        found = os.environ.get(name) if default is None else os.environ.get(name) or default
        if found is None:
            raise PrequentError(f"{key} needs the environment variable {name}, which is not set.")
        return found

    if isinstance(value, dict):
        return {name: expand_environment(item, _dotted(key, name)) for name, item in value.items()}
    if isinstance(value, list):
        return [expand_environment(item, key) for item in value]
    return _VARIABLE.sub(lookup, value) if isinstance(value, str) else value


def flatten(table: Table, prefix: str = "") -> Table:
    """A client's properties: TOML nests a dotted key that is written without quotes."""
    flat: Table = {}
    for name, value in table.items():
        flat |= flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from: {', '.join(choices)}."


def parse_settings(table: Table, kind: type[_Settings], key: str = "") -> _Settings:
    """Check `table`, which stands under `key`, against `kind`. Text is accepted for numbers and booleans."""
    _check_names(table, msgspec.inspect.type_info(kind), key)
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$")
        where = (key + place.rstrip("`")).lstrip(".")
        raise PrequentError(f"{where or 'The configuration'}: {problem}.") from error


def _check_names(value: object, expected: msgspec.inspect.Type, key: str) -> None:
    """Refuse the keys and choices that do not exist; msgspec would too, but without a suggestion."""
    if isinstance(expected, msgspec.inspect.UnionType) and value is not None:
        options = [option for option in expected.types if not isinstance(option, msgspec.inspect.NoneType)]
        expected = options[0] if len(options) == 1 else expected
    if isinstance(expected, msgspec.inspect.LiteralType) and value not in expected.values:
        raise PrequentError(f'{key} cannot be "{value}". {suggestion(str(value), map(str, expected.values))}')
    if isinstance(expected, msgspec.inspect.StructType) and isinstance(value, dict):
        fields = {field.name: field.type for field in expected.fields}
        for name, item in value.items():
            if name not in fields:
                raise PrequentError(f'Unknown setting "{_dotted(key, name)}". {suggestion(name, fields)}')
            _check_names(item, fields[name], _dotted(key, name))


def _dotted(key: str, name: str) -> str:
    return f"{key}.{name}" if key else name
