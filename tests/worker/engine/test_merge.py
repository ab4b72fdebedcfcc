"""Rules 4 and 5: merged order and stream time."""

import pytest

from tests.worker.engine.driver import START_MS, WALL_MS, Driver, configure
from worker.engine.merge import FEATURES, LABELS

HOUR = 3_600_000


@pytest.mark.parametrize(("ready", "lagging"), [(FEATURES, LABELS), (LABELS, FEATURES)])
def test_an_input_holds_the_other_back_until_it_is_drained(ready, lagging):
    driver = Driver(configure()).event(1).label(1, True)
    driver.read(ready)
    assert driver.step() is None
    driver.partition.merger.inputs[lagging].drained = True
    assert driver.step().records == 1


def test_a_label_is_known_only_to_events_stamped_after_it():
    driver = Driver(configure()).event(1).event(2, 9).event(3, 10).event(4, 11).label(1, True, 10).drain()
    assert [(each.prediction, each.learned) for each in driver.predictions] == [(None, 0)] * 3 + [(True, 1)]


def test_a_backlog_of_events_expires_nothing_while_its_labels_are_unread():
    driver = Driver(configure())
    for hour in range(168):
        driver.event(hour, hour * HOUR).label(hour, True, hour * HOUR + 500)
    driver.read(FEATURES)
    driver.read(LABELS, 3)
    driver.step()
    # The third label waits for its next neighbour, which tells whether its timestamp is wrong.
    assert len(driver.predictions) == 2
    assert driver.drain().counters == {"matched": 168}


@pytest.mark.parametrize(
    ("stamps", "repaired", "stream_time"),
    [
        ([0, None, 5], 1, 5),
        ([0, WALL_MS - START_MS + 60_001], 1, 0),
        ([0, WALL_MS - START_MS + 60_000], 0, WALL_MS - START_MS + 60_000),
        ([0, 60_006, 5], 1, 5),
        ([0, 60_005, 5], 0, 60_005),
        ([0, HOUR, HOUR + 1], 0, HOUR + 1),
        ([HOUR, HOUR, 0, 1], 0, HOUR),
        ([HOUR, HOUR, 0, HOUR + 9, 1], 1, HOUR),
    ],
)
def test_wrong_timestamps_are_counted_and_do_not_move_stream_time(stamps, repaired, stream_time):
    driver = Driver(configure())
    for name, stamp in enumerate(stamps):
        driver.write(FEATURES, {"id": name, "features": {}}, -1 if stamp is None else START_MS + stamp)
    report = driver.drain(limit=1).report
    assert (report.join["repaired_timestamps"], report.stream_time_ms) == (repaired, START_MS + stream_time)


def test_a_row_with_no_timestamp_at_the_very_start_gets_its_whole_life():
    driver = Driver(configure()).write(FEATURES, {"id": 1, "features": {}}, -1).label(1, True, 0).drain()
    assert driver.counters == {"matched": 1, "repaired_timestamps": 1}


def test_mass_time_outs_are_split_over_steps(monkeypatch):
    monkeypatch.setattr("worker.engine.partition.MOST_TIMEOUTS", 10)
    driver = Driver(configure())
    for name in range(100):
        driver.event(name, name)
    driver.drain().event("much later", HOUR).read(FEATURES)
    expired = [0]
    while driver.step():
        expired.append(driver.counters["unlabelled"])
    assert expired == [*range(0, 100, 11), 100]
    assert driver.predictions[-1].id == "much later"
