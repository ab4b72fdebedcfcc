"""Flaws of librdkafka that the worker has to make up for."""

from contextlib import closing

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import OffsetSpec

from tests.broker.deployment import Deployment, an_hour_ago
from tests.broker.monitor import Monitor
from tests.program import wait_until
from tests.tables import drifting_rows
from worker.kafka.offsets import answer_of, request_offsets

STRANDED = "a client knows no broker, so all are made anew"
ROWS = drifting_rows(3000)


def test_the_worker_and_the_monitor_carry_on_after_a_broker_has_listed_none(broker, proxy, tmp_path):
    kafka = {"client.id": "misled", "topic.metadata.refresh.interval.ms": 200, "metadata.max.age.ms": 60_000}
    with closing(Deployment(proxy.address, "stranded", tmp_path, 2, {"kafka": kafka})) as job:
        start, worker, monitor = an_hour_ago(), job.start(), Monitor(job)
        job.send_rows(ROWS[:1000], start, delay_ms=10)
        monitor.wait_for(predicted=1000)
        proxy.hiding_from = kafka["client.id"]
        try:
            job.send_rows(ROWS[1000:2000], start + 100, delay_ms=10, first_id=1000)
            job.wait(lambda: worker.events(STRANDED) and monitor.events(STRANDED))
        finally:
            proxy.hiding_from = None
        job.send_rows(ROWS[2000:], start + 200, delay_ms=10, first_id=2000)
        monitor.wait_for(predicted=len(ROWS), labelled=len(ROWS))
        worker.stop()
        assert len(job.predictions()) == len(ROWS)


def test_a_request_for_offsets_that_is_cut_off_gives_none(broker, proxy, tmp_path):
    with closing(Deployment(proxy.address, "cut", tmp_path, 1, {})) as job:

        def ask():
            return request_offsets(job.admin, [(job.events_topic, 0)], OffsetSpec.latest())[job.events_topic, 0]

        wait_until(lambda: not (request := ask()).exception() and request.result().offset == 0)
        proxy.losing_replies, request = True, ask()
        try:
            wait_until(lambda: proxy.lost_replies)
        finally:
            proxy.cut()
        with pytest.raises(KafkaException):
            answer_of(request)
