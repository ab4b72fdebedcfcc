"""The exact sums against fractions."""

import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from learners.metrics.sums import DIGITS, add, exact, rounded


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.floats(-1e300, 1e300))
@example([sys.float_info.max] * 5 + [5e-324, -0.0], -5e-324)
def test_is_exact_and_what_is_taken_back_leaves_nothing(values, kept):
    digits = np.zeros(DIGITS, np.int64)
    for value in [*values, kept]:
        add(digits, value)
    assert exact(digits) == sum(map(Fraction, [*values, kept]))
    for value in values:
        add(digits, -value)
    assert rounded(digits) == pytest.approx(kept, rel=1e-15, abs=0)
