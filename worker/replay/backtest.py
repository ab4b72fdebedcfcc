"""The engine on a file, with no Kafka."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from schemas.config import Config
from schemas.outputs import DeadLetter, Report
from worker.engine.join import NEVER
from worker.engine.merge import Records
from worker.engine.partition import Output, Partition
from worker.engine.portable import check_files
from worker.engine.predictions import Predictions
from worker.engine.reports import add_reports, reports_of
from worker.replay.curves import Curves
from worker.replay.records import Sent, slices
from worker.replay.timeline import TimedRows, Timeline
from worker.state.disk import SqliteDisk
from worker.state.model_file import ModelFile
from worker.tables.rows import BLOCK_ROWS


class Predicted(NamedTuple):
    """Some rows, in stream order, and what was predicted for each."""

    rows: TimedRows
    made: list[Predictions]

    def by_row(self) -> tuple[list[Any], list[float | None]]:
        """The predictions and the scores."""
        predictions, scores = np.full((2, len(self.rows.ids)), None, object)
        for each in self.made:
            places = each.offsets - self.rows.positions[0]
            predictions[places], scores[places] = each.labels, each.scores
        return predictions.tolist(), scores.tolist()


class Pass(NamedTuple):
    """The result of playing one file."""

    rows: int
    seconds: float
    models: list[Report]
    model_seconds: dict[str, float]
    """The CPU time that each model took to predict and learn."""


class Backtest:
    def __init__(self, config: Config, timeline: Timeline, partitions: int) -> None:
        check_files(config)
        join = replace(config.join, timeout=config.join.timeout or f"{timeline.longest_wait_ms}ms", repartition=False)
        features, labels = replace(config.features, format="msgpack"), replace(config.labels, format="msgpack")
        self._config, self._timeline = replace(config, join=join, features=features, labels=labels), timeline
        self._partitions = [Partition(self._config, number, SqliteDisk(None)) for number in range(partitions)]
        for partition in self._partitions:
            partition.rows.budget_bytes = config.storage.memory_megabytes * 1e6 / partitions
            partition.panel.watch = self._timed
        for member in self._partitions[0].panel.members:
            member.model.compile()  # So that it is not charged to the model's first rows.
        self._start_ms = 0
        self.model_seconds = dict.fromkeys(config.models, 0.0)
        self.curves: Curves | None = None
        """If set, it follows the scores as the rows are played."""
        self.first_dead_letters: dict[str, DeadLetter] = {}
        """By reason. The offset is the row's place in the stream."""

    def test_on(self, timeline: Timeline) -> None:
        """After `finish`: make `run` play other rows, which the final models predict and do not learn."""
        self._timeline, self.first_dead_letters = timeline, {}
        self.model_seconds, self.curves = dict.fromkeys(self.model_seconds, 0.0), None
        self._start_ms = max(each.merger.now_ms + (each.merger.save().origin_ms or 0) for each in self._partitions)
        for partition in self._partitions:
            partition.panel.freeze()

    def run(self) -> Iterator[Predicted]:
        finely = self.curves is not None
        for rows, events, labels in slices(self._timeline, self._config, len(self._partitions), BLOCK_ROWS, finely):
            made: list[Predictions] = []
            for partition in self._partitions:
                for backlog, sent in zip(partition.merger.inputs, (events, labels), strict=True):
                    backlog.add(_records(sent.where(sent.partitions == partition.number), self._start_ms))
                    backlog.drained = True
                made += [output.predictions for output in self._drain(partition)]
            self._trace()
            if rows:
                yield Predicted(rows, made)

    def finish(self) -> list[Report]:
        """Fire the remaining time-outs. Return a report for each model, over all partitions."""
        reports = [add_reports(of_model) for of_model in zip(*map(self._finish, self._partitions), strict=True)]
        self._trace()
        return reports

    def export(self, file_name: str) -> ModelFile:
        """The first partition's publishing model. Encode it before more rows are played."""
        first, member = self._partitions[0], self._partitions[0].panel.publisher
        share = f", partition 0 of {len(self._partitions)}" if len(self._partitions) > 1 else ""
        source = f"model {member.name} of a backtest on {file_name}{share}"
        return first.panel.export(member, self._config, first.columns, first.classes, source)

    def _trace(self) -> None:
        if self.curves:
            self.curves.note([partition.panel for partition in self._partitions])

    @contextmanager
    def _timed(self, model: str) -> Iterator[None]:
        started = time.thread_time()
        yield
        self.model_seconds[model] += time.thread_time() - started

    def _drain(self, partition: Partition) -> Iterator[Output]:
        while output := partition.step(NEVER):
            for letter in output.dead_letters:
                self.first_dead_letters.setdefault(letter.reason, letter)
            yield output

    def _finish(self, partition: Partition) -> list[Report]:
        join, end_ms = self._config.join, partition.merger.now_ms
        partition.join.declare_complete()
        if partition.timekeeper:
            partition.timekeeper.tick(end_ms + join.life_ms + 1)
        list(self._drain(partition))
        # A rolling window that is a duration ends with the last score, not with the wait that follows it.
        return reports_of(partition, end_ms + (0 if join.default_label is None else join.timeout_ms))


def _records(sent: Sent, start_ms: int) -> Records:
    return Records(sent.keys, sent.values, sent.positions, sent.times + start_ms)
