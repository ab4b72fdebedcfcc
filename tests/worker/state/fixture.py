"""`python -m tests.worker.state.fixture` stores a state of the current format version, for every later release to open.

Once a version is released, its file must never be written again.
"""

import lzma
import random
from pathlib import Path

import msgspec

from learners.registry import LEARNERS
from tests.worker.engine.driver import Driver, configure
from worker.state.codec import FORMAT_VERSION

FOLDER = Path(__file__).parent
TASKS = ("binary", "multiclass", "regression")
EVENTS, EVERY_MS, DELAY = 240, 10, 5
SMALL = {
    "extra_trees": {"trees": 3, "interval": 64},
    "gaussian_nb": {"hash_bits": 10},
    "ielm": {"hidden": 12},
    "isvm": {"vectors": 60},
    "krls": {"vectors": 20},
    "lasvm": {"vectors": 60},
    "learnpp": {"chunk": 60, "trees": 2},
    "linear": {"hash_bits": 10},
    "network": {"units": 8},
    "orf": {"trees": 3, "tests": 5},
    "svd": {"rank": 3, "refresh_every": 100},
}
"""So that the file is small, and that these few events take each learner past its first phase."""


def path_of(version):
    return FOLDER / f"version-{version}.msgpack.xz"


def examples(task, count):
    """Features and a label each."""
    chance = random.Random(0)
    for _ in range(count):
        x, y, user, item = chance.gauss(0, 1), chance.gauss(0, 1), chance.randrange(5), chance.randrange(4)
        value = x - y / 2 + item / 4 + chance.gauss(0, 0.3)
        labels = {"binary": value > 0.4, "multiclass": "abc"[(value > 0) + (value > 1)], "regression": round(value, 2)}
        yield {"x": round(x, 2), "y": round(y, 2), "user": f"u{user}", "item": f"i{item}"}, labels[task]


def stored(task):
    """The state topic, the reports at its end, and inputs that follow it with the reports after those."""
    models = {name: {"learner": name} | SMALL.get(name, {}) for name, kind in LEARNERS.items() if task in kind.tasks}
    tables = {"join": {"timeout": "1500ms"}, "models": {"main": models.pop("auto")} | models}
    driver, rows = Driver(configure(task, **tables)), list(examples(task, EVENTS + 20))
    unlabelled = set(range(len(rows)))

    def label(number, at):
        driver.label(number, rows[number][1], at * EVERY_MS)
        unlabelled.discard(number)

    for at in range(EVENTS):
        driver.event(at, at * EVERY_MS, **rows[at][0])
        if at >= DELAY and at % 7 and at - DELAY in unlabelled:
            label(at - DELAY, at)
        if at % 20 == 15:
            label(at + 12, at)  # Early, and the last one's event is not in the state.
        if at % 20 == 18 and at - 9 not in unlabelled:
            driver.label(at - 9, next(other for _, other in rows if other != rows[at - 9][1]), at * EVERY_MS)
        if at % 20 == 19:
            driver.drain()
        if at in (99, 199):
            driver.snapshot()
    saved = {"tables": tables, "records": dict(driver.state), "reports": driver.reports}
    saved["labels"] = [[number, rows[number][1]] for number in sorted(unlabelled) if number >= EVENTS - 100]
    saved["events"] = [[number, rows[number][0]] for number in range(EVENTS, len(rows))]
    saved["end_ms"] = EVENTS * EVERY_MS
    predict_again(driver, saved)
    return saved | {"later_reports": driver.reports}


def predict_again(driver, saved):
    """All events come before all labels, so each model's scores show what it knew when it was stored."""
    for number, features in saved["events"]:
        driver.event(number, saved["end_ms"], **features)
    for number, label in saved["labels"]:
        driver.label(number, label, saved["end_ms"] + 1)
    driver.drain()


if __name__ == "__main__":
    path = path_of(FORMAT_VERSION)
    size = path.write_bytes(lzma.compress(msgspec.msgpack.encode({task: stored(task) for task in TASKS})))
    print(f"{path.name}: {size:,} bytes")
