"""What the producers write, all at once or as time passes."""

import random
import threading
import time
from typing import NamedTuple

import msgpack
from confluent_kafka import Producer

from tests.chaos.group import GRACE_MS, PARTITIONS, TIMEOUT_MS
from tests.tables import drifting_rows
from tests.worker.engine.reference import Record
from worker.engine.merge import FEATURES, LABELS

EVENT_EVERY_MS = 20
LIFE_MS = TIMEOUT_MS + GRACE_MS


class Item(NamedTuple):
    at_ms: int
    side: int
    id: int
    value: bytes


def tidy_stream(events, seed):
    """Each event, followed at once by its label."""
    for number, row in enumerate(drifting_rows(events, seed)):
        label, at_ms = row.pop("label"), number * EVENT_EVERY_MS
        yield Item(at_ms, FEATURES, number, msgpack.packb({"id": number, "features": row}))
        yield Item(at_ms + 1, LABELS, number, msgpack.packb({"id": number, "label": label}))


def messy_stream(events, seed):
    """Some records are bad or repeated, and labels are early, late, too late or missing."""
    rng, items = random.Random(seed), []
    for item in tidy_stream(events, seed):
        delay = rng.randint(-200, LIFE_MS + 300) if item.side == LABELS else 0
        for copy in range(rng.choices([0, 1, 2], [2 if item.side == LABELS else 0.2, 20, 1])[0]):
            value = b"\xc1" if rng.random() < 0.02 else item.value
            items.append(item._replace(at_ms=item.at_ms + delay + 50 * copy, value=value))
    return sorted(items)


def closed(items):
    """Bad records at the end move time past every row's life, so that nothing is left to the wall clock."""
    return items + [Item(items[-1].at_ms + 2 * LIFE_MS, FEATURES, number, b"") for number in range(PARTITIONS)]


class Producers:
    def __init__(self, group, start_ms):
        self._topics, self._start_ms = (group.events_topic, group.labels_topic), start_ms
        properties = {"enable.idempotence": True, "reconnect.backoff.max.ms": 500, "log_level": 0, "linger.ms": 50}
        self._producer = Producer(properties | {"bootstrap.servers": group.address})
        self._stop, self._thread, self._failures, self.sent = threading.Event(), None, [], []

    def send(self, items):
        for item in items:
            place = (self._topics[item.side], item.value, str(item.id), item.id % PARTITIONS)
            self._producer.produce(*place, timestamp=self._start_ms + item.at_ms, on_delivery=self._delivered)
            self._producer.poll(0)
            self.sent.append(item)

    def play(self, items):
        """Send each when its time has come, in the background."""

        def paced():
            for item in items:
                if self._stop.wait((self._start_ms + item.at_ms) / 1000 - time.time()):
                    return
                yield item

        self._thread = threading.Thread(target=self.send, args=(paced(),), daemon=True)
        self._thread.start()

    @property
    def records(self):
        """By side and partition. Nobody else writes there, so offsets have no gaps."""
        topics = [[[] for _ in range(PARTITIONS)] for _ in self._topics]
        for item in self.sent:
            records = topics[item.side][item.id % PARTITIONS]
            records.append(Record(b"%d" % item.id, item.value, self._start_ms + item.at_ms, len(records)))
        return topics

    @property
    def playing(self):
        return self._thread is not None and self._thread.is_alive()

    def stop(self):
        self._stop.set()
        if self._thread:
            self._thread.join()
        assert self._producer.flush(60) == 0 and not self._failures

    def _delivered(self, error, _message):
        self._failures += [error] if error else []
