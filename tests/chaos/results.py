"""What a group left in its topics, and what the reference model makes of the same records in the same order."""

from typing import NamedTuple

import msgpack

from schemas.config import load_config
from tests.chaos.group import PARTITIONS
from tests.worker.engine.driver import recover
from tests.worker.engine.reference import Letter, Prediction, Reference
from worker.engine.join import COUNTERS
from worker.engine.merge import SIDES
from worker.state.codec import pack
from worker.state.disk import SqliteDisk
from worker.state.recovery import Recovery


class Result(NamedTuple):
    """Of one partition."""

    predictions: list
    dead_letters: list
    models: dict
    counters: dict


def published(group):
    group.predictions()  # Fails if any id has two.
    config, results = load_config(group.path), []
    topics = [_by_partition(group.read_all(suffix)) for suffix in ("predictions", "dead-letters", "state")]
    for number, (predictions, letters, state) in enumerate(zip(*topics, strict=True)):
        records = {message.key(): message.value() for message in state}
        partition, _ = recover(Recovery(config, number, SqliteDisk(None), float("inf")), records)
        models = {member.name: pack(member.model.save()) for member in partition.panel.members}
        counters = {name: partition.join[name] for name in COUNTERS}
        results.append(Result([*map(_prediction, predictions)], [*map(_letter, letters)], models, counters))
    return results


def by_the_rules(group, sent):
    """`sent` is what the producers wrote, as a list of `Record` for each side and partition."""
    config, results = load_config(group.path), []
    for number, messages in enumerate(_by_partition(group.read_all("order"))):
        reference, unread = Reference(config), [iter(sent[side][number]) for side in SIDES]
        for ticked_to, sides in (merge for message in messages for merge in msgpack.unpackb(message.value())):
            assert ticked_to >= reference.now, "stream time went back"
            reference.tick(ticked_to - reference.now)
            for side in sides:
                reference.play(*([next(unread[side])] if each == side else [] for each in SIDES))
        assert not [record for records in unread for record in records], "records were never merged"
        models = {name: pack(model.save()) for name, model in reference.models.items()}
        counters = {name: reference.join_counters.get(name, 0) for name in COUNTERS}
        results.append(Result(reference.predictions, reference.dead_letters, models, counters))
    return results


def assert_same(found, expected):
    for number, pair in enumerate(zip(found, expected, strict=True)):
        for field, ours, theirs in zip(Result._fields, *pair, strict=True):
            assert ours == theirs, f"the {field} of partition {number} differ"


def _by_partition(messages):
    return [[message for message in messages if message.partition() == number] for number in range(PARTITIONS)]


def _prediction(message):
    value = msgpack.unpackb(message.value())
    return Prediction(message.key(), *map(value.get, Prediction._fields[1:]))


def _letter(message):
    headers = {name: value.decode() for name, value in message.headers()}
    return Letter(headers["reason"], headers["topic"], int(headers["offset"]), message.key(), message.value())
