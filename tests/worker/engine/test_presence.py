from schemas.outputs import FeatureChanges
from tests.worker.engine.driver import Driver, configure


def play(driver, start, stop, features):
    for at in range(start, stop):
        driver.event(at, at, **features(at))
    return driver.drain(300).report.features


def usual(at):
    return {"kept": at, "gone": 1, "zip": 123, "half": 1, "mixed": [1, "a"][at % 2]} | ({} if at % 100 else {"rare": 1})


def changed(at):
    return {"kept": at, "zip": "123", "half": [1, "1"][at % 2], "mixed": [1, "a"][at % 2], "new": "a"}


def test_features_that_vanish_or_change_type_are_told_until_they_return():
    driver = Driver(configure())
    assert play(driver, 0, 2500, usual) == FeatureChanges()
    assert play(driver.snapshot(), 2500, 2900, changed) == FeatureChanges([], ["half", "zip"])
    assert play(driver.restart(), 2900, 3100, changed) == FeatureChanges(["gone"], ["half", "zip"])
    assert play(driver, 3100, 4600, changed).vanished == ["gone", "rare"]
    assert driver.restart().report.features.vanished == ["gone", "rare"]
    assert play(driver, 4600, 4700, usual).vanished == []


def test_at_most_twenty_names_are_told():
    driver = Driver(configure())
    play(driver, 0, 30, lambda at: {f"f{number}": 1 for number in range(30)})
    assert len(play(driver, 30, 600, lambda at: {"x": 1}).vanished) == 20
