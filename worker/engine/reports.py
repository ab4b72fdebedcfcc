"""The records of the metrics topic: making a partition's, and adding up several partitions' exactly."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from learners.metrics.measures import add_counts, measures
from learners.metrics.tally import BINS, Counts
from schemas.config import Label, Task
from schemas.outputs import Baseline, ClassCounts, FeatureChanges, LabelDelay, Report, ScoreHistogram, Scores
from worker.engine.classes import class_name
from worker.engine.join import COUNTERS
from worker.engine.partition import Partition

_SUMS = ("log_loss_sum", "absolute_error_sum", "squared_error_sum", "label_mean", "label_scatter")
_ADDITIVE = (
    "predicted",
    "labelled",
    "learned",
    "pending",
    "lag",
    "model_bytes",
    "features_over_budget",
    "classes_over_budget",
)


def reports_of(partition: Partition, window_end_ms: int | None = None) -> list[Report]:
    """One for each model. A rolling window that is a duration ends at the stream time, unless told otherwise."""
    task, join, clock = partition.config.task, partition.join, partition.merger.save()
    labels = [bool(at) if label is None else label for at, label in enumerate(partition.classes.spellings)]
    bad_events, bad_labels = (Counter(guard.state.reasons) for guard in partition.guards)
    dead_letters = dict(bad_events + bad_labels + Counter(unmatched=join["unmatched_labels"]))
    counters = {name: join[name] for name in COUNTERS} | {
        "bad_events": sum(bad_events.values()),
        "bad_labels": sum(bad_labels.values()),
        "repaired_timestamps": partition.timekeeper.save().repaired if partition.timekeeper else 0,
        "lost_records": partition.supply.lost_records,
    }
    panel, reports = partition.panel, []
    vanished, changed_type = panel.presence.changes(partition.columns)
    for member in panel.members:
        windows = zip(member.scoreboard.rolling(window_end_ms or clock.now_ms), member.scoreboard.total(), strict=True)
        own, *baselines = (Baseline(*(_scores(task, counts, labels) for counts in pair)) for pair in windows)
        reports.append(
            Report(
                partition=partition.number,
                model=member.name,
                task=task,
                stream_time_ms=None if clock.origin_ms is None else clock.origin_ms + clock.now_ms,
                predicted=join["predicted"],
                labelled=join["labelled"],
                learned=member.model.learned,
                pending=partition.pending,
                rolling=own.rolling,
                total=own.total,
                baselines=dict(zip(panel.baselines.names, baselines, strict=True)),
                **_joining(counters, join["delay_sum_ms"], join["delay_max_ms"]),
                model_bytes=member.model.size_bytes,
                features_over_budget=member.model.columns_over_budget,
                classes_over_budget=member.model.classes_over_budget,
                publishing=member is panel.publisher,
                threshold=panel.threshold_of(member),
                dead_letters=dead_letters,
                features=FeatureChanges(vanished, changed_type, member.model.unmet_names),
            )
        )
    return reports


def add_reports(reports: Sequence[Report]) -> Report:
    """One model's figures over all the partitions that these reports, one from each, describe."""
    first, delays = reports[0], [report.label_delay for report in reports]

    def add_windows(parts: Sequence[Report | Baseline]) -> Baseline:
        rolling, total = [part.rolling for part in parts], [part.total for part in parts]
        return Baseline(_add_scores(first.task, rolling), _add_scores(first.task, total))

    own = add_windows(reports)
    sums: dict[str, Any] = {name: sum(getattr(report, name) for report in reports) for name in _ADDITIVE}
    counters = {name: sum(report.join[name] for report in reports) for name in first.join}
    return Report(
        partition=None,
        model=first.model,
        task=first.task,
        stream_time_ms=max((each.stream_time_ms for each in reports if each.stream_time_ms is not None), default=None),
        rolling=own.rolling,
        total=own.total,
        baselines={name: add_windows([report.baselines[name] for report in reports]) for name in first.baselines},
        **_joining(counters, sum(delay.sum_ms for delay in delays), max(delay.max_ms or 0 for delay in delays)),
        dead_letters=dict(sum((Counter(report.dead_letters) for report in reports), Counter[str]()).most_common()),
        publishing=any(report.publishing for report in reports),
        threshold=first.threshold if all(report.threshold == first.threshold for report in reports) else None,
        features=FeatureChanges(
            sorted({name for report in reports for name in report.features.vanished}),
            sorted({name for report in reports for name in report.features.changed_type}),
            sorted(set.intersection(*({*report.features.never_seen} for report in reports))),
        ),
        **sums,
    )


def _joining(counters: dict[str, int], delay_sum_ms: float, delay_max_ms: float) -> dict[str, Any]:
    matched, decided = counters["matched"], counters["matched"] + counters["unmatched_labels"]
    delay = LabelDelay(delay_sum_ms / matched, delay_max_ms, delay_sum_ms) if matched else LabelDelay(None, None, 0)
    return {"join": counters, "match_rate": matched / decided if decided else None, "label_delay": delay}


def _scores(task: Task, counts: Counts, labels: Sequence[Label]) -> Scores:
    scores = Scores(count=counts.rows, **{name: getattr(counts, name) for name in _SUMS})
    for name, value in measures(counts, binary=task == "binary").items():
        setattr(scores, name, value)
    if counts.classes is not None:
        rows = zip(labels, counts.classes.tolist(), strict=False)
        scores.classes = [ClassCounts(label, *row) for label, row in rows if any(row) or task == "binary"]
    if counts.histogram is not None:
        bins = np.flatnonzero(counts.histogram.any(axis=0))
        scores.histogram = ScoreHistogram(bins.tolist(), *counts.histogram[:, bins].tolist())
    return scores


def _add_scores(task: Task, parts: Sequence[Scores]) -> Scores:
    """Partitions number their classes differently, except in a binary task."""

    def name_of(at: int, row: ClassCounts) -> str:
        return str(at) if task == "binary" else class_name(row.label)

    by_rows = sorted(parts, key=lambda part: part.count)
    labels = {name_of(at, row): row.label for part in by_rows for at, row in enumerate(part.classes)}
    places = {name: place for place, name in enumerate(labels)}

    def counts_of(part: Scores) -> Counts:
        classes, histogram = np.zeros((len(labels), 3), np.int64), None
        for at, row in enumerate(part.classes):
            classes[places[name_of(at, row)]] = row.actual, row.predicted, row.correct
        if part.histogram:
            histogram = np.zeros((2, BINS), np.int64)
            histogram[:, part.histogram.bins] = part.histogram.negatives, part.histogram.positives
        sums = {name: getattr(part, name) for name in _SUMS}
        return Counts(part.count, None if task == "regression" else classes, histogram, **sums)

    return _scores(task, add_counts([counts_of(part) for part in parts]), list(labels.values()))
