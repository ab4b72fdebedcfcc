"""The faults, and a seeded schedule of them. The seed fixes what is done, and the clock what it runs into."""

import itertools
import random
import shutil
import signal
import time

from tests.chaos.group import SESSION_S
from tests.chaos.launcher import RESTORE_POINTS, TRANSACTION_POINTS, Order
from tests.program import PATIENCE_S

WORKERS = 3


class Faults:
    def __init__(self, group, broker, proxy, seed):
        self._group, self._broker, self._proxy, self._rng = group, broker, proxy, random.Random(seed)
        self.done, self.disks = [], []

    def start(self):
        for _ in range(WORKERS):
            self._group.start()
        self._group.wait(self._group.progress)

    def run(self, count):
        """Ten take in every kind. A fault in a restore counts twice, as it begins with a SIGKILL."""
        first = [self.kill_in_transaction, self.freeze_in_transaction, self.cut, self.scale, self.kill_in_restore]
        rest = [self.scale, self.freeze_in_restore, self.restart_broker, *first * 2, self.kill_in_transaction]
        kinds, schedule = itertools.cycle(first + rest), []
        while count > 0:
            schedule.append(next(kinds))
            count -= 2 if schedule[-1] in (self.kill_in_restore, self.freeze_in_restore) else 1
        self._rng.shuffle(schedule)
        self.start()
        for fault in schedule:
            fault()
            if self._rng.random() < 0.4:  # Otherwise the next one comes on top of this one.
                self._group.wait_for_progress()

    def kill_in_transaction(self):
        self._kill(self._armed_for_transaction(signal.SIGKILL), "a transaction")

    def kill_in_restore(self):
        self._kill(self._armed_for_restore(signal.SIGKILL), "a restore")

    def freeze_in_transaction(self):
        self._freeze(self._armed_for_transaction(signal.SIGSTOP), "a transaction")

    def freeze_in_restore(self):
        self._freeze(self._armed_for_restore(signal.SIGSTOP), "a restore")

    def scale(self):
        size = len(self._group.workers)
        if size < WORKERS or (size == WORKERS and self._rng.random() < 0.5):
            self._group.start()
            self._note("scale up")
        else:
            self._group.dismiss(self._victim())
            self._note("scale down")

    def cut(self):
        how, seconds = self._rng.choice(["at once", "after lost replies", "and refused"]), self._rng.uniform(0.3, 3)
        member = self._victim()
        member.pipe.send(Order(self._rng.choice(TRANSACTION_POINTS[:4]), 0))
        self._group.reached(member)
        self._await_starts()
        if how == "after lost replies":
            self._proxy.losing_replies = True
            self._group.pause(seconds)
        self._proxy.refusing = how == "and refused"
        assert self._proxy.cut()
        if self._proxy.refusing:
            self._group.pause(seconds)
            self._proxy.refusing = False
        self._note("connections cut", how)

    def restart_broker(self):
        """A clean stop, with the workers held still wherever they are.

        A lone broker drops the transaction markers that are under way when it loses its leaderships, which it does
        as it stops, or soon after it comes back from SIGKILL. Those transactions would stay open for ever.
        """
        self._await_starts()
        held = [each for each in self._group.workers + self._group.leaving if each not in self._group.frozen_until]
        for member in held:
            member.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        self._broker.send_signal(signal.SIGTERM)
        self._broker._process.wait(PATIENCE_S)
        for member in held:
            member.send_signal(signal.SIGCONT)
        self._broker.start()
        self._note("broker restarted")
        self._group.wait_for_progress()

    def _await_starts(self):
        """A worker that finds no broker when it starts is meant to give up."""
        self._group.wait(lambda: all(each.events("joining") for each in self._group.workers))

    def _victim(self):
        group, draw = self._group, self._rng.random()
        awake = group.wait(lambda: [each for each in group.workers if each not in group.frozen_until])
        return awake[int(draw * len(awake))]

    def _armed_for_transaction(self, number):
        member, point = self._victim(), self._rng.choice(TRANSACTION_POINTS)
        member.pipe.send(Order(point, number, self._rng.randrange(8) if point == "half written" else 0))
        return member

    def _armed_for_restore(self, number):
        """Only a worker that starts is sure to restore, so one is killed to make room."""
        self._note("SIGKILL from outside")
        return self._replace(self._victim(), Order(self._rng.choice(RESTORE_POINTS), number, self._rng.randrange(2)))

    def _kill(self, member, during):
        self._note(f"SIGKILL in {during}", self._group.reached(member))
        member.process.join()
        assert member.process.exitcode == -signal.SIGKILL, member.log
        self._replace(member)

    def _freeze(self, member, during):
        self._note(f"SIGSTOP in {during}", self._group.reached(member))
        self._group.frozen_until[member] = time.monotonic() + SESSION_S + self._rng.uniform(0.5, 3)

    def _replace(self, member, order=None):
        self._group.remove(member)
        fate, rng = self._rng.choice(["kept", "deleted", "corrupted"]), random.Random(self._rng.random())
        if files := sorted(member.disk.rglob("*.sqlite")):
            self.disks.append(fate)
            if fate == "deleted":
                shutil.rmtree(member.disk)
            for path in files if fate == "corrupted" else ():
                _corrupt(path, rng)
        return self._group.start(member.disk, order)

    def _note(self, kind, detail=""):
        self.done.append((kind, detail))


def _corrupt(path, rng):
    data = bytearray(path.read_bytes())
    for _ in range(rng.choice([3, 30, 300]) if data else 0):
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
    path.write_bytes(data[: len(data) // 2] if rng.random() < 0.2 else data)
