"""The scaler against batch statistics."""

import numpy as np
import pytest

from learners.scaling import DEVIATIONS, HORIZON, SCALE, observe, pulled_in, standardised


def scale_of(*parts):
    scale = np.zeros(1, SCALE)[0]
    for value in np.concatenate(parts):
        observe(scale, value)
    return scale


def noise(count):
    return np.random.default_rng(7).uniform(-1, 1, count)


@pytest.mark.parametrize(
    "values",
    [
        noise(5),
        noise(500),
        noise(500) * 1e-100,
        noise(500) * 1e100,
        noise(500) + 1e6,
        noise(500).round(),
        noise(500) > 0.98,
    ],
    ids=["few", "many", "tiny", "huge", "offset", "three-values", "rare-flag"],
)
def test_holds_the_batch_mean_and_deviation(values):
    scale = scale_of(values.astype(float))
    assert scale["deviation"] == pytest.approx(values.std(), rel=1e-7, abs=0)
    assert standardised(scale, values.mean()) == pytest.approx(0, abs=1e-7)
    assert standardised(scale, values.mean() + 2 * values.std()) == pytest.approx(2)


def test_a_constant_column_is_zero_whatever_comes():
    scale = scale_of([0.1] * 100)
    assert (scale["mean"], standardised(scale, 0.1), standardised(scale, 1e9)) == (0.1, 0, 0)


def test_outliers_are_pulled_in_and_other_values_are_not():
    scale = scale_of(noise(100))
    assert (standardised(scale, -1e300), standardised(scale, 1e300)) == (-DEVIATIONS, DEVIATIONS)
    assert -10 < pulled_in(scale, -1e300) < -3 < 3 < pulled_in(scale, 1e300) < 10
    assert pulled_in(scale, 1.5) == 1.5


@pytest.mark.parametrize("values", [noise(500), noise(500).round()], ids=["continuous", "three-values"])
@pytest.mark.parametrize("row", [0, 1, 2, 15, 16, 400])
@pytest.mark.parametrize("wild", [[1e300], [-1e9], [1e9, -1e30, 1e9]], ids=["high", "low", "three"])
def test_outliers_barely_move_it(values, row, wild):
    scale = scale_of(values[:row], wild, values[row:])
    assert scale["mean"] == pytest.approx(values.mean(), abs=0.1)
    assert values.std() < scale["deviation"] < 1.6 * values.std()


@pytest.mark.parametrize("few_values", [False, True])
def test_follows_a_lasting_change_of_level(few_values):
    values = noise(2 * HORIZON).round() if few_values else noise(2 * HORIZON)
    scale = scale_of(values, values + 1000)
    # The old level fades by exp(-2), less the rows that the bounds take to reach the new one.
    assert 1000 * (1 - np.exp(-1.5)) < scale["mean"] < 1000 * (1 - np.exp(-2))
    assert 0 < standardised(scale, 999) < standardised(scale, 1001) < 1
