"""From JSON to msgpack in a kernel, with no Python object for any value.

Only plain records are taken. One with an escape, a repeated key, an extreme number or a mistake is declined, and left
to `schemas.formats.json_to_msgpack`, which defines the format and words its errors.
"""

from typing import Any, NamedTuple

import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, inner, kernel
from worker.engine.blobs import Blobs, as_rows, as_text
from worker.engine.decimals import read_number
from worker.engine.hashing import hash_words
from worker.engine.memory import byte_at, copy_items, put_word, word_at
from worker.engine.packed import FLOAT, NOTHING
from worker.engine.tape import Tape

_DECLINED = -1
_MOST_DEPTH, _MOST_KEYS = 40, 2048
_MOST_GROWTH = 9
"""A lone digit becomes this many bytes."""
_QUOTE, _BACKSLASH, _COMMA, _COLON, _OPEN_OBJECT, _END_OBJECT, _OPEN_LIST, _END_LIST = b'"\\,:{}[]'
_SPACE, _TAB, _NEWLINE, _RETURN = b" \t\n\r"
_NULL, _TRUE, _FALSE = map(int.from_bytes, (b"null", b"true", b"false"))
_U = np.uint64
_EACH_BYTE, _TOP_BITS = _U(0x0101010101010101), _U(0x8080808080808080)

_LEVEL = np.dtype([("header", "i8"), ("size", "i8"), ("number", "i8"), ("end", "i8")])
_KEY = np.dtype([("record", "u4"), ("hash", "u4")])


class _Work(NamedTuple):
    levels: Array
    """The open objects and lists."""
    keys: Array
    """Open addressing over the keys of the record at hand. Other records' slots count as empty."""
    is_utf8: bool
    """Otherwise only ASCII is taken."""


class PlainJson:
    def __init__(self) -> None:
        self._room = Tape(np.uint8)

    def __call__(self, records: Blobs, skip: int) -> Ragged:
        """What follows each record's first `skip` bytes, or an empty row if declined. Valid until the next call."""
        texts = as_rows(records)
        rows = Ragged(np.zeros(len(texts.bounds), np.int64), self._room.with_room(_MOST_GROWTH * len(texts.items)))
        work = _Work(np.empty(_MOST_DEPTH, _LEVEL), np.zeros(2 * _MOST_KEYS, _KEY), as_text(records) is not None)
        _transcode_all(work, texts, skip, rows)
        return Ragged(rows.bounds, rows.items[: rows.bounds[-1]])


@kernel
def _transcode_all(work: _Work, texts: Ragged, skip: int, rows: Ragged) -> None:
    for record in range(len(texts.bounds) - 1):
        start = rows.bounds[record]
        size = _transcode(work, record + 1, texts.items[span(texts, record)][skip:], rows.items[start:])
        rows.bounds[record + 1] = start + max(size, 0)


@inner
def _transcode(work: _Work, record: int, text: Array, out: Array) -> int:
    """Each turn takes a value with its key, and then whatever ends after it. Return how much was written."""
    at = written = depth = keys = 0
    while True:
        if depth:
            level = work.levels[depth - 1]
            level["size"] += 1
            if level["end"] == _END_OBJECT:
                start = _past_space(text, at)
                at, written = _string(work, text, start, out, written)
                keys += 1
                if at == _DECLINED or keys > _MOST_KEYS or _is_repeated(work, record, level["number"], text[start:at]):
                    return _DECLINED
                at = _past_space(text, at) + 1
                if byte_at(text, at - 1) != _COLON:
                    return _DECLINED

        at = _past_space(text, at)
        byte = byte_at(text, at)
        if byte in (_OPEN_OBJECT, _OPEN_LIST) and depth < _MOST_DEPTH:
            level = work.levels[depth]
            level["header"], level["size"], level["number"] = written, 0, keys
            level["end"], out[written] = (_END_OBJECT, 0xDF) if byte == _OPEN_OBJECT else (_END_LIST, 0xDD)
            at, written, depth = _past_space(text, at + 1), written + 5, depth + 1
            if byte_at(text, at) != level["end"]:
                continue
        else:
            at, written = _string(work, text, at, out, written) if byte == _QUOTE else _scalar(text, at, out, written)
            if at == _DECLINED:
                return _DECLINED

        at = _past_space(text, at)
        while depth and byte_at(text, at) == work.levels[depth - 1]["end"]:
            depth -= 1
            put_word(out, work.levels[depth]["header"] + 1, 4, work.levels[depth]["size"])
            at = _past_space(text, at + 1)
        if not depth or byte_at(text, at) != _COMMA:
            return written if not depth and at == len(text) else _DECLINED
        at += 1


@inner
def _past_space(text: Array, at: int) -> int:
    while byte_at(text, at) <= _SPACE and byte_at(text, at) in (_SPACE, _TAB, _NEWLINE, _RETURN):
        at += 1
    return at


@inner
def _string(work: _Work, text: Array, at: int, out: Array, written: int) -> tuple[int, int]:
    start = stop = at + 1
    while stop + 8 <= len(text) and _all_plain(_U(word_at(text, stop, 8))):
        stop += 8
    highest = 0xFF if work.is_utf8 else 0x7F
    while _SPACE <= byte_at(text, stop) <= highest and byte_at(text, stop) not in (_QUOTE, _BACKSLASH):
        stop += 1
    if byte_at(text, at) != _QUOTE or byte_at(text, stop) != _QUOTE:
        return _DECLINED, written
    size = stop - start
    out[_U(written)] = 0xA0 + size if size < 32 else 0xDB
    if size >= 32:
        put_word(out, written + 1, 4, size)
        written += 4
    copy_items(out[written + 1 :], text[start:stop])
    return stop + 1, written + 1 + size


@inner
def _all_plain(word: Any) -> bool:
    """Whether eight bytes are printable ASCII, and none a quote or a backslash: each of those sets a top bit here."""
    quotes, backslashes = word ^ _EACH_BYTE * _U(_QUOTE), word ^ _EACH_BYTE * _U(_BACKSLASH)
    return not (word | word - _EACH_BYTE * _U(_SPACE) | quotes - _EACH_BYTE | backslashes - _EACH_BYTE) & _TOP_BITS


@inner
def _scalar(text: Array, at: int, out: Array, written: int) -> tuple[int, int]:
    kind, bits, end = read_number(text, at)
    if kind != NOTHING:
        out[_U(written)] = 0xCB if kind == FLOAT else 0xD3
        put_word(out, written + 1, 8, bits)
        return end, written + 9
    for word, size, tag in ((_NULL, 4, 0xC0), (_TRUE, 4, 0xC3), (_FALSE, 5, 0xC2)):
        if word_at(text, at, size) == word:
            out[written] = tag
            return at + size, written + 1
    return _DECLINED, written


@inner
def _is_repeated(work: _Work, record: int, owner: int, key: Array) -> bool:
    """True too, rarely, for two keys of one hash. `owner` tells the record's objects apart."""
    hashed = np.uint32(hash_words(owner, key) >> _U(32))
    slot = np.int64(hashed) & len(work.keys) - 1
    while work.keys[slot]["record"] == record:
        if work.keys[slot]["hash"] == hashed:
            return True
        slot = (slot + 1) & len(work.keys) - 1
    work.keys[slot]["record"], work.keys[slot]["hash"] = record, hashed
    return False
