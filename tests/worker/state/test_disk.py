"""Rows past the memory budget, and what a restart makes of the disk that it finds."""

import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from schemas.errors import PrequentError
from tests.worker.engine.driver import Driver, configure, recover
from worker.engine.shelf import DamagedDiskError
from worker.state import journal
from worker.state.disk import ABANDONED_AFTER_S, SqliteDisk, remove_abandoned
from worker.state.recovery import Recovery

CONFIG = configure(join={"timeout": "1h"}, models={"main": {"learner": "linear", "hash_bits": 4}})
BUDGET = 5000


@pytest.fixture(autouse=True)
def no_merging(monkeypatch):
    monkeypatch.setattr(journal, "SMALL_SEGMENT_BYTES", 0)


def events(driver, names):
    for name in names:
        driver.event(name, name, x=name % 7, shop=f"s{name % 3}")
    return driver.drain(limit=50)


def labels(driver, names, at_ms):
    for name in random.Random(0).sample(names, len(names)):
        driver.label(name, name % 7 > 3, at_ms)
    return driver.drain(limit=50)


def first_half(driver):
    return labels(events(driver, range(1000)), range(0, 1000, 2), 1000).snapshot()


def second_half(driver):
    """Labels for rows on disk, some of them duplicates, and then predictions that show what was learned."""
    driver = events(labels(driver, range(0, 1000, 3), 1001), range(2000, 2050))
    return driver.predictions[-50:], driver.reports


@pytest.fixture(scope="module")
def expected():
    return second_half(first_half(Driver(CONFIG)))


@pytest.fixture
def spilled(tmp_path):
    return first_half(Driver(CONFIG, path=tmp_path / "0.sqlite", budget_bytes=BUDGET))


def test_rows_past_the_budget_leave_memory_and_change_no_result(spilled, expected):
    assert len(spilled.partition.rows.states) < 100 < len(spilled.partition.rows) == 1000
    assert spilled.path.stat().st_mode & 0o077 == 0
    assert second_half(spilled) == expected


def test_under_the_budget_no_file_appears(tmp_path):
    first_half(Driver(CONFIG, path=tmp_path / "0.sqlite", budget_bytes=1e9)).restart()
    assert not list(tmp_path.iterdir())


def test_a_restart_needs_only_the_segments_that_its_disk_lacks(spilled, expected):
    covered = [key for key in spilled.state if key.startswith(b"segment/") and int(key.split(b"/")[1]) < 19]
    assert len(covered) > 15
    for key in covered:
        del spilled.state[key]
    assert second_half(spilled.restart()) == expected


def test_a_stale_disk_catches_up(tmp_path, expected):
    driver = events(Driver(CONFIG, path=tmp_path / "0.sqlite", budget_bytes=BUDGET), range(400))
    driver.disk.close()
    shutil.copy(driver.path, tmp_path / "old")
    first_half(driver).disk.close()
    shutil.copy(tmp_path / "old", driver.path)
    assert second_half(driver.restart())[0] == expected[0]


def test_another_history_s_disk_is_not_believed(spilled, expected, tmp_path):
    other = Driver(CONFIG, path=tmp_path / "other.sqlite", budget_bytes=BUDGET)
    for name in range(500):
        other.event(name, name, x=-1)
    other.drain(limit=50).disk.close()
    spilled.disk.close()
    shutil.copy(other.path, spilled.path)
    assert second_half(spilled.restart()) == expected


def test_what_kafka_did_not_commit_leaves_the_disk(spilled, expected):
    spilled.label(5, True, 1000).read(1)
    assert spilled.partition.step(10**13).records == 1
    del spilled.topics[1][-1]
    assert second_half(spilled.restart()) == expected


def test_a_damaged_disk_is_noticed_or_harmless(spilled, expected):
    spilled.disk.close()
    intact, state, topics, noticed = spilled.path.read_bytes(), dict(spilled.state), spilled.topics, 0
    rng = random.Random(0)
    for attempt in range(40):
        damaged, at = bytearray(intact), rng.randrange(100 if attempt < 4 else len(intact))
        if attempt % 4:
            size = rng.choice([1, 1, 4096])
            damaged[at : at + size] = rng.randbytes(size)
        else:
            del damaged[at:]
        spilled.disk.close()
        spilled.path.write_bytes(damaged)
        spilled.state, spilled.topics = (
            dict(state),
            tuple(topic[:count] for topic, count in zip(topics, (1000, 500), strict=True)),
        )
        try:
            assert second_half(spilled.restart()) == expected
        except DamagedDiskError:
            noticed += 1
            spilled.disk.wipe()
            assert not spilled.path.exists()
    assert noticed > 15


CELLS = ["stamp SET history = {}", "stamp SET last_commit = {}"] + [
    f"pages SET {column} = {{}} WHERE key = (SELECT key FROM pages ORDER BY key LIMIT 1 OFFSET {place})"
    for column in ("count", "data")
    for place in (0, 1)
]
LOSSES = [
    f"DELETE FROM pages WHERE key = (SELECT {end}(key) FROM pages WHERE key >= {2**56})" for end in ("min", "max")
]


@pytest.mark.parametrize(
    "damage", [f"UPDATE {cell.format(value)}" for cell in CELLS for value in ("NULL", "'x'", "1e300", "x'ff'")] + LOSSES
)
def test_a_cell_of_any_type_or_a_lost_page_changes_no_result(spilled, expected, damage):
    spilled.disk.close()
    with closing(sqlite3.connect(spilled.path)) as db, db:
        assert db.execute(damage).rowcount == 1
    try:
        spilled.restart()
    except DamagedDiskError:
        spilled.disk.wipe()
        spilled.restart()
    assert second_half(spilled) == expected


def test_a_stale_disk_whose_stamp_is_damaged_into_a_later_one_is_not_believed(tmp_path, expected):
    driver = events(Driver(CONFIG, path=tmp_path / "0.sqlite", budget_bytes=BUDGET), range(1000))
    stale = driver.path.read_bytes()
    labels(driver, range(0, 1000, 2), 1000).snapshot().disk.close()
    driver.path.write_bytes(stale)
    with closing(sqlite3.connect(driver.path)) as db, db:
        db.execute("UPDATE stamp SET last_commit = last_commit + 8")
    assert second_half(driver.restart()) == expected


def test_a_disk_that_another_process_holds_is_left_to_it(spilled):
    before = spilled.path.read_bytes()
    partition, _ = recover(Recovery(CONFIG, 0, SqliteDisk(spilled.path), BUDGET), spilled.state)
    assert (len(partition.rows), spilled.path.read_bytes()) == (1000, before)


def test_expired_rows_leave_the_disk_with_the_next_snapshot(spilled):
    spilled.tick(3_600_001).snapshot().disk.close()
    assert sqlite3.connect(spilled.path).execute("SELECT count(*) FROM pages").fetchone() == (0,)


def test_a_disk_that_cannot_be_written_names_the_settings(tmp_path):
    (tmp_path / "file").touch()
    driver = Driver(CONFIG, budget_bytes=BUDGET)
    driver.path = tmp_path / "file" / "0.sqlite"
    with pytest.raises(PrequentError, match=r"Cannot keep waiting rows in .* set storage\.directory"):
        events(driver.restart(), range(200))


def test_only_old_files_of_other_partitions_are_removed(tmp_path):
    paths = [tmp_path / f"{number}.sqlite" for number in range(3)]
    for path, age_s in zip(paths, (2 * ABANDONED_AFTER_S, 2 * ABANDONED_AFTER_S, 0), strict=True):
        path.touch()
        os.utime(path, (0, path.stat().st_mtime - age_s))
    remove_abandoned(tmp_path, paths[:1])
    assert sorted(tmp_path.iterdir()) == [paths[0], paths[2]]


def test_rows_that_only_expire_are_not_read_from_disk(spilled, monkeypatch):
    monkeypatch.setattr(spilled.disk, "get", None)
    join = spilled.tick(2 * CONFIG.join.life_ms).partition.join
    assert (len(spilled.partition.rows), join["labelled"], join["unlabelled"]) == (0, 500, 500)
