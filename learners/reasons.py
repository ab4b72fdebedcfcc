"""Reasons: the features with the largest terms in a prediction that is a sum of one term per feature.

They travel in a row's notes: the class that they speak for, then a column and its term for each, largest first. A
numeric column is given by its place, and a text column by -1 minus its place.
"""

from typing import Annotated

from msgspec import Meta

from learners.compiled import Array, inner
from learners.contract import Example, Learner, Shape


class Explaining(Learner, frozen=True):
    reasons: Annotated[int, Meta(ge=0, le=100)] = 0
    """How many features to name with each prediction."""

    def notes(self, shape: Shape) -> int:
        return 1 + 2 * self.reasons if self.reasons else 0


@inner
def begin_reasons(notes: Array, probabilities: Array) -> tuple[int, int]:
    """Return the likeliest class and the runner-up, which is the same one where there is no other."""
    best = second = 0
    for label in range(1, len(probabilities)):
        if probabilities[label] > probabilities[best]:
            best, second = label, best
        elif second == best or probabilities[label] > probabilities[second]:
            second = label
    notes[:] = 0.0
    notes[0] = best
    return best, second


@inner
def offer(notes: Array, column: int, term: float) -> None:
    at = len(notes)
    while at > 1 and abs(term) > abs(notes[at - 1]):
        if at < len(notes):
            notes[at], notes[at + 1] = notes[at - 2], notes[at - 1]
        at -= 2
    if at < len(notes):
        notes[at], notes[at + 1] = column, term


@inner
def offer_text(example: Example, at: int, total: float) -> float:
    """`total` is a text column's terms up to this token. Return what to add the next token's term to."""
    if at + 1 < len(example.tokens) and example.text_columns[at + 1] == example.text_columns[at]:
        return total
    offer(example.notes, -1 - example.text_columns[at], total)
    return 0.0
