"""The Schema Registry, for the formats that need one. It is only read, and an outage is not waited out."""

from collections.abc import Iterator

from schemas.config import Config
from schemas.errors import PrequentError
from schemas.formats import REGISTRY_FORMATS
from schemas.registry.codec import codec_of
from schemas.settings import flatten
from worker.check.findings import Finding
from worker.kafka.sampling import Sample, await_schemas

PATIENCE_S = 10


def check_predictions(config: Config) -> Iterator[Finding]:
    if (name := config.predictions_format) not in REGISTRY_FORMATS:
        return
    codec, subject = codec_of(name), f'"{config.predictions_topic}-value"'
    from schemas.registry.client import Client

    known = Client(flatten(config.registry)).has(config.predictions_topic, codec.schema_type, codec.prediction_schema)
    if known:
        yield Finding("ok", f"The predictions' schema is registered under {subject}.")
    elif known is None:
        yield Finding("ok", f"The worker will register {subject}. Its right to do so cannot be checked.")
    else:
        yield Finding(
            "warning",
            f"{subject} has another schema, and the worker would stop if the registry finds the two incompatible. "
            "Delete that subject, or set its compatibility to NONE.",
        )


def await_sampled_schemas(config: Config, events: Sample, labels: Sample) -> None:
    """Without them, good records would look bad."""
    for records, mapping in ((events, config.features), (labels, config.labels)):
        if not await_schemas(records, mapping, config.registry, PATIENCE_S):
            raise PrequentError(
                f'The Schema Registry has not given the schemas of "{mapping.topic}" within {PATIENCE_S} s. '
                "Check registry.url, and that the registry is up."
            )
