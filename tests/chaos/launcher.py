"""Runs `prequent run` with its methods wrapped, so that it can be slowed down and can signal itself at exact points.

The fork server imports this module once, so a worker starts with its kernels loaded.
"""

import faulthandler
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from collections import defaultdict
from typing import NamedTuple

import msgpack
from confluent_kafka import IsolationLevel

from tests.worker.engine.driver import configure
from worker.cli import main
from worker.engine.merge import Merger
from worker.engine.partition import Partition
from worker.kafka import owned, reader, restore
from worker.kafka.clients import Clients
from worker.kafka.reader import Reader
from worker.kafka.transactions import Transactions
from worker.rehearsal import rehearse
from worker.state.recovery import Recovery

MODELS = {"main": {"learner": "linear", "hash_bits": 8}, "bayes": {"learner": "gaussian_nb", "hash_bits": 8}}
TRANSACTION_POINTS = ("computed", "half written", "written", "offsets sent", "committing", "committed")
RESTORE_POINTS = ("claimed", "bounded", "reading", "loading", "checking")
STEP_EVERY_S, MOST_STEP_RECORDS = 0.25, 6

rehearse(configure(models=MODELS))


class Order(NamedTuple):
    point: str
    signal: int
    """Zero only reports that the point was reached."""
    passes: int = 0
    """How often the point is passed first."""


class Tripwire:
    def __init__(self, pipe, rng):
        self._pipe, self._rng, self._order = pipe, rng, None

    def reach(self, point, before=lambda: None):
        if not self._order and self._pipe.poll():
            self._order = self._pipe.recv()
        if not (order := self._order):
            return
        if order.point == point and order.passes:
            self._order = order._replace(passes=order.passes - 1)
        # A restore may have nothing to read or load, but each ends with the check.
        elif order.point == point or (point == "checking" and order.point in RESTORE_POINTS):
            before()
            self._order = None
            self._pipe.send(point)
            if point == "committing":
                threading.Timer(self._rng.uniform(0, 0.004), os.kill, (os.getpid(), order.signal)).start()
            else:
                # To this thread, since another would let it run on for a moment.
                signal.raise_signal(order.signal)


def run(config_path, log_path, disk, pipe, throttled, seed, flaw):
    os.dup2(os.open(log_path, os.O_WRONLY | os.O_APPEND), 2)
    os.environ["CHAOS_DISK"] = str(disk)
    faulthandler.register(signal.SIGUSR1)
    threading.Thread(target=_end_with_the_test, daemon=True).start()
    rng = random.Random(seed)
    owned.REPLAY_LIMIT_S = rng.choice([0.05, 0.2, 2.0])
    reader.BACKLOG_BYTES = rng.choice([200_000, reader.BACKLOG_BYTES])
    wire = Tripwire(pipe, rng)
    _trip_transactions(wire)
    _trip_restores(wire)
    _publish_order()
    _throttle(throttled, rng)
    if flaw:
        flaw()
    sys.argv = ["prequent", "run", str(config_path)]
    main()


def without_fencing():
    """Offsets are committed as by a consumer that never joined, so with no generation."""

    @_around(Transactions, "commit")
    def _(commit, self, writes, _generation):
        if not hasattr(self, "outsider"):
            self.outsider = self._clients.consumer()
        return commit(self, writes, self.outsider.consumer_group_metadata())


def without_restore_bound():
    """The state is read only up to the oldest open transaction."""

    @_around(restore, "offsets_at")
    def _(offsets_at, admin, places, point, _isolation):
        return offsets_at(admin, places, point, IsolationLevel.READ_COMMITTED)


def _end_with_the_test():
    multiprocessing.parent_process().join()
    os._exit(1)


def _around(owner, name):
    original = getattr(owner, name)
    return lambda wrapper: setattr(owner, name, lambda *arguments: wrapper(original, *arguments))


class _TrippedProducer:
    def __init__(self, producer, wire):
        self._producer, self._wire = producer, wire

    def __getattr__(self, name):
        return getattr(self._producer, name)

    def produce(self, *arguments, **options):
        self._producer.produce(*arguments, **options)
        self._wire.reach("half written", self._producer.flush)

    def send_offsets_to_transaction(self, *arguments):
        self._wire.reach("written", self._producer.flush)
        self._producer.send_offsets_to_transaction(*arguments)
        self._wire.reach("offsets sent")

    def commit_transaction(self, *arguments):
        self._wire.reach("committing")
        self._producer.commit_transaction(*arguments)
        self._wire.reach("committed")


def _trip_transactions(wire):
    _around(Clients, "transactional_producer")(lambda create, self: _TrippedProducer(create(self), wire))

    @_around(Transactions, "commit")
    def _(commit, self, writes, generation):
        if any(share.predictions for share in writes):
            wire.reach("computed")
        return commit(self, writes, generation)


def _trip_restores(wire):
    places = [(restore.Restoration, "__init__"), (restore.Restoration, "advance"), (Recovery, "add")]
    places += [(Partition, "load"), (restore, "check_offsets")]

    @_around(Reader, "_deliver")
    def _(deliver, self, messages):
        deliver(self, messages)
        if messages[0].error() and messages[0].topic().endswith(".state"):
            wire.reach("nothing more to read")

    # The rehearsal loads a segment too, and is no restore.
    @_around(Transactions, "__init__")
    def _(create, *arguments):
        create(*arguments)
        for point, place in zip(RESTORE_POINTS, places, strict=True):
            _around(*place)(lambda method, *arguments, point=point: (wire.reach(point), method(*arguments))[1])


def _publish_order():
    """Each transaction also writes how its records and ticks were merged, so that the committed order can be read."""
    merges = []

    @_around(Merger, "take")
    def _(take, self, *arguments):
        ticked_to, merged = self.now_ms, take(self, *arguments)
        merges.append((ticked_to, merged.sides.tolist()))
        return merged

    @_around(owned.Owned, "step")
    def _(step, self, writes, limit):
        merges.clear()
        records, before = step(self, writes, limit), vars(writes).get("merges", [])
        # A merge that the join has not followed is an uneventful tick, which is not saved.
        writes.merges = before + [each for each in merges if each[1] or each[0] == self.partition.join["now"]]
        return records

    @_around(Transactions, "_produce")
    def _(produce, self, producer, share):
        produce(self, producer, share)
        if merged := vars(share).get("merges"):
            producer.produce(f"{self._config.name}.order", msgpack.packb(merged), None, share.partition)


def _throttle(throttled, rng):
    turns = defaultdict(int)

    @_around(owned.Owned, "step")
    def _(step, self, writes, limit):
        if not throttled.value:
            return step(self, writes, limit)
        turn, number = time.monotonic() // STEP_EVERY_S, self.partition.number
        due, turns[number] = turn > turns[number], turn
        return step(self, writes, rng.randint(1, MOST_STEP_RECORDS)) if due else 0
