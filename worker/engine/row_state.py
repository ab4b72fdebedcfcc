"""What changes in a row. A row is an event, or a label that came before its event; its state is its last step."""

import numpy as np

from learners.compiled import Array, inner, kernel
from learners.steps import PARK, PREDICT

ROW = np.dtype([("admitted", "<i8"), ("time", "<i8"), ("label", "<f8"), ("weight", "<f8"), ("kind", "u1")])


@inner
def apply_step(row: np.void, step: np.void) -> None:
    row["kind"], row["time"], row["label"], row["weight"] = step["kind"], step["time"], step["label"], step["weight"]
    if step["kind"] == PREDICT or step["kind"] == PARK:
        row["admitted"] = step["time"]


@kernel
def apply_steps(states: Array, places: Array, steps: Array) -> None:
    """A step whose place is negative is left out."""
    for at, place in enumerate(places):
        if place >= 0:
            apply_step(states[place], steps[at])
