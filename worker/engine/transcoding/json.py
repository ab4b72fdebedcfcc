"""JSON with no escape, no repeated key and no extreme number."""

from typing import Any, NamedTuple

import numpy as np

from learners.arrays import Ragged, span
from learners.compiled import Array, inner, kernel
from worker.engine.blobs import Blobs, as_rows
from worker.engine.guesses import GUESS, WORDS, fits, remember
from worker.engine.hashing import hash_words
from worker.engine.memory import byte_at, put_word, word_at
from worker.engine.packed import FLOAT, NOTHING
from worker.engine.transcoding import writing
from worker.engine.transcoding.decimals import read_number
from worker.engine.transcoding.reading import is_utf8
from worker.engine.transcoding.writing import DECLINED, HEADER_BYTES, MOST_KEYS, is_repeated, put, put_text, transcoded

_MOST_DEPTH, _GUESSES = 40, 512
_QUOTE, _BACKSLASH, _COMMA, _COLON, _OPEN_OBJECT, _END_OBJECT, _OPEN_LIST, _END_LIST = b'"\\,:{}[]'
_SPACE, _TAB, _NEWLINE, _RETURN = b" \t\n\r"
_NULL, _TRUE, _FALSE = map(int.from_bytes, (b"null", b"true", b"false"))
_U = np.uint64
_EACH_BYTE, _TOP_BITS = _U(0x0101010101010101), _U(0x8080808080808080)

_LEVEL = np.dtype([("header", "i8"), ("size", "i8"), ("end", "i8")])


class _Work(NamedTuple):
    levels: Array
    """The open objects and lists."""
    keys: Array
    guesses: Array
    """The key that was last in each place of a record, with its hash."""


def from_json(values: Blobs, chosen: Array, skip: int) -> Ragged:
    """What follows the first `skip` bytes of the chosen records."""
    texts = as_rows(values)

    def write(rows: Ragged, keys: Array) -> None:
        work = _Work(np.empty(_MOST_DEPTH, _LEVEL), keys, np.zeros(_GUESSES, GUESS))
        _transcode_all(work, texts, chosen, skip, rows)

    return transcoded(texts, write)


@kernel
def _transcode_all(work: _Work, texts: Ragged, chosen: Array, skip: int, rows: Ragged) -> None:
    for record in range(len(chosen)):
        start, text = rows.bounds[record], texts.items[span(texts, record)][skip:]
        size = _transcode(work, record, text, rows.items[start:]) if chosen[record] else DECLINED
        rows.bounds[record + 1] = start + max(size, 0)


@inner
def _transcode(work: _Work, record: int, text: Array, out: Array) -> int:
    """Each turn takes a value with its key, and then whatever ends after it. Return how much was written."""
    at = written = depth = keys = 0
    while True:
        if depth:
            level = work.levels[_U(depth - 1)]
            level["size"] += 1
            if level["end"] == _END_OBJECT:
                guess = work.guesses[_U(keys) % _U(_GUESSES)]
                at, written, hashed = _key(guess, text, _past_space(text, at), out, written)
                keys += 1
                if at == DECLINED or keys > MOST_KEYS or is_repeated(work.keys, record, level["header"], hashed):
                    return DECLINED

        at = _past_space(text, at)
        byte = byte_at(text, at)
        if byte in (_OPEN_OBJECT, _OPEN_LIST) and depth < _MOST_DEPTH:
            level = work.levels[depth]
            level["header"], level["size"] = written, 0
            level["end"] = _END_OBJECT if byte == _OPEN_OBJECT else _END_LIST
            at, written, depth = _past_space(text, at + 1), written + HEADER_BYTES, depth + 1
            if byte_at(text, at) != level["end"]:
                continue
        else:
            at, written = _string(text, at, out, written) if byte == _QUOTE else _scalar(text, at, out, written)
            if at == DECLINED:
                return DECLINED

        at = _past_space(text, at)
        while depth and byte_at(text, at) == work.levels[_U(depth - 1)]["end"]:
            depth -= 1
            level = work.levels[depth]
            put(out, level["header"], writing.MAP if level["end"] == _END_OBJECT else writing.LIST, 4, level["size"])
            at = _past_space(text, at + 1)
        if not depth or byte_at(text, at) != _COMMA:
            return written if not depth and at == len(text) else DECLINED
        at += 1


@inner
def _key(guess: np.void, text: Array, at: int, out: Array, written: int) -> tuple[int, int, int]:
    """Take a key and its colon. Return where they end in `text` and in `out`, and the key's hash."""
    if fits(guess, text, at):
        for word in range(WORDS):
            put_word(out, written + 8 * word, 8, guess["words"][word])
        size = guess["size"] - 3  # Its quotes and its colon.
        return at + guess["size"], put(out, written, writing.SHORT_STRING + size, 0, 0) + size, guess["meaning"]
    stop, end = _string(text, at, out, written)
    colon = _past_space(text, max(stop, 0))
    if stop == DECLINED or byte_at(text, colon) != _COLON:
        return DECLINED, written, 0
    hashed = int(np.int64(hash_words(0, text[at:stop])))
    if colon == stop:
        remember(guess, text, at, colon + 1 - at, hashed)
    return colon + 1, end, hashed


@inner
def _past_space(text: Array, at: int) -> int:
    while byte_at(text, at) <= _SPACE and byte_at(text, at) in (_SPACE, _TAB, _NEWLINE, _RETURN):
        at += 1
    return at


@inner
def _string(text: Array, at: int, out: Array, written: int) -> tuple[int, int]:
    start = stop = at + 1
    while stop + 8 <= len(text) and _all_plain(_U(word_at(text, stop, 8))):
        stop += 8
    bits = 0
    while byte_at(text, stop) >= _SPACE and byte_at(text, stop) not in (_QUOTE, _BACKSLASH):
        bits, stop = bits | byte_at(text, stop), stop + 1
    if byte_at(text, at) != _QUOTE or byte_at(text, stop) != _QUOTE or (bits > 0x7F and not is_utf8(text[start:stop])):
        return DECLINED, written
    return stop + 1, put_text(out, written, writing.STRING, text[start:stop])


@inner
def _all_plain(word: Any) -> bool:
    """Whether eight bytes are printable ASCII, and none a quote or a backslash: each of those sets a top bit here."""
    quotes, backslashes = word ^ _EACH_BYTE * _U(_QUOTE), word ^ _EACH_BYTE * _U(_BACKSLASH)
    return not (word | word - _EACH_BYTE * _U(_SPACE) | quotes - _EACH_BYTE | backslashes - _EACH_BYTE) & _TOP_BITS


@inner
def _scalar(text: Array, at: int, out: Array, written: int) -> tuple[int, int]:
    kind, bits, end = read_number(text, at)
    if kind != NOTHING:
        return end, put(out, written, writing.FLOAT if kind == FLOAT else writing.INTEGER, 8, bits)
    for word, size, tag in ((_NULL, 4, writing.NIL), (_TRUE, 4, writing.TRUE), (_FALSE, 5, writing.FALSE)):
        if word_at(text, at, size) == word:
            return at + size, put(out, written, tag, 0, 0)
    return DECLINED, written
