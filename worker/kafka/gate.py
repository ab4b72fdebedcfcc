"""Keeping records out of a backlog until the registry has answered for their schemas.

To the engine that is only an input that lags. So an outage fires no time-out, and makes no dead letter.
"""

from collections import deque
from dataclasses import dataclass

from schemas.config import Config
from schemas.registry.catalog import Catalog, catalog_of
from schemas.registry.codec import PREFIX_BYTES
from worker.engine.blobs import beginnings
from worker.engine.bundles import bundled_values
from worker.engine.merge import Backlog, Records


@dataclass
class _Held:
    records: Records
    outstanding: list[tuple[Catalog, set[bytes]]]
    read_to: int


class Gate:
    def __init__(self, config: Config, topic: str, backlog: Backlog) -> None:
        self._backlog, self._bundled = backlog, topic == config.rekeyed_topic
        self._catalogs = {
            side: catalog
            for side, mapping in enumerate((config.features, config.labels))
            if (self._bundled or topic == mapping.topic) and (catalog := catalog_of(mapping.format, config.registry))
        }
        self._waiting: deque[_Held] = deque()
        self.held = 0
        """How many records wait."""

    @property
    def read_to(self) -> int:
        """The offset at which reading goes on."""
        return (self._waiting[-1] if self._waiting else self._backlog).read_to

    def add(self, records: Records) -> None:
        if not self._catalogs:
            self._backlog.add(records)
            return
        values = bundled_values(records.values) if self._bundled else (records.values, records.values)
        needed = [(catalog, beginnings(values[side], PREFIX_BYTES)) for side, catalog in self._catalogs.items()]
        outstanding = [(catalog, catalog.outstanding(prefixes)) for catalog, prefixes in needed]
        self._waiting.append(_Held(records, outstanding, int(records.offsets[-1]) + 1))
        self.held += len(records.values)

    def reach(self, offset: int) -> None:
        """Note that no more records come before this offset."""
        last = self._waiting[-1] if self._waiting else self._backlog
        last.read_to = max(last.read_to, offset)

    def let_through(self) -> None:
        while self._waiting:
            first = self._waiting[0]
            first.outstanding = [(catalog, catalog.outstanding(prefixes)) for catalog, prefixes in first.outstanding]
            if any(prefixes for _, prefixes in first.outstanding):
                return
            self._backlog.add(self._waiting.popleft().records)
            self._backlog.read_to = max(self._backlog.read_to, first.read_to)
            self.held -= len(first.records.values)
