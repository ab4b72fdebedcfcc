from itertools import islice

from hypothesis import given
from hypothesis import strategies as st

from worker.replay.timeline import resuming


@given(st.lists(st.integers(1, 4), max_size=6))
def test_every_reading_begins_at_the_first_block_and_a_glance_costs_no_reading(lengths):
    readings = []
    source = resuming(lambda: readings.append(None) or iter("abc"))
    assert ["".join(islice(source(), length)) for length in lengths] == ["abc"[:length] for length in lengths]
    assert list(zip(source(), source(), strict=True)) == [("a", "a"), ("b", "b"), ("c", "c")]
    assert len(readings) == sum(length > 1 for length in lengths) + 2
