"""What makes an input record good or bad: limits, ids, and faults."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import msgspec

from schemas.errors import BadRecordError

MAX_ID_BYTES = 1024
MAX_KEY_BYTES = 65_536
MAX_VALUE_BYTES = 800_000
MAX_WEIGHT = 1e6

Faults = dict[int, BadRecordError]
"""The first thing found wrong with each bad record of a batch, by position."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def convert_each(
    convert: Callable[[_Item], _Result], items: Iterable[_Item], placeholder: _Result, faults: Faults
) -> list[_Result]:
    """`map` at full speed, where an item that fails is noted in `faults` and the rest go on."""
    results: list[_Result] = []
    remaining = map(convert, items)
    while True:
        try:
            results.extend(remaining)
            return results
        except BadRecordError as error:
            fault = error.with_traceback(None)
        except msgspec.ValidationError as error:
            fault = BadRecordError("bad_field", str(error))
        except (ValueError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
            fault = BadRecordError("undecodable", str(error))
        faults.setdefault(len(results), fault)
        results.append(placeholder)


def id_text(value: object) -> bytes:
    """The text that identifies an event: `7`, `7.0` and `"7"` are one id."""
    if type(value) is str:
        text = value.encode()
    elif type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        text = b"%d" % value
    elif type(value) is bytes:
        text = value
    else:
        raise BadRecordError("bad_id", "the id must be text or a whole number of at most 64 bits")
    if not 0 < len(text) <= MAX_ID_BYTES:
        raise BadRecordError("bad_id", f"the id must have 1 to {MAX_ID_BYTES} bytes")
    return text


def compound_id_text(parts: Iterable[object]) -> bytes:
    return b",".join([b"%d:%b" % (len(text), text) for text in map(id_text, parts)])
