"""What a partition leaves behind in order to be restored. These types are the stored state format."""

from typing import Any

from msgspec import Struct

from schemas.config import Label
from schemas.settings import Table
from worker.engine.guard import GuardState
from worker.engine.merge import MergeState

Packed = tuple[Any, Any]
"""Rows of unequal length, as an array of their lengths and an array of their items."""

ParkedLabel = tuple[int, bytes | None, bytes | None, int]
"""The row, key, value and offset of a label that came before its event, kept for its dead letter."""


class Checkpoint(Struct):
    merge: MergeState
    join: dict[str, int | float]
    guards: tuple[GuardState, GuardState]
    columns: list[tuple[bytes, bool]]
    """In a segment the new ones, in a snapshot all."""
    classes: list[Label | None] | None
    """In a segment, only where they changed."""


class Segment(Struct):
    """What one or more batches added. It never changes."""

    first_row: int
    ids: Packed
    features: Packed
    memos: dict[int, Packed]
    """By model id."""
    parked: list[ParkedLabel]
    steps: Any
    checkpoint: Checkpoint | None
    """None in a segment that was merged from several, which only happens behind a snapshot."""


class StoredModel(Struct):
    id: int
    name: str
    settings: Table
    model: Table
    scoreboard: Table


class StoredPanel(Struct):
    window: tuple[int | None, int | None]
    baselines: Table
    models: list[StoredModel]
    last_id: int


class Snapshot(Struct):
    """Everything but the rows."""

    settings: Table
    checkpoint: Checkpoint
    panel: StoredPanel
