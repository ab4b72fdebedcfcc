"""Reading JSON's numbers inside kernels, rounded as `float` rounds them.

The method is Lemire's, in "Number parsing at a gigabyte per second" (2021), without its slow cases: those are declined.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from learners.compiled import Array, inner
from worker.engine.memory import byte_at, wide_product, word_at
from worker.engine.packed import FLOAT, INTEGER, NOTHING

_MINUS, _PLUS, _POINT, _ZERO, _NINE, _E, _CAPITAL_E = b"-+.09eE"
_MOST_EXPONENT = 100
_U = np.uint64


@inner
def read_number(text: Array, at: int) -> tuple[int, Any, int]:
    """As (kind, an INTEGER's value or a FLOAT's bits, next position). NOTHING if it is malformed, or declined."""
    negative = byte_at(text, at) == _MINUS
    start = at + negative
    digits, at = _read_digits(text, start, _U(0))
    good, whole_end, exponent = at == start + 1 or (at > start and byte_at(text, start) != _ZERO), at, 0
    if byte_at(text, at) == _POINT:
        digits, at = _read_digits(text, at + 1, digits)
        exponent = whole_end + 1 - at
        good &= exponent < 0
    good &= not _is_digit(byte_at(text, at))
    if byte_at(text, at) in (_E, _CAPITAL_E):
        sign = byte_at(text, at + 1)
        start = at + 1 + (sign in (_MINUS, _PLUS))
        power, at = _read_digits(text, start, _U(0))
        good &= start < at <= start + 3
        exponent += -int(np.int64(power)) if sign == _MINUS else int(np.int64(power))
    if not good or abs(exponent) > _MOST_EXPONENT:
        return NOTHING, 0, at
    if at == whole_end:
        return INTEGER if digits < _U(2**63) else NOTHING, np.int64(_U(0) - digits if negative else digits), at
    bits = _nearest_float(digits, exponent) if digits else 0
    return FLOAT if bits >= 0 else NOTHING, bits | np.int64(negative) << 63, at


@inner
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@inner
def _read_digits(text: Array, at: int, value: Any) -> tuple[Any, int]:
    """Append digits to `value`, for as long as it stays within 19 of them."""
    while at + 8 <= len(text) and value < _U(10**11):
        word = _U(word_at(text, at, 8))
        eight = word - _U(0x3030303030303030)
        if (eight | word + _U(0x4646464646464646)) & _U(0x8080808080808080):
            break
        pairs = (eight >> _U(8) & _U(0x00FF00FF00FF00FF)) * _U(10) + (eight & _U(0x00FF00FF00FF00FF))
        fours = (pairs >> _U(16) & _U(0x0000FFFF0000FFFF)) * _U(100) + (pairs & _U(0x0000FFFF0000FFFF))
        value, at = value * _U(10**8) + (fours >> _U(32)) * _U(10**4) + (fours & _U(0xFFFFFFFF)), at + 8
    while _is_digit(byte_at(text, at)) and value < _U(10**18):
        value, at = value * _U(10) + _U(byte_at(text, at) - _ZERO), at + 1
    return value, at


@inner
def _nearest_float(digits: Any, exponent: int) -> Any:
    """The bits of digits * 10 ** exponent, or -1 where that is too near the middle between two floats to tell."""
    power, shift = _POWERS[exponent + _MOST_EXPONENT], leading_zeros(digits)
    high, low = wide_product(digits << shift, power["high"])
    carried = wide_product(digits << shift, power["low"])[0]
    low += carried
    high += _U(low < carried)
    spare = _U(10) + (high >> _U(63))
    half = _U(1) << spare - _U(1)
    rest = high & half + half - _U(1)
    if (rest == half and low == _U(0)) or (rest == half - _U(1) and ~low <= _U(1)):
        return -1
    # The leading one, and a carry out of rounding up, add to the exponent's field.
    field = 1022 + 52 + 64 + power["twos"] + np.int64(spare) - np.int64(shift) + 64
    return (field << 52) + np.int64(high >> spare) + (rest >= half)


def _power_of_ten(exponent: int) -> tuple[int, int, int]:
    """Its leading 128 bits in two words, and the power of two that the last of them stands for."""
    scaled = int(Fraction(10) ** exponent * 2**1000)
    leading = scaled >> scaled.bit_length() - 128
    return leading >> 64, leading & 2**64 - 1, scaled.bit_length() - 128 - 1000


_POWERS = np.array(
    [_power_of_ten(exponent) for exponent in range(-_MOST_EXPONENT, _MOST_EXPONENT + 1)],
    [("high", "u8"), ("low", "u8"), ("twos", "i8")],
)
