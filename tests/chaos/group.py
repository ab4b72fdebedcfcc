"""A deployment whose workers are started through the launcher, and are looked after as a supervisor would."""

import multiprocessing
import os
import signal
import time
import uuid

from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.broker.deployment import Deployment, Process, overlay
from tests.chaos import launcher
from tests.program import wait_until

PARTITIONS, SESSION_S, TIMEOUT_MS, GRACE_MS = 8, 2, 3000, 1000
RECONNECTING = {"reconnect.backoff.max.ms": 500}
SETTINGS = {
    "kafka": {
        "session.timeout.ms": SESSION_S * 1000,
        "heartbeat.interval.ms": 250,
        "transaction.timeout.ms": 3000,
        **RECONNECTING,
    },
    "join": {"timeout": f"{TIMEOUT_MS}ms", "grace": f"{GRACE_MS}ms", "default_label": 0},
    "metrics": {"interval": "2s", "window": 100},
    "storage": {"memory_megabytes": 0.004, "directory": "${CHAOS_DISK:-unused}"},
    "models": launcher.MODELS,
}

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([launcher.__name__])


class Member(Process):
    def __init__(self, group, disk, order):
        self.disk, self._log = disk, group.directory / f"{group.name}-{len(group.started)}.log"
        self.pipe, theirs = _FORKS.Pipe()
        self._log.touch()
        if order:
            self.pipe.send(order)
        arguments = (group.path, self._log, disk, theirs, group.throttled, len(group.started), group.flaw)
        self.process = _FORKS.Process(target=launcher.run, args=arguments, daemon=True)
        self.process.start()
        self._theirs = theirs  # Kept open, so that a dead worker's pipe is silent rather than broken.

    def send_signal(self, number):
        if self.process.is_alive():
            os.kill(self.process.pid, number)

    def kill(self):
        self.process.kill()
        self.process.join()


class Group(Deployment):
    def __init__(self, address, directory, flaw=None, **settings):
        super().__init__(address, f"chaos-{uuid.uuid4().hex[:8]}", directory, PARTITIONS, overlay(SETTINGS, settings))
        self.flaw, self.throttled = flaw, _FORKS.RawValue("b", True)
        self.started, self.leaving, self.frozen_until = [], [], {}
        # Not the admin client, whose request for offsets can crash the process while the broker restarts.
        properties = {"bootstrap.servers": address, "group.id": self.name, "isolation.level": "read_uncommitted"}
        self._observer = Consumer(properties | {"enable.auto.commit": False, "log_level": 0} | RECONNECTING)
        self.create(f"{self.name}.order", PARTITIONS)
        self.create(
            f"{self.name}.state", PARTITIONS, cleanup_policy="compact", segment_ms=5000, min_cleanable_dirty_ratio=0.1
        )

    def start(self, disk=None, order=None):
        """On the first disk that is free, unless one is given."""
        taken = {each.disk for each in self.workers + self.leaving}
        disks = (self.directory / f"{self.name}-disk-{number}" for number in range(len(taken) + 1))
        member = Member(self, disk or next(each for each in disks if each not in taken), order)
        self.started.append(member)
        self.workers.append(member)
        return member

    def remove(self, member):
        member.kill()
        self.workers.remove(member)

    def dismiss(self, member):
        self.wait(lambda: member.events("joining"))
        member.send_signal(signal.SIGTERM)
        self.workers.remove(member)
        self.leaving.append(member)

    def reached(self, member):
        """The point at which it carried out its order."""
        self.wait(member.pipe.poll)
        return member.pipe.recv()

    def wait(self, condition):
        """Wakes frozen workers when their time is up, and fails at once if a worker ends by itself."""

        def check():
            for member in [each for each, until in self.frozen_until.items() if time.monotonic() > until]:
                member.send_signal(signal.SIGCONT)
                del self.frozen_until[member]
            for member in [each for each in self.leaving if not each.process.is_alive()]:
                # Rarely, librdkafka hangs in closing after a cut connection, and the watchdog ends the process.
                assert member.process.exitcode == ("Timeout (0:00:26)!" in member.log), member.log[-3000:]
                self.leaving.remove(member)
            for member in self.workers:
                assert member.process.is_alive() or member.pipe.poll(), member.log[-3000:]
            return condition()

        return wait_until(check, self._describe)

    def _describe(self):
        """Each worker's last words, and the stack that it is asked to add to them."""
        for member in self.workers + self.leaving:
            member.send_signal(signal.SIGUSR1)
        time.sleep(1)
        return "\n".join(each.log[-3000:] for each in self.workers + self.leaving)

    def pause(self, seconds):
        until = time.monotonic() + seconds
        self.wait(lambda: time.monotonic() > until)

    def progress(self):
        """How many input records the group has committed, or 0 if the broker does not say."""
        time.sleep(0.05)
        places = [
            TopicPartition(topic, n) for topic in (self.events_topic, self.labels_topic) for n in range(PARTITIONS)
        ]
        try:
            return sum(max(each.offset, 0) for each in self._observer.committed(places, timeout=1))
        except KafkaException:
            return 0

    def wait_for_progress(self, records=1):
        before = self.wait(self.progress)
        self.wait(lambda: self.progress() >= before + records)

    def finish(self, records):
        """Work off the inputs at full speed, and stop."""
        self.throttled.value = False
        self.wait(lambda: not self.frozen_until and self.progress() == records)
        for member in self.workers.copy():
            self.dismiss(member)
        self.wait(lambda: not self.leaving)

    def close(self):
        self.workers = self.started
        super().close()
        self._observer.close()
