"""Decoding the metrics topic's records, and turning away those that could not be added to the others."""

import msgspec

from learners.metrics.baselines import baseline_names
from learners.metrics.tally import BINS
from schemas.config import Task
from schemas.outputs import Notice, Report, Scores

MAX_PARTITIONS = 10_000
_MAX_COUNT, _MAX_SUM = 2**48, 1e300
_DECODER: msgspec.json.Decoder[Report | Notice] = msgspec.json.Decoder(Report | Notice)


def decode(value: bytes | None, task: Task) -> Report | Notice | None:
    try:
        record = _DECODER.decode(value or b"")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None
    if record.partition is None or not 0 <= record.partition < MAX_PARTITIONS:
        return None
    return record if isinstance(record, Notice) or _is_sound(record, task) else None


def _is_sound(report: Report, task: Task) -> bool:
    baselines = (scores for each in report.baselines.values() for scores in (each.rolling, each.total))
    counters = *report.join.values(), *report.dead_letters.values()
    return (
        report.task == task
        and report.baselines.keys() == set(baseline_names(task))
        and report.join.keys() >= {"matched", "unmatched_labels"}
        and _within([report.predicted, report.labelled, report.pending, report.model_bytes, report.lag, *counters])
        and _within([report.label_delay.sum_ms, report.label_delay.max_ms or 0], _MAX_SUM, -_MAX_SUM)
        and all(_has_its_counts(scores, task, own=True) for scores in (report.rolling, report.total))
        and all(_has_its_counts(scores, task, own=False) for scores in baselines)
    )


def _has_its_counts(scores: Scores, task: Task, own: bool) -> bool:
    """A baseline has no probabilities, and so no log loss and no histogram."""
    sums = scores.absolute_error_sum, scores.squared_error_sum, scores.label_scatter, scores.label_mean
    histogram, regression = scores.histogram, task == "regression"
    if histogram and not (
        len(histogram.bins) == len(histogram.negatives) == len(histogram.positives)
        and _within(histogram.bins, BINS)
        and _within(histogram.negatives + histogram.positives)
    ):
        return False
    return (
        all((each is not None) == regression for each in sums)
        and (scores.log_loss_sum is not None) == (own and not regression)
        and (histogram is not None) == (own and task == "binary")
        and (task != "binary" or len(scores.classes) == 2)
        and (regression or sum(row.actual for row in scores.classes) == scores.count)
        and _within([scores.count, *(n for row in scores.classes for n in (row.actual, row.predicted, row.correct))])
        and _within([each or 0 for each in sums[:3]], _MAX_SUM)
        and abs(scores.label_mean or 0) < _MAX_SUM**0.5
    )


def _within(numbers: list[int] | list[float], end: float = _MAX_COUNT, least: float = 0) -> bool:
    return not numbers or (least <= min(numbers) and max(numbers) < end)
