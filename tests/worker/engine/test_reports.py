"""Adding up the reports of several partitions."""

import random

import msgspec
import numpy as np
import pytest
from sklearn import metrics

from schemas.outputs import Report
from tests.worker.engine.driver import Driver, configure
from worker.engine.reports import add_reports, reports_of

WHOLE = {
    "binary": lambda labels, guesses, scores: {
        "accuracy": metrics.accuracy_score(labels, guesses),
        "f1": metrics.f1_score(labels, guesses),
        "log_loss": metrics.log_loss(labels, scores),
        "roc_auc": pytest.approx(metrics.roc_auc_score(labels, scores), abs=0.002),
    },
    "multiclass": lambda labels, guesses, _: {
        "accuracy": metrics.accuracy_score(labels, guesses),
        "f1": metrics.f1_score(labels, guesses, average="macro"),
        "kappa": metrics.cohen_kappa_score(labels, guesses),
    },
    "regression": lambda labels, guesses, _: {
        "mae": metrics.mean_absolute_error(labels, guesses),
        "r2": metrics.r2_score(labels, guesses),
        "label_mean": np.mean(labels),
    },
}


@pytest.mark.parametrize("task", list(WHOLE))
def test_partitions_add_up_to_the_whole(task):
    rng, scored, reports = random.Random(1), [], []
    for number, size in enumerate([150, 0, 40, 90]):
        driver, labels = Driver(configure(task), number=number), []
        for name in range(size):
            x = rng.gauss(number, 2)
            noisy = x + rng.gauss(0, 1)
            labels.append({"binary": noisy > 1, "multiclass": f"c{round(noisy / 3)}", "regression": noisy}[task])
            driver.event(name, name, x=x).label(name, labels[-1], name + number)
        pairs = zip(labels, driver.drain().predictions, strict=True)
        scored += [(label, each.prediction, each.score) for label, each in pairs if each.prediction is not None]
        reports.append(msgspec.json.decode(msgspec.json.encode(reports_of(driver.partition)[0]), type=Report))

    total = add_reports(reports)
    for name, value in WHOLE[task](*zip(*scored, strict=True)).items():
        expected = pytest.approx(value) if isinstance(value, float) else value
        assert (getattr(total.total, name), getattr(total.rolling, name)) == (expected, expected), name
    assert (total.partition, total.predicted, total.learned, total.join["matched"]) == (None, 280, 280, 280)
    assert {baseline.total.count for baseline in total.baselines.values()} == {total.total.count} == {len(scored)}
    assert (total.label_delay.mean_ms, total.label_delay.max_ms) == ((40 * 2 + 90 * 3) / 280, 3)
