"""Drift, promotion, thresholds and class weights, through a whole partition."""

import random
from itertools import groupby

import numpy as np
import pytest

from learners.steps import MEMO_SCORE
from schemas.errors import PrequentError
from tests.worker.engine.driver import START_MS, Driver, configure
from worker.engine.merge import SIDES

LINEAR = {"learner": "linear"}
ALONE = {"main": LINEAR}
RIVALS = {"slow": LINEAR | {"learning_rate": 1e-6}, "quick": LINEAR}
DEFAULTED = {"timeout": "100ms", "grace": "400ms", "default_label": False}


def send(driver, values, labels, delays=5, start=0):
    """An event each millisecond. A label with a negative delay is not sent."""
    arrivals = start + np.arange(len(labels)) + delays
    for at, value in enumerate(values.tolist(), start):
        driver.event(at, at, x=value)
    for at in np.argsort(arrivals, kind="stable").tolist():
        if arrivals[at] >= start + at:
            driver.label(start + at, labels[at].item(), int(arrivals[at]))
    return driver


def stream(rows, task="binary", bias=0.0, flip_at=None):
    rng = np.random.default_rng(0)
    values = rng.normal(size=rows)
    margins = 3 * values * np.where(np.arange(rows) < (flip_at or rows), 1, -1) + bias + rng.logistic(size=rows)
    return values, {"binary": margins > 0, "multiclass": np.digitize(margins, [-2, 2]), "regression": margins}[task]


def chargebacks(labels):
    """Only positives are sent, and half of them after the time-out."""
    return np.where(labels, np.random.default_rng(1).choice([20, 400], len(labels)), -1)


def runs(names):
    return [name for name, _ in groupby(names)]


def column(driver, field, start):
    return np.array([getattr(each, field) for each in driver.predictions[start:]])


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("watched", [True, False])
def test_one_drift_gives_one_notice(task, watched):
    config = configure(task, models=ALONE, decisions={"drift": watched})
    driver = send(Driver(config), *stream(6000, task, flip_at=3000)).drain()
    assert [(each.event, each.model) for each in driver.notices] == [("drift", "main")] * watched
    for notice in driver.notices:
        assert 3000 < notice.labelled <= 3500
        assert notice.stream_time_ms == START_MS + notice.labelled - 1 + 5


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_better_challenger_publishes_from_the_very_next_event(task):
    driver = send(Driver(configure(task, models=RIVALS, decisions={"promote": True})), *stream(1500, task)).drain()
    (notice,) = driver.notices
    assert (notice.event, notice.model, notice.previous_model) == ("promotion", "quick", "slow")
    first = notice.stream_time_ms - START_MS + 1
    assert driver.publishers == ["slow"] * first + ["quick"] * (1500 - first)
    assert {name: each.publishing for name, each in driver.reports.items()} == {"slow": False, "quick": True}
    alone = send(Driver(configure(task, models=ALONE)), *stream(1500, task)).drain()
    assert driver.predictions[first:] == alone.predictions[first:]
    assert driver.predictions[first - 1] != alone.predictions[first - 1]


def test_promotion_is_off_unless_asked_for():
    driver = send(Driver(configure(models=RIVALS)), *stream(1500)).drain()
    assert (runs(driver.publishers), driver.notices) == (["slow"], [])


@pytest.mark.parametrize(
    ("models", "promote", "publisher"),
    [
        (RIVALS | {"new": LINEAR}, True, "quick"),
        ({"slow": RIVALS["slow"], "quick": LINEAR}, True, "quick"),
        (RIVALS, False, "slow"),
        ({"slow": RIVALS["slow"]}, True, "slow"),
        ({"new": LINEAR} | RIVALS, True, "new"),
        ({"new": LINEAR}, True, "new"),
    ],
)
def test_a_champion_outlives_a_restart_unless_the_configuration_deposes_it(models, promote, publisher):
    config = configure(models=RIVALS | {"spare": RIVALS["slow"]}, decisions={"promote": True})
    driver = send(Driver(config), *stream(1500)).drain()
    driver.restart(configure(models=models, decisions={"promote": promote})).snapshot().restart()
    driver.event("one", 2000).drain().restart().event("two", 2001).drain()
    assert driver.publishers[-2:] == [publisher] * 2
    changes = [(each.previous_model, each.model) for each in driver.notices]
    assert changes == [("slow", "quick")] + [("quick", publisher)] * (publisher != "quick")


@pytest.mark.parametrize(
    ("task", "join", "decisions"),
    [
        ("binary", {}, {"alert_rate": 0.1, "class_weights": {"true": 3}}),
        ("binary", DEFAULTED, {"recall": 0.9}),
        ("binary", {"timeout": "500ms"}, {"precision": 0.9, "await_corrections": True}),
        ("multiclass", {}, {"class_weights": {"2": 4}}),
        ("regression", {}, {}),
    ],
)
@pytest.mark.parametrize("budget_bytes", [0, 1e9])
def test_nothing_depends_on_batches_snapshots_or_restarts(task, join, decisions, budget_bytes, tmp_path):
    config = configure(task, models=RIVALS, join=join, decisions=decisions | {"promote": True})
    values, labels = stream(4000, task, flip_at=2500)
    delays, rng = chargebacks(labels) if join is DEFAULTED else 5, random.Random(0)
    whole = send(Driver(config), values, labels, delays).drain()
    cut = send(Driver(config, path=tmp_path / "disk", budget_bytes=budget_bytes), values, labels, delays)
    while True:
        for side in SIDES:
            cut.read(side)
        if not cut.step(rng.choice([1, 7, 100, 400])):
            break
        if rng.random() < 0.15:
            cut.snapshot()
        if rng.random() < 0.25:
            cut.restart()
    assert {each.event for each in whole.notices} == {"drift", "promotion"}
    assert (cut.notices, cut.publishers, cut.predictions) == (whole.notices, whole.publishers, whole.predictions)
    assert cut.restart().reports == whole.reports


def test_labels_that_are_not_final_fool_nothing(monkeypatch):
    """Judged at their time-outs, these rows would have half their positives, and halved scores would be right."""
    join, models = DEFAULTED | {"timeout": "1s", "grace": "30s"}, {"main": LINEAR, "halved": LINEAR}
    driver = Driver(configure(models=models, join=join, decisions={"promote": True, "recall": 0.8}))
    model = driver.partition.panel.members[1].model
    run = model.run

    def halved(*arguments):
        memos = run(*arguments)
        memos[:, MEMO_SCORE] /= 2
        return memos

    monkeypatch.setattr(model, "run", halved)
    values, labels = stream(150_000, bias=-8.2)
    delays = np.where(labels, np.random.default_rng(1).choice([20, 25_000], len(labels)), -1)
    send(driver, values, labels, delays).drain()
    assert labels.mean() == pytest.approx(0.01, rel=0.1)
    assert (runs(driver.publishers), driver.notices) == (["main"], [])
    assert column(driver, "score", 70_000).mean() == pytest.approx(labels[70_000:].mean(), rel=0.15)
    assert column(driver, "prediction", 70_000)[labels[70_000:]].mean() == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("decisions", [{"threshold": 0.1}, {"alert_rate": 0.3}])
def test_the_decision_that_was_published_is_the_one_that_is_scored(decisions):
    values, labels = stream(3000, bias=-3)
    driver = send(Driver(configure(models=ALONE, decisions=decisions)), values, labels).drain()
    alerts = sum(each.prediction is True for each in driver.predictions)
    assert driver.report.total.classes[1].predicted == alerts
    assert alerts > 1.3 * np.count_nonzero(column(driver, "score", 6) > 0.5)
    assert driver.report.threshold < 0.4
    if "threshold" in decisions:
        assert (column(driver, "prediction", 6) == (column(driver, "score", 6) > 0.1)).all()
    else:
        assert column(driver, "prediction", 1000).mean() == pytest.approx(0.3, rel=0.1)


@pytest.mark.parametrize("learner", ["linear", "gaussian_nb"])
def test_class_weights_raise_recall_and_leave_scores_calibrated(learner):
    values, labels = stream(20_000, bias=-6)
    plain, weighted = (
        send(Driver(configure(models={"main": {"learner": learner}}, decisions=decisions)), values, labels).drain()
        for decisions in ({}, {"class_weights": {"true": 10}})
    )
    assert weighted.report.total.recall > plain.report.total.recall + 0.2
    assert weighted.report.threshold == pytest.approx(1 / 11)
    assert column(weighted, "score", 5000).mean() == pytest.approx(labels[5000:].mean(), rel=0.1)


def test_class_weights_favour_a_class_of_many_and_its_score_stays_its_probability():
    values, labels = stream(10_000, "multiclass")
    config = configure("multiclass", models=ALONE, decisions={"class_weights": {"1": 5}})
    driver = send(Driver(config), values, labels).drain()
    chosen = column(driver, "prediction", 2000) == 1
    assert chosen.mean() > 1.4 * (labels == 1).mean()
    assert column(driver, "score", 2000)[chosen].mean() == pytest.approx((labels[2000:][chosen] == 1).mean(), abs=0.03)


def test_class_weights_cannot_change_under_a_trained_model():
    driver = send(Driver(configure(models=ALONE)), *stream(20)).drain()
    weights = {"class_weights": {"true": 2}}
    with pytest.raises(PrequentError, match=r"models\.main was trained with"):
        driver.restart(configure(models=ALONE, decisions=weights))
    assert driver.restart(configure(models={"other": LINEAR}, decisions=weights)).report.learned == 0


@pytest.mark.parametrize(
    ("task", "decisions", "message"),
    [
        ("binary", {"precision": 0.5, "recall": 0.5}, "exclude each other"),
        ("multiclass", {"recall": 0.5}, "decisions.recall applies only"),
        ("regression", {"threshold": 0}, "decisions.threshold applies only"),
        ("regression", {"class_weights": {"1": 2}}, "does not apply to regression"),
        ("binary", {"class_weights": {"fraud": 2}}, "labels.positive is not set"),
        ("binary", {"class_weights": {"1": 2, "true": 3}}, "one class twice"),
        ("binary", {"class_weights": {"1": 0}}, "decisions.class_weights"),
    ],
)
def test_settings_that_cannot_work_are_refused(task, decisions, message):
    with pytest.raises(PrequentError, match=message):
        Driver(configure(task, models=ALONE, decisions=decisions))
