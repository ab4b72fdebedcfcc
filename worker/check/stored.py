"""Taking over each partition as a worker would, but from outside the group and only in memory."""

import time
from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Consumer, KafkaException
from rich.filesize import decimal

from schemas.config import Config
from worker.check.findings import Finding
from worker.engine.partition import Partition, Place
from worker.kafka.clients import CONNECT_TIMEOUT_S, Clients, stop_if_refused
from worker.kafka.marks import Committed, committed_offsets
from worker.kafka.onlooker import look_at
from worker.kafka.restore import check_offsets, shared_places
from worker.kafka.supply import resupply
from worker.kafka.topics import group_partitions
from worker.state.journal import Journal


def check_state(config: Config, clients: Clients, counts: dict[str, int]) -> Iterator[Finding]:
    restored, rows, size, slowest_s = 0, 0, 0, 0.0
    restarted: dict[str, int] = {}
    with closing(clients.consumer()) as outsider:
        for number in range(group_partitions(config, counts)):
            before, started = _offsets(outsider, shared_places(config, number)), time.monotonic()
            if number >= counts.get(config.state_topic, 0):
                check_offsets(Partition(config, number), Journal(), before, None)
                continue
            with look_at(config, clients, number) as look:
                partition, journal, bytes_read = look or (Partition(config, number), Journal(), 0)
                slowest_s = max(slowest_s, time.monotonic() - started)
                stored = {each.name: each.notes_id for each in partition.panel.members}
                partition.resume()
                offsets = _offsets(outsider, list(partition.inputs))
                # Otherwise a worker has committed meanwhile, and so has made this comparison itself.
                if all(offsets.get(place) == before.get(place) for place in shared_places(config, number)):
                    check_offsets(partition, journal, offsets, next((each.mark for each in before.values()), None))
                if look:
                    resupply(partition, clients.admin, counts, None)
                    restored, rows, size = restored + 1, rows + len(partition.rows), size + bytes_read
                    for each in partition.panel.members:
                        if stored.get(each.name, each.notes_id) != each.notes_id:
                            restarted[each.name] = restarted.get(each.name, 0) + 1
    if not restored:
        yield Finding("ok", "There is none yet: this is a new deployment.")
        return
    yield Finding(
        "ok",
        f"It fits the settings. Partitions: {restored}, with {rows:,} rows in {decimal(size)}. "
        f"The slowest took {slowest_s:.1f} s to restore here.",
    )
    for name, partitions in restarted.items():
        yield Finding(
            "warning",
            f"In {partitions} of them, models.{name}.from will replace what the model has learned. "
            "To keep a copy, run `prequent model export` first.",
        )


def _offsets(outsider: Consumer, places: list[Place]) -> dict[Place, Committed]:
    """They are withheld while a worker's transaction is open."""
    deadline = time.monotonic() + CONNECT_TIMEOUT_S
    while True:
        try:
            return committed_offsets(outsider, places)
        except KafkaException as error:
            stop_if_refused(error.args[0], "to tell offsets")
            if time.monotonic() > deadline:
                raise
            time.sleep(0.05)
