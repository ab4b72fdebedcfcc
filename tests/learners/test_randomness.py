import numpy as np
import pytest
from scipy import stats

from learners.randomness import below, generator, normal, uniform


@pytest.fixture(autouse=True)
def wrapping_arithmetic():
    with np.errstate(over="ignore"):
        yield


@pytest.mark.parametrize(("draw", "distribution"), [(uniform, "uniform"), (normal, "norm")])
def test_draws_follow_their_distribution(draw, distribution):
    state = generator(1)
    assert stats.kstest([draw(state) for _ in range(5000)], distribution).pvalue > 0.01


def test_below_reaches_every_value_under_its_bound():
    state = generator(2)
    assert {below(state, 5) for _ in range(200)} == set(range(5))
