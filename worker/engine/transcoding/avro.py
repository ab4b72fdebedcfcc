"""Avro, by the plan of its schema. A map's keys must differ."""

from typing import Any

from learners.arrays import Ragged, span
from learners.compiled import Array, inner, kernel
from schemas.registry.avro_plan import Op, Plan
from schemas.registry.codec import PREFIX_BYTES
from worker.engine.blobs import Blobs, as_rows
from worker.engine.hashing import hash_words
from worker.engine.memory import byte_at, copy_items, little_endian
from worker.engine.transcoding import writing
from worker.engine.transcoding.reading import float_bits, from_zigzag, is_utf8, varint
from worker.engine.transcoding.writing import DECLINED, HEADER_BYTES, MOST_KEYS, is_repeated, put, put_text, transcoded


def from_avro(values: Blobs, chosen: Array, plan: Plan) -> Ragged:
    records = as_rows(values)
    return transcoded(records, lambda rows, keys: _transcode_all(plan, records, chosen, rows, keys))


@kernel
def _transcode_all(plan: Plan, records: Ragged, chosen: Array, rows: Ragged, keys: Array) -> None:
    for record in range(len(chosen)):
        start, data = rows.bounds[record], records.items[span(records, record)]
        size = _transcode(plan, keys, record, data, rows.items[start:]) if chosen[record] else DECLINED
        rows.bounds[record + 1] = start + max(size, 0)


@inner
def _transcode(plan: Plan, keys: Array, record: int, data: Array, out: Array) -> int:
    """Return how much was written. Collections do not nest, so one set of counters serves them."""
    at, written, place = PREFIX_BYTES, 0, 0
    header = items = left_in_block = keys_seen = 0
    while at <= len(data) and written + plan.most_written + len(data) <= len(out):
        step = plan.steps[place]
        op, operand, place = step["op"], step["operand"], place + 1
        copy_items(out[written:], plan.literals[step["start"] : step["stop"]])
        written += step["stop"] - step["start"]
        if op == Op.DOUBLE:
            at, written = at + 8, put(out, written, writing.FLOAT, 8, little_endian(data, at, 8))
        elif op == Op.FLOAT:
            at, written = at + 4, put(out, written, writing.FLOAT, 8, float_bits(little_endian(data, at, 4)))
        elif op == Op.JUMP:
            place = operand
        elif op == Op.SWITCH:
            branch, at = _long(data, at)
            if not 0 <= branch < operand:
                return DECLINED
            place = plan.steps[place + branch]["operand"]
        elif op == Op.LONG:
            value, at = _long(data, at)
            if operand > 1 and not -(2**53) < value < 2**53:
                return DECLINED
            written = put(out, written, writing.INTEGER, 8, value * operand)
        elif op == Op.BOOLEAN and byte_at(data, at) <= 1:
            at, written = at + 1, put(out, written, writing.FALSE + byte_at(data, at), 0, 0)
        elif op in (Op.STRING, Op.KEY, Op.BYTES):
            size, start = _long(data, at)
            if not 0 <= size <= len(data) - start:
                return DECLINED
            text, at, keys_seen = data[start : start + size], start + size, keys_seen + (op == Op.KEY)
            if op != Op.BYTES and not is_utf8(text):
                return DECLINED
            if op == Op.KEY and (keys_seen > MOST_KEYS or is_repeated(keys, record, header, hash_words(0, text))):
                return DECLINED
            written = put_text(out, written, writing.BINARY if op == Op.BYTES else writing.STRING, text)
        elif op == Op.OPEN:
            header, items, written = written, 0, written + HEADER_BYTES
        elif op in (Op.NEXT_ITEM, Op.NEXT_ENTRY):
            if not left_in_block:
                left_in_block, at = _long(data, at)
            if left_in_block < 0:
                return DECLINED
            if left_in_block:
                left_in_block, items = left_in_block - 1, items + 1
            else:
                put(out, header, writing.LIST if op == Op.NEXT_ITEM else writing.MAP, 4, items)
                place = operand
        else:
            return written if op == Op.END and at == len(data) else DECLINED
    return DECLINED


@inner
def _long(data: Array, at: int) -> tuple[Any, int]:
    value, end = varint(data, at)
    return from_zigzag(value), end
