"""Asking the brokers where partitions begin and end."""

import math
import time
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from confluent_kafka import OFFSET_INVALID, IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from worker.engine.partition import Place

REQUEST_TIMEOUT_S = 3


def request_offsets(
    admin: AdminClient, places: Iterable[Place], spec: Any, isolation: IsolationLevel = IsolationLevel.READ_COMMITTED
) -> dict[Place, Future[Any]]:
    wanted = {TopicPartition(*place): spec for place in places}
    futures = admin.list_offsets(wanted, isolation_level=isolation, request_timeout=REQUEST_TIMEOUT_S)
    return {(asked.topic, asked.partition): future for asked, future in futures.items()}


def answer_of(request: Future[Any]) -> Any:
    """Raises KafkaException also where the connection was cut, which librdkafka reports as a success."""
    if request.result().offset == OFFSET_INVALID:
        raise KafkaException(KafkaError(KafkaError._TRANSPORT, "the broker did not tell the offset"))
    return request.result()


def offsets_at(
    admin: AdminClient,
    places: Sequence[Place],
    point: str | int,
    isolation: IsolationLevel = IsolationLevel.READ_COMMITTED,
) -> dict[Place, int]:
    """`point` is "earliest", "latest" or a time. Raises KafkaException if a broker does not answer."""

    def fetch(spec: Any) -> dict[Place, int]:
        return {
            place: answer_of(future).offset for place, future in request_offsets(admin, places, spec, isolation).items()
        }

    if not places or isinstance(point, str):
        return fetch(OffsetSpec.earliest() if point == "earliest" else OffsetSpec.latest()) if places else {}
    # The ends are taken first, so that a record written between the two requests is not passed over.
    ends = fetch(OffsetSpec.latest())
    return ends | {place: offset for place, offset in fetch(OffsetSpec.for_timestamp(point)).items() if offset >= 0}


class EndProbe:
    """Asks again and again where some partitions end, and never waits for the answer."""

    def __init__(self, admin: AdminClient, isolation: IsolationLevel, every_s: float) -> None:
        self._admin, self._isolation, self._every_s = admin, isolation, every_s
        self.restart()

    def restart(self) -> None:
        self._open: dict[Place, Future[Any]] = {}
        self._asked_at = -math.inf

    def answers(self, places: Collection[Place]) -> list[tuple[Place, int, float]]:
        """Those that have come since the last call: a place, its end, and when it was asked for."""
        found = []
        for place in [place for place, future in self._open.items() if future.done()]:
            with suppress(KafkaException):
                end = answer_of(self._open.pop(place)).offset
                found += [(place, end, self._asked_at)] if place in places else []
        if places and not self._open and time.monotonic() - self._asked_at >= self._every_s:
            self._asked_at = time.monotonic()
            self._open = request_offsets(self._admin, places, OffsetSpec.latest(), self._isolation)
        return found
