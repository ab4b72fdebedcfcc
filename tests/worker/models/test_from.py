"""Starting a partition's model from a file, and rolling it back to one."""

import random

import pytest

from learners.registry import LEARNERS
from schemas.errors import PrequentError
from tests.worker.engine.driver import Driver, configure
from worker.engine import choice
from worker.model_summary import summarise
from worker.predictor import Predictor

SMALL = {"hash_bits": 6}
LABELS = {
    "binary": lambda event: event["x"] > 0,
    "multiclass": lambda event: "low" if event["x"] < -0.5 else "high" if event["y"] > 0 else 3,
    "regression": lambda event: 3 * event["x"] - event["y"],
}


def event_at(number):
    rng = random.Random(number)
    return {"x": rng.gauss(0, 1), "y": rng.gauss(0, 1), "shop": f"s{number % 3}"}


def stream(driver, numbers, delay=5):
    for number in numbers:
        driver.event(number, number, **event_at(number))
        if number >= delay:
            driver.label(number - delay, LABELS[driver.config.task](event_at(number - delay)), number)
    return driver.drain(limit=16)


def starting(path, task="binary", table=None, **tables):
    config = configure(task, **tables)
    config.models["main"] = {"from": str(path)} | (table or {})
    return config


@pytest.fixture
def file(tmp_path):
    return stream(Driver(configure(models={"main": SMALL})), range(45)).export(tmp_path / "early.model")


@pytest.mark.parametrize(
    ("task", "model", "decisions"),
    [
        ("binary", SMALL | {"reasons": 2}, {"class_weights": {"true": 4}}),
        ("binary", SMALL | {"interactions": [["x", "shop"]]}, {"threshold": 0.8}),
        ("multiclass", SMALL | {"learner": "gaussian_nb"}, {"class_weights": {"low": 3}}),
        ("regression", SMALL, {}),
    ],
)
def test_a_file_predicts_the_same_in_python_and_in_a_partition_numbered_otherwise(tmp_path, task, model, decisions):
    trained = stream(Driver(configure(task, models={"main": model}, decisions=decisions)), range(100))
    path, events = trained.export(tmp_path / "m"), [event_at(number) for number in range(200, 240)]
    other = Driver(configure(task, models={"main": {"learner": "linear", "hash_bits": 4}}))
    for at, label in enumerate({"multiclass": ["other", 3, "high", "low"]}.get(task, [True])):
        other.event(f"early{at}", at, extra=1, shop="s1", y=2, x=at).label(f"early{at}", label, at)
    other.drain().restart(starting(path, task, decisions=decisions))
    for driver in (trained, other):
        for at, event in enumerate(events):
            driver.event(f"probe{at}", 200 + at, **event)
        driver.drain()
    answers, published = Predictor(path).predict_many(events), trained.predictions[-40:]
    assert [each[:2] for each in answers] == [each[2:4] for each in published]
    assert [each.reasons for each in answers] == trained.explanations[-40:]
    for moved, original in zip(other.predictions[-40:], published, strict=True):
        assert moved[2:] == pytest.approx(original[2:])


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_predicts_and_goes_on_learning_from_its_file_as_if_it_had_not_left(tmp_path, learner):
    for task in LEARNERS[learner].tasks:
        trained = stream(Driver(configure(task, models={"main": {"learner": learner}})), range(150), delay=0)
        path = trained.export(tmp_path / task)
        moved = stream(Driver(starting(path, task)), range(150, 180), delay=0)
        published = stream(trained, range(150, 180), delay=0).predictions[150:]
        assert [each[1:] for each in moved.predictions] == [each[1:] for each in published]
        assert Predictor(path).predict(event_at(150))[:2] == published[0][2:4]
        assert [each.name for each in summarise(tmp_path / task, 5).features] == ["x", "y", "shop"]


def test_a_frozen_blend_keeps_predicting_as_its_file_does(tmp_path):
    path = stream(Driver(configure(models={"main": {"learner": "auto"}})), range(200)).export(tmp_path / "m")
    driver = stream(Driver(starting(path, table={"learn": False})), range(100))
    answers = Predictor(path).predict_many(map(event_at, range(100)))
    assert [each[2:4] for each in driver.predictions] == [each[:2] for each in answers]
    assert (driver.report.learned, driver.report.total.count) == (195, 95)
    assert summarise(tmp_path / "m", 1).weights[0].feature == "x"


@pytest.mark.parametrize("task", LABELS)
def test_a_new_deployment_has_no_cold_start_and_is_scored_from_its_first_event(tmp_path, task):
    file = stream(Driver(configure(task, models={"main": SMALL})), range(205)).export(tmp_path / "m")
    driver = stream(Driver(starting(file, task)), range(60), delay=30).restart()
    assert (driver.predictions[0][4], driver.report.total.count) == (200, 30)
    for baseline in driver.report.baselines.values():
        own, other = driver.report.total, baseline.total
        assert own.mae < other.mae < 10 if task == "regression" else own.accuracy > other.accuracy


@pytest.mark.parametrize("budget_bytes", [0, 1e9])
def test_a_rollback_applies_once_through_crashes_and_keeps_the_waiting_rows(file, tmp_path, budget_bytes):
    def run(crash):
        before = configure(models={"main": {"learner": "gaussian_nb", "reasons": 2} | SMALL})
        driver = Driver(before, path=tmp_path / "disk", budget_bytes=budget_bytes)
        stream(driver, range(100)).restart(starting(file))
        for start in range(100, 160, 3):
            stream(crash(driver, start), range(start, start + 3))
        return driver.predictions, driver.report

    predictions, report = run(lambda driver, _: driver)
    assert run(lambda driver, at: (driver.snapshot() if at % 7 == 0 else driver).restart()) == (predictions, report)
    assert [each[4] for each in predictions[99:]] == [94, *range(40, 100)]
    published = [(each[2], event_at(each[1])["x"] > 0) for each in predictions[:155] if each[2] is not None]
    assert report.total.count == len(published)
    assert report.total.accuracy == pytest.approx(sum(said == true for said, true in published) / len(published))


def test_a_rollback_hands_the_new_model_none_of_the_old_ones_notes(file):
    driver = stream(Driver(configure(models={"main": SMALL | {"reasons": 2}})), range(50)).restart(starting(file))
    for _ in range(2):
        notes = driver.partition.rows.parts[driver.partition.panel.publisher.notes]
        assert len(driver.partition.rows) == 50 and len(notes.rows.items) == 0
        driver.snapshot().restart()


def test_it_applies_again_only_after_from_was_removed(file, tmp_path):
    driver = stream(Driver(starting(file)), range(15))
    (moved := tmp_path / "moved").write_bytes((tmp_path / "early.model").read_bytes())
    assert driver.restart(starting(moved)).snapshot().report.learned == 50
    assert driver.restart(configure(models={"main": SMALL})).snapshot().report.learned == 50
    assert driver.restart(starting(file)).report.learned == 40


def test_a_file_that_was_overwritten_does_not_roll_back_by_surprise(file, tmp_path):
    driver = stream(Driver(starting(file)), range(15))
    driver.export(tmp_path / "early.model")
    choice._read_once.cache_clear()  # As in a new process.
    with pytest.raises(PrequentError, match="has changed since the model was started from it"):
        driver.restart()


def test_the_table_retunes_and_freezes_it(file, tmp_path):
    driver = stream(Driver(starting(file, table={"learn": False, "learning_rate": 0.01})), range(30))
    assert driver.report.learned == 40
    settings = summarise(tmp_path.joinpath(driver.export(tmp_path / "frozen")), 0).settings
    assert (settings["learning_rate"], settings["hash_bits"], "learn" in settings) == (0.01, 6, False)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"task": "multiclass"}, 'is for task = "binary"'),
        ({"table": {"learner": "gaussian_nb"}}, "models.main.learner is 'gaussian_nb', but .* with 'linear'"),
        ({"table": {"hash_bits": 7}}, "models.main.hash_bits is 7, but .* with 6"),
        ({"table": {"from": 5}}, "must be the path"),
        ({"table": {"from": "nowhere.model"}}, "models.main.from: Cannot read"),
        ({"labels": {"positive": "spam"}}, "labels.positive is 'spam', but"),
        ({"decisions": {"class_weights": {"true": 2}}}, "decisions.class_weights is"),
    ],
)
def test_a_file_that_would_mean_something_else_is_refused(file, changes, words):
    with pytest.raises(PrequentError, match=words):
        Driver(starting(file, **changes)).restart()
