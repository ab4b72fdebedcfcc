"""What a partition leaves behind in order to be restored. These types are the stored state format."""

from typing import Any

from msgspec import Struct

from schemas.config import Decisions, Label
from schemas.settings import Table
from worker.engine.guard import GuardState
from worker.engine.merge import MergeState
from worker.engine.tape import Packed


class Supply(Struct):
    """What is known of the inputs beyond their offsets."""

    partitions: tuple[int, int] = (0, 0)
    """How many each input topic had when last seen."""
    first_partitions: int = 0
    """How many the features had when the deployment began."""
    doubted_to: int = 0
    """Events before this offset may not get their labels."""
    lost_records: int = 0


class Checkpoint(Struct):
    merge: MergeState
    router: MergeState | None
    supply: Supply
    join: dict[str, int | float]
    guards: tuple[GuardState, GuardState]
    columns: list[tuple[bytes, bool]]
    """In a segment the new ones, in a snapshot all."""
    classes: list[Label | None] | None
    """In a segment, only where they changed."""
    publisher: str | None
    """The model that readers know to be publishing."""


class Segment(Struct):
    """What one or more batches added. It never changes."""

    first_row: int
    rows: int
    parts: dict[str, Packed]
    """Those of `Rows`, but for the empty ones."""
    steps: Any
    checkpoint: Checkpoint | None
    """None in a stored segment that was merged from several, which only happens behind a snapshot."""


class Origin(Struct, frozen=True):
    """The file that a model was started from."""

    path: str
    checksum: str


class StoredModel(Struct):
    id: int
    name: str
    settings: Table
    model: Table
    scoreboard: Table
    notes_id: int
    origin: Origin | None


class StoredJudge(Struct):
    names: list[str]
    settings: Decisions
    threshold: float | None
    window: Table
    contest: Table
    followers: dict[str, Table]


class StoredPanel(Struct):
    window: tuple[int | None, int | None]
    baselines: Table
    models: list[StoredModel]
    last_id: int
    judge: StoredJudge
    class_weights: dict[str, float]
    final_after_ms: int | None
    presence: tuple[int, Any]


class Snapshot(Struct):
    """Everything but the rows."""

    settings: Table
    checkpoint: Checkpoint
    panel: StoredPanel
