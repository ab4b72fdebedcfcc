import numpy as np
import pytest

from benchmarks.decisions import drifts, measure, promotions, simulate
from learners.arrays import ragged
from learners.metrics.contest import champions_over, open_contest
from learners.metrics.losses import losses_of
from learners.metrics.threshold import start_following, thresholds_over


@pytest.mark.parametrize("kind", ["balanced", "regression"])
@pytest.mark.parametrize("seed", range(3))
def test_real_changes_are_found_and_nothing_else(kind, seed):
    found = measure(kind, seed, 50_000)
    assert found.pop("labels until the alarm") <= 500
    assert found.pop("share of alarms within 500 labels")
    assert found.pop("labels until the alarm, on a tenth of the past") <= 500
    assert found.pop("labels until a better model takes over") <= 10_000
    assert {name: count for name, count in found.items() if count} == {"alarms after one drift": 1}


@pytest.mark.parametrize("kind", ["balanced", "regression"])
def test_falling_errors_are_no_drift_and_do_not_hide_the_next(kind):
    losses = simulate(kind, 0, 15_000)
    alarms = drifts(kind, losses["inverted"][:5000], losses["true"][5000:10_000], losses["inverted"][10_000:])
    assert len(alarms) == 1
    assert 10_000 < alarms[0] < 10_500


def test_a_drift_among_rare_positives_shows_once_and_within_a_few_of_them():
    runs = [measure("rare", seed, 400_000) for seed in range(5)]
    assert [(run["false drift alarms"], run["alarms after one drift"]) for run in runs] == [(0, 1)] * 5
    assert np.mean([run["labels until the alarm"] for run in runs]) <= 500


def test_scores_that_creep_down_are_no_drift_though_each_positive_sets_a_record():
    labels = np.random.default_rng(0).random(200_000) < 0.01
    assert len(drifts("rare", (np.linspace(0.012, 0.008, len(labels)) - labels) ** 2)) == 0


def test_errors_that_were_all_zero_can_still_drift():
    assert len(drifts("regression", np.zeros(2000), np.full(200, 1e-9))) == 1


def test_an_identical_challenger_never_takes_over_and_a_bad_past_is_forgiven():
    losses = simulate("balanced", 0, 20_000)
    assert len(promotions("balanced", losses["true"], losses["true"])) == 0
    late = np.concatenate([losses["inverted"][:15_000], losses["true"][15_000:]])
    assert len(promotions("balanced", losses["noisy"], late)) == 1


def test_one_wild_label_neither_promotes_nor_mutes_the_contest():
    losses = simulate("regression", 0, 20_000)
    losses["noisy"][50] = 1e200
    assert len(promotions("regression", losses["true"], losses["noisy"])) == 0
    assert promotions("regression", losses["noisy"], losses["true"])[0] > 100


def test_the_best_of_several_ends_up_champion():
    losses = simulate("balanced", 0, 20_000)
    table = np.array([losses["inverted"], losses["noisy"], np.full(20_000, np.nan), losses["true"]])
    assert champions_over(open_contest(4, 0, True), table)[-1] == 3


def test_the_multiclass_loss_counts_a_class_that_the_model_did_not_know():
    memos = ragged(np.array([5, 0, 5]), np.array([0, 9, 0.75, 0.75, 0.25, np.nan, 0, np.nan, 0, 0]))
    losses = losses_of("multiclass", memos, np.array([0, 0, 1, 2]), np.array([0.0, 2, 0, 0]))
    np.testing.assert_allclose(losses, [0.0625, 0.8125, np.nan, np.nan])


@pytest.mark.parametrize(("target", "level"), [("precision", 0.3), ("recall", 0.8), ("alert_rate", 0.02)])
def test_a_threshold_meets_its_target_on_scores_that_are_not_calibrated(target, level):
    random = np.random.default_rng(0)
    chances = 1 / (1 + np.exp(6 - 2 * random.normal(size=300_000)))
    labels, scores = (random.random(len(chances)) < chances).astype(float), chances**3
    alerts = (scores > thresholds_over(start_following(target, level, 50_000, 0.5), scores, labels)[:-1])[50_000:]
    labels = labels[50_000:]
    reached = {"precision": labels[alerts].mean(), "recall": alerts[labels > 0].mean(), "alert_rate": alerts.mean()}
    assert reached[target] == pytest.approx(level, rel=0.07)
