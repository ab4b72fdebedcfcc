"""Prometheus series, made at each scrape from the partitions' reports. `docs/operations.md` describes them."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import Metric
from prometheus_client.registry import Collector

from schemas.outputs import MEASURES, Report, Scores
from worker.health.status import State, Status, View

FAMILIES = {
    "state": "1 for the state that the worker is in.",
    "group_partitions": "Partitions that the group shares out.",
    "partition_running": "1 if this worker runs the partition, 0 while it restores it.",
    "lag_records": "Input records that are known to exist and are not merged yet.",
    "stream_time_seconds": "Stream time, since 1970.",
    "pending_events": "Events that have no outcome yet.",
    "waiting_labels": "Labels that came before their event, and wait for it.",
    "predicted_total": "Events predicted.",
    "labelled_total": "Events that got an outcome, real or default.",
    "join_total": "The join's counters.",
    "label_delay_seconds_total": "The delays of the matched labels, added up.",
    "dead_letters_total": "Dead letters.",
    "changed_features": "Features that have vanished, changed type or never been seen, up to 20 of each.",
    "learned_total": "Labels that the model has learned.",
    "model_bytes": "The model's size.",
    "publishing": "1 if the model's predictions are the published ones.",
    "rolling_rows": "Scored rows in the rolling window.",
    "rolling_score": "The model's measures over the rolling window.",
    "baseline_rolling_score": "A baseline's measures over the same rows.",
}
_MEASURES = MEASURES["binary"] | MEASURES["regression"]
_Sample = tuple[str, dict[str, str], float]


class ReportCollector(Collector):
    def __init__(self, group: str, status: Status) -> None:
        self._group, self._status = group, status

    def collect(self) -> Iterator[Metric]:
        families = {
            name: Metric(f"prequent_{stem}", text, "gauge" if stem == name else "counter")
            for name, text in FAMILIES.items()
            for stem in [name.removesuffix("_total")]
        }
        for name, labels, value in _of_worker(self._status.view()):
            families[name].add_sample(f"prequent_{name}", {"group": self._group} | labels, value)
        return iter(families.values())


def _of_worker(view: View) -> Iterator[_Sample]:
    for state in get_args(State):
        yield "state", {"state": state}, state == view.state
    if view.group_partitions:
        yield "group_partitions", {}, view.group_partitions
    for number in view.restoring:
        yield "partition_running", {"partition": str(number)}, 0
    for number, (reports, lag) in view.running.items():
        samples: list[_Sample] = [("partition_running", {}, 1), ("lag_records", {}, lag)]
        samples += _of_partition(reports[0]) if reports else ()
        for report in reports:
            samples += ((name, {"model": report.model} | labels, value) for name, labels, value in _of_model(report))
        yield from ((name, {"partition": str(number)} | labels, value) for name, labels, value in samples)


def _of_partition(report: Report) -> Iterator[_Sample]:
    if report.stream_time_ms is not None:
        yield "stream_time_seconds", {}, report.stream_time_ms / 1000
    yield "pending_events", {}, report.pending
    yield "predicted_total", {}, report.predicted
    yield "labelled_total", {}, report.labelled
    yield "label_delay_seconds_total", {}, report.label_delay.sum_ms / 1000
    for name, count in report.join.items():
        # This one goes down too, which in a counter would be taken for a restart.
        yield (name, {}, count) if name == "waiting_labels" else ("join_total", {"counter": name}, count)
    for reason, count in report.dead_letters.items():
        yield "dead_letters_total", {"reason": reason}, count


def _of_model(report: Report) -> Iterator[_Sample]:
    yield "learned_total", {}, report.learned
    yield "model_bytes", {}, report.model_bytes
    yield "publishing", {}, report.publishing
    yield "rolling_rows", {}, report.rolling.count
    for change in report.features.__struct_fields__:
        yield "changed_features", {"change": change}, len(getattr(report.features, change))
    yield from _of_scores("rolling_score", {}, report.rolling)
    for name, baseline in report.baselines.items():
        yield from _of_scores("baseline_rolling_score", {"baseline": name}, baseline.rolling)


def _of_scores(name: str, labels: dict[str, str], scores: Scores) -> Iterator[_Sample]:
    for measure in _MEASURES:
        if (value := getattr(scores, measure)) is not None:
            yield name, labels | {"measure": measure}, value
