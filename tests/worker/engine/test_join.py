"""Rules 6, 7 and 10: outcomes, silence, corrections and bad records."""

import pytest

from schemas.errors import PrequentError
from tests.worker.engine.driver import START_MS, Driver, configure
from worker.engine.merge import FEATURES, LABELS

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000


def test_a_row_lives_for_exactly_timeout_and_grace():
    driver = Driver(configure(join={"grace": "2s"})).event(1).event(2).label(1, True, 3000).label(2, True, 3001)
    assert driver.drain().counters == {"matched": 1, "unlabelled": 1, "early_labels": 1, "waiting_labels": 1}
    assert driver.tick(3000).reasons == []
    assert driver.tick(1).reasons == ["unmatched"]
    assert driver.report.match_rate == 0.5


def test_with_a_default_label_a_real_one_waits_for_the_time_out():
    driver = Driver(configure(join={"default_label": False})).event(1).event(2).label(1, True, 10).drain()
    assert driver.tick(990).report.learned == 0
    assert (driver.tick(1).report.learned, driver.counters["defaulted"]) == (2, 1)


def test_a_stopped_label_producer_is_not_learned_as_negatives():
    driver = Driver(configure(join={"timeout": "10m", "default_label": False}))
    for minute in range(300):
        driver.event(minute, minute * MINUTE)
        if minute < 100 or minute >= 200:
            driver.label(minute, True, minute * MINUTE)
    report = driver.drain().report
    # The rows of minutes 94 to 189 time out over four gaps after the last label, and before the next.
    assert (report.join["silenced"], report.join["defaulted"]) == (96, 10)


def test_a_daily_batch_of_labels_is_not_silence():
    driver = Driver(configure(join={"timeout": "2d", "default_label": False}))
    for hour in range(24 * 12):
        driver.event(hour, hour * HOUR)
        for late in range(1, 4) if hour % 24 == 23 else ():
            driver.label(hour - late, True, hour * HOUR + late)
    report = driver.drain().report
    assert (report.join["silenced"], report.learned, report.join["defaulted"]) == (0, 240, 210)


def test_nothing_is_learned_before_any_label_has_matched():
    driver = Driver(configure(join={"default_label": False})).event(1).label("other", True).drain().tick(DAY)
    assert (driver.report.learned, driver.counters["silenced"]) == (0, 1)


@pytest.mark.parametrize("window", [10, "1h"])
def test_a_correction_is_learned_and_amends_the_stored_score(window):
    driver = Driver(configure(join={"grace": "1m"}, metrics={"window": window}))
    driver.event(1).label(1, True, 1).event(2, 2).label(2, False, 3)
    assert driver.drain().report.rolling.accuracy == 0
    report = driver.label(2, True, 4).drain().report
    assert (report.total.count, report.total.accuracy, report.rolling.accuracy) == (1, 1, 1)
    assert (report.learned, report.labelled, report.baselines["majority"].total.accuracy) == (3, 2, 1)


def test_dead_letters_can_leave_the_record_out():
    driver = Driver(configure(dead_letters={"include_record": False}))
    driver.write(FEATURES, b"secret", START_MS, b"key").label("secret", True).drain()
    assert driver.restart().tick(DAY).dead_letters == [
        ("undecodable", "events", 0, None, None),
        ("unmatched", "labels", 0, None, None),
    ]
    assert not any(b"\xa6secret" in value for value in driver.state.values())


def with_bad_events(good, bad, **features):
    driver = Driver(configure(features=features))
    for name in range(good):
        driver.event(name)
    for _ in range(bad):
        driver.write(FEATURES, b'{"id": 1}', START_MS)
    return driver


@pytest.mark.parametrize("limit", [7, 5000])
@pytest.mark.parametrize(("good", "bearable", "window"), [(0, 99, 100), (60, 60, 121), (1500, 500, 1000)])
def test_the_worker_stops_when_over_half_of_the_recent_records_are_bad(good, bearable, window, limit):
    driver = with_bad_events(good, bearable).drain(limit).restart()
    assert driver.counters["bad_events"] == bearable
    with pytest.raises(PrequentError) as caught:
        driver.write(FEATURES, b"\xc1", START_MS).drain()
    message = str(caught.value)
    assert message.startswith(f"{bearable + 1} of the last {window} records of events, partition 0 are bad")
    assert "Check features.format." in message
    assert "features.max_bad_share = 1" in message


def test_the_guard_names_the_cure_even_when_a_good_record_is_the_hundredth():
    driver = with_bad_events(0, 99).drain().event(1)
    with pytest.raises(PrequentError, match=r"99 of the last 100 records .* Check features\.format"):
        driver.drain()


def test_the_guard_can_be_lifted_and_forgets_when_the_mapping_changes():
    assert with_bad_events(0, 300, max_bad_share=1).drain().counters == {"bad_events": 300}
    driver = with_bad_events(0, 99).drain().restart(configure(features={"format": "json"}))
    assert driver.event(1).drain().report.predicted == 1


def test_unmatched_labels_do_not_stop_the_worker():
    driver = Driver(configure())
    for name in range(300):
        driver.write(LABELS, {"id": name, "label": 1}, START_MS)
    assert driver.drain().tick(DAY).reasons == ["unmatched"] * 300
    assert driver.report.match_rate == 0
