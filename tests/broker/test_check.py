import re

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.schema_registry import Schema

from deploy.local_kafka import RESTRICTED_PASSWORD, RESTRICTED_USER
from deploy.local_registry import CUT
from schemas.registry.codec import codec_of, prefix_of
from tests.broker.access import Right, allow, restricted_login
from tests.broker.deployment import an_hour_ago
from tests.program import prequent, wait_until
from tests.registry import FORMATS, Registry, flat_schema
from tests.tables import drifting_rows
from worker.check import registry as registry_check
from worker.check.checkup import check_up

ROWS = drifting_rows(2000)
FEW_ALIVE = {"timeout": "1m"}
"""Or the warnings about restoring and about disk space would depend on the machine."""


def found(job, *levels):
    """In this process, which saves loading the program for each."""
    return "\n".join(text for _, (level, text) in check_up(job.path, restore=True) if level in levels)


def on_cluster(job):
    groups = [each.group_id for each in job.admin.list_consumer_groups().result().valid]
    return {name for name in [*job.topics(), *groups] if name.startswith(job.name)}


def test_a_sound_deployment_passes_and_its_size_is_foreseen(deploy):
    job = deploy(partitions=2, join={"timeout": "1h"})
    job.send_rows(ROWS, an_hour_ago() + 3_000_000, delay_ms=5)
    before, result = on_cluster(job), prequent("check", job.path)
    assert result.returncode == 0 and "Problems: 0. Warnings: 0." in result.stdout, result.stdout + result.stderr
    assert on_cluster(job) == before == {job.events_topic, job.labels_topic}
    assert "2,000 of 2,000 sampled labels have their event" in result.stdout
    assert "the slowest after 5 ms" in result.stdout
    assert "Numbers: a, b, c. Strings: colour." in result.stdout
    row_bytes = int(re.search(r"At 1,000 events a second, .* about 3,600,000 rows of (\d+) bytes", result.stdout)[1])

    worker = job.start()
    job.wait_for(labelled=len(ROWS))
    assert "Partitions: 2, with 2,000 rows" in found(job, "ok")
    assert len(worker.events("assigned")) == 1
    worker.stop()
    latest = {(each.partition(), each.key()): each.value() for each in job.read_all("state")}
    stored = sum(len(value or b"") for (_, key), value in latest.items() if not key.startswith(b"snapshot"))
    assert row_bytes == pytest.approx(stored / len(ROWS), rel=0.15)

    job.configure(models={"main": {"hash_bits": 10}})
    result = prequent("check", job.path, "--json")
    assert result.returncode == 1 and '"stop", "subject": "state", "text": "models.main.hash_bits' in result.stdout
    job.configure(models={"main": {"hash_bits": 18}})
    request = ConsumerGroupTopicPartitions(job.name, [TopicPartition(job.events_topic, 1, 5)])
    job.admin.alter_consumer_group_offsets([request])[job.name].result()
    assert "partition 1, was moved to 5" in found(job, "stop")


def test_independent_problems_are_all_told_at_once(deploy):
    job = deploy(models={"main": {"learner": "linar"}}, kafka={"transaction.timeout.ms": 10**8})
    job.create(f"{job.name}.state", 1)
    problems = found(job, "stop")
    for fix in ('Did you mean "linear"?', 'Set kafka."transaction.timeout.ms" to at most', "cleanup.policy=compact"):
        assert fix in problems


def test_a_missing_topic_is_not_created(deploy):
    job = deploy()
    job.configure(labels={"topic": job.labels_topic + "z"})
    assert f'Did you mean "{job.labels_topic}"?' in found(job, "stop")
    assert on_cluster(job) == {job.events_topic, job.labels_topic}


def test_records_that_do_not_decode_or_match(deploy):
    job, now = deploy(features={"ignore": ["card_numbr"]}), an_hour_ago()
    assert "gave no records to try" in found(job, "warning")
    events = [{"id": f"p-{i}", "features": {"x": i, "card_number": "4"}} if i % 50 else {"id": i} for i in range(200)]
    job.send(job.events_topic, [(i, event, now + 10 * i) for i, event in enumerate(events)])
    job.send(job.labels_topic, [(i, {"id": i, "label": True}, now + 10 * i) for i in range(200)])
    assert found(job, "stop") == ""
    warnings = found(job, "warning")
    for words in ("4 of 200 sampled records", 'Did you mean "card_number"?', "correct features.id or labels.id"):
        assert words in warnings
    job.configure(features={"format": "json"}, labels={"value": "outcome"})
    problems = found(job, "stop")
    assert "Check features.format" in problems and "Check labels.id and labels.value" in problems


def test_labels_that_would_miss_their_rows(deploy):
    job, now = deploy(join={"timeout": "1s", "grace": "1s"}), an_hour_ago()
    for first, count, delay_ms in ((0, 70, 2000), (70, 20, 90_000), (90, 10, -3000)):
        job.send_rows(ROWS[:count], now, delay_ms, first_id=first)
    warnings = found(job, "warning")
    assert "20 of 100 came after their row had expired, the slowest after 1.5 min" in warnings
    assert "10 of 100 are stamped up to 3 s before their events" in warnings


@pytest.mark.parametrize("wire", FORMATS)
def test_a_registry_is_only_read_and_its_outage_is_not_blamed_on_records(deploy, monkeypatch, wire):
    with Registry() as registry:
        features = {"format": wire, "values": ".", "ignore": ["label"]}
        job = deploy(registry=registry.settings, features=features, labels={"format": wire}, join=FEW_ALIVE)
        now = an_hour_ago()
        write = registry.serializer(wire, "both", flat_schema(wire, "E", {"id": int, "x": float, "label": bool}))
        for topic in (job.events_topic, job.labels_topic):
            job.send(topic, [(i, write({"id": i, "x": i / 2, "label": i % 2 == 0}), now + 20 * i) for i in range(100)])
        told = found(job, "ok")
        assert "100 of 100 sampled labels" in told and "Numbers: x." in told and "will register" in told
        assert registry.subjects.keys() == {"both-value"}
        subject = f"{job.name}.predictions-value"
        registry.subjects[subject] = registry.subjects["both-value"]
        assert "has another schema" in found(job, "warning")
        registry.client.register_schema(subject, Schema(codec_of(wire).prediction_schema, codec_of(wire).schema_type))
        assert found(job, "warning", "stop") == ""

        registry.outage = CUT
        assert "that the registry is up" in found(job, "stop")
        monkeypatch.setattr(registry_check, "PATIENCE_S", 0.1)
        job.configure(predictions={"format": "json"})
        job.send(job.events_topic, [(0, prefix_of(99) + b"x", now)])
        assert found(job, "warning", "stop").startswith("The Schema Registry has not given the schemas")
        registry.outage = None
        job.configure(registry={"basic.auth.user.info": "prequent:wrong"})
        monkeypatch.undo()
        assert "(HTTP 401). Check the credentials" in found(job, "stop")


def test_labels_on_other_partitions_and_the_fix(deploy):
    job, now = deploy(partitions=3), an_hour_ago()
    job.send(job.events_topic, [(i, {"id": i, "features": {"x": i}}, now + i) for i in range(300)])
    job.send(job.labels_topic, [(f"other-{i}", {"id": i, "label": True}, now + i) for i in range(300)])
    assert "set join.repartition = true" in found(job, "stop")
    job.configure(join={"repartition": True})
    told = found(job, "ok", "stop")
    assert "300 of 300 sampled labels" in told and "not partitioned alike" not in told


def test_each_missing_right_is_named_until_the_documented_ones_are_given(deploy, own_kafka):
    job = deploy(on=own_kafka.address, kafka=restricted_login(own_kafka), join=FEW_ALIVE)
    job.send_rows(ROWS, an_hour_ago(), delay_ms=0)

    def grant(resource, *operations):
        allow(job, RESTRICTED_USER, [Right(resource, each, "") for each in operations])

    grant(f"topic `{job.events_topic}`", "Read")
    grant(f"topic `{job.labels_topic}`", "Describe")
    wait_until(lambda: "Cannot create the topic" in found(job, "stop"))
    problems = found(job, "stop")
    for fix in (
        f'"{job.labels_topic}". Allow Read on it.',
        f'"{job.name}.predictions". Allow Write on it.',
        f'Allow Read on the group "{job.name}"',
        f'Allow Write on transactional ids prefixed "{job.name}."',
    ):
        assert fix in problems
    assert job.events_topic not in problems and RESTRICTED_PASSWORD not in problems

    for suffix in ("predictions", "metrics", "dead-letters", "state"):
        job.create(f"{job.name}.{suffix}", 1, cleanup_policy="compact" if suffix == "state" else "delete")
    grant(f"topic `{job.labels_topic}`", "Read")
    grant("topics prefixed `NAME.`", "Write")
    grant("group `NAME`", "Read")
    grant("transactional ids prefixed `NAME.`", "Write")
    wait_until(lambda: found(job, "stop") == f'May not use the topic "{job.name}.state". Allow Read on it.')
    assert "Allow DescribeConfigs" in found(job, "warning")
    grant("topic `NAME.state`", "Read", "DescribeConfigs")
    wait_until(lambda: found(job, "stop", "warning") == "")
