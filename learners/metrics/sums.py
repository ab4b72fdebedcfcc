"""Exact sums of finite floats, as long fixed-point numbers (Kulisch's accumulator).

A wild label that is later corrected leaves nothing behind, and a variance survives any offset.
"""

import math
from fractions import Fraction

from learners.compiled import Array, inner

DIGITS = 70
"""Enough for the whole range of floats, added 2 ** 63 times. A digit is signed, so that carries end quickly."""
_DIGIT_BITS = 32
_MANTISSA_BITS = 53
_UNIT_EXPONENT = -1073 - _MANTISSA_BITS


@inner
def add(digits: Array, value: float) -> None:
    fraction, exponent = math.frexp(value)
    mantissa = int(fraction * 2.0**_MANTISSA_BITS)
    place, shift = divmod(exponent - _MANTISSA_BITS - _UNIT_EXPONENT, _DIGIT_BITS)
    high = mantissa >> (_DIGIT_BITS - shift)
    carry = _add_to_digit(digits, place, (mantissa - (high << (_DIGIT_BITS - shift))) << shift) + high
    while carry:
        place += 1
        carry = _add_to_digit(digits, place, carry)


@inner
def add_square(digits: Array, value: float, sign: int) -> None:
    """Dekker's product gives the bits that the rounded square lacks."""
    spread = value * (2.0**27 + 1)
    high = spread - (spread - value)
    low = value - high
    square = value * value
    add(digits, sign * square)
    add(digits, sign * (((high * high - square) + 2 * high * low) + low * low))


@inner
def rounded(digits: Array) -> float:
    top = DIGITS - 1
    while top > 2 and digits[top] == 0:
        top -= 1
    base = 2.0**_DIGIT_BITS
    leading = digits[top] * base + digits[top - 1] + digits[top - 2] / base
    return math.ldexp(float(leading), (top - 1) * _DIGIT_BITS + _UNIT_EXPONENT)


def exact(digits: Array) -> Fraction:
    """The value of a sum, or of several that were added digit by digit."""
    units = sum(digit << (place * _DIGIT_BITS) for place, digit in enumerate(digits.tolist()))
    return Fraction(units, 1 << -_UNIT_EXPONENT)


@inner
def _add_to_digit(digits: Array, place: int, amount: int) -> int:
    """Return the carry."""
    total = int(digits[place]) + amount
    carry = (total + (1 << (_DIGIT_BITS - 1))) >> _DIGIT_BITS
    digits[place] = total - (carry << _DIGIT_BITS)
    return carry
