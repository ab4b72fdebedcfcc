"""What the worker publishes. `docs/outputs.md` describes every field."""

from typing import Any, Literal

from msgspec import Struct, field

from schemas.config import Label, Task

_BY_CLASS = {name: name.replace("_", " ") for name in ("accuracy", "balanced_accuracy", "precision", "recall")}
_BY_CLASS |= {"f1": "F1", "kappa": "kappa", "log_loss": "log loss"}
MEASURES: dict[Task, dict[str, str]] = {
    "binary": _BY_CLASS | {"roc_auc": "ROC AUC", "pr_auc": "PR AUC"},
    "multiclass": _BY_CLASS,
    "regression": {"mae": "MAE", "rmse": "RMSE", "r2": "R²"},
}
"""Each task's fields of `Scores`, the main one first, with their names for people."""


class Prediction(Struct, gc=False, omit_defaults=True):
    id: Any
    prediction: Label | None
    score: float | None
    model: str
    learned: int
    std: float | None = None
    reasons: dict[str, float] | None = None


class DeadLetter(Struct, frozen=True):
    """`key` and `value` are the original record's. The other fields travel as headers."""

    key: bytes | None
    value: bytes | None
    reason: str
    detail: str
    topic: str
    partition: int
    offset: int


class ClassCounts(Struct):
    label: Label
    actual: int
    predicted: int
    correct: int


class ScoreHistogram(Struct):
    """How many negatives and positives had their score in each bin that is not empty."""

    bins: list[int]
    negatives: list[int]
    positives: list[int]


class Scores(Struct, kw_only=True):
    """One predictor's measures over some rows, then the raw counts that they are computed from.

    A measure is null where it is undefined or belongs to another task.
    """

    count: int
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    kappa: float | None = None
    log_loss: float | None = None
    roc_auc: float | None = None
    pr_auc: float | None = None
    mae: float | None = None
    rmse: float | None = None
    r2: float | None = None
    classes: list[ClassCounts] = []
    histogram: ScoreHistogram | None = None
    log_loss_sum: float | None = None
    absolute_error_sum: float | None = None
    squared_error_sum: float | None = None
    label_mean: float | None = None
    label_scatter: float | None = None


class Baseline(Struct):
    rolling: Scores
    total: Scores


class LabelDelay(Struct):
    mean_ms: float | None
    max_ms: float | None
    sum_ms: float


class FeatureChanges(Struct):
    """Names, of at most 20 features each, that recent events have stopped having, or have with another type."""

    vanished: list[str] = []
    changed_type: list[str] = []
    never_seen: list[str] = []
    """Those that the model's settings name, and that no event has had."""


class Notice(Struct, kw_only=True, tag_field="kind", tag="notice"):
    """A record of the metrics topic for something that happened once."""

    event: Literal["drift", "promotion"]
    partition: int
    model: str
    """The model whose errors drifted, or the one that publishes from now on."""
    previous_model: str | None = None
    stream_time_ms: int | None
    labelled: int


class Report(Struct, kw_only=True, tag_field="kind", tag="report"):
    """A record of the metrics topic. `partition` is null in a sum over partitions."""

    partition: int | None
    model: str
    task: Task
    stream_time_ms: int | None
    predicted: int
    labelled: int
    learned: int
    pending: int
    rolling: Scores
    total: Scores
    baselines: dict[str, Baseline]
    join: dict[str, int]
    match_rate: float | None
    label_delay: LabelDelay
    model_bytes: int
    features_over_budget: int
    classes_over_budget: int
    publishing: bool = True
    """Whether this model's predictions are the ones that are published."""
    threshold: float | None = None
    """In a binary task, the score above which this model now decides positive. Null in a sum over unequal ones."""
    lag: int = 0
    """Input records that are known to exist and are not merged yet."""
    dead_letters: dict[str, int] = {}
    """By reason."""
    features: FeatureChanges = field(default_factory=FeatureChanges)
