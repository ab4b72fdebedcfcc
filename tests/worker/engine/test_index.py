import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.engine.index import Index


@settings(max_examples=30)
@given(
    first=st.sampled_from([0, 2**32 - 700, 2**40]),
    batches=st.lists(st.tuples(st.integers(1, 900), st.floats(0, 1)), min_size=1, max_size=25),
    distinct_tags=st.sampled_from([50, 2**31 - 1]),
)
def test_it_finds_exactly_the_living_rows_of_a_tag_through_growth_expiry_and_wrapping(first, batches, distinct_tags):
    random, index, tags, alive_from = np.random.default_rng(0), Index(), np.zeros(0, np.int64), first
    for count, expiring in batches:
        end, new = first + len(tags), (random.integers(distinct_tags, size=count) + 1) * ((2**31 - 1) // distinct_tags)
        index.add(new, end + np.arange(count), alive_from, end)
        tags, end = np.append(tags, new), end + count
        alive_from += int(expiring * (end - alive_from))
        asked = np.unique(random.choice(tags, 20))
        living = alive_from + np.flatnonzero(np.isin(tags[alive_from - first :], asked))
        assert sorted(index.candidates(asked, alive_from, end, end)) == living.tolist()
