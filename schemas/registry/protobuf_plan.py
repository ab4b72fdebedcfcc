"""A Protobuf file as a table of fields, by which a kernel turns its records into msgpack."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.formats import pack
from schemas.registry.protobuf_values import (
    default_of,
    enum_names,
    fields_of,
    is_map,
    microseconds,
    unwrapped,
    well_known,
)

Kind = IntEnum(
    "Kind",
    "DOUBLE FLOAT INT64 UINT64 INT32 FIXED64 FIXED32 BOOL STRING DECLINE MESSAGE BYTES UINT32 ENUM SFIXED32 SFIXED64 "
    "SINT32 SINT64 TIME WRAPPER MAP",
)
"""Up to SINT64, Protobuf's own numbers for its types. DECLINE has that of a group."""

VARINT, EIGHT_BYTES, DELIMITED, FOUR_BYTES = 0, 1, 2, 5

_WIRE_TYPES = {
    **dict.fromkeys((Kind.INT64, Kind.UINT64, Kind.INT32, Kind.UINT32, Kind.SINT32, Kind.SINT64), VARINT),
    **dict.fromkeys((Kind.BOOL, Kind.ENUM), VARINT),
    **dict.fromkeys((Kind.DOUBLE, Kind.FIXED64, Kind.SFIXED64), EIGHT_BYTES),
    **dict.fromkeys((Kind.FLOAT, Kind.FIXED32, Kind.SFIXED32), FOUR_BYTES),
}
_MOST_ONEOFS = 62


class _Field(NamedTuple):
    """Or a value of an enum, or a message at the top of the file."""

    number: int
    kind: int
    wire_type: int
    is_list: bool
    oneof_bit: int
    name: int
    default: int
    stop: int
    """Its name and then any default lie among the literals."""
    first: int
    end: int
    """Where its own fields, or its enum's values, lie in the table."""


class Plan(NamedTuple):
    fields: NDArray[Any]
    literals: NDArray[Any]
    """In msgpack."""
    roots: int
    """The table begins with so many messages."""
    most_written: int
    """For one field, beside what grows with its bytes."""


def plan_of(roots: Sequence[Any]) -> Plan:
    """For the descriptors of a file's messages."""
    planner = _Planner(len(roots))
    for at, root in enumerate(roots):
        planner.fields[at] = planner.field(0, Kind.DECLINE if well_known(root) else Kind.MESSAGE, b"", inner=root)
    while planner.unplanned:
        planner.plan(*planner.unplanned.pop())
    fields = np.array(planner.fields, [(name, "i8") for name in _Field._fields])
    longest = int((fields["stop"] - fields["name"]).max(initial=0))
    return Plan(fields, np.frombuffer(planner.literals, np.uint8), len(roots), 2 * longest + 16)


class _Planner:
    def __init__(self, roots: int) -> None:
        self.fields: list[Any] = [None] * roots
        self.literals = bytearray()
        self.unplanned: list[tuple[Any, int]] = []
        """Messages and enums that have their places in the table."""
        self._places: dict[str, tuple[int, int]] = {}

    def field(self, number: int, kind: Kind, name: bytes, default: bytes = b"", inner: Any = None) -> _Field:
        start = len(self.literals)
        self.literals += name + default
        literals, wire_type = (start, start + len(name), len(self.literals)), _WIRE_TYPES.get(kind, DELIMITED)
        return _Field(number, kind, wire_type, False, 0, *literals, *(self._place(inner) if inner else (0, 0)))

    def plan(self, descriptor: Any, first: int) -> None:
        if hasattr(descriptor, "values"):
            rows = [
                self.field(number, Kind.ENUM, pack(name)) for number, name in sorted(enum_names(descriptor).items())
            ]
        else:
            rows = [self._of(field, well_known(descriptor) is unwrapped) for field in fields_of(descriptor)]
        self.fields[first : first + len(rows)] = rows

    def _of(self, field: Any, is_wrapped: bool) -> _Field:
        default, oneof = default_of(field), field.containing_oneof
        is_choice = oneof is not None and len(oneof.fields) > 1
        kind = Kind.DECLINE if is_choice and oneof.index > _MOST_ONEOFS else _kind_of(field)
        literals = b"" if is_wrapped else pack(field.name), b"" if default is None else pack(default)
        row = self.field(field.number, kind, *literals, field.message_type or field.enum_type)
        bit = 1 << oneof.index % (_MOST_ONEOFS + 1) if is_choice else 0
        return row._replace(is_list=field.is_repeated and kind != Kind.MAP, oneof_bit=bit)

    def _place(self, descriptor: Any) -> tuple[int, int]:
        if descriptor.full_name not in self._places:
            size = len(enum_names(descriptor) if hasattr(descriptor, "values") else descriptor.fields)
            self._places[descriptor.full_name] = len(self.fields), len(self.fields) + size
            self.unplanned.append((descriptor, len(self.fields)))
            self.fields += [None] * size
        return self._places[descriptor.full_name]


def _kind_of(field: Any) -> Kind:
    if field.type != Kind.MESSAGE:
        return Kind(field.type)
    if is_map(field):
        key, value = fields_of(field.message_type)
        return Kind.MAP if key.type == Kind.STRING and not value.message_type else Kind.DECLINE
    if (convert := well_known(field.message_type)) is None:
        return Kind.MESSAGE
    # Going by more than the name, which a registry's own file may have taken for something else.
    match [(each.name, each.number, each.type) for each in field.message_type.fields if not each.has_presence]:
        case [("seconds", 1, Kind.INT64), ("nanos", 2, Kind.INT32)] if convert is microseconds:
            return Kind.TIME
        case [("value", 1, _)] if convert is unwrapped and len(field.message_type.fields) == 1:
            return Kind.WRAPPER
    return Kind.DECLINE


NO_PLAN = plan_of([])
"""Declines every record."""
