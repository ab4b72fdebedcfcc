import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import expit

from learners.prototypes.glvq import add_metric_gradient, cost_slopes, point_gradient, project

WIDTH, STEEPNESS = 4, 3.0


def papers_cost(parameters, vector):
    """`parameters` holds the two prototypes and then the metric, in rows."""
    points, metric = np.split(parameters.reshape(-1, WIDTH), [2])
    omega = np.diag(metric[0]) if len(metric) == 1 else metric
    own, rival = (((vector - points) @ omega.T) ** 2).sum(axis=1)
    return expit(STEEPNESS * (own - rival) / (own + rival))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("metric_rows", [1, WIDTH], ids=["diagonal", "matrix"])
def test_gradients_equal_finite_differences(metric_rows, seed):
    random = np.random.default_rng(seed)
    vector, parameters = random.normal(size=WIDTH), random.normal(size=(2 + metric_rows, WIDTH))
    metric, images, gradient = parameters[2:], np.zeros((3, WIDTH)), np.zeros(parameters.shape)
    for source, image in zip([*parameters[:2], vector], images, strict=True):
        project(metric, source, image)
    for at, slope in enumerate(cost_slopes(*((images[:2] - images[2]) ** 2).sum(axis=1), STEEPNESS)):
        point_gradient(metric, images[2], images[at], gradient[at])
        gradient[at] *= slope
        add_metric_gradient(gradient[2:], slope, vector, images[2], parameters[at], images[at])
    assert_allclose(gradient.ravel(), approx_fprime(parameters.ravel(), papers_cost, 1e-7, vector), atol=1e-6)
