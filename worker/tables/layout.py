"""Which column of a file plays which part."""

import difflib
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from schemas.errors import PrequentError


@dataclass(frozen=True)
class Layout:
    """What the user said about a file. With no `id`, a column called "id" serves unless it is ignored."""

    label: str = "label"
    id: str | None = None
    time: str | None = None
    label_time: str | None = None
    ignore: tuple[str, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    quoted: str | None = None


class Columns(NamedTuple):
    """A layout's names as one file spells them."""

    roles: dict[str, str]
    ignored: list[str]
    features: list[str]


def fold(name: str) -> str:
    return name.strip().casefold().replace(" ", "_").replace("-", "_")


def named_roles(layout: Layout) -> dict[str, str]:
    roles = {"label": layout.label, "id": layout.id, "time": layout.time, "label-time": layout.label_time}
    return {role: name for role, name in roles.items() if name is not None}


def resolve(layout: Layout, names: list[str]) -> Columns:
    for name, count in Counter(names).items():
        if count > 1:
            raise PrequentError(f"{count} columns are called {name!r}. Rename all but one.")
    roles = {role: _find(name, names, role) for role, name in named_roles(layout).items()}
    ignored = [_find(name, names, "ignore") for name in layout.ignore]
    free = [name for name in names if name not in ignored and name != roles["label"]]
    if "id" not in roles and "id" in map(fold, free):
        roles["id"] = _find("id", free, "id")
    return Columns(roles, ignored, [name for name in free if name not in roles.values()])


def _find(wanted: str, names: list[str], option: str) -> str:
    if wanted in names:
        return wanted
    matches = [name for name in names if fold(name) == fold(wanted)]
    if len(matches) == 1:
        return matches[0]
    folded = {fold(name): name for name in names}
    nearest = matches or [folded[name] for name in difflib.get_close_matches(fold(wanted), folded, n=1)]
    if nearest:
        hint = f"Did you mean {' or '.join(map(repr, nearest))}?"
    else:
        hint = f"The columns are {', '.join(map(repr, names[:20]))}{', ...' if len(names) > 20 else '.'}"
    raise PrequentError(f"there is no column {wanted!r} for --{option}. {hint}")
