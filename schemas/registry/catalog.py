"""The schemas that a process has met. A thread fetches them, so that decoding never waits for the registry."""

import threading
import time
from collections import OrderedDict, deque
from collections.abc import Iterable
from queue import SimpleQueue

from schemas.errors import BadRecordError, PrequentError
from schemas.formats import REGISTRY_FORMATS, FormatName, RegistryFormatName
from schemas.registry.codec import PREFIX_BYTES, Reader, codec_of, prefix_of
from schemas.settings import Table, flatten

CONFIRM_S = 1.0
"""An id is unknown once two answers this far apart say so: a replica may not have heard of a new one yet."""
UNKNOWN_FOR_S = 10.0
MOST_UNKNOWN, MOST_ASKED = 10_000, 1000
FLOOD_IDS, FLOOD_S, NEAR_IDS = 100, 60.0, 1_000_000
"""Registries count ids up. Of those not near the highest that was found, only so many are asked for in that time."""

_BEYOND_IDS = prefix_of(2**31)


class Catalog:
    """Of one format. Schemas go by the prefix that their records have."""

    def __init__(self, name: RegistryFormatName, properties: Table) -> None:
        self._codec = codec_of(name)
        from schemas.registry.client import Client

        self._client, self._lock = Client(properties), threading.Lock()
        self._readers: dict[bytes, Reader | str] = {}
        """Or why the schema cannot be used."""
        self._highest_id = 0
        self._missed: OrderedDict[bytes, tuple[float, float]] = OrderedDict()
        """When the registry first and last said that it has no such schema."""
        self._asked: set[bytes] = set()
        self._far_asked_at: deque[float] = deque(maxlen=FLOOD_IDS)
        self._requests: SimpleQueue[bytes] = SimpleQueue()
        self._refusal: PrequentError | None = None
        threading.Thread(target=self._serve, daemon=True).start()

    def to_msgpack(self, record: bytes) -> bytes:
        """For a record whose schema is no longer `outstanding`."""
        if reader := self._readers.get(record[:PREFIX_BYTES]):
            if isinstance(reader, str):
                raise BadRecordError("undecodable", reader)
            return reader.to_msgpack(record)
        if len(record) < PREFIX_BYTES or record[0]:
            raise BadRecordError("undecodable", "it does not begin with a zero byte and a schema id")
        raise BadRecordError("unknown_schema", f"the registry has no schema {int.from_bytes(record[:PREFIX_BYTES])}")

    def reader_of(self, prefix: bytes) -> Reader | None:
        reader = self._readers.get(prefix)
        return None if isinstance(reader, str) else reader

    def outstanding(self, records: Iterable[bytes | None]) -> set[bytes]:
        """The prefixes, of records or of prefixes, that the registry has yet to answer for. It is asked for them."""
        if self._refusal:
            raise self._refusal
        prefixes, now = {record[:PREFIX_BYTES] for record in records if record}, time.monotonic()
        with self._lock:
            new = (each for each in prefixes if each not in self._readers)
            return {each for each in new if len(each) == PREFIX_BYTES and each < _BEYOND_IDS and self._ask(each, now)}

    def wait_for(self, records: Iterable[bytes | None], patience_s: float) -> bool:
        """Return whether the registry answered for all of them in time."""
        deadline = time.monotonic() + patience_s
        while (records := self.outstanding(records)) and time.monotonic() < deadline:
            time.sleep(0.01)
        return not records

    def _ask(self, prefix: bytes, now: float) -> bool:
        """Return whether an answer is still to come."""
        if prefix in self._asked:
            return True
        if missed := self._missed.get(prefix):
            first, last = missed
            if last - first >= CONFIRM_S and now - last < UNKNOWN_FOR_S:
                return False
            if now - first < CONFIRM_S:
                return True
        if len(self._asked) >= MOST_ASKED:
            return True
        if not missed and int.from_bytes(prefix) > self._highest_id + NEAR_IDS:
            if len(self._far_asked_at) == FLOOD_IDS and now - self._far_asked_at[0] < FLOOD_S:
                return not self._missed  # It is no flood until the registry has denied one.
            self._far_asked_at.append(now)
        self._asked.add(prefix)
        self._requests.put(prefix)
        return True

    def _serve(self) -> None:
        while True:
            prefix = self._requests.get()
            try:
                reader = self._fetch(int.from_bytes(prefix))
            except PrequentError as error:
                self._refusal = error
                return
            with self._lock:
                self._asked.remove(prefix)
                now, missed = time.monotonic(), self._missed.pop(prefix, None)
                if reader:
                    self._readers[prefix], self._highest_id = reader, max(self._highest_id, int.from_bytes(prefix))
                else:
                    self._missed[prefix] = (missed[0] if missed else now, now)
                if len(self._missed) > MOST_UNKNOWN:
                    self._missed.popitem(last=False)

    def _fetch(self, schema_id: int) -> Reader | str | None:
        if not (found := self._client.fetch(schema_id, self._codec.fetch_as)):
            return None
        if found.schema_type != self._codec.schema_type:
            return f"its schema {schema_id} is of the type {found.schema_type!r:.40}"
        try:
            return self._codec.reader(found.text, found.references)
        except Exception as error:  # Each library has its own, and for a strange schema any at all.
            return f"its schema {schema_id} cannot be used: {error!r:.200}"


_catalogs: dict[tuple[str, str], Catalog] = {}


def catalog_of(name: FormatName, registry: Table) -> Catalog | None:
    """The one that the whole process shares for this `[registry]` table. None for a format that needs no registry."""
    if name not in REGISTRY_FORMATS:
        return None
    if (key := (name, repr(registry))) not in _catalogs:
        _catalogs[key] = Catalog(name, flatten(registry))
    return _catalogs[key]
