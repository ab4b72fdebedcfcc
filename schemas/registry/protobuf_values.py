"""From Protobuf messages to plain values. The library's own way drops zeros, and turns 64-bit integers into text."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from schemas.registry.codec import decimal_number

Convert = Callable[[Any], Any]


class Converters:
    """Fields come in the order of their numbers, and a map's entries in that of their keys."""

    def __init__(self) -> None:
        self._made: dict[str, Convert] = {}

    def of_message(self, descriptor: Any) -> Convert:
        if known := self._made.get(descriptor.full_name) or well_known(descriptor):
            return known
        fields = fields_of(descriptor)
        unset = {field.name: default for field in fields if (default := default_of(field)) is not None}
        names, plan = [field.name for field in fields], dict[Any, tuple[str, Convert | None]]()

        def convert(message: Any) -> dict[str, Any]:
            record = unset.copy()
            for field, value in message.ListFields():
                if field in plan:  # An extension is not.
                    name, to_plain = plan[field]
                    record[name] = to_plain(value) if to_plain else value
            in_order = not unset or len(record) == len(unset)
            return record if in_order else {name: record[name] for name in names if name in record}

        self._made[descriptor.full_name] = convert
        plan |= {field: (field.name, self._of_field(field)) for field in fields}
        return convert

    def _of_field(self, field: Any) -> Convert | None:
        if is_map(field):
            of_value = self._of_field(field.message_type.fields_by_name["value"]) or _same
            return lambda entries: {str(key): of_value(value) for key, value in sorted(entries.items())}
        single: Convert | None = None
        if field.message_type:
            single = self.of_message(field.message_type)
        elif field.enum_type:
            single = partial(_enum_name, enum_names(field.enum_type))
        if field.is_repeated:
            return (lambda items: list(map(single, items))) if single else list
        return single


def fields_of(descriptor: Any) -> list[Any]:
    return sorted(descriptor.fields, key=attrgetter("number"))


def default_of(field: Any) -> Any:
    """What a record holds where the field was not sent, or None if nothing."""
    if field.is_repeated:
        return {} if is_map(field) else []
    if field.has_presence and (not field.has_default_value or field.containing_oneof):
        return None
    return _enum_name(enum_names(field.enum_type), field.default_value) if field.enum_type else field.default_value


def enum_names(enum: Any) -> dict[int, str]:
    return {each.number: each.name for each in reversed(enum.values)}


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _enum_name(names: dict[int, str], number: int) -> str:
    return names.get(number) or str(number)


def _same(value: Any) -> Any:
    return value


def _nothing(_value: Any) -> None:
    return None


def well_known(descriptor: Any) -> Convert | None:
    match descriptor.full_name.rpartition("."):
        case "google.protobuf", _, "Timestamp" | "Duration":
            return microseconds
        case "google.protobuf", _, "Struct" | "Value" | "ListValue":
            return _dynamic
        case "google.protobuf", _, "Any":
            return _nothing
        case "google.protobuf", _, name if name.endswith("Value") and "value" in descriptor.fields_by_name:
            return unwrapped
        case "confluent.type", _, "Decimal":
            return lambda decimal: decimal_number(decimal.value, decimal.scale)
    return None


def microseconds(time: Any) -> int:
    return int(time.seconds * 1_000_000 + time.nanos // 1000)


def unwrapped(wrapper: Any) -> Any:
    return wrapper.value


def _dynamic(message: Any) -> Any:
    if message.DESCRIPTOR.name == "Struct":
        return {name: _dynamic(value) for name, value in sorted(message.fields.items())}
    if message.DESCRIPTOR.name == "ListValue":
        return list(map(_dynamic, message.values))
    if (kind := message.WhichOneof("kind")) in ("struct_value", "list_value"):
        return _dynamic(getattr(message, kind))
    return None if kind in (None, "null_value") else getattr(message, kind)
