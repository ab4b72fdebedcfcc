"""An Avro schema as a list of steps, which a kernel follows to turn its records into msgpack."""

from enum import IntEnum
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from schemas.formats import pack

MOST_STEPS = 50_000
"""A few named types that use each other twice would otherwise make a plan of any length."""

Op = IntEnum("Op", "DECLINE END JUMP SWITCH BOOLEAN LONG FLOAT DOUBLE STRING BYTES OPEN NEXT_ITEM NEXT_ENTRY KEY")
"""A step's operand is where JUMP goes, how many JUMPs follow a SWITCH, LONG's factor, or where NEXT goes at the end."""

_STEP = np.dtype([("op", "i8"), ("operand", "i8"), ("start", "i8"), ("stop", "i8")])
_READS = {
    **{name: (Op[name.upper()], 1) for name in ("boolean", "long", "float", "double", "string", "bytes")},
    "int": (Op.LONG, 1),
    "int-prequent-millis": (Op.LONG, 1000),
    "long-prequent-millis": (Op.LONG, 1000),
}


class Plan(NamedTuple):
    steps: NDArray[Any]
    literals: NDArray[Any]
    """Field names and the like, in msgpack. A step first writes those from its `start` to its `stop`."""
    most_written: int
    """By one step, beside any text that it copies."""


def plan_of(schema: Any, named: dict[str, Any]) -> Plan:
    """For a schema as fastavro has parsed it."""
    planner = _Planner(named)
    planner.value(schema, within=())
    planner.step(Op.END)
    steps = np.array(list(map(tuple, planner.steps)), _STEP)
    return Plan(steps, np.frombuffer(planner.literals, np.uint8), int((steps["stop"] - steps["start"]).max()) + 9)


class _Planner:
    def __init__(self, named: dict[str, Any]) -> None:
        self.steps: list[list[int]] = []
        self.literals = bytearray()
        self._named, self._in_collection = named, False

    def step(self, op: Op, operand: int = 0) -> list[int]:
        self.steps.append([op, operand, self.steps[-1][3] if self.steps else 0, len(self.literals)])
        return self.steps[-1]

    def value(self, schema: Any, within: tuple[str, ...]) -> None:
        schema = self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
        if len(self.steps) + len(self.literals) // 16 > MOST_STEPS:
            self.step(Op.DECLINE)
        elif isinstance(schema, list):
            self._switch(schema, within)
        elif schema["type"] == "enum":
            self._switch([{"type": "literal", "value": symbol} for symbol in schema["symbols"]], within)
        elif schema["type"] in ("null", "literal"):
            self.literals += pack(schema["value"] if schema["type"] == "literal" else None)
        elif schema["type"] == "record" and schema["name"] not in within and _has_distinct_fields(schema):
            self.literals += msgpack.Packer().pack_map_header(len(schema["fields"]))
            for field in schema["fields"]:
                self.literals += pack(field["name"])
                self.value(field["type"], (*within, schema["name"]))
        elif schema["type"] in ("array", "map") and not self._in_collection:
            self._collection(schema, within)
        else:
            self.step(*_READS.get("-".join(filter(None, map(schema.get, ("type", "logicalType")))), (Op.DECLINE, 0)))

    def _switch(self, branches: list[Any], within: tuple[str, ...]) -> None:
        self.step(Op.SWITCH, len(branches))
        exits = []
        for jump, branch in zip([self.step(Op.JUMP) for _ in branches], branches, strict=True):
            jump[1] = len(self.steps)
            self.value(branch, within)
            exits.append(self.step(Op.JUMP))
        for jump in exits:
            jump[1] = len(self.steps)

    def _collection(self, schema: dict[str, Any], within: tuple[str, ...]) -> None:
        self.step(Op.OPEN)
        loop, is_map, self._in_collection = len(self.steps), schema["type"] == "map", True
        following = self.step(Op.NEXT_ENTRY if is_map else Op.NEXT_ITEM)
        if is_map:
            self.step(Op.KEY)
        self.value(schema["values" if is_map else "items"], within)
        self.step(Op.JUMP, loop)
        following[1], self._in_collection = len(self.steps), False


def _has_distinct_fields(record: dict[str, Any]) -> bool:
    return len({field["name"] for field in record["fields"]}) == len(record["fields"])


NO_PLAN = plan_of("fixed", {})
"""Declines every record."""
