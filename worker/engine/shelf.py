"""Numbered records on disk, appended in order and read back at random.

A record is a size and a checksum, then its parts, each a tag, a size and bytes. A page holds a few whole records.
"""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from learners.arrays import Ragged
from learners.compiled import Array, inner, kernel, reduction
from worker.engine.memory import copy_items, put_word, word_at
from worker.engine.tape import Packed, Tape, byte_rows, joined

PAGE_BYTES = 4000
_HEADER = 8
_FETCH_RECORDS = 128
"""Their pages stay in the processor's cache."""


class DamagedDiskError(Exception):
    """The local disk does not hold what was written to it. Kafka still does."""


class Disk(Protocol):
    """Pages by shelf and by the number of their first record."""

    def put(self, shelf: int, pages: Iterable[tuple[int, int, memoryview]]) -> None:
        """Each page is its first record's number, how many records it has, and their bytes."""

    def get(self, shelf: int, firsts: Sequence[int]) -> list[bytes]: ...

    def scan(self, shelf: int) -> Iterator[list[tuple[int, int, bytes]]]: ...

    def drop_before(self, shelf: int, first: int) -> None: ...


class Shelf:
    def __init__(self, disk: Disk, number: int) -> None:
        self.end = 0
        self._disk, self._number, self._firsts = disk, number, Tape(np.int64)

    @property
    def first(self) -> int:
        return int(self._firsts.items[0]) if len(self._firsts) else self.end

    def append(self, count: int, parts: Mapping[str, Packed]) -> None:
        sizes = {
            name: lengths.astype(np.int64) * items.itemsize for name, (lengths, items) in parts.items() if len(items)
        }
        totals = sum((size + _HEADER * (size > 0) for size in sizes.values()), np.full(count, _HEADER))
        starts = np.concatenate([[0], np.cumsum(totals)])
        data, cursors = np.empty(starts[-1], np.uint8), starts[:-1] + _HEADER
        for name, size in sizes.items():
            _write_part(data, cursors, _tag(name), size, np.ascontiguousarray(parts[name][1]).view(np.uint8))
        opens_page = np.zeros(count, np.bool_)
        _seal(data, starts, self.end, opens_page)
        firsts = np.append(np.flatnonzero(opens_page), count)
        pieces = map(data.data.__getitem__, map(slice, starts[firsts[:-1]].tolist(), starts[firsts[1:]].tolist()))
        self._disk.put(
            self._number, zip((self.end + firsts[:-1]).tolist(), np.diff(firsts).tolist(), pieces, strict=True)
        )
        self._firsts.extend(self.end + firsts[:-1])
        self.end += count

    def fetch(self, numbers: Array, dtypes: Mapping[str, np.dtype]) -> dict[str, Packed]:
        """These parts of the records with these numbers, which must be sorted."""
        starts = range(0, len(numbers), _FETCH_RECORDS)
        pieces = [self._fetch(numbers[start : start + _FETCH_RECORDS], dtypes) for start in starts]
        return {name: joined([piece[name] for piece in pieces]) for name in dtypes}

    def _fetch(self, numbers: Array, dtypes: Mapping[str, np.dtype]) -> dict[str, Packed]:
        firsts = np.unique(self._firsts.items[np.searchsorted(self._firsts.items, numbers, "right") - 1])
        return _read(firsts, self._disk.get(self._number, firsts.tolist()), numbers, dtypes)

    def recover(self, dtypes: Mapping[str, np.dtype]) -> Iterator[tuple[int, dict[str, Packed]]]:
        """Take over what an earlier run left. Yield it in blocks, each with the number of its first record."""
        for block in self._disk.scan(self._number):
            firsts, counts = (np.array([page[at] for page in block]) for at in range(2))
            start = self.end if len(self._firsts) else firsts[0]
            if (
                firsts != start + np.cumsum(counts) - counts
            ).any() or not 0 < counts.min() <= counts.max() < PAGE_BYTES:
                raise DamagedDiskError("pages are missing")
            self._firsts.extend(firsts)
            self.end = int(start + counts.sum())
            yield int(start), _read(firsts, [page[2] for page in block], np.arange(start, self.end), dtypes)

    def drop_before(self, number: int) -> None:
        """Drop the pages that hold nothing later. Past the end, numbering goes on from there."""
        holder = int(np.searchsorted(self._firsts.items, number, "right")) - 1
        pages = len(self._firsts) if number >= self.end else max(holder, 0)
        self._firsts.drop(pages)
        self.end = max(self.end, number)
        if pages:
            self._disk.drop_before(self._number, self.first)


def _tag(name: str) -> int:
    return zlib.crc32(name.encode())


def _read(firsts: Array, pages: list[bytes], numbers: Array, dtypes: Mapping[str, np.dtype]) -> dict[str, Packed]:
    data, starts = byte_rows(pages), np.empty(len(numbers), np.int64)
    if len(pages) != len(firsts) or not _locate(data, firsts, numbers, starts):
        raise DamagedDiskError("a record is missing or fails its checksum")
    parts = {}
    for name, dtype in dtypes.items():
        places, sizes = np.empty((2, len(numbers)), np.int64)
        items = np.empty(_find_part(data.items, starts, _tag(name), places, sizes), np.uint8)
        _gather(data.items, places, sizes, items)
        parts[name] = sizes // dtype.itemsize, items.view(dtype)
    return parts


@inner
def _word(data: Array, at: int) -> int:
    return word_at(data, at, 4)


@reduction
def _checksum(body: Array, number: int) -> int:
    """Each byte is weighted by its place. The record's number is in it, so a page out of place is noticed too."""
    total = np.uint32(number * 0x9E3779B1 + 1)
    for at in range(len(body)):
        total = np.uint32(total + np.uint32(body[at]) * np.uint32(at * 0x85EBCA6A + 0xC2B2AE35))
    return int(total)


@kernel
def _write_part(data: Array, cursors: Array, tag: int, sizes: Array, items: Array) -> None:
    taken = 0
    for record, size in enumerate(sizes):
        if size:
            put_word(data, cursors[record], 4, tag)
            put_word(data, cursors[record] + 4, 4, size)
            copy_items(data[cursors[record] + _HEADER :], items[taken : taken + size])
            cursors[record] += _HEADER + size
            taken += size


@kernel
def _seal(data: Array, starts: Array, first: int, opens_page: Array) -> None:
    page_start = -PAGE_BYTES
    for record in range(len(opens_page)):
        start, stop = starts[record], starts[record + 1]
        put_word(data, start, 4, stop - start)
        put_word(data, start + 4, 4, _checksum(data[start + _HEADER : stop], first + record))
        if stop - page_start > PAGE_BYTES:
            opens_page[record], page_start = True, start


@kernel
def _locate(pages: Ragged, firsts: Array, numbers: Array, starts: Array) -> bool:
    """Find where each record starts. Return whether all are there, and intact."""
    page, number, at = 0, firsts[0], 0
    for place, wanted in enumerate(numbers):
        while page + 1 < len(firsts) and firsts[page + 1] <= wanted:
            page += 1
            number, at = firsts[page], pages.bounds[page]
        while number <= wanted:
            size = _word(pages.items, at) if at + _HEADER <= pages.bounds[page + 1] else 0
            if size < _HEADER or at + size > pages.bounds[page + 1]:
                return False
            starts[place], number, at = at, number + 1, at + size
        if _word(pages.items, starts[place] + 4) != _checksum(pages.items[starts[place] + _HEADER : at], wanted):
            return False
    return True


@kernel
def _find_part(data: Array, starts: Array, tag: int, places: Array, sizes: Array) -> int:
    total = 0
    for record, start in enumerate(starts):
        at, stop = start + _HEADER, start + _word(data, start)
        while at < stop and _word(data, at) != tag:
            at += _HEADER + _word(data, at + 4)
        places[record], sizes[record] = at + _HEADER, _word(data, at + 4) if at < stop else 0
        total += sizes[record]
    return total


@kernel
def _gather(data: Array, places: Array, sizes: Array, items: Array) -> None:
    written = 0
    for record, size in enumerate(sizes):
        copy_items(items[written:], data[places[record] : places[record] + size])
        written += size
