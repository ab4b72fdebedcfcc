"""The slope that turns a margin between two classes into their log odds (Platt 1999), by online Newton steps."""

import numpy as np

from learners.compiled import Array, inner
from learners.probability import sigmoid

_FADING = 1 - 1 / 2000
_LEAST_SLOPE, _MOST_SLOPE = 0.05, 30.0


def calibration() -> Array:
    return np.array([(2.0, 0.0)], [("slope", "<f8"), ("curvature", "<f8")])


@inner
def calibrate(fit: np.void, margin: float, weight: float) -> None:
    """`margin` is the lead of an example's class over another, before the example is learned."""
    doubt = sigmoid(-fit["slope"] * margin)
    fit["curvature"] = _FADING * fit["curvature"] + weight * doubt * (1 - doubt) * margin**2
    slope = fit["slope"] + doubt * margin * (weight / (fit["curvature"] + weight))
    fit["slope"] = min(max(slope, _LEAST_SLOPE), _MOST_SLOPE)
