"""Finds a CSV file's separator and header among its first lines."""

import csv
from itertools import islice
from typing import NamedTuple

from schemas.errors import PrequentError
from worker.tables.layout import Layout, fold

_SEPARATORS = ",;\t|"
_TITLE_ROWS = 50


class Header(NamedTuple):
    separator: str
    names: list[str]  # "" for a column that has no name
    row: int
    end_bytes: int
    sample: list[list[str]]


def find_header(lines: list[str], layout: Layout) -> Header:
    given = "\t" if layout.separator in ("\\t", "tab") else layout.separator
    if given is not None and (len(given.encode()) != 1 or given in '"\r\n\0'):
        raise PrequentError(f"--separator must be one ASCII character or 'tab', not {given!r}.")
    text = [lines[0].removeprefix("\ufeff"), *lines[1:]]
    candidates = []
    for separator in given or _SEPARATORS:
        reader = csv.reader(text, delimiter=separator)
        for row, cells in enumerate(islice(reader, _TITLE_ROWS), 1):
            candidates.append((row, reader.line_num, separator, [cell.strip() for cell in cells]))
    candidates.sort(key=lambda candidate: candidate[0])
    row, line, separator, names = max(candidates, key=lambda candidate: _likeness(candidate[3], layout.label))
    if len(names) < 2 and fold(layout.label) not in map(fold, names):
        raise PrequentError(
            f"no header has a column {layout.label!r}: the file starts with {text[0].strip()[:80]!r}. "
            "Check --separator and --label."
        )
    sample = [cells for cells in csv.reader(text[line:], delimiter=separator) if "".join(cells).strip()]
    # Empty columns at the end may be on the header alone, or on the rows alone.
    width = len(sample[0]) if sample else len(names)
    if not any(names[width:]) and not (sample and "".join(sample[0][len(names) :]).strip()):
        names = (names + [""] * width)[:width]
    return Header(separator, names, row, len("".join(lines[:line]).encode()), sample)


def _likeness(cells: list[str], label: str) -> tuple[bool, int]:
    """The first row to name the label and another column wins; failing that, the one with the most words."""
    if fold(label) in map(fold, cells) and sum(map(bool, cells)) > 1:
        return True, 0
    return False, sum(cell[:1].isalpha() for cell in cells)
