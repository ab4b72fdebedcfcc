"""The engine against the per-event model of the rules, over seeded random streams and schedules."""

import math
import random
from collections import Counter

import msgspec
import pytest

from tests.worker.engine.driver import START_MS, WALL_MS, Driver, configure
from tests.worker.engine.reference import Reference
from worker.engine.merge import FEATURES, LABELS, SIDES
from worker.state import codec, journal

SEEDS = 16
SECOND = 1000
LABELS_OF = {
    "binary": [False, True, 0, 1, 1.0, "0", "1", "true", "false"],
    "multiclass": ["ok", "ok", "late", "lost", 7, "7", 8],
    "regression": [0, 0, 1.5, -2.25, 40, "3.5"],
}
DEFAULTS = {"binary": False, "multiclass": "ok", "regression": 0}
BAD_FOR_BOTH = [None, b"", b"\xc1", [1], {"id": 1}, {"id": None, "features": {}, "label": 1}]
BAD = (
    [*BAD_FOR_BOTH, {"id": 1, "features": 3}],
    [*BAD_FOR_BOTH, {"id": 1, "label": None}, {"id": 1, "label": 1, "weight": -1}],
)
ALWAYS_REACHED = {
    *("matched", "early_labels", "waiting_labels", "unmatched_labels", "replaced_labels", "duplicate_labels"),
    *("duplicate_events", "conflicting_events", "corrections", "bad_events", "bad_labels", "repaired_timestamps"),
    *("restarts", "snapshots", "ticks", "merged", "scored", "left_the_window", "reused_ids"),
}


def random_config(rng, seed, task, default):
    """The seed's low bits go through every combination of grace, window and number of models."""
    join = {"timeout": rng.choice(["5s", "20s", "90s"]), "grace": rng.choice(["10s", "2m"]) if seed & 1 else "0s"}
    rival = {"learner": "linear", "optimizer": "sgd"} if task == "regression" else {"learner": "gaussian_nb"}
    return configure(
        task,
        features={"format": rng.choice(["msgpack", "json"])},
        labels={"format": rng.choice(["msgpack", "json"])},
        join=join | ({"default_label": DEFAULTS[task]} if default else {}),
        metrics={"window": rng.choice([1, 7, 30]) if seed & 2 else rng.choice(["30s", "100s"])},
        models={"main": {}} | ({"rival": rival} if seed & 4 else {}),
    )


def random_features(rng):
    choices = {
        "x": rng.gauss(0, 1),
        "amount": rng.choice([rng.randrange(1000), None]),
        "shop": {"country": rng.choice("abc"), "open": rng.random() < 0.5},
        "tags": rng.sample("pqrs", 2),
        f"rare{rng.randrange(8)}": rng.random(),
    }
    return dict(rng.sample(sorted(choices.items()), rng.randint(0, 5)))


def write_burst(rng, driver, start_ms):
    """Events, each with some labels around it. Times are whole seconds, so that ties and exact deadlines are common."""
    task, life = driver.config.task, driver.config.join.life_ms // SECOND
    timed, now, label_share = ([], []), 0, rng.choice([0, 0.6, 1, 1])
    for _ in range(rng.randint(1, 40)):
        now += rng.choices([0, 1, 3, 2 * life], [6, 10, 4, 1])[0]
        number, features = rng.randrange(150), random_features(rng)
        copies = rng.choices([0, 1, 2], [1, 12, 2])[0]
        for copy in range(copies):
            event = {
                "id": rng.choice([number, str(number)]),
                "features": dict(rng.sample([*features.items()], len(features))),
            }
            timed[FEATURES].append((now + copy * rng.randint(0, life + 2), event))
        for _ in range(rng.choice([1, 1, 2, 3]) if rng.random() < label_share else 0):
            label = {"id": rng.choice([number, str(number)]), "label": rng.choice(LABELS_OF[task])}
            label |= {"weight": rng.choice([0, 0.5, 3])} if rng.random() < 0.2 else {}
            delay = rng.choice([0, 1, 2, -1, -3, rng.randint(-life - 2, life + 2), life, life + 1])
            timed[LABELS].append((now + delay, label))
        if rng.random() < 0.2:
            side = rng.choice(SIDES)
            unknown = [{"id": 1, "label": "maybe"}] if side == LABELS and task != "multiclass" else []
            timed[side].append((now, rng.choice(BAD[side] + unknown)))
    for side in SIDES:
        for second, value in sorted(timed[side], key=lambda pair: pair[0]):
            stamp = start_ms + second * SECOND
            wrong = [-1, WALL_MS + 61 * SECOND, stamp + 61 * SECOND, stamp + 200 * SECOND, stamp - 200 * SECOND]
            driver.write(side, value, rng.choice(wrong) if rng.random() < 0.1 else stamp, b"%d" % rng.randrange(9))
    return start_ms + now * SECOND


def work_off(rng, driver, reached):
    """Read, step, snapshot and crash at random until both topics are merged."""
    ends = tuple(topic[-1].offset + 1 if topic else 0 for topic in driver.topics)
    while driver.partition.stored_offsets != ends:
        for side in SIDES:
            driver.read(side, rng.choice([0, 1, 3, 10, 100]))
        driver.step(rng.choice([1, 3, 10, 100]))
        if rng.random() < 0.12:
            driver.snapshot()
            reached.update(snapshots=1, merged=any(key.startswith(b"merged") for key in driver.state))
        if rng.random() < 0.12:
            reached.update(restarts=1, restarts_with_disk=driver.disk.stamp() is not None)
            driver.restart()


def assert_scores(found, expected):
    for name, value in expected.items():
        if name == "classes":
            assert [msgspec.structs.astuple(counts) for counts in found.classes] == value
        else:
            assert getattr(found, name) == (None if value is None else pytest.approx(value, 1e-9, 1e-9)), name


def assert_agree(driver, reference):
    assert driver.predictions == reference.predictions
    assert [type(each.prediction) for each in driver.predictions] == [
        type(each.prediction) for each in reference.predictions
    ]
    assert driver.dead_letters == reference.dead_letters
    assert driver.counters == reference.join_counters
    for name, report in driver.reports.items():
        assert report.stream_time_ms == (None if reference.origin is None else reference.origin + reference.now)
        assert (report.predicted, report.labelled) == (len(reference.predictions), len(reference.outcomes))
        assert (report.pending, report.learned) == (reference.pending, reference.models[name].learned)
        assert report.label_delay.sum_ms == math.fsum(reference.delays)
        assert report.label_delay.max_ms == max(reference.delays, default=None)
        for baseline, windows in [(None, report), *enumerate(report.baselines.values())]:
            assert_scores(windows.total, reference.scores(name, False, baseline))
            assert_scores(windows.rolling, reference.scores(name, True, baseline))


@pytest.mark.parametrize("default", [False, True], ids=["no_default", "default_label"])
@pytest.mark.parametrize("task", list(LABELS_OF))
def test_the_engine_does_what_the_rules_say(task, default, monkeypatch, tmp_path):
    reached = Counter()
    for seed in range(SEEDS):
        print("seed", seed)
        rng = random.Random(f"{task} {default} {seed}")
        monkeypatch.setattr(codec, "CHUNK_BYTES", rng.choice([4000, 2**19]))
        monkeypatch.setattr(journal, "SMALL_SEGMENT_BYTES", rng.choice([1500, 2**16]))
        monkeypatch.setattr("worker.engine.partition.MOST_TIMEOUTS", rng.choice([2, 50_000]))
        config = random_config(rng, seed, task, default)
        storage = {"path": rng.choice([None, tmp_path / "disk"]), "budget_bytes": rng.choice([0, 1000, 3000, math.inf])}
        driver, reference, start_ms = Driver(config, tombstones=bool(seed & 8), **storage), Reference(config), START_MS
        for _ in range(5):
            before = [len(topic) for topic in driver.topics]
            start_ms = write_burst(rng, driver, start_ms)
            work_off(rng, driver, reached)
            reference.play(*(driver.topics[side][before[side] :] for side in SIDES), WALL_MS)
            assert_agree(driver, reference)
            report = driver.report
            reached.update(driver.counters, scored=report.total.count)
            reached.update(left_the_window=0 < report.rolling.count < report.total.count)
            if rng.random() < 0.6:
                elapsed = rng.choice([1, SECOND, config.join.timeout_ms, config.join.life_ms + 1])
                assert_agree(driver.tick(elapsed), reference.tick(elapsed))
                reached["ticks"] += 1
            start_ms = max(start_ms, (reference.origin or 0) + reference.now - 5 * SECOND) // SECOND * SECOND
        assert_agree(driver.restart(), reference)
        driver.disk.close()
        reached["reused_ids"] += len(driver.predictions) - len({str(each.id) for each in driver.predictions})
    wanted = ALWAYS_REACHED | {"restarts_with_disk"} | ({"defaulted", "silenced"} if default else {"unlabelled"})
    assert {path: reached[path] for path in wanted if reached[path] < 5} == {}
