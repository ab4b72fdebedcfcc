"""Moving bytes in kernels by the word. numba goes byte by byte, and checks each index for a negative one."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from learners.compiled import Array, inner


@intrinsic  # type: ignore[untyped-decorator]
def _memcpy(_context: Any, target: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        to = context.make_array(target)(context, builder, arguments[0])
        come = context.make_array(source)(context, builder, arguments[1])
        cgutils.raw_memcpy(builder, to.data, come.data, come.nitems, come.itemsize)

    return (types.void(target, source), generate) if target.layout == source.layout == "C" else None


@intrinsic  # type: ignore[untyped-decorator]
def _load_big_endian(_context: Any, data: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        start = builder.gep(context.make_array(data)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.bswap(builder.load(builder.bitcast(start, ir.IntType(64).as_pointer()), align=1))

    return (types.int64(data, types.intp), generate) if data.layout == "C" and data.dtype == types.uint8 else None


@intrinsic  # type: ignore[untyped-decorator]
def _swap_bytes(_context: Any, _word: Any) -> Any:
    return types.uint64(types.uint64), lambda _context, builder, _signature, arguments: builder.bswap(arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def wide_product(_context: Any, _left: Any, _right: Any) -> Any:
    """The high and the low word of the product of two."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.mul(*(builder.zext(each, ir.IntType(128)) for each in arguments))
        words = [builder.trunc(each, ir.IntType(64)) for each in (builder.lshr(product, product.type(64)), product)]
        return context.make_tuple(builder, signature.return_type, words)

    return types.containers.UniTuple(types.uint64, 2)(types.uint64, types.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_context: Any, items: Any, _at: Any) -> Any:
    """Start bringing an item into the processor's cache."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        item = builder.gep(context.make_array(items)(context, builder, arguments[0]).data, [arguments[1]])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(item, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(items, types.intp), generate


@inner
def byte_at(data: Array, at: int) -> Any:
    """Zero past the end."""
    return np.int64(data[np.uint64(at)]) if at < len(data) else 0


@inner
def put_word(data: Array, at: int, size: int, word: int) -> None:
    """What `word_at` reads."""
    for place in range(size):
        data[np.uint64(at) + np.uint64(place)] = word >> 8 * (size - 1 - place) & 0xFF


@inner
def copy_items(target: Array, source: Array) -> None:
    """Copy `source` to the front of `target`."""
    _memcpy(target[: len(source)], source[: len(target)])


@inner
def word_at(data: Array, at: int, size: int) -> int:
    """The big-endian number in `size` bytes, from 1 to 8. The processor is taken to be little-endian."""
    if at + 8 <= len(data):
        return int(np.int64(np.uint64(_load_big_endian(data, at)) >> np.uint64(64 - 8 * size)))
    word: Any = 0
    for byte in data[at : at + size]:
        word = word << 8 | np.int64(byte)
    return int(word)


@inner
def little_endian(data: Array, at: int, size: int) -> int:
    return int(np.int64(_swap_bytes(np.uint64(word_at(data, at, size))) >> np.uint64(64 - 8 * size)))


@inner
def word_of(data: Array, start: int) -> int:
    """For going through `data` by eights. The last word overlaps the one before, which saves a loop over bytes."""
    return word_at(data, max(min(start, len(data) - 8), 0), min(len(data), 8))


@inner
def same_bytes(left: Array, right: Array) -> bool:
    same = len(left) == len(right)
    for start in range(0, len(left) if same else 0, 8):
        same &= word_of(left, start) == word_of(right, start)
    return same
