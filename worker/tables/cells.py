"""What the text of a CSV cell means."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from worker.tables.rows import MSGPACK_INTEGERS, Column, plain

_INFINITE = ("inf", "+inf", "-inf", "infinity", "-infinity")
_FORMULA_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
_MISSING = ("", "na", "n/a", "<na>", "null", "\\n", "nan", "-nan", *_INFINITE, *_FORMULA_ERRORS)
_WORDS = {"true": True, "false": False, **dict.fromkeys(_MISSING)}
_EXACT_IN_FLOAT = 2**53
_OTHER_MARK = {".": ",", ",": "."}
_FROM_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~"))}
_LEDGER_NEGATIVE = re.compile(r"\((.+)\)|(.+)-|[$€£¥]\s?-(.+)")
_NUMBER = {
    mark: re.compile(
        rf"""(?P<sign>[-+\u2212]?) (?:[$€£¥]\s?)? (?=[{mark}]?[0-9])
        (?P<whole> [0-9]* | [1-9][0-9]{{0,2}} (?:[{other}'\u2019\s][0-9]{{3}})+ )
        (?P<fraction> [{mark}][0-9]* )? (?P<exponent> [eE][-+]?[0-9]+ )? (?:\s?(?P<unit>[%$€£¥]))?""",
        re.VERBOSE,
    )
    for mark, other in _OTHER_MARK.items()
}


def _number(text: str, mark: str) -> int | float | str | None:
    """A float, or for a whole number that a float would round, an int or its digits."""
    if not text.isascii():
        text = text.translate(_FROM_FULL_WIDTH)
    if negative := _LEDGER_NEGATIVE.fullmatch(text):
        text = "-" + "".join(negative.groups(""))
    match = _NUMBER[mark].fullmatch(text)
    if not match:
        return None
    sign, whole, fraction, exponent, unit = match.groups("")
    digits = ("" if sign in "+" else "-") + (whole if whole.isdigit() else re.sub(r"\D", "", whole))
    value = float(f"{digits}.{fraction[1:]}{exponent}")
    if unit == "%":
        return float(f"{value / 100:.15g}")
    if abs(value) < _EXACT_IN_FLOAT or fraction or exponent:
        return value
    return int(digits) if len(digits) <= 20 and int(digits) in MSGPACK_INTEGERS else digits


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return any(_number(cell.strip(), mark) is not None for mark in _OTHER_MARK)


def _needs_mark(text: str, mark: str) -> bool:
    return mark in text and _number(text, mark) is not None and _number(text, _OTHER_MARK[mark]) is None


@dataclass(frozen=True)
class Notation:
    """A file's decimal mark, and how it is known."""

    mark: str
    basis: Literal["given", "seen", "assumed"]

    @classmethod
    def of(cls, sample: Iterable[str], separator: str) -> "Notation":
        cells = {cell.strip() for cell in sample}
        for mark in _OTHER_MARK:
            if any(_needs_mark(cell, mark) for cell in cells):
                return cls(mark, "seen")
        return cls("," if separator == ";" else ".", "assumed")

    def value(self, cell: str) -> Any:
        text = cell.strip()
        if text.lower() in _WORDS:
            return _WORDS[text.lower()]
        number = _number(text, self.mark)
        other = _OTHER_MARK[self.mark]
        if self.basis != "given" and _needs_mark(text, other):
            raise ValueError(f"has the decimal mark {other!r}, not {self.mark!r}. Name the file's with --decimal.")
        in_doubt = self.basis == "assumed" and (self.mark == "," or "," in text)
        if in_doubt and number is not None and _number(text, other) not in (None, number):
            raise ValueError("could have decimals or thousands. Name the decimal mark with --decimal . or --decimal ,")
        return text if number is None else plain(number)

    def values(self, column: Column) -> Sequence[Any]:
        """`value` of every cell, by one cast where the column allows it."""
        numbers = self._cast(column.values)
        if numbers is None:
            text = pc.ascii_trim_whitespace(column.values)
            missing = pc.is_in(pc.ascii_lower(text), pa.array(_MISSING))
            numbers = self._cast(pc.if_else(missing, None, text))
        return each_distinct(column, self.value) if numbers is None else numbers

    def _cast(self, text: Any) -> Sequence[Any] | None:
        if self.mark == ",":
            if pc.any(pc.match_substring(text, ".")).as_py():
                return None
            if self.basis != "assumed":
                text = pc.replace_substring(text, ",", ".")
        try:
            text[:8].cast(pa.float64())  # A failing cast still visits every cell, and slowly.
            numbers = text.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        present = numbers.drop_null().to_numpy()
        if not np.abs(present).max(initial=0) < _EXACT_IN_FLOAT:
            return None
        # A view's floats are made as each row takes them, and so lie together in memory.
        values: Sequence[Any] = numbers.to_pylist() if numbers.null_count else memoryview(present)
        return values

    def labels(self, column: Column) -> list[Any]:
        return [
            int(value) if type(value) is float and value.is_integer() and abs(value) < _EXACT_IN_FLOAT else value
            for value in self.values(column)
        ]


def text_value(cell: str) -> str | None:
    text = cell.strip()
    return None if text.lower() in _MISSING else text


def id_value(cell: str) -> int | str | None:
    text = text_value(cell)
    whole = re.fullmatch(r"(0|-?[1-9][0-9]{0,19})([.,]0)?", text or "")
    return int(whole[1]) if whole and int(whole[1]) in MSGPACK_INTEGERS else text


def each_distinct(column: Column, convert: Callable[[str], Any]) -> list[Any]:
    encoded = column.values.dictionary_encode()
    values = []
    for cell in encoded.dictionary.to_pylist():
        try:
            values.append(convert(cell))
        except ValueError as error:
            raise column.error(column.values.index(cell).as_py(), cell, str(error)) from None
    return [values[index] for index in encoded.indices.to_numpy().tolist()]
