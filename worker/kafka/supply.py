"""Looking at a partition's inputs when a worker takes it: where they begin, and what was added or lost."""

import structlog
from confluent_kafka import IsolationLevel
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from schemas.errors import PrequentError
from worker.engine.merge import FEATURES
from worker.engine.partition import Partition, Place
from worker.kafka.offsets import offsets_at

_log = structlog.get_logger()


def resupply(partition: Partition, admin: AdminClient, counts: dict[str, int], first_partitions: int | None) -> None:
    """`first_partitions` is the deployment's, unless it is new. Raises KafkaException if a broker does not answer."""
    config, before = partition.config, partition.supply.partitions
    now, is_new = (counts[config.features.topic], counts[config.labels.topic]), before == (0, 0)
    known = {} if is_new else partition.inputs
    for topic, had, has in zip(config.input_topics, before, now, strict=True):
        if has < had:
            raise _made_anew(f'"{topic}" has fewer partitions than it had')
    if now != before:
        first = partition.supply.first_partitions or first_partitions or now[FEATURES]
        partition.resupply(partitions=now, first_partitions=first)
    added = partition.number >= partition.supply.first_partitions if is_new else now != before
    fresh = [place for place in partition.inputs if place not in known]
    from_start = [place for place in fresh if not added and place[0] in config.input_topics]
    beginnings = offsets_at(admin, list(partition.inputs), "earliest")
    for place, offset in (
        {place: beginnings[place] for place in fresh} | offsets_at(admin, from_start, config.start_at)
    ).items():
        partition.inputs[place].read_to = offset
    ends = offsets_at(admin, list(known), "latest", IsolationLevel.READ_UNCOMMITTED)
    if beyond := [place for place, backlog in known.items() if backlog.read_to > ends[place]]:
        raise _made_anew(f'"{beyond[0][0]}", partition {beyond[0][1]}, ends before the offset that was read last')
    lost = {
        place: beginnings[place] - known[place].read_to for place in known if beginnings[place] > known[place].read_to
    }
    for place, count in lost.items():
        _pass_over(partition, place, count)
    if added and not config.join.repartition:
        _log.warning("partitions were added: waiting rows get no default label", partition=partition.number)
    if not config.join.repartition and (added or any(topic == config.labels.topic for topic, _ in lost)):
        place = (config.features.topic, partition.number)
        partition.resupply(doubted_to=offsets_at(admin, [place], "latest")[place])
        partition.doubt_until(partition.merger.now_ms)


def _made_anew(sign: str) -> PrequentError:
    return PrequentError(f"{sign}: it was made anew, or lost records. Choose another name to start a new deployment.")


def _pass_over(partition: Partition, place: Place, count: int) -> None:
    config = partition.config
    if not config.skip_lost_input:
        raise PrequentError(
            f'{count:,} records of "{place[0]}", partition {place[1]}, were deleted before they were read. '
            "Raise the topic's retention. To go on without them, set skip_lost_input = true."
        )
    if config.join.repartition and config.join.default_label is not None and place[0] != config.features.topic:
        raise PrequentError(
            f'{count:,} records of "{place[0]}", partition {place[1]}, were deleted before they were read, and '
            "their events would get the default label. Run without join.default_label until the lag is gone."
        )
    _log.warning("input was deleted before it was read", topic=place[0], partition=place[1], records=count)
    partition.inputs[place].read_to += count
    if place[0] == config.rekeyed_topic:
        partition.merger.load(replace(partition.merger.save(), skip=0))
    partition.resupply(lost_records=partition.supply.lost_records + count)
