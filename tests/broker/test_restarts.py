import os
import signal
import sys

import msgpack
from confluent_kafka import Producer

from tests.broker.deployment import HOUR_MS, an_hour_ago
from tests.tables import drifting_rows

ROWS = drifting_rows(30_000)
TWO_MODELS = {"main": {"learner": "linear"}, "bayes": {"learner": "gaussian_nb"}}


def scores(job, model):
    return [{key: report[key] for key in ("learned", "rolling", "total", "join")} for report in job.reports(model)]


def test_a_killed_worker_resumes_exactly_with_no_local_files(deploy, tmp_path):
    calm = deploy(partitions=2, models=TWO_MODELS)
    calm.send_rows(ROWS, an_hour_ago(), delay_ms=5000)
    expected = calm.run_until(labelled=len(ROWS))

    job = deploy(batch_records=100, models=TWO_MODELS, **calm.inputs)
    for attempt, progress in enumerate((3000, 12_000)):
        (home := tmp_path / f"home-{attempt}").mkdir()
        worker = job.start(cwd=home, env=os.environ | {"TMPDIR": str(home)})
        job.wait(lambda progress=progress: len(job.read("predictions")) > progress)
        worker.kill()
        assert len(job.read_all("predictions")) < len(ROWS)
        assert not list(home.iterdir())
    assert job.run_until(labelled=len(ROWS)) == expected
    assert [scores(job, model) for model in TWO_MODELS] == [scores(calm, model) for model in TWO_MODELS]


def test_inputs_that_are_paused_at_every_turn_give_the_same_predictions(deploy):
    """The first events lie so far apart that each one's timestamp is believed only beside the next."""
    calm, start = deploy(partitions=2), an_hour_ago() - 100 * HOUR_MS
    stamps = [start + min(at, 20) * HOUR_MS + at for at in range(3000)]
    calm.send(calm.events_topic, [(at, {"id": at, "features": [at % 7]}, stamp) for at, stamp in enumerate(stamps)])
    calm.send(calm.labels_topic, [(at, {"id": at, "label": at % 7 > 2}, stamp + 9) for at, stamp in enumerate(stamps)])
    expected = calm.run_until(labelled=3000)

    job = deploy(batch_records=50, **calm.inputs)
    code = "from worker.kafka import reader; reader.BACKLOG_BYTES = 1; import worker.__main__"
    job.start([sys.executable, "-c", code])
    job.wait_for(labelled=3000)
    assert job.predictions() == expected


def test_sigterm_commits_reports_and_leaves_the_group(deploy):
    job, start = (
        deploy(metrics={"interval": "1h"}, kafka={"session.timeout.ms": 600_000, "max.poll.interval.ms": 600_000}),
        an_hour_ago(),
    )
    worker = job.start()
    job.wait(job.reports)
    job.send_rows([row | {"label": None} for row in ROWS[:500]], start, delay_ms=0)
    job.wait(lambda: len(job.read("predictions")) == 500)
    worker.stop()
    job.read_all("metrics")
    assert (job.total("predicted"), job.total("pending")) == (500, 500)
    assert job.admin.describe_consumer_groups([job.name])[job.name].result().members == []

    job.configure(metrics={"interval": "200ms"})
    job.send(
        job.labels_topic, [(i, {"id": i, "label": row["label"]}, start + 1000) for i, row in enumerate(ROWS[:500])]
    )
    assert len(job.run_until(labelled=500)) == 500


def test_a_partition_that_comes_straight_back_is_not_reloaded(deploy):
    job = deploy(partitions=2)
    job.send_rows(ROWS[:1000], start := an_hour_ago(), delay_ms=10)
    first = job.start()
    job.wait_for(labelled=1000)
    second = job.start()
    job.wait(lambda: second.events("partition ready"))
    job.send_rows(ROWS[1000:2000], start + 100, delay_ms=10, first_id=1000)
    job.wait_for(labelled=2000)
    assert len(first.events("assigned")) == len(first.events("partition ready")) == 2
    assert len(job.predictions()) == 2000


def test_a_frozen_worker_that_wakes_up_is_fenced(deploy):
    calm = deploy()
    calm.send_rows(ROWS, an_hour_ago(), delay_ms=500)
    expected = calm.run_until(labelled=len(ROWS))

    job = deploy(batch_records=100, **calm.inputs)
    zombie = job.start()
    job.wait(lambda: len(job.read("predictions")) > 2000)
    zombie.popen.send_signal(signal.SIGSTOP)
    successor = job.start()
    job.wait(lambda: successor.events("partition ready"))
    zombie.popen.send_signal(signal.SIGCONT)
    job.wait(lambda: len(zombie.events("assigned")) > 1)
    job.wait_for(labelled=len(ROWS))
    assert job.predictions() == expected


def test_aborted_input_is_not_read_and_markers_hold_nothing_back(deploy):
    job, start = deploy(labels={"format": "json"}), an_hour_ago()
    job.send_rows([row | {"label": None} for row in ROWS[:10]], start, delay_ms=0)
    producer = Producer({"bootstrap.servers": job.address, "transactional.id": f"{job.name}-labeller"})
    producer.init_transactions()
    for number, end in ((0, producer.commit_transaction), (1, producer.abort_transaction)):
        producer.begin_transaction()
        producer.produce(job.labels_topic, b'{"id": %d, "label": true}' % number, timestamp=start + 2)
        producer.flush()
        end()
    published = job.run_until(predicted=10)
    assert [published[number]["learned"] for number in range(10)] == [0, 0, 0, 1, 1, 1, 1, 1, 1, 1]


def test_a_label_behind_an_open_transaction_holds_its_partition_s_time(deploy):
    job, start = deploy(partitions=2, join={"timeout": "2s"}), an_hour_ago()
    plain = Producer({"bootstrap.servers": job.address})
    labeller = Producer(
        {"bootstrap.servers": job.address, "transactional.id": job.name, "transaction.timeout.ms": 300_000}
    )
    labeller.init_transactions()
    labeller.begin_transaction()
    labeller.produce(job.labels_topic, msgpack.packb({"id": 0, "label": True}), partition=0, timestamp=start + 1)
    for number in range(2):
        plain.produce(
            job.events_topic, msgpack.packb({"id": number, "features": {}}), partition=number, timestamp=start
        )
    plain.flush(), labeller.flush()
    job.start()
    job.wait_for(unlabelled=1)
    labeller.commit_transaction()
    job.wait(lambda: job.total("labelled") + job.total("unlabelled") == 2)
    assert job.total("labelled") == 1


def test_a_second_signal_ends_a_worker_that_waits_for_its_broker(deploy, own_kafka):
    job = deploy(on=own_kafka.address, batch_records=10, kafka={"session.timeout.ms": 250_000})
    job.send_rows(ROWS, an_hour_ago(), delay_ms=0)
    worker = job.start()
    job.wait(lambda: job.read("predictions"))
    own_kafka.send_signal(signal.SIGSTOP)
    try:
        worker.popen.send_signal(signal.SIGTERM)
        worker.popen.send_signal(signal.SIGINT)
        assert "stopped without waiting for Kafka" in worker.failure()
    finally:
        own_kafka.send_signal(signal.SIGCONT)


def test_time_stands_still_while_the_broker_is_unreachable(deploy, own_kafka):
    job = deploy(on=own_kafka.address, join={"timeout": "8s"}, kafka={"session.timeout.ms": 9000})
    job.send_rows([ROWS[0] | {"label": None}], start := an_hour_ago(), delay_ms=0)
    worker = job.start()
    job.wait_for(predicted=1)
    own_kafka.send_signal(signal.SIGSTOP)
    try:
        # The worker's session runs out, which takes longer than the row may wait.
        job.wait(lambda: worker.events("partitions lost"))
    finally:
        own_kafka.send_signal(signal.SIGCONT)
    job.send_rows([ROWS[1] | {"label": None}], start, delay_ms=0, first_id=1)
    job.wait_for(predicted=2)
    job.send(job.labels_topic, [(0, {"id": 0, "label": 1}, start + 2)])
    job.wait(lambda: job.total("labelled") or job.total("unlabelled"))
    assert job.total("labelled") == 1
