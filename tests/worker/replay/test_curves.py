import numpy as np
import pytest

from tests.tables import drifting_rows, write_csv
from worker.cli import model_options
from worker.cli.table_options import open_table
from worker.replay.backtest import Backtest
from worker.replay.curves import POINTS, RECENT_POINTS, Curves


@pytest.mark.parametrize(("task", "partitions"), [("binary", 1), ("binary", 3), ("regression", 1)])
def test_curves_follow_the_predictions(tmp_path, task, partitions):
    file = write_csv(tmp_path / "rows.csv", drifting_rows(4000))
    source, timeline = open_table(file, None, None, time=None, label_time=None)
    engine = Backtest(model_options.configure({}, source, task, None), timeline, partitions)
    curves = engine.curves = Curves()
    pairs = [pair for block in engine.run() for pair in zip(block.by_row()[0], block.rows.labels, strict=True)]
    report = engine.finish()[0]
    predicted, labels = np.array([pair for pair in pairs if pair[0] is not None], float).T
    scores = predicted == labels if task == "binary" else np.abs(predicted - labels)
    ends = np.linspace(0, len(scores), POINTS + 1).round().astype(int)
    for span, tolerance in ((POINTS, 0.01), (RECENT_POINTS, 0.05)):
        expected = [scores[ends[max(at - span, 0)] : ends[at]].mean() for at in range(10, POINTS + 1)]
        assert curves.lines(span)[0][10:] == pytest.approx(expected, abs=tolerance)
    measure = "accuracy" if task == "binary" else "mae"
    totals = [getattr(each.total, measure) for each in (report, *report.baselines.values())]
    assert [line[-1] for line in curves.lines()] == pytest.approx(totals)
