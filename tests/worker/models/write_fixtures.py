"""Wrote the model files beside it, which every later release must open. Run it only to add a new version's."""

import json
from pathlib import Path

from tests.tables import drifting_rows
from tests.worker.engine.driver import Driver, configure
from worker.state.model_file import FILE_VERSION

FOLDER = Path(__file__).parent / f"version-{FILE_VERSION}"
JOBS = {
    "linear": ("binary", lambda row: bool(row["label"])),
    "gaussian_nb": ("multiclass", lambda row: "low" if row["a"] < -1 else ["middle", 7][row["label"]]),
}


def write(learner, task, label_of):
    """The answers are a partition's own, so they do not rest on the code that reads a file."""
    driver, rows = Driver(configure(task, models={"main": {"learner": learner, "hash_bits": 6}})), drifting_rows(305)
    events = [{name: value for name, value in row.items() if name != "label"} for row in rows]
    for at, (row, event) in enumerate(zip(rows, events, strict=True)):
        driver.event(at, at, **event)
        if at < 300:
            driver.label(at, label_of(row), at)
    driver.drain().export(FOLDER / f"{learner}.model")
    answers = [[event, *made[2:4]] for event, made in zip(events[300:], driver.predictions[300:], strict=True)]
    (FOLDER / f"{learner}.json").write_text("[\n" + ",\n".join(map(json.dumps, answers)) + "\n]\n")


if __name__ == "__main__":
    FOLDER.mkdir()
    for learner, job in JOBS.items():
        write(learner, *job)
