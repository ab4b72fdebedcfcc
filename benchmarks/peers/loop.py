"""A plain confluent-kafka loop: a model per partition, waiting rows in a dictionary, and no guarantees."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import msgpack
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.peers.deployment import EVENTS, FETCH_TUNING, GROUP, LABELS, PREDICTIONS, SERVERS, announce
from benchmarks.peers.join import Model, on_event, on_label

BATCH, WAIT_S = 1000, 0.005


def consumer(*topics: str) -> Consumer:
    """Of all partitions. It commits as often as the worker does, which shows its progress."""
    offsets = {"group.id": GROUP, "auto.offset.reset": "earliest", "auto.commit.interval.ms": 100}
    client = Consumer({"bootstrap.servers": SERVERS} | FETCH_TUNING | offsets)
    known = client.list_topics().topics
    client.assign([TopicPartition(topic, number) for topic in topics for number in known[topic].partitions])
    return client


def producer() -> Producer:
    tuning = {"compression.type": "lz4", "queue.buffering.max.messages": 0, "delivery.report.only.error": True}
    return Producer({"bootstrap.servers": SERVERS} | tuning)


def run(make_model: Callable[[], Model]) -> None:
    models: dict[int | None, Model] = defaultdict(make_model)
    waiting: dict[str, Any] = {}
    early: dict[str, bool] = {}
    announce()
    events, labels, output = consumer(EVENTS), consumer(LABELS), producer()
    decode, encode = msgpack.unpackb, msgpack.Packer().pack
    while True:
        for message in events.consume(BATCH, WAIT_S):
            if not message.error():
                prediction = on_event(decode(message.value()), models[message.partition()], waiting, early)
                output.produce(PREDICTIONS, encode(prediction), message.key())
        # Labels are small. One consumer of both topics would race ahead in a backlog of them, and hold them all.
        while waiting and (batch := labels.consume(BATCH, 0)):
            for message in batch:
                if not message.error():
                    on_label(decode(message.value()), models[message.partition()], waiting, early)
        output.poll(0)
