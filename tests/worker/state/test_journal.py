"""What commits write to the state topic, and what a restart makes of it."""

import random
import sys

import msgpack
import pytest

from schemas.errors import PrequentError
from tests.worker.engine.driver import Driver, configure, recover
from worker.state import codec, journal
from worker.state.codec import DamagedStateError
from worker.state.disk import SqliteDisk
from worker.state.recovery import Recovery

SMALL = {"hash_bits": 4}


def with_models(**models):
    return configure(models=models)


def stream(driver, names, delay_ms=3):
    """Events whose labels come a few events later, so that some rows are always waiting."""
    for name in names:
        driver.event(name, name, x=name % 5, shop=f"s{name % 3}")
        if name >= delay_ms:
            driver.label(name - delay_ms, (name - delay_ms) % 5 > 2, name)
    return driver.drain(limit=10)


def restore(config, records):
    return recover(Recovery(config, 0, SqliteDisk(None), 1e9), records)


def stored_names(driver):
    return sorted({key.decode().rpartition("/")[0] for key in driver.state})


def test_a_snapshot_merges_small_segments_and_later_drops_the_expired():
    driver = stream(Driver(with_models(main=SMALL)), range(20))
    assert stored_names(driver) == [*(f"segment/{commit}" for commit in range(2, 6)), "snapshot/1"]
    assert stored_names(driver.restart().snapshot()) == ["merged/6.0", "snapshot/6"]
    assert stored_names(driver.restart().tick(1000).snapshot()) == ["merged/6.0", "snapshot/8"]
    assert driver.restart().partition.pending == 1
    assert stored_names(driver.tick(1).snapshot()) == ["snapshot/10"]
    assert driver.restart().counters == {"matched": 17, "unlabelled": 3}


def test_large_segments_are_never_rewritten_and_go_with_all_their_chunks(monkeypatch):
    monkeypatch.setattr(journal, "SMALL_SEGMENT_BYTES", 0)
    monkeypatch.setattr(codec, "CHUNK_BYTES", 500)
    driver = stream(Driver(with_models(main=SMALL)), range(20))
    segments = {key: value for key, value in driver.state.items() if key.startswith(b"segment")}
    assert b"segment/2/1" in segments
    assert segments.items() <= driver.snapshot().state.items()
    assert stored_names(driver.restart().tick(991).snapshot()) == ["segment/3", "segment/4", "segment/5", "snapshot/8"]


@pytest.mark.parametrize("limit", ["MOST_SMALL_BYTES", "MOST_TAIL_BYTES"])
def test_many_segments_ask_for_a_snapshot(monkeypatch, limit):
    monkeypatch.setattr(journal, limit, 4000)
    monkeypatch.setattr(journal, "CHUNK_BYTES", 100)
    driver = stream(Driver(with_models(main=SMALL)), range(2))
    assert driver.journal.crowding < 1
    assert stream(driver, range(2, 40)).restart().journal.crowding > 1
    assert driver.snapshot().journal.crowding == 0


@pytest.fixture
def stored(monkeypatch):
    """Commit 6 is a snapshot with a merged segment behind it, and four segments follow."""
    monkeypatch.setattr(codec, "CHUNK_BYTES", 1000)
    config = configure(models={"main": SMALL}, metrics={"window": 5}, task="multiclass")
    return stream(stream(Driver(config), range(20)).snapshot(), range(20, 40))


def test_a_missing_record_is_noticed(stored):
    for missing in stored.state:
        with pytest.raises(DamagedStateError):
            restore(stored.config, {key: value for key, value in stored.state.items() if key != missing})


def test_without_its_last_segment_the_log_ends_at_an_earlier_commit(stored):
    """The runtime compares that number with the one in the group's offsets."""
    others = {key: value for key, value in stored.state.items() if not key.startswith(b"segment/10/")}
    assert (restore(stored.config, others)[1].commit, stored.journal.commit) == (9, 10)


def test_listed_segments_are_not_held_while_the_snapshot_is_sought(stored):
    recovery, value = Recovery(stored.config, 0, SqliteDisk(None), 1e9), bytes(100)
    holders = sys.getrefcount(value)
    recovery.add(0, b"segment/2/0", value)
    assert sys.getrefcount(value) == holders


def test_a_truncated_changed_or_swapped_record_is_noticed(stored):
    rng = random.Random(0)
    for key, value in stored.state.items():
        spoiled = [value + b"\0", rng.choice([other for other in stored.state.values() if other != value])]
        for at in [*range(12), rng.randrange(len(value)), len(value) - 1]:
            spoiled += [value[:at], value[:at] + bytes([value[at] ^ rng.randint(1, 255)]) + value[at + 1 :]]
            spoiled.append(value[:at] + b"\xdd\xff\xff\xff\xf0" + value[at + 1 :])
        for damaged in spoiled:
            with pytest.raises((DamagedStateError, PrequentError)):
                restore(stored.config, stored.state | {key: damaged})


def test_state_of_a_later_release_is_refused(stored):
    stored.state[b"snapshot/6/0"] = msgpack.packb([codec.FORMAT_VERSION + 1, "another layout"])
    with pytest.raises(PrequentError, match="Upgrade prequent"):
        stored.restart()


def test_stored_bytes_never_become_python_objects():
    with pytest.raises(DamagedStateError):
        codec.unpack(msgpack.packb([msgpack.ExtType(1, msgpack.packb(["|O", [1], b"\1" * 8]))]), list)


def test_an_added_model_learns_waiting_rows_but_is_scored_only_on_its_own():
    alone = stream(Driver(with_models(main=SMALL)), range(60))
    driver = stream(Driver(with_models(main=SMALL)), range(30)).restart(with_models(main=SMALL, rival=SMALL))
    reports = stream(stream(driver, range(30, 31)).restart(), range(31, 60)).reports
    assert (driver.predictions, reports["main"]) == (alone.predictions, alone.report)
    assert (reports["rival"].learned, reports["rival"].total.count) == (30, 26)


def test_removing_the_first_model_publishes_the_next():
    rival = {"learner": "gaussian_nb"}
    alone = stream(Driver(with_models(rival=rival)), range(60))
    driver = stream(Driver(with_models(main=SMALL, rival=rival)), range(30)).restart(with_models(rival=rival))
    stream(stream(driver, range(30, 40)).restart(), range(40, 60))
    assert (driver.predictions[30:], driver.reports) == (alone.predictions[30:], alone.reports)


def test_a_model_that_returns_under_its_name_starts_from_nothing():
    both = with_models(main=SMALL, rival=SMALL)
    driver = stream(Driver(both), range(30)).restart(with_models(main=SMALL)).snapshot().restart(both).snapshot()
    report = stream(driver.restart(), range(30, 33)).reports["rival"]
    assert (report.learned, report.total.count) == (3, 0)


def test_retuning_applies_from_the_restart_and_not_to_replayed_steps():
    before, after = with_models(main=SMALL), with_models(main=SMALL | {"learning_rate": 5.0})
    unchanged = stream(Driver(before), range(60))
    clean = stream(stream(Driver(before), range(30)).snapshot().restart(after), range(30, 60))
    crashed = stream(stream(Driver(before), range(30)).restart(after), range(30, 45))
    assert stream(crashed.restart(), range(45, 60)).predictions == clean.predictions
    assert clean.predictions[:31] == unchanged.predictions[:31]
    assert clean.predictions[31] != unchanged.predictions[31]


def test_another_window_keeps_the_totals_and_starts_empty():
    driver = stream(Driver(configure()), range(30))
    total = driver.report.total
    report = driver.restart(configure(metrics={"window": "1h"})).report
    assert (report.total, report.rolling.count) == (total, 0)
    assert stream(driver, range(30, 35)).restart().report.rolling.count == 5


def test_a_changed_time_out_applies_to_waiting_rows():
    driver = stream(Driver(configure()), range(30)).restart(configure(join={"timeout": "1ms", "default_label": False}))
    assert driver.tick(2).restart().counters == {"matched": 27, "defaulted": 3}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"task": "multiclass"}, "task"),
        ({"features": {"topic": "other"}}, "features.topic"),
        ({"labels": {"topic": "other"}}, "labels.topic"),
        ({"labels": {"positive": False}}, "labels.positive"),
        ({"models": {"main": {"learner": "gaussian_nb"}}}, "models.main.learner"),
        ({"models": {"main": {"hash_bits": 10}}}, "models.main.hash_bits"),
    ],
)
def test_a_change_that_would_falsify_the_state_is_refused(change, named):
    driver = stream(Driver(configure()), range(5))
    with pytest.raises(PrequentError, match=f"^{named} is .* Put that back"):
        driver.restart(configure(**change))
