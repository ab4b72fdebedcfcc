"""Requests to a Schema Registry, each repeated for as long as the registry is away."""

import re
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import structlog
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import OAuthTokenError, SchemaRegistryError

from schemas.errors import PrequentError
from schemas.settings import Table

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 5.0

_DEFAULTS = {"timeout": 10, "max.retries": 0}
_NUMBERS = ("timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms", "cache.capacity")
_NOT_FOUND = (40401, 40402, 40403)
"""The registry's own codes. A bare 404 may come from a proxy that has nothing behind it."""
_Answer = TypeVar("_Answer")
_log = structlog.get_logger()


class Fetched(NamedTuple):
    schema_type: str
    text: str
    references: dict[str, str]


class Client:
    def __init__(self, properties: Table) -> None:
        try:
            numbers = {name: float(properties[name]) for name in _NUMBERS if name in properties}
            self._client = SchemaRegistryClient(_DEFAULTS | properties | numbers)
        except Exception as error:
            cause = re.sub(r"\S*@", "", str(error))  # A URL may hold a password.
            raise PrequentError(f"The [registry] settings are not valid: {cause}.") from error

    def fetch(self, schema_id: int, fetch_as: str | None) -> Fetched | None:
        """None if the registry has no such schema. A reference that it no longer has is left out."""
        doing = f"to read schema {schema_id}"
        schema = _patiently(doing, self._client.get_schema, schema_id, None, fetch_as)
        references: dict[str, str] = {}
        seen = set()

        def follow(parent: Schema) -> None:
            for each in parent.references or ():
                if each.name not in seen:
                    seen.add(each.name)
                    if found := _patiently(doing, self._client.get_version, each.subject, each.version, True, fetch_as):
                        follow(found.schema)
                        references[each.name or ""] = found.schema.schema_str or ""

        if schema is None:
            return None
        follow(schema)
        return Fetched(schema.schema_type or "AVRO", schema.schema_str or "", references)

    def has(self, topic: str, schema_type: str, text: str) -> bool | None:
        """Whether a topic's values have this schema. None if they have none at all. This waits for no outage."""
        subject = f"{topic}-value"
        doing = f'to read the subject "{subject}"'
        if _patiently(doing, self._client.lookup_schema, subject, Schema(text, schema_type), once=True):
            return True
        return False if _patiently(doing, self._client.get_latest_version, subject, once=True) else None

    def register(self, topic: str, schema_type: str, text: str) -> int:
        """The id of the schema for a topic's values. One that is there already needs no right to write."""
        subject, schema = f"{topic}-value", Schema(text, schema_type)
        doing = f'to register a schema under "{subject}"'
        known = _patiently(doing, self._client.lookup_schema, subject, schema)
        schema_id = known.schema_id if known else _patiently(doing, self._client.register_schema, subject, schema)
        if schema_id is None:
            raise PrequentError(f"The Schema Registry gave no id when asked {doing}. Check registry.url.")
        return schema_id


def _patiently(doing: str, request: Callable[..., _Answer], *arguments: object, once: bool = False) -> _Answer | None:
    """None where the registry says that there is no such thing."""
    pause_s = FIRST_PAUSE_S
    while True:
        try:
            return request(*arguments)
        except SchemaRegistryError as error:
            if error.error_code in _NOT_FOUND:
                return None
            cause = f"HTTP {error.http_status_code}"
            cure = _cure(error.http_status_code)
        except OAuthTokenError as error:
            cause = "no OAuth token"
            refused = re.search("invalid_(client|grant|scope)|unauthorized_client|access_denied", str(error))
            cure = "Check the bearer.auth settings in [registry]." if refused else None
        except Exception as error:  # The client passes on whatever its HTTP library or its JSON parser raises.
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            cause = "its certificate is not trusted" if untrusted else type(error).__name__
            cure = 'Check registry.url and registry."ssl.ca.location".' if untrusted else None
        if once:
            cure = cure or "Check registry.url, and that the registry is up."
        if cure:
            raise PrequentError(f"The Schema Registry cannot be used {doing} ({cause}). {cure}")
        _log.warning("waiting for the schema registry", doing=doing, cause=cause)
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, LONGEST_PAUSE_S)


def _cure(status: int) -> str | None:
    """None where waiting may help."""
    if status in (401, 403):
        return "Check the credentials in [registry], and their rights."
    if status == 409:
        return "The subject has a schema that is not compatible. Delete it, or set its compatibility to NONE."
    if status == 422:
        return "Check that it takes this format, and that neither it nor the subject is read-only."
    return None if status >= 500 or status in (404, 408, 429) else "Check registry.url."
