"""From records to the summary and its page, with no Kafka."""

import json
import tracemalloc

import msgspec
import pytest
from msgspec.structs import replace

from schemas.outputs import Notice
from tests.worker.engine.driver import START_MS, configure
from tests.worker.monitor.samples import report_of
from worker.engine.reports import add_reports
from worker.monitor.board import MAX_MODELS, MAX_NOTICES, Board
from worker.monitor.charts import axis_for
from worker.monitor.history import SLOTS, SPAN_MS
from worker.monitor.render import render
from worker.monitor.summary import summarise
from worker.monitor.tail import Batch, Record

TASKS = ["binary", "multiclass", "regression"]


def record(value, at_s=0, after_gap=False):
    return Record(msgspec.json.encode(value), START_MS + 1000 * at_s, after_gap)


def board_of(records, task="binary", partitions=1):
    board = Board(configure(task))
    board.take(Batch(records, partitions, None))
    return board


def summary_of(records, at_s, task="binary", partitions=1, **choice):
    return summarise(board_of(records, task, partitions), START_MS + 1000 * at_s, **choice)


@pytest.mark.parametrize("task", TASKS)
def test_the_history_is_the_exact_sum_whichever_partition_is_read_first(task):
    early, late, other, idle = (report_of(task, *each) for each in ((0, 30), (0, 100), (1, 60), (2, 0)))
    records = [record(early, 0), record(late, 40), record(other, 20), record(idle, 0)]
    summary = summary_of(records, 60, task)
    assert summary == summary_of(records[2:] + records[:2], 60, task)

    curves = summary.models["main"].history
    for at, time_ms in enumerate(summary.times_ms):
        whole = add_reports([[early], [early, other], [late, other], [late, other]][(time_ms - START_MS) // 20_000])
        assert curves.model[at] == pytest.approx(getattr(whole.rolling, summary.measure))
        for name, baseline in whole.baselines.items():
            assert curves.baselines[name][at] == pytest.approx(getattr(baseline.rolling, summary.measure))
    assert summary.total.rolling == replace(add_reports([late, other, idle]).rolling, histogram=None)
    assert summary_of(records, 60, task, partition=1).total.predicted == 60
    assert "160 predicted" in render(summary)


def test_throughput_adds_partitions_up_and_falls_to_zero_in_silence():
    records = [
        record(replace(report_of(), partition=number, predicted=10**6 + 100 * at_s, labelled=30 * at_s), at_s)
        for number in range(3)
        for at_s in range(number, 100, 5)
    ]
    flow = summary_of(records, 100).flow
    assert (flow.events_per_s[-1], flow.labels_per_s[-1]) == pytest.approx((300, 90))
    assert max(flow.events_per_s) == pytest.approx(300)
    assert summary_of(records, 130).flow.events_per_s[-1] == 0


def test_silent_partitions_are_named_and_stay_in_the_sum():
    summary = summary_of([record(report_of(), 0), record(report_of(partition=2), 50)], 60, partitions=4)
    assert [each.state for each in summary.partitions] == ["silent", "never", "reporting", "never"]
    assert summary.total.predicted == 200
    assert "No report yet" in render(summary_of([], 60, partitions=4))


def test_the_history_begins_where_every_partition_was_read():
    records = [record(report_of(), 0), record(report_of(partition=1), 500, after_gap=True)]
    assert summary_of(records, 600).times_ms[0] == START_MS + 505_000


def test_the_publishing_model_leads_and_a_removed_one_leaves():
    old, new = replace(report_of(), model="a", publishing=False), replace(report_of(), model="b")
    records = [record(old, 0), record(new, 0), record(new, 5), record(old, 5), record(new, 10)]
    summary = summary_of(records, 20)
    assert (summary.model, list(summary.models)) == ("b", ["a", "b"])
    assert summary.models["a"].history.model[0] is not None
    assert summary_of(records, 20, model="a").model == "a"
    assert list(summary_of([*records, record(new, 15)], 20).models) == ["b"]


def test_memory_is_bounded_and_the_history_covers_a_day():
    report = msgspec.json.encode(report_of(rows=0))
    notice = Notice(event="drift", partition=0, model="main", stream_time_ms=None, labelled=0)
    board, sizes = board_of([]), []
    tracemalloc.start()
    for day in range(6):
        for at_s in range(86_400 * day, 86_400 * (day + 1), 120):
            board.take(Batch([Record(report, START_MS + 1000 * at_s), record(notice, at_s)], 1, None))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[5] < sizes[2] * 1.2
    summary = summarise(board, START_MS + 6 * SPAN_MS)
    assert summary.times_ms[-1] - summary.times_ms[0] == SPAN_MS
    assert (len(summary.times_ms) <= SLOTS + 1, len(summary.notices)) == (True, MAX_NOTICES)
    assert len(board_of([record(replace(report_of(), model=str(n))) for n in range(99)]).latest[0]) == MAX_MODELS


def damaged(value):
    """Every copy with one part, at any depth, left out or replaced."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield {name: each for name, each in value.items() if name != key}
            yield from (value | {key: each} for each in damaged(item))
    elif isinstance(value, list) and value:
        yield from (value[1:], value * 2, *([each, *value[1:]] for each in damaged(value[0])))
    yield from (None, -1, 0, 10**30, 1e308)


@pytest.mark.parametrize("task", TASKS)
def test_no_malformed_record_breaks_the_summary(task):
    good, other = report_of(task), report_of(task, partition=1)
    junk = [None, b"", b"\xff\xfe", b"[]", b'{"kind": "new"}', b'{"kind": "report", "model": "\xff"}']
    junk.append(msgspec.json.encode(report_of(TASKS[TASKS.index(task) - 1])))
    summary = summary_of([record(good), *(Record(each, START_MS) for each in junk)], 5, task)
    assert (summary.skipped_records, summary.total.predicted) == (len(junk), 100)

    outcomes = set()
    for value in damaged(json.loads(msgspec.json.encode(good))):
        summary = summary_of([record(other), record(value)], 5, task)
        outcomes.add(summary.skipped_records)
        assert summary.skipped_records or "predicted" in render(summary)
    assert outcomes == {0, 1}


@pytest.mark.parametrize("values", [[None, None], [0, 0], [1.0, 1.0], [0.931, None, 0.99], [1e-12, 3e-12], [5, 1e15]])
@pytest.mark.parametrize("from_zero", [False, True])
def test_an_axis_holds_its_values_between_a_few_ticks(values, from_zero):
    axis = axis_for([values], from_zero)
    assert 2 <= len(axis.ticks) <= 6
    assert all(-1e-6 <= axis.height(value) <= 100 + 1e-6 for value in values if value is not None)
