"""How large the state will grow, from the events' recent rate and the size of sampled rows."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka.admin import OffsetSpec
from rich.filesize import decimal

from schemas.config import Config
from schemas.durations import rough_duration
from worker.check.findings import Finding
from worker.check.trial import RowCost
from worker.kafka.clients import Clients
from worker.kafka.offsets import answer_of, offsets_at, request_offsets
from worker.kafka.owned import REPLAY_LIMIT_S
from worker.kafka.restore import disk_path

FETCH_BYTES_PER_S = 50e6
"""An assumption: the network between a worker and its brokers is not measured."""
SLOW_RESTORE_S = 300
SHORTEST_SPAN_MS = 1000


def check_size(config: Config, clients: Clients, sources: int, partitions: int, cost: RowCost) -> Iterator[Finding]:
    events, span_ms = _recent_events(config, clients, sources)
    if not events:
        yield Finding("warning", "The events span under a second, which tells no rate. Check again later.")
        return
    rows = events / span_ms * config.join.life_ms
    size, memory = rows * cost.size_bytes, config.storage.memory_megabytes * 1e6
    restore_s = REPLAY_LIMIT_S + (rows * cost.load_s + size / FETCH_BYTES_PER_S) / partitions
    yield Finding(
        "ok",
        f"At {_rounded(1000 * events / span_ms)} events a second, as over the topic's last {rough_duration(span_ms)}, "
        f"about {_rounded(rows)} rows of {cost.size_bytes:,.0f} bytes are alive: {decimal(round(size))} in all before "
        f"compression, and about {rough_duration(1000 * restore_s)} to restore a partition without its disk cache.",
    )
    if restore_s > SLOW_RESTORE_S:
        yield Finding(
            "warning",
            "A partition predicts nothing while it is restored. Keep storage.directory on a lasting volume, add "
            "partitions, or shorten join.timeout and join.grace.",
        )
    folder = disk_folder(config)
    if size - memory > (free := shutil.disk_usage(folder).free):
        yield Finding(
            "warning",
            f"One worker alone would keep {decimal(round(size - memory))} on disk, and {folder} has {decimal(free)} "
            "free. Set storage.directory, run more workers, or shorten join.timeout and join.grace.",
        )


def disk_folder(config: Config) -> Path:
    """The nearest that exists on the way to the rows' files."""
    return next(each for each in disk_path(config, 0).absolute().parents if os.access(each, os.F_OK))


def _recent_events(config: Config, clients: Clients, sources: int) -> tuple[int, int]:
    """How many, in how many ms: in one life of a row that ends with the newest event, or what the topic has of that."""
    places = [(config.features.topic, number) for number in range(sources)]

    def stamps(spec: object) -> list[int]:
        answers = map(answer_of, request_offsets(clients.admin, places, spec).values())
        return [each.timestamp for each in answers if each.offset >= 0 and each.timestamp >= 0]

    oldest, newest = stamps(OffsetSpec.for_timestamp(0)), stamps(OffsetSpec.max_timestamp())
    if not oldest or not newest or max(newest) - min(oldest) < SHORTEST_SPAN_MS:
        return 0, 0
    since = max(max(newest) - max(config.join.life_ms, SHORTEST_SPAN_MS), min(oldest))
    starts, ends = offsets_at(clients.admin, places, since), offsets_at(clients.admin, places, "latest")
    return sum(ends.values()) - sum(starts.values()), max(newest) - since + 1


def _rounded(value: float) -> str:
    rounded = float(f"{value:.2g}")
    return f"{rounded:,.0f}" if rounded >= 10 else f"{rounded:g}"
