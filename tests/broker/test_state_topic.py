import os

from tests.broker.deployment import an_hour_ago
from tests.tables import drifting_rows

ROWS = drifting_rows(8000)

SLOW_LEARNER = """
import math
from typing import NamedTuple

import numpy as np

from learners.contract import Learner, learns, predicts


class State(NamedTuple):
    total: np.ndarray


class Slow(Learner, frozen=True):
    def allocate(self, shape):
        return State(np.zeros(1))


@predicts(State)
def predict(state, example, outputs):
    outputs[:] = 0.5


@learns(State)
def learn(state, example, label, weight):
    for _ in range(200_000):
        state.total[0] = math.cos(state.total[0] + label)
"""


def test_old_state_leaves_the_topic_and_a_model_of_many_megabytes_is_restored_from_what_is_left(deploy, own_kafka):
    settings = {"models": {"main": {"learner": "linear", "hash_bits": 20}}, "join": {"timeout": "100ms"}}
    job, start = deploy(on=own_kafka.address, batch_records=200, **settings), an_hour_ago()
    eager = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0.01, "delete_retention_ms": 100}
    job.create(f"{job.name}.state", 1, cleanup_policy="compact", **eager)
    job.send_rows(ROWS[:4000], start, delay_ms=0)
    job.run_until(labelled=4000)
    assert job.reports()[0]["model_bytes"] > 16_000_000
    first_keys = {message.key() for message in job.read_all("state")}
    assert len(first_keys) > 60

    worker, sent = job.start(), iter(range(4000, len(ROWS)))

    def first_keys_are_gone():
        """Writes keep segments rolling, and the cleaner leaves the active one alone."""
        job.send_rows([ROWS[at := next(sent)] | {"label": None}], start, delay_ms=0, first_id=at)
        job.forget("state")
        return not any(
            message.key() in first_keys and message.key().startswith(b"segment") for message in job.read_all("state")
        )

    job.wait(first_keys_are_gone)
    worker.stop()
    job.send_rows(ROWS[(rest := next(sent)) :], start, delay_ms=0, first_id=rest)
    calm = deploy(on=own_kafka.address, **settings, **job.inputs)
    found, expected = (each.run_until(predicted=len(ROWS)) for each in (job, calm))
    assert found == expected


def test_a_slow_learner_keeps_its_place_in_the_group(deploy, tmp_path):
    """The backlog is several times more work than the worker may do between two polls."""
    (tmp_path / "slow.py").write_text(SLOW_LEARNER)
    job = deploy(models={"main": {"learner": "slow:Slow"}}, kafka={"max.poll.interval.ms": 6000})
    job.send_rows(ROWS[:4000], an_hour_ago(), delay_ms=0)
    worker = job.start(
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", ".")])}
    )
    job.wait_for(labelled=4000)
    assert (len(worker.events("assigned")), worker.events("partitions lost")) == (1, [])


def test_a_restart_reads_little_with_its_disk_and_rebuilds_a_damaged_one(deploy, tmp_path):
    job, start = deploy(storage={"memory_megabytes": 0.02}, batch_records=1000), an_hour_ago()
    job.send_rows([row | {"label": None} for row in ROWS], start, delay_ms=0)
    job.run_until(predicted=len(ROWS))
    for third, damaged in enumerate((False, True)):
        (file,) = (tmp_path / "disk").glob("*/0.sqlite")
        if damaged:
            file.write_bytes(file.read_bytes()[:20_000] + bytes(100_000) + file.read_bytes()[120_000:])
        labels = [(at, {"id": at, "label": ROWS[at]["label"]}, start + 10_000) for at in range(third, len(ROWS), 80)]
        job.send(job.labels_topic, labels)
        job.run_until(matched=100 * (third + 1))
        assert bool(job.workers[-1].events("local disk is damaged, and is rebuilt")) == damaged
    with_disk, without = (worker.events("partition ready")[0]["segments_read"] for worker in job.workers[1:])
    assert with_disk <= 2 < without / 2
