"""What the monitor remembers of the metrics topic."""

from bisect import insort
from typing import NamedTuple

from schemas.config import Config
from schemas.outputs import Notice, Report
from worker.monitor.history import History
from worker.monitor.records import decode
from worker.monitor.tail import Batch

MAX_MODELS, MAX_NOTICES = 64, 200
_ROUND_MS = 1000
"""The reports of one round are stamped closer together than this."""


class Heard(NamedTuple):
    report: Report
    time_ms: int


class Board:
    def __init__(self, config: Config) -> None:
        self.config, self.history = config, History(config.metrics.interval_ms)
        self.latest: dict[int, dict[str, Heard]] = {}
        """By partition and model. The model that reported last comes last."""
        self.notices: list[tuple[int, Notice]] = []
        self.partitions, self.skipped = 0, 0
        self.problem: str | None = "Connecting to Kafka."

    def take(self, batch: Batch) -> None:
        self.partitions, self.problem = batch.partitions, batch.problem
        for value, time_ms, after_gap in batch.records:
            if after_gap:
                self.history.note_gap(time_ms + self.config.metrics.interval_ms)
            record = decode(value, self.config.task)
            if isinstance(record, Report):
                self._take_report(record, time_ms)
            elif record:
                insort(self.notices, (time_ms, record), key=lambda each: each[0])
                del self.notices[:-MAX_NOTICES]
            else:
                self.skipped += 1

    def _take_report(self, report: Report, time_ms: int) -> None:
        """A partition's models report in rounds, so one that has missed a whole round has been removed."""
        number = report.partition or 0
        models = self.latest.setdefault(number, {})
        if previous := models.get(report.model):
            gone = [name for name, heard in models.items() if heard.time_ms < previous.time_ms - _ROUND_MS]
        else:
            gone = list(models)[: -MAX_MODELS + 1]
        for name in gone:
            del models[name]
            self.history.forget((number, name))
        models.pop(report.model, None)
        models[report.model] = Heard(report, time_ms)
        self.history.add((number, report.model), report, time_ms)
