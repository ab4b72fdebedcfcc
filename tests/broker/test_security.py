"""TLS, SASL and the ACLs of docs/operations.md, against a broker that enforces them."""

import pytest

from deploy.local_kafka import RESTRICTED_PASSWORD, RESTRICTED_USER
from tests.broker.access import PASSWORD, RIGHTS, Right, add_user, allow, rights_for
from tests.broker.certificates import self_signed
from tests.broker.deployment import an_hour_ago
from tests.program import environment, fails, prequent, the_message
from tests.tables import drifting_rows

ROWS = drifting_rows(300)
WORKERS_RIGHTS = [right for right in RIGHTS if right not in rights_for("the monitor")]
ESSENTIAL = [right for right in WORKERS_RIGHTS if right not in rights_for("creating", "checking")]
REFUSALS = {
    ("the two input topics", "Read"): "(that takes Read)",
    ("topics prefixed `NAME.`", "Write"): "Allow Write",
    ("topic `NAME.state`", "Read"): "Allow Read",
    ("group `NAME`", "Read"): "Allow Read on the group",
    ("transactional ids prefixed `NAME.`", "Write"): "Allow Write on transactional ids",
    ("topic `NAME.state`", "Alter"): "Allow Alter",
    ("topic `NAME.rekeyed`", "Read"): "Allow Read",
}


@pytest.fixture
def job(deploy, own_kafka):
    """Its user has its name, and no rights yet."""
    job = deploy(partitions=2, on=own_kafka.address)
    add_user(job, job.name)
    tls = {"bootstrap.servers": own_kafka.tls_address, "ssl.ca.location": str(own_kafka.identity.with_suffix(".crt"))}
    login = {"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": job.name, "sasl.password": PASSWORD}
    job.configure(kafka={"security.protocol": "SASL_SSL"} | tls | login)
    return job


@pytest.fixture
def demanding(job):
    """Has a use for every right: it repartitions, and must widen its state topic and create the others."""
    job.configure(join={"repartition": True})
    job.create(f"{job.name}.state", 1, cleanup_policy="compact")
    job.send_rows(ROWS, an_hour_ago(), delay_ms=0)
    return job


def test_a_worker_needs_no_right_but_the_documented_ones(demanding):
    allow(demanding, demanding.name, WORKERS_RIGHTS)
    assert len(demanding.run_until(labelled=len(ROWS))) == len(ROWS)
    log = demanding.workers[0].log
    assert "authoriz" not in log.lower() and PASSWORD not in log


def test_on_topics_made_for_it_the_first_five_are_enough(job):
    allow(job, RESTRICTED_USER, RIGHTS[:5])
    job.configure(
        kafka={"sasl.mechanism": "PLAIN", "sasl.username": RESTRICTED_USER, "sasl.password": RESTRICTED_PASSWORD}
    )
    assert f"with 2 partitions, and {job.name}.state with cleanup.policy=compact" in fails("run", job.path)
    for suffix in ("predictions", "metrics", "dead-letters"):
        job.create(f"{job.name}.{suffix}", 1)
    job.create(f"{job.name}.state", 2, cleanup_policy="compact")
    job.send_rows(ROWS, an_hour_ago(), delay_ms=0)
    assert len(job.run_until(labelled=len(ROWS))) == len(ROWS)
    assert job.workers[0].events("cannot check that the state topic is compacted")


@pytest.mark.parametrize("lacking", ESSENTIAL, ids=lambda right: f"{right.operation} {right.resource}")
def test_a_missing_right_is_named(demanding, lacking):
    allow(demanding, demanding.name, [right for right in WORKERS_RIGHTS if right != lacking])
    allow(demanding, demanding.name, [Right("topics prefixed `NAME.`", "Describe", "sparing the wait to see them")])
    worker = demanding.start()
    assert REFUSALS[lacking[:2]] in worker.failure()
    assert PASSWORD not in worker.log


@pytest.mark.parametrize(
    ("command", "setting", "value", "words"),
    [
        ("run", "sasl.password", "wrong-horse-7", "refused the login. Check sasl.username and sasl.password"),
        ("monitor", "sasl.password", "wrong-horse-7", "refused the login. Check sasl.username and sasl.password"),
        ("run", "ssl.ca.location", "stranger.crt", "is not trusted. Set ssl.ca.location"),
        ("run", "ssl.ca.location", "absent.crt", "ssl.ca.location must name a PEM file"),
        ("run", "sasl.mechanism", "SCRAM-SHA-256", "SCRAM-SHA-512"),
        ("run", "security.protocol", "SSL", "Check that security.protocol"),
    ],
)
def test_a_failed_connection_is_one_line_that_names_the_setting(job, tmp_path, command, setting, value, words):
    self_signed(tmp_path / "stranger.pem")
    job.configure(kafka={setting: value})
    options = ["--port", 0] if command == "monitor" else []
    result = prequent(command, job.path, *options, cwd=tmp_path, env=environment())
    assert words in the_message(result.returncode, result.stderr)
    assert '"FAIL"' not in result.stderr and "horse" not in result.stdout + result.stderr
