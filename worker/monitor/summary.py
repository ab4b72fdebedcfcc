"""The board added up: the monitor's JSON, from which its page is made. `docs/monitor.md` describes every field."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from learners.compiled import Array
from learners.metrics.baselines import baseline_names
from schemas.config import Task
from schemas.outputs import Notice, Report
from worker.engine.reports import add_reports
from worker.monitor.board import Board
from worker.monitor.history import LABELLED, LAG, PENDING, PREDICTED, ROWS, SCORE, Key

Series = list[float | None]


class Curves(Struct):
    """The rolling main measure at each of the summary's times."""

    model: Series
    baselines: dict[str, Series]


class ModelSummary(Struct):
    report: Report
    partitions: int
    publishing_partitions: int
    history: Curves


class PartitionSummary(Struct):
    partition: int
    state: Literal["reporting", "silent", "never"]
    reported_ms: int | None = None
    lag: int | None = None
    pending: int | None = None
    history: Curves | None = None


class Flow(Struct):
    events_per_s: Series
    labels_per_s: Series
    lag: Series
    pending: Series


class TimedNotice(Struct):
    time_ms: int
    notice: Notice


class Summary(Struct, kw_only=True):
    name: str
    task: Task
    measure: str
    now_ms: int
    problem: str | None
    skipped_records: int
    silent_after_ms: int
    model: str | None
    partition: int | None
    total: Report | None
    times_ms: list[int]
    flow: Flow
    models: dict[str, ModelSummary]
    partitions: list[PartitionSummary]
    notices: list[TimedNotice]


def summarise(board: Board, now_ms: int, model: str | None = None, partition: int | None = None) -> Summary:
    """`model` defaults to the one that most partitions publish, and `partition` to all of them."""
    config, times = board.config, board.history.times(now_ms)
    scope = {number: models for number, models in sorted(board.latest.items()) if partition in (None, number)}
    names = sorted({name for models in scope.values() for name in models})
    models = {name: _model(board, [(at, name) for at in scope if name in scope[at]], times) for name in names}
    if model not in models:
        model = max(
            models, key=lambda name: (models[name].publishing_partitions, models[name].partitions), default=None
        )
    silent_after_ms = max(3 * config.metrics.interval_ms, 15_000)
    numbers = sorted({*range(board.partitions), *board.latest})
    newest = [(number, next(reversed(each))) for number, each in scope.items()]
    notices = (TimedNotice(*each) for each in reversed(board.notices) if partition in (None, each[1].partition))
    return Summary(
        name=config.name,
        task=config.task,
        measure="mae" if config.task == "regression" else "accuracy",
        now_ms=now_ms,
        problem=board.problem,
        skipped_records=board.skipped,
        silent_after_ms=silent_after_ms,
        model=model,
        partition=partition,
        total=None if model is None else models[model].report,
        times_ms=times.tolist(),
        flow=_flow(board, newest, times),
        models=models,
        partitions=[_partition(board, number, model, times, silent_after_ms) for number in numbers],
        notices=list(notices),
    )


def _model(board: Board, keys: Sequence[Key], times: Array) -> ModelSummary:
    reports = [board.latest[number][name].report for number, name in keys]
    publishing = sum(report.publishing for report in reports)
    return ModelSummary(_total(reports), len(reports), publishing, _curves(board, keys, times))


def _total(reports: Sequence[Report]) -> Report:
    """During an upgrade, workers may differ in which counters they have. The histograms are left out for their size."""
    zeros = {name: 0 for report in reports for name in report.join}
    total = add_reports([replace(report, join=zeros | report.join) for report in reports])
    return replace(total, rolling=replace(total.rolling, histogram=None), total=replace(total.total, histogram=None))


def _curves(board: Board, keys: Sequence[Key], times: Array) -> Curves:
    levels = board.history.levels(keys, times)
    own, *baselines = map(_series, levels[:, SCORE:].T / np.where(levels[:, ROWS], levels[:, ROWS], np.nan))
    return Curves(own, dict(zip(baseline_names(board.config.task), baselines, strict=True)))


def _flow(board: Board, keys: Sequence[Key], times: Array) -> Flow:
    """Rates run a little behind, to a time for which every busy partition has reported."""
    history, interval_ms = board.history, board.config.metrics.interval_ms
    ends, span_ms = times - 1.5 * interval_ms - 500, max(times[1] - times[0], 2 * interval_ms, 2000)
    levels = history.levels(keys, times)
    events, labels = (_series(history.rates(keys, column, ends, span_ms)) for column in (PREDICTED, LABELLED))
    return Flow(events, labels, _series(levels[:, LAG]), _series(levels[:, PENDING]))


def _partition(board: Board, number: int, model: str | None, times: Array, silent_after_ms: int) -> PartitionSummary:
    if not (models := board.latest.get(number)):
        return PartitionSummary(number, "never")
    report, time_ms = next(reversed(models.values()))
    history = _curves(board, [(number, model)], times) if model is not None and model in models else None
    silent = times[-1] - time_ms > silent_after_ms
    return PartitionSummary(number, "silent" if silent else "reporting", time_ms, report.lag, report.pending, history)


def _series(values: Array) -> Series:
    return [None if math.isnan(value) else value for value in values.tolist()]
