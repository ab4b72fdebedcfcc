import os
import signal
import socket
import sys

import pytest

from deploy.local_kafka import RESTRICTED_PASSWORD
from tests.broker.access import restricted_login
from tests.broker.deployment import an_hour_ago
from tests.broker.endpoints import Endpoints
from tests.program import fails

LISTENING = os.environ | {"PREQUENT_LISTEN": "0"}
ODD_NAME = 'a "b"\\\n} 1'
ROWS = [{"x": i % 7, "label": i % 7 > 3} for i in range(300)]

# Holds the worker up at each point for as long as a file of that name exists. A restore goes on turning the loop.
GATED = """
import sys, time
from pathlib import Path
from worker import rehearsal
from worker.cli import main
from worker.kafka.restore import Restoration
from worker.kafka.runtime import Worker
from worker.kafka.transactions import Transactions

gates, advance = Path(sys.argv.pop(1)), Restoration.advance

def gate(owner, name):
    original = getattr(owner, name)
    def gated(*arguments):
        while (gates / name).exists():
            (gates / f"in {name}").touch()
            time.sleep(0.02)
        return original(*arguments)
    setattr(owner, name, gated)

gate(rehearsal, "check_settings"), gate(rehearsal, "rehearse"), gate(Worker, "_round"), gate(Transactions, "commit")
Restoration.advance = lambda *arguments: None if (gates / "advance").exists() else advance(*arguments)
main()
"""


def start_gated(job, *closed, stuck_after):
    for name in closed:
        (job.directory / name).touch()
    environment = LISTENING | {"PREQUENT_STUCK_AFTER": str(stuck_after)}
    return Endpoints(job.start([sys.executable, "-c", GATED, str(job.directory)], env=environment))


def test_the_series_equal_the_reports_and_follow_the_partitions(deploy):
    job = deploy(partitions=2, models={ODD_NAME: {"learner": "linear"}})
    job.send_rows(ROWS, an_hour_ago(), 5)
    job.send(job.events_topic, [("bad", b"\xc1", an_hour_ago() + 1000)])
    first = Endpoints(job.start(env=LISTENING))
    job.wait(lambda: sum(first.by_partition("prequent_labelled_total").values()) == len(ROWS))
    job.wait(lambda: sum(first.by_partition("prequent_dead_letters_total", reason="undecodable").values()) == 1)
    job.wait(lambda: sum(each["labelled"] for each in job.reports(ODD_NAME)) == len(ROWS))
    reports = dict(enumerate(job.reports(ODD_NAME)))
    accuracy = {"model": ODD_NAME, "measure": "accuracy", "group": job.name}
    assert first.by_partition("prequent_rolling_score", **accuracy) == {
        number: report["rolling"]["accuracy"] for number, report in reports.items()
    }
    assert first.by_partition("prequent_baseline_rolling_score", baseline="majority", **accuracy) == {
        number: report["baselines"]["majority"]["rolling"]["accuracy"] for number, report in reports.items()
    }
    assert first.by_partition("prequent_lag_records") == {0: 0, 1: 0}
    assert (first.host, first.get("/")[0]) == ("127.0.0.1", 404)

    second = Endpoints(job.start(env=LISTENING))
    job.wait(lambda: all(len(each.by_partition("prequent_predicted_total")) == 1 for each in (first, second)))
    kept, moved = (each.by_partition("prequent_predicted_total") for each in (first, second))
    assert kept | moved == {number: report["predicted"] for number, report in reports.items()}
    assert {int(each.labels["partition"]) for each in first.samples() if "partition" in each.labels} == kept.keys()
    first.worker.stop(), second.worker.stop()


def test_only_a_loop_that_hangs_fails_the_liveness_probe(deploy):
    job = deploy()
    worker = start_gated(job, "check_settings", "rehearse", "advance", stuck_after=1)
    for state, gate in (("starting", "check_settings"), ("compiling", "rehearse"), ("restoring", "advance")):
        assert worker.probes_in(state) == (200, 503)
        (job.directory / gate).unlink()
    assert worker.probes_in("running") == (200, 200)
    (job.directory / "_round").touch()
    assert worker.probes_in("stuck") == (503, 503)
    assert worker.by_partition("prequent_partition_running") == {}
    (job.directory / "_round").unlink()
    assert worker.probes_in("running") == (200, 200)


def test_a_worker_that_waits_for_its_broker_in_a_commit_stays_alive(deploy, own_kafka):
    job = deploy(on=own_kafka.address)
    worker = start_gated(job, "commit", stuck_after=1)
    job.wait((job.directory / "in commit").exists)
    own_kafka.send_signal(signal.SIGSTOP)
    try:
        (job.directory / "commit").unlink()
        assert worker.probes_in("waiting") == (200, 503)
    finally:
        own_kafka.send_signal(signal.SIGCONT)
    assert worker.probes_in("running") == (200, 200)


def test_sigterm_before_the_group_is_joined_is_a_clean_stop(deploy):
    worker = start_gated(deploy(), "check_settings", stuck_after=1)
    worker.probes_in("starting")
    worker.worker.stop()


def test_a_taken_port_is_one_message(deploy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on {port}: Address already in use" in fails("run", deploy().path, "--listen", port)


@pytest.fixture
def talkative(deploy, own_kafka):
    return deploy(on=own_kafka.address, kafka=restricted_login(own_kafka) | {"debug": "all"})


def test_librdkafkas_debug_log_of_a_login_has_no_password(talkative):
    worker = talkative.start(env=os.environ | {"PREQUENT_LOG_LEVEL": "debug"})
    assert "does not exist, or this client may not see it" in worker.failure()
    assert any("SASL" in each["facility"] for each in worker.events("librdkafka"))
    assert RESTRICTED_PASSWORD not in worker.log


def test_the_fullest_log_has_no_feature_value(deploy):
    job, value = deploy(kafka={"debug": "all"}), "4111-private"
    job.send_rows([row | {"card": value} for row in ROWS], an_hour_ago(), 5)
    job.send(job.events_topic, [(value, value.encode(), an_hour_ago() + 1000)])
    worker = job.start(env=os.environ | {"PREQUENT_LOG_LEVEL": "debug"})
    job.wait_for(labelled=len(ROWS), bad_events=1)
    worker.stop()
    assert {"FETCH", "TOPPAR"} <= {each["facility"] for each in worker.events("librdkafka")}
    assert value not in worker.log
    assert [each["partition"] for each in worker.events("partition ready")] == [0]
    assert not worker.events("listening")
