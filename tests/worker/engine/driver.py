"""Running a partition as the Kafka runtime does, on topics that are lists and a state topic that is a dictionary."""

import math

import msgpack
import numpy as np

from schemas.config import Config
from schemas.formats import FORMATS
from schemas.settings import parse_settings
from tests.worker.engine.reference import Letter, Prediction, Record
from worker.engine.blobs import blobs
from worker.engine.merge import FEATURES, LABELS, SIDES, Records
from worker.engine.partition import Partition
from worker.engine.reports import reports_of
from worker.state.disk import SqliteDisk
from worker.state.journal import Journal
from worker.state.model_file import encode_model_file
from worker.state.recovery import MORE, Recovery, Seek

START_MS = 1_700_000_000_000
WALL_MS = START_MS + 10**10


def configure(task="binary", **tables):
    tables["features"] = {"topic": "events"} | tables.get("features", {})
    tables["labels"] = {"topic": "labels"} | tables.get("labels", {})
    tables["join"] = {"timeout": "1s"} | tables.get("join", {})
    tables["models"] = {name: {"learner": "linear"} | each for name, each in tables.get("models", {"main": {}}).items()}
    return parse_settings({"task": task} | tables, Config)


def recover(recovery, records):
    """Run a recovery on a topic that holds these records, handing them over one at a time."""
    run = recovery.run(0)
    try:
        while True:
            if isinstance(need := next(run), Seek):
                unread = iter(records.items())
            elif need == MORE and (record := next(unread, None)):
                recovery.add(0, *record)
            elif need == MORE:
                recovery.at_end = True
    except StopIteration as done:
        return done.value


class Driver:
    def __init__(self, config, tombstones=True, number=0, path=None, budget_bytes=math.inf):
        self.disk, self.budget_bytes, self.path = SqliteDisk(path), budget_bytes, path
        self.disk.wipe()
        self.config, self.partition, self.journal = config, Partition(config, number, self.disk), Journal()
        self.partition.rows.budget_bytes = budget_bytes
        self.topics, self.state = ([], []), {}
        self.predictions, self.dead_letters, self.steps = [], [], 0
        self.publishers, self.explanations, self.notices = [], [], []
        self._tombstones, self._read, self._unsaved_tick = tombstones, [0, 0], 0

    def write(self, side, value, timestamp, key=None):
        """Bytes and None go as they are. Offsets have gaps, as they do on a topic written in transactions."""
        if not isinstance(value, bytes | None):
            is_json = (self.config.features, self.config.labels)[side].format == "json"
            value = FORMATS["json"].encode(value) if is_json else msgpack.packb(value)
        self.topics[side].append(Record(key, value, timestamp, 2 * len(self.topics[side])))
        self.partition.merger.inputs[side].drained = False
        return self

    def event(self, name, at_ms=0, **features):
        return self.write(FEATURES, {"id": name, "features": features or {"x": 1}}, START_MS + at_ms)

    def label(self, name, label, at_ms=0, **others):
        return self.write(LABELS, {"id": name, "label": label} | others, START_MS + at_ms)

    def read(self, side, count=None):
        backlog, records = self.partition.merger.inputs[side], self.topics[side][self._read[side] :][:count]
        keys, values, timestamps, offsets = ([record[at] for record in records] for at in range(4))
        backlog.add(Records(blobs(keys), blobs(values), np.array(offsets, np.int64), np.array(timestamps, np.int64)))
        self._read[side] += len(records)
        backlog.drained = self._read[side] == len(self.topics[side])

    def step(self, limit=None):
        if self.partition.reconfigured:
            self.snapshot()
        output = self.partition.step(WALL_MS, limit)
        if output:
            self._commit(self.journal.append(output.segment))
            made = output.predictions
            for key, each in zip(made.keys.to_pylist(), made.records(), strict=True):
                self.predictions.append(Prediction(key, each.id, each.prediction, each.score, each.learned))
            self.dead_letters += [Letter(*map(each.__getattribute__, Letter._fields)) for each in output.dead_letters]
            self.publishers += made.published.models
            self.explanations += made.published.reasons
            self.notices += output.notices
            self.steps += 1
        return output

    def drain(self, limit=None):
        for side in SIDES:
            self.read(side)
        while self.step(limit):
            pass
        return self

    def tick(self, elapsed_ms):
        self._unsaved_tick = self.partition.merger.now_ms + elapsed_ms
        self.partition.merger.tick(self._unsaved_tick)
        return self.drain()

    def snapshot(self):
        self._commit(self.journal.snapshot(self.partition))
        return self

    def restart(self, config=None):
        """Lose all but the state topic and the disk at `path`. A tick that no commit holds happens again."""
        self.disk.close()
        self.config, self.disk, number = config or self.config, SqliteDisk(self.path), self.partition.number
        recovery = Recovery(self.config, number, self.disk, self.budget_bytes)
        self.partition, self.journal = recover(recovery, self.state) or (
            Partition(self.config, number, self.disk),
            Journal(),
        )
        self.partition.rows.budget_bytes = self.budget_bytes
        self.disk.commit(self.journal.history, self.journal.commit)
        self.partition.merger.tick(self._unsaved_tick)
        offsets = self.partition.stored_offsets
        self._read = [sum(record.offset < offsets[side] for record in self.topics[side]) for side in SIDES]
        return self

    def export(self, path):
        """Write the publishing model's file, and return its path as a configuration would give it."""
        partition, panel = self.partition, self.partition.panel
        content = panel.export(panel.publisher, self.config, partition.columns, partition.classes, "a test")
        path.write_bytes(encode_model_file(content))
        return str(path)

    @property
    def reports(self):
        return {report.model: report for report in reports_of(self.partition)}

    @property
    def report(self):
        return reports_of(self.partition)[0]

    @property
    def counters(self):
        return {name: count for name, count in self.report.join.items() if count}

    @property
    def reasons(self):
        return [letter.reason for letter in self.dead_letters]

    def _commit(self, records):
        self._unsaved_tick = 0
        for key, value in records:
            if value is not None:
                self.state[key] = value
            elif self._tombstones:
                del self.state[key]
        self.disk.commit(self.journal.history, self.journal.commit)
