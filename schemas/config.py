"""A deployment's configuration. `docs/configuration.md` describes every key."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from schemas.durations import duration_ms, rows_or_duration
from schemas.errors import PrequentError
from schemas.formats import REGISTRY_FORMATS, FormatName
from schemas.settings import Table, expand_environment, flatten, parse_settings, read_toml

Task = Literal["binary", "multiclass", "regression"]
Label = bool | int | float | str

RECORD_KEY = "@key"
WHOLE_RECORD = "."
MAX_WINDOW_ROWS = 1_000_000

_TopicName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{0,230}$")]
_Path = Annotated[str, Meta(min_length=1)]
_Share = Annotated[float, Meta(gt=0, lt=1)]


class Input(Struct, frozen=True):
    """What the two input topics have in common."""

    topic: _TopicName = ""
    format: FormatName = "msgpack"
    id: _Path | Annotated[tuple[_Path, ...], Meta(min_length=1)] = "id"
    max_bad_share: Annotated[float, Meta(ge=0, le=1)] = 0.5

    @property
    def id_paths(self) -> tuple[str, ...]:
        return (self.id,) if isinstance(self.id, str) else self.id


class Features(Input, frozen=True):
    values: _Path = "features"
    select: tuple[_Path, ...] = ()
    ignore: tuple[_Path, ...] = ()
    categorical: tuple[_Path, ...] = ()

    @property
    def prefix(self) -> str:
        """What comes before a feature's name in its path from the top of the record."""
        return "" if self.values == WHOLE_RECORD else f"{self.values}."


class Labels(Input, frozen=True):
    value: _Path | None = None
    constant: Label | None = None
    weight: _Path | None = None
    positive: Label | None = None

    def __post_init__(self) -> None:
        if self.constant is not None and self.value is not None:
            raise PrequentError("labels.constant and labels.value exclude each other. Keep one.")

    @property
    def value_path(self) -> str | None:
        return None if self.constant is not None else self.value or "label"

    @property
    def weight_path(self) -> str | None:
        # In a topic that was not written for us, a field called "weight" may be a parcel's.
        return self.weight or ("weight" if self.value is None and self.constant is None else None)


class Join(Struct, frozen=True):
    timeout: str | int | None = None
    grace: str | int = "0s"
    default_label: Label | None = None
    repartition: bool = False

    def __post_init__(self) -> None:
        _ = self.life_ms

    @property
    def timeout_ms(self) -> int:
        return 0 if self.timeout is None else duration_ms(self.timeout, "join.timeout")

    @property
    def life_ms(self) -> int:
        return self.timeout_ms + duration_ms(self.grace, "join.grace")


class Metrics(Struct, frozen=True):
    window: str | int = 10_000
    interval: str | int = "5s"

    def __post_init__(self) -> None:
        rows, span_ms = self.window_size
        if not (rows or span_ms) or (rows or 0) > MAX_WINDOW_ROWS:
            raise PrequentError(f'metrics.window must be 1 to {MAX_WINDOW_ROWS:,} rows, or a duration such as "1h".')
        _ = self.interval_ms

    @property
    def window_size(self) -> tuple[int | None, int | None]:
        """(rows, None) or (None, milliseconds)."""
        return rows_or_duration(self.window, "metrics.window")

    @property
    def interval_ms(self) -> int:
        return duration_ms(self.interval, "metrics.interval")


class Decisions(Struct, frozen=True):
    drift: bool = True
    promote: bool = False
    await_corrections: bool = False
    class_weights: dict[str, Annotated[float, Meta(ge=1e-6, le=1e6)]] = field(default_factory=dict)
    threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    precision: _Share | None = None
    recall: _Share | None = None
    alert_rate: _Share | None = None
    memory: Annotated[int, Meta(ge=1000, le=10**12)] = 50_000

    def __post_init__(self) -> None:
        if [self.precision, self.recall, self.alert_rate].count(None) < 2:
            raise PrequentError("decisions.precision, recall and alert_rate exclude each other. Keep one.")

    @property
    def target(self) -> tuple[str, float] | None:
        levels = {"precision": self.precision, "recall": self.recall, "alert_rate": self.alert_rate}
        return next(((name, level) for name, level in levels.items() if level), None)


class Predictions(Struct, frozen=True):
    format: FormatName | None = None


class DeadLetters(Struct, frozen=True):
    include_record: bool = True


class Storage(Struct, frozen=True):
    memory_megabytes: Annotated[float, Meta(gt=0)] = 128
    directory: str | None = None


class Config(Struct, frozen=True):
    """Enough for the engine. `load_config` also demands what a worker on Kafka needs."""

    task: Task
    name: _TopicName = ""
    start: Any = "earliest"
    skip_lost_input: bool = False
    batch_records: Annotated[int, Meta(ge=1, le=1_000_000)] = 100_000
    kafka: Table = field(default_factory=dict)
    registry: Table = field(default_factory=dict)
    features: Features = Features()
    labels: Labels = Labels()
    join: Join = Join()
    metrics: Metrics = Metrics()
    decisions: Decisions = Decisions()
    predictions: Predictions = Predictions()
    dead_letters: DeadLetters = DeadLetters()
    storage: Storage = Storage()
    models: Annotated[dict[str, Table], Meta(min_length=1)] = field(default_factory=lambda: {"main": {}})

    def __post_init__(self) -> None:
        if self.labels.constant is not None and self.join.default_label is None:
            raise PrequentError("labels.constant needs join.default_label: the label of an event that gets no record.")
        if self.labels.positive is not None and self.task != "binary":
            raise PrequentError('labels.positive applies only to task = "binary".')
        if self.task != "binary" and (self.decisions.target or self.decisions.threshold is not None):
            name = self.decisions.target[0] if self.decisions.target else "threshold"
            raise PrequentError(f'decisions.{name} applies only to task = "binary".')
        if self.task == "regression" and self.decisions.class_weights:
            raise PrequentError("decisions.class_weights does not apply to regression. Use labels.weight.")
        _ = self.start_at

    @property
    def start_at(self) -> Literal["earliest", "latest"] | int:
        """Where a new deployment begins; a number is milliseconds since 1970."""
        if self.start in ("earliest", "latest"):
            return "earliest" if self.start == "earliest" else "latest"
        try:
            moment = datetime.fromisoformat(self.start.isoformat() if isinstance(self.start, date) else self.start)
        except (TypeError, ValueError):
            raise PrequentError(
                f'start cannot be {self.start!r}. Use "earliest", "latest" or a time such as 2026-05-01T00:00:00Z.'
            ) from None
        return max(0, round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000))

    @property
    def kafka_properties(self) -> Table:
        return flatten(self.kafka)

    @property
    def predictions_format(self) -> FormatName:
        return self.predictions.format or self.features.format

    @property
    def input_topics(self) -> tuple[str, str]:
        return self.features.topic, self.labels.topic

    @property
    def output_topics(self) -> tuple[str, ...]:
        rekeyed = [self.rekeyed_topic] if self.join.repartition else []
        return self.predictions_topic, self.metrics_topic, self.dead_letters_topic, self.state_topic, *rekeyed

    @property
    def predictions_topic(self) -> str:
        return f"{self.name}.predictions"

    @property
    def metrics_topic(self) -> str:
        return f"{self.name}.metrics"

    @property
    def dead_letters_topic(self) -> str:
        return f"{self.name}.dead-letters"

    @property
    def rekeyed_topic(self) -> str:
        return f"{self.name}.rekeyed"

    @property
    def shared_topics(self) -> tuple[str, ...]:
        """The topics whose partitions the group shares out."""
        return (self.rekeyed_topic,) if self.join.repartition else self.input_topics

    @property
    def state_topic(self) -> str:
        return f"{self.name}.state"


def load_config(path: Path) -> Config:
    """The configuration of a deployment on Kafka."""
    config = parse_settings(expand_environment(read_toml(path)), Config)
    required = {
        "name": config.name,
        'kafka."bootstrap.servers"': config.kafka_properties.get("bootstrap.servers"),
        "features.topic": config.features.topic,
        "labels.topic": config.labels.topic,
        "join.timeout": config.join.timeout,
    }
    if {config.features.format, config.labels.format, config.predictions_format} & {*REGISTRY_FORMATS}:
        required["registry.url"] = config.registry.get("url")
    if missing := [key for key, value in required.items() if not value]:
        raise PrequentError(f"{path} must set {', '.join(missing)}.")
    if len({*config.input_topics} - {*config.output_topics}) < 2:
        raise PrequentError("features.topic and labels.topic must be two topics, and neither an output of this worker.")
    return config
