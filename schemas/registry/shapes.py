"""The types that some records hold, from which a schema for them is made."""

import re
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Shape:
    """All that was seen at one place of the records. Null may be anywhere."""

    scalars: set[type] = field(default_factory=set)
    fields: dict[str, "Shape"] | None = None
    items: "Shape | None" = None

    def add(self, value: Any) -> None:
        if isinstance(value, dict):
            fields = self.fields = self.fields or {}
            for name, item in value.items():
                (fields.get(name) or fields.setdefault(name, Shape())).add(item)
        elif isinstance(value, list):
            self.items = self.items or Shape()
            for item in value:
                self.items.add(item)
        elif value is not None:
            self.scalars.add(float if type(value) is int and value >= 2**63 else type(value))

    def include(self, other: "Shape") -> None:
        self.scalars |= other.scalars
        if other.fields is not None:
            self.fields = self.fields or {}
            for name, shape in other.fields.items():
                self.fields.setdefault(name, Shape()).include(shape)
        if other.items:
            self.items = self.items or Shape()
            self.items.include(other.items)

    @property
    def odd_names(self) -> list[str]:
        """Those that neither Avro nor Protobuf allows for a field."""
        return [name for name in self.fields or () if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)]
