"""A linear model by recursive least squares (Plackett 1950), or by a Kalman filter on its weights (Kalman 1960).

The first forgets by a factor; in the second the weights take a random walk. Both depart from the textbook only where
no input moves a weight for a long time: see `learners.recursive.covariance`.
"""

from typing import Annotated, NamedTuple

from msgspec import Meta

from learners.compiled import Array
from learners.contract import Example, Learner, Shape, learns, predicts
from learners.recursive.least_squares import LeastSquares, deviation, estimate, fill_terms, least_squares, update

Ridge = Annotated[float, Meta(ge=1e-9, le=1e9)]
Forgetting = Annotated[float, Meta(ge=0.5, le=1)]


class RecursiveState(NamedTuple):
    fit: LeastSquares
    gives_deviation: bool


class RecursiveLeastSquares(Learner, frozen=True):
    ridge: Ridge = 1.0
    forgetting: Forgetting = 0.9999

    tunable = ("forgetting",)

    def allocate(self, shape: Shape) -> RecursiveState:
        return RecursiveState(least_squares(1 + shape.width, shape.classes, self.ridge, self.forgetting), False)


class Kalman(Learner, frozen=True):
    ridge: Ridge = 1.0
    process_noise: Annotated[float, Meta(ge=0, le=1e6)] = 1e-6
    """The variance of a weight's step, as a share of the label noise's."""

    tunable = ("process_noise",)

    def allocate(self, shape: Shape) -> RecursiveState:
        fit = least_squares(1 + shape.width, shape.classes, self.ridge, 1.0, self.process_noise)
        return RecursiveState(fit, not shape.classes)


@predicts(RecursiveState)
def predict(state: RecursiveState, example: Example, outputs: Array) -> None:
    fill_terms(example, state.fit.work.terms)
    estimate(state.fit, outputs)
    if state.gives_deviation:
        outputs[1] = deviation(state.fit)


@learns(RecursiveState)
def learn(state: RecursiveState, example: Example, label: float, weight: float) -> None:
    fill_terms(example, state.fit.work.terms)
    update(state.fit, label, weight)
