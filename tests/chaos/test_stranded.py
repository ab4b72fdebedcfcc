"""librdkafka never connects again once a broker has told it that there are none."""

from contextlib import closing

from tests.broker.deployment import Deployment, an_hour_ago
from tests.broker.monitor import Monitor
from tests.tables import drifting_rows

STRANDED = "a client knows no broker, so all are made anew"
ROWS = drifting_rows(3000)


def test_the_worker_and_the_monitor_carry_on(broker, proxy, tmp_path):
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
