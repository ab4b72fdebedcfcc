"""State that lives in named tuples of arrays: sizing it, enlarging it, saving it and loading it."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from learners.compiled import Array, inner

State = TypeVar("State", bound=tuple[Any, ...])
Saved = dict[str, Any]
"""Arrays, and dictionaries of them, by field name."""


class Ragged(NamedTuple):
    """Rows of unequal length, end to end. `items` begins at `bounds[0]`, which need not be zero."""

    bounds: Array
    items: Array


@inner
def span(rows: Ragged, index: int) -> slice:
    """Where a row lies in `rows.items`."""
    return slice(rows.bounds[index] - rows.bounds[0], rows.bounds[index + 1] - rows.bounds[0])


def ragged(lengths: Array, items: Array) -> Ragged:
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:])
    return Ragged(bounds, items)


def save(state: Any) -> Saved:
    """The arrays of a state, but for its `work`. Its plain numbers come from the settings."""
    return {
        name: value if isinstance(value, np.ndarray) else save(value)
        for name, value in state._asdict().items()
        if isinstance(value, np.ndarray | tuple) and name != "work"
    }


def load(fresh: State, saved: Saved) -> State:
    """`fresh` with the saved arrays in place of its own; a smaller one fills the corner of its counterpart."""
    fields = fresh._asdict()  # type: ignore[attr-defined]
    for name, value in saved.items():
        if isinstance(value, dict):
            fields[name] = load(fields[name], value)
        elif value.shape == fields[name].shape:
            fields[name] = np.require(value, fields[name].dtype, ["C", "A", "W"])
        else:
            fields[name][tuple(map(slice, value.shape))] = value
    return type(fresh)(**fields)


def size_bytes(state: tuple[Any, ...]) -> int:
    return sum(size_bytes(value) if isinstance(value, tuple) else getattr(value, "nbytes", 0) for value in state)
