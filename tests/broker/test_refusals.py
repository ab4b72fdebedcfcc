import socket

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition

from tests.broker.deployment import an_hour_ago
from tests.program import fails, wait_until
from tests.tables import drifting_rows

ROWS = drifting_rows(300)


@pytest.fixture
def stopped(deploy):
    job = deploy()
    job.send_rows(ROWS, an_hour_ago(), delay_ms=0)
    job.run_until(labelled=len(ROWS))
    return job


def test_an_unreachable_broker(deploy):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{refusing.getsockname()[1]}"
        message = fails("run", deploy(kafka={"bootstrap.servers": address}).path)
    assert f"Cannot reach Kafka at {address}" in message
    assert "refused" in message


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kafka": {"isolation.level": "read_uncommitted"}}, 'kafka."isolation.level" cannot be set'),
        ({"kafka": {"sasl.mechnism": "PLAIN"}}, 'No such configuration property: "sasl.mechnism"'),
        ({"kafka": {"session.timeout.ms": 10, "heartbeat.interval.ms": 5}}, "session timeout"),
        ({"models": {"main": {"learner": "linar"}}}, 'Did you mean "linear"?'),
        ({"join": {"default_label": "maybe"}}, "join.default_label"),
    ],
)
def test_a_bad_setting(deploy, settings, words):
    assert words in fails("run", deploy(**settings).path)


def test_a_missing_topic_is_named_and_nothing_is_created(deploy):
    job = deploy()
    job.configure(labels={"topic": job.labels_topic + "z"})
    message = fails("run", job.path)
    assert f'labels.topic: the topic "{job.labels_topic}z" does not exist' in message
    assert f'Did you mean "{job.labels_topic}"?' in message
    assert {topic for topic in job.topics() if topic.startswith(job.name)} == {job.events_topic, job.labels_topic}


def test_partition_counts_that_differ(deploy):
    job = deploy(partitions=0)
    job.create(job.events_topic, 4)
    job.create(job.labels_topic, 3)
    assert f'has 4 partitions and "{job.labels_topic}" has 3' in fails("run", job.path)


def test_a_state_topic_that_is_not_compacted(deploy):
    job = deploy()
    job.create(f"{job.name}.state", 1)
    assert "Set cleanup.policy=compact" in fails("run", job.path)


def test_the_wrong_format_stops_the_worker_and_loses_nothing(deploy):
    job = deploy(features={"format": "json"})
    job.send_rows([row | {"label": None} for row in ROWS], an_hour_ago(), delay_ms=0)
    assert "Check features.format" in fails("run", job.path)
    job.configure(features={"format": "msgpack"})
    assert len(job.run_until(predicted=len(ROWS))) == len(ROWS)
    assert job.dead_letters() == []


def test_offsets_that_were_reset_and_the_way_on(stopped):
    request = ConsumerGroupTopicPartitions(stopped.name, [TopicPartition(stopped.events_topic, 0, 5)])
    stopped.admin.alter_consumer_group_offsets([request])[stopped.name].result()
    assert "was moved to 5, but the models have read up to 300" in fails("run", stopped.path)
    stopped.admin.delete_consumer_groups([stopped.name])[stopped.name].result()
    stopped.send_rows(ROWS[:1], an_hour_ago(), delay_ms=0, first_id=300)
    assert stopped.run_until(labelled=301)[300]["learned"] == 300


def test_a_deleted_state_topic(stopped):
    topic = f"{stopped.name}.state"
    stopped.admin.delete_topics([topic])[topic].result()
    wait_until(lambda: topic not in stopped.topics())
    assert "has no state for it" in fails("run", stopped.path)


def test_input_that_retention_deleted_and_the_way_on(stopped):
    stopped.send_rows(ROWS[:10], an_hour_ago(), delay_ms=0, first_id=300)
    for future in stopped.admin.delete_records([TopicPartition(stopped.events_topic, 0, 305)]).values():
        future.result()
    assert f'5 records of "{stopped.events_topic}", partition 0, were deleted' in fails("run", stopped.path)
    stopped.configure(skip_lost_input=True)
    assert sorted(stopped.run_until(labelled=305))[300:] == [305, 306, 307, 308, 309]
    assert stopped.total("lost_records") == 5
