"""Sorting consumed messages into as few runs as possible: under a trickle, their fixed cost holds up predictions."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import compress, groupby

from confluent_kafka import KafkaError, Message


def runs_of(messages: list[Message]) -> Iterator[list[Message]]:
    """Each is records of one partition, or one error. A partition keeps its order, and only the last of its ends."""
    by_place = defaultdict[object, list[Message]](list)
    for topic, of_topic in groupby(messages, Message.topic):
        for partition, of_partition in groupby(of_topic, Message.partition):
            by_place[topic, partition] += of_partition
    for of_place in by_place.values():
        yield from _split_at_errors(of_place) if any(map(Message.error, of_place)) else [of_place]


def is_end(error: KafkaError | None) -> bool:
    return error is not None and error.code() == KafkaError._PARTITION_EOF


def _split_at_errors(messages: list[Message]) -> Iterator[list[Message]]:
    errors = list(compress(range(len(messages)), map(Message.error, messages)))
    outdated = [at for at in errors if is_end(messages[at].error())][:-1]
    records, start = list[Message](), 0
    for at in errors:
        records += messages[start:at]
        start = at + 1
        if at not in outdated:
            yield from filter(None, (records, [messages[at]]))
            records = []
    yield from filter(None, [records + messages[start:]])
