"""Asking the brokers where partitions begin and end."""

from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

Place = tuple[str, int]
"""A topic and a partition."""

REQUEST_TIMEOUT_S = 3


def request_offsets(
    admin: AdminClient, places: Iterable[Place], spec: Any, isolation: IsolationLevel = IsolationLevel.READ_COMMITTED
) -> dict[Place, Future[Any]]:
    wanted = {TopicPartition(*place): spec for place in places}
    futures = admin.list_offsets(wanted, isolation_level=isolation, request_timeout=REQUEST_TIMEOUT_S)
    return {(asked.topic, asked.partition): future for asked, future in futures.items()}


def start_offsets(admin: AdminClient, places: list[Place], start: str | int) -> list[int]:
    """Where a new deployment begins. Raises KafkaException if a broker does not answer."""
    earliest_or_time = OffsetSpec.for_timestamp(start) if isinstance(start, int) else OffsetSpec.earliest()
    # The ends are taken first, so that a record written between the two requests is not passed over.
    ends = [future.result().offset for future in _in_order(admin, places, OffsetSpec.latest())]
    if start == "latest":
        return ends
    found = [future.result().offset for future in _in_order(admin, places, earliest_or_time)]
    return [offset if offset >= 0 else end for offset, end in zip(found, ends, strict=True)]


def _in_order(admin: AdminClient, places: list[Place], spec: Any) -> list[Future[Any]]:
    return list(map(request_offsets(admin, places, spec).__getitem__, places))
