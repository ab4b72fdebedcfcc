"""Reading a few records of the inputs, to tell whether labels land on their events' partitions (rule 10)."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing

import numpy as np
from confluent_kafka import KafkaError, TopicPartition

from learners.steps import ASSUME, PREDICT, SKIP
from schemas.config import Config, Input
from schemas.errors import PrequentError
from schemas.registry.catalog import catalog_of
from schemas.settings import Table
from worker.engine.blobs import blobs
from worker.engine.decoding import IdDecoder
from worker.engine.merge import MergeState
from worker.engine.partition import Partition, Place
from worker.kafka.clients import Clients
from worker.kafka.offsets import offsets_at

SAMPLE_RECORDS = 4000
"""Over all partitions of a topic."""
ENOUGH = 10
"""So many labels away from their events are no accident."""
_PATIENCE_S = 2.0

Sample = dict[int, tuple[list[bytes | None], list[bytes | None], list[int]]]
"""Keys, values and timestamps, by partition."""


def sample(clients: Clients, topic: str, numbers: Iterable[int], at: str | int, before: bool = False) -> Sample:
    """Records from a point, which is "earliest", "latest" or a time, or those just before it."""
    places: list[Place] = [(topic, number) for number in numbers]
    share, starts = max(SAMPLE_RECORDS // len(places), 20), offsets_at(clients.admin, places, at)
    first, last = (offsets_at(clients.admin, places, end) for end in ("earliest", "latest"))
    spans = {
        place[1]: (max(start - share, first[place]), start) if before else (start, min(start + share, last[place]))
        for place, start in starts.items()
    }
    stops, found = {number: stop for number, (start, stop) in spans.items() if start < stop}, Sample()
    deadline = time.monotonic() + _PATIENCE_S
    if not stops:
        return found
    with closing(clients.consumer()) as consumer:
        consumer.assign([TopicPartition(topic, number, spans[number][0]) for number in stops])
        while stops and time.monotonic() < deadline:
            for message in consumer.consume(share, 0.02):
                number, offset, error = message.partition() or 0, message.offset() or 0, message.error()
                if error is None and offset < stops.get(number, 0):
                    keys, values, times = found.setdefault(number, ([], [], []))
                    keys.append(message.key())
                    values.append(message.value())
                    times.append(message.timestamp()[1])
                ended = (
                    offset + 1 >= stops.get(number, 0) if error is None else error.code() == KafkaError._PARTITION_EOF
                )
                if ended and stops.pop(number, None) is not None:
                    consumer.pause([TopicPartition(topic, number)])
    return found


def await_schemas(records: Sample, mapping: Input, registry: Table, patience_s: float = _PATIENCE_S) -> bool:
    """False if the registry has not answered for all of them in time. Those records then decode as bad ones."""
    catalog = catalog_of(mapping.format, registry)
    return not catalog or catalog.wait_for((value for each in records.values() for value in each[1]), patience_s)


def ids_in(records: Sample, mapping: Input, registry: Table) -> dict[int, list[bytes]]:
    await_schemas(records, mapping, registry)
    decode = IdDecoder(mapping, registry)
    return {number: list(filter(None, decode(*map(blobs, each[:2])).to_pylist())) for number, each in records.items()}


def check_samples(config: Config, clients: Clients, partitions: int) -> None:
    """Compare the two topics where a new deployment begins. A delay longer than the sample hides a mismatch here."""
    start = config.start_at
    events, labels = (
        ids_in(sample(clients, mapping.topic, range(partitions), start, start == "latest"), mapping, config.registry)
        for mapping in (config.features, config.labels)
    )
    homes = defaultdict(set)
    for number, ids in events.items():
        for each in ids:
            homes[each].add(number)
    at_home = [number in homes[each] for number, ids in labels.items() for each in ids if each in homes]
    # Ids that are only unique within a partition look like a few strays.
    if at_home.count(False) >= max(ENOUGH, len(at_home) / 4):
        raise _not_alike(config, at_home.count(False), "set join.repartition = true")


class StrayWatch:
    """Looks for other partitions' labels among the waiting rows of a partition whose own labels do not match."""

    def __init__(self, config: Config, clients: Clients) -> None:
        self._config, self._clients = config, clients
        self._next_at, self._pause_s = 0.0, 1.0
        self._counted: dict[int, tuple[int, int]] = {}

    def check(self, partitions: list[Partition]) -> None:
        """Does something at ever longer intervals, and only on suspicion."""
        if (
            self._config.join.repartition
            or time.monotonic() < self._next_at
            or not any(map(len, (each.rows for each in partitions)))
        ):
            return
        suspects = [each for each in partitions if self._is_suspect(each)]
        self._next_at, self._pause_s = time.monotonic() + self._pause_s, min(2 * self._pause_s, 60)
        if not suspects:
            return
        clock, count = (
            min((each.merger.save() for each in suspects), key=_stream_time),
            suspects[0].supply.partitions[1],
        )
        records = sample(self._clients, self._config.labels.topic, range(count), _stream_time(clock) + 1, before=True)
        labels = ids_in(records, self._config.labels, self._config.registry)
        for partition in suspects:
            others = [each for number, ids in labels.items() if number != partition.number for each in ids]
            states = partition.rows.states_of(others)
            strays = np.isin(states["kind"], (PREDICT, ASSUME, SKIP)) & (
                states["admitted"] >= partition.join["doubted_before"]
            )
            if strays.sum() >= ENOUGH:
                raise _not_alike(self._config, int(strays.sum()), "set join.repartition = true under another name")

    def _is_suspect(self, partition: Partition) -> bool:
        join, (matched_before, alone_before) = partition.join, self._counted.get(partition.number, (0, 0))
        matched, alone = self._counted[partition.number] = (
            join["matched"],
            join["waiting_labels"] + join["unmatched_labels"],
        )
        mostly_match = matched - matched_before > 4 * max(alone - alone_before, 0)
        idle = matched > 0 and (matched, alone) == (matched_before, alone_before)
        return partition.supply.partitions[1] > 1 and len(partition.rows) >= ENOUGH and not (mostly_match or idle)


def _stream_time(clock: MergeState) -> int:
    return (clock.origin_ms or 0) + clock.now_ms


def _not_alike(config: Config, strays: int, cure: str) -> PrequentError:
    return PrequentError(
        f'"{config.features.topic}" and "{config.labels.topic}" are not partitioned alike: {strays} sampled labels '
        f"are on other partitions than their events. Give both producers one key and partitioner, or {cure}."
    )
