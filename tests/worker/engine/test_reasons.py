import json
import math

import numpy as np
import pytest

from schemas.errors import PrequentError
from schemas.registry.writing import prediction_encoder
from tests.worker.engine.driver import Driver, configure

PROBES = [
    {"noise": 0.3, "amount": 2.0, "tags": ["red", "old"]},
    {"noise": -1.0, "amount": -1.5, "tags": ["blue"], "unknown": 4},
    {"amount": 0.9, "tags": ["red"]},
]
CASES = [("linear", "binary"), ("gaussian_nb", "binary"), ("linear", "regression")]


def config_of(learner, task, reasons):
    return configure(task, models={"main": {"learner": learner, "reasons": reasons}}, predictions={"format": "json"})


def trained(learner, task, reasons, limit=None):
    driver, rng = Driver(config_of(learner, task, reasons)), np.random.default_rng(0)
    for at in range(600):
        (noise, amount, chance), colour = rng.normal(size=3).tolist(), ["red", "blue"][at % 2]
        value = 2 * amount + (colour == "red") + chance
        labels = {"binary": value > 0.5, "multiclass": (value > -1) + (value > 2), "regression": 100 * value}
        driver.event(at, at, noise=noise, amount=amount, tags=[colour, "old"]).label(at, labels[task], at)
    return driver.drain(limit)


def probed(driver):
    for at, features in enumerate(PROBES):
        driver.event(f"probe{at}", 700, **features)
    return driver.drain()


@pytest.mark.parametrize(("learner", "task"), CASES)
def test_the_terms_and_one_constant_add_up_to_the_prediction(learner, task):
    driver = probed(trained(learner, task, 5))
    rests = [
        (each.prediction if task == "regression" else math.log(each.score / (1 - each.score))) - sum(reasons.values())
        for each, reasons in zip(driver.predictions[-3:], driver.explanations[-3:], strict=True)
    ]
    assert rests == pytest.approx([rests[0]] * 3)
    assert [list(reasons) for reasons in driver.explanations[-3:-1]] == [["amount", "tags", "noise"]] * 2


@pytest.mark.parametrize(("learner", "task"), [*CASES, ("linear", "multiclass"), ("gaussian_nb", "multiclass")])
def test_reasons_change_no_prediction_and_can_be_turned_on_later(learner, task):
    always = probed(trained(learner, task, 1))
    later = probed(trained(learner, task, 0).restart(config_of(learner, task, 1)))
    assert always.predictions == later.predictions
    assert later.explanations == [None] * 600 + always.explanations[600:]
    assert always.explanations[:600] == trained(learner, task, 1, limit=7).explanations
    assert always.explanations[-3].keys() == {"amount"}
    assert always.explanations[-3]["amount"] > 0
    assert (always.explanations[-2]["amount"] > 0) == (task == "multiclass")


def test_a_score_that_ignores_the_features_has_no_reasons():
    driver = Driver(config_of("linear", "binary", 2))
    for at in range(5):
        driver.event(at, at, x=at).label(at, True, at)
    assert driver.drain().explanations == [None] * 5


@pytest.mark.parametrize("reasons", [0, 1])
def test_a_published_prediction_has_reasons_only_if_asked(reasons):
    driver = trained("linear", "binary", reasons).event("new", 700, **PROBES[0])
    driver.read(0)
    [record] = map(prediction_encoder(driver.config), driver.step().predictions.records())
    assert list(json.loads(record).get("reasons", ["absent"])) == ["amount" if reasons else "absent"]


@pytest.mark.parametrize("settings", [{"optimizer": "newton"}, {"interactions": [["a", "b"]]}, {"learner": "rls"}])
def test_a_model_that_cannot_give_reasons_refuses(settings):
    with pytest.raises(PrequentError, match="reasons"):
        Driver(configure(models={"main": {"learner": "linear", "reasons": 1} | settings}))
