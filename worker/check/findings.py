"""What a check says."""

from collections.abc import Generator, Iterable
from typing import Literal, NamedTuple

from confluent_kafka import KafkaException

from schemas.errors import PrequentError


class Finding(NamedTuple):
    level: Literal["ok", "warning", "stop"]
    text: str
    """Unless all is well, it names the fix."""


class Noted(NamedTuple):
    subject: str
    finding: Finding


def finding_of(error: PrequentError | KafkaException) -> Finding:
    """A worker ends on the first kind, and waits out the second."""
    if isinstance(error, PrequentError):
        return Finding("stop", str(error))
    return Finding("warning", f"Not checked, as Kafka says: {error.args[0].str()}. Try again.")


def under(subject: str, findings: Iterable[Finding]) -> Generator[Noted, None, bool]:
    """Return whether none would stop a worker. An error that would end a worker is the last finding."""
    passed = True
    try:
        for finding in findings:
            passed &= finding.level != "stop"
            yield Noted(subject, finding)
    except (PrequentError, KafkaException) as error:
        yield Noted(subject, finding := finding_of(error))
        passed &= finding.level != "stop"
    return passed
