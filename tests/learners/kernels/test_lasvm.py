import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from learners.kernels.lasvm import Lasvm
from tests.learners.kernels.probes import blobs, decisions, fitted, members, taught

FINISHING = {"scale": False, "width": 1.0, "cost": 5.0, "reprocess": 100_000, "tolerance": 1e-4, "seeds": 0}


def dual_objective(points, coefficients):
    return np.abs(coefficients).sum() - coefficients @ rbf_kernel(points, gamma=0.5) @ coefficients / 2


def batch(values, labels, weights=None):
    svm = SVC(C=5, gamma=0.5, tol=1e-8).fit(values, labels, sample_weight=weights)
    return svm, dual_objective(svm.support_vectors_, svm.dual_coef_[0])


@pytest.mark.parametrize("seed", range(3))
def test_repeated_passes_reach_the_batch_dual_objective(seed):
    stream = blobs(300, seed=seed)
    stream.weights = np.random.default_rng(seed).choice([0.5, 1, 2], 300)
    model = fitted(Lasvm(**FINISHING), stream)
    for _ in range(5):
        # The paper's PROCESS skips a member, where a stream would count it as a new row.
        taught(model, stream, ~np.isin(stream.values[:, 0], members(model)[0][:, 0]))
    svm, best = batch(stream.values, stream.labels, stream.weights)
    assert dual_objective(*members(model)[:2]) == pytest.approx(best, rel=1e-6)
    assert_allclose(decisions(model, stream.values), svm.decision_function(stream.values), atol=5e-3)


def test_one_pass_with_one_reprocess_comes_close_and_keeps_few_idle_members():
    stream = blobs(1000)
    points, coefficients, _, _ = members(fitted(Lasvm(**FINISHING | {"reprocess": 1}), stream))
    assert dual_objective(points, coefficients) > 0.9 * batch(stream.values, stream.labels)[1]
    assert np.mean(coefficients == 0) < 0.2


@pytest.mark.parametrize("limit", [{"pair_vectors": 40}, {"vectors": 40}])
def test_unlearning_keeps_the_constraints_and_the_gradients(limit):
    model = fitted(Lasvm(**FINISHING | {"reprocess": 3}, **limit), blobs(5000))
    points, coefficients, bounds, bias = members(model)
    assert 30 <= len(points) <= 40
    assert coefficients.sum() == pytest.approx(0, abs=1e-9)
    assert ((coefficients / bounds >= 0) & (coefficients / bounds <= 1)).all()
    gradients = model.state.pairs.machines.gradients[0, 1 : len(points) + 1]
    assert_allclose(gradients, np.sign(bounds) - decisions(model, points) + bias, atol=1e-3)


@pytest.mark.parametrize("seeds", [15, 30])
def test_drops_no_member_while_it_has_only_its_seeds(seeds):
    _, coefficients, _, _ = members(fitted(Lasvm(**FINISHING | {"seeds": seeds}), blobs(200, spread=0.1)))
    assert np.count_nonzero(coefficients) < len(coefficients) == seeds
