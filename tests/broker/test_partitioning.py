import random

import pytest
from confluent_kafka.admin import NewPartitions

from tests.broker.deployment import an_hour_ago, decode
from tests.program import fails, succeeds
from tests.tables import drifting_rows, read_csv, write_csv

ROWS = drifting_rows(6000)
DAY_MS = 86_400_000


def send_keyed_by_customer(job, numbers, start_ms, delay_ms, step_ms=1):
    events = [{"id": at, "features": {k: v for k, v in ROWS[at].items() if k != "label"}} for at in numbers]
    job.send(
        job.events_topic, [(f"customer-{each['id'] % 50}", each, start_ms + step_ms * each["id"]) for each in events]
    )
    labels = [(at, {"id": at, "label": ROWS[at]["label"]}, start_ms + step_ms * at + delay_ms) for at in numbers]
    job.send(job.labels_topic, labels)


def test_a_new_deployment_on_topics_keyed_differently_stops_before_it_begins(deploy):
    job = deploy(partitions=3)
    send_keyed_by_customer(job, range(1000), an_hour_ago(), delay_ms=10)
    message = fails("run", job.path)
    assert "are not partitioned alike" in message
    assert message.endswith("set join.repartition = true.")
    assert f"{job.name}.state" not in job.topics()


def test_labels_that_go_astray_later_stop_workers_that_own_one_partition_each(deploy):
    job, start = deploy(partitions=2), an_hour_ago()
    workers = [job.start(), job.start()]
    job.wait(lambda: all(len(each.partitions) == 1 for each in workers))
    job.send_rows(ROWS[:500], start, delay_ms=10)
    job.wait_for(labelled=500)
    send_keyed_by_customer(job, range(500, 3000), start + 20, delay_ms=10)
    assert all("are not partitioned alike" in worker.failure() for worker in workers)


def test_labels_whose_events_came_before_the_start_prove_nothing(deploy):
    job, start = deploy(partitions=2), an_hour_ago()
    job.send(job.labels_topic, [(f"old-{at}", {"id": f"old-{at}", "label": 1}, start + at) for at in range(3000)])
    job.send_rows([row | {"label": None} for row in ROWS[:3000]], start, delay_ms=0)
    assert len(job.run_until(predicted=3000, waiting_labels=3000)) == 3000


def test_repartitioning_a_days_long_uneven_backlog_gives_what_aligned_topics_give(deploy, tmp_path):
    job = deploy(partitions=0, join={"repartition": True, "timeout": "2h"}, batch_records=100)
    job.create(job.events_topic, 3)
    job.create(job.labels_topic, 2)
    send_keyed_by_customer(job, range(len(ROWS)), an_hour_ago() - 5 * DAY_MS, delay_ms=3_630_000, step_ms=60_000)
    job.send(job.labels_topic, [("a", b"\xc1", an_hour_ago()), ("a", b"\xc1" * 900_000, an_hour_ago())])
    first, second = job.start(), job.start()
    job.wait(lambda: len(job.read("predictions")) > 500)
    owner = first if 0 in first.partitions else second
    owner.kill()
    job.wait_for(labelled=len(ROWS), bad_labels=1)
    published = job.predictions()

    file = write_csv(tmp_path / "rows.csv", ROWS)
    succeeds(
        "backtest", file, "--learner=linear", "--delay", 60, "--partitions", 3, "--predictions", tmp_path / "out.csv"
    )
    expected = {int(row["id"]): float(row["score"]) if row["score"] else None for row in read_csv(tmp_path / "out.csv")}
    assert {number: each["score"] for number, each in published.items()} == expected
    assert all(each.key() == b"customer-%d" % (decode(each.value())["id"] % 50) for each in job.read("predictions"))
    letters = sorted(job.dead_letters(), key=lambda letter: int(letter["offset"]))
    assert [(each["reason"], each["topic"]) for each in letters] == [
        (why, job.labels_topic) for why in ("undecodable", "too_large")
    ]


def test_repartitioned_time_outs_fire_on_a_quiet_topic_and_sources_may_grow(deploy):
    job = deploy(
        partitions=2, join={"repartition": True, "timeout": "2s"}, kafka={"topic.metadata.refresh.interval.ms": 500}
    )
    job.send_rows([row | {"label": None} for row in ROWS[:100]], start := an_hour_ago(), delay_ms=0)
    job.start()
    job.wait_for(unlabelled=100)
    job.admin.create_partitions([NewPartitions(job.events_topic, 5)])[job.events_topic].result()
    job.wait(lambda: job.topics()[job.events_topic] == 5)
    job.send_rows([row | {"label": None} for row in ROWS[100:200]], start, delay_ms=0, first_id=100)
    job.wait_for(unlabelled=200)
    assert {each.partition() for each in job.read_all("predictions")} == {0, 1}
    assert len(job.predictions()) == 200


@pytest.mark.parametrize("running", [True, False], ids=["while-running", "while-stopped"])
def test_added_partitions_start_and_rows_whose_labels_moved_get_no_default(deploy, running):
    join = {"timeout": "10m", "default_label": False}
    job = deploy(partitions=1, join=join, start="latest", kafka={"topic.metadata.refresh.interval.ms": 500})
    start, rng, minute = an_hour_ago() - DAY_MS, random.Random(0), 60_000

    def send(minutes, labels_for):
        """An event each second. All are positive, with a label five minutes later, but for half after minute 40."""
        seconds = range(60 * minutes.start, 60 * minutes.stop)
        job.send(
            job.events_topic, [(at, {"id": at, "features": {"x": rng.random()}}, start + 1000 * at) for at in seconds]
        )
        positives = [at for at in range(60 * labels_for.start, 60 * labels_for.stop) if at < 2400 or at % 2]
        job.send(
            job.labels_topic, [(at, {"id": at, "label": True}, start + 1000 * at + 5 * minute) for at in positives]
        )

    worker = job.start()
    job.wait(job.reports)
    worker.stop()
    send(range(20), labels_for=range(15))
    worker = job.start()
    job.wait_for(predicted=1200, matched=900)
    if not running:
        worker.stop()
    for topic in (job.events_topic, job.labels_topic):
        job.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
        job.wait(lambda topic=topic: job.topics()[topic] == 2)
    worker = worker if running else job.start()
    job.wait(
        lambda: (
            len(job.reports()) == 2 and worker.events("partitions were added: waiting rows get no default label")[1:]
        )
    )
    worker.stop()
    send(range(20, 60), labels_for=range(15, 55))
    assert len(job.run_until(predicted=3600)) == 3600
    assert job.total("silenced") >= 600
    # Minutes 40 to 50 have timed out. Some 150 positives whose labels went elsewhere would come on top.
    assert 295 <= job.total("defaulted") < 400
