import pytest

from tests.broker.deployment import an_hour_ago
from tests.program import fails, succeeds
from tests.tables import drifting_rows
from worker.predictor import Predictor

ROWS = drifting_rows(600)
UNLABELLED = [row | {"label": None} for row in ROWS]
EVENTS = [{name: value for name, value in row.items() if name != "label"} for row in ROWS]


def test_an_export_beside_a_running_worker_predicts_as_it_does_and_rolls_it_back(deploy, tmp_path):
    job, start_ms, file = deploy(), an_hour_ago(), tmp_path / "main.model"
    assert "Run a worker first" in fails("model", "export", job.path, file)
    job.send_rows(ROWS[:200], start_ms, delay_ms=0)
    worker = job.start()
    job.wait_for(labelled=200)
    assert "after 200 labels" in succeeds("model", "export", job.path, file).stdout
    job.send_rows(UNLABELLED[200:300], start_ms, delay_ms=0, first_id=200)
    job.wait_for(predicted=300)
    job.send_rows(ROWS[300:500], start_ms, delay_ms=0, first_id=300)
    job.wait_for(labelled=400)
    assert len(worker.events("assigned")) == 1
    worker.stop()

    job.configure(models={"main": {"from": str(file)}})
    assert "is not overwritten" in fails("model", "export", job.path, file)
    assert "after 400 labels" in succeeds("model", "export", job.path, tmp_path / "backup.model").stdout
    job.send_rows(UNLABELLED[500:550], start_ms, delay_ms=0, first_id=500)
    job.send(job.labels_topic, [(i, {"id": i, "label": ROWS[i]["label"]}, start_ms + 549) for i in range(200, 300)])
    worker = job.start()
    job.wait_for(labelled=500)
    worker.kill()
    job.send_rows(UNLABELLED[550:], start_ms, delay_ms=0, first_id=550)
    published, answers = job.run_until(predicted=600), Predictor(file).predict_many(EVENTS)
    for i in [*range(200, 300), *range(500, 550)]:
        assert (published[i]["prediction"], published[i]["score"], published[i]["learned"]) == (*answers[i][:2], 200)
    assert {published[i]["learned"] for i in range(550, 600)} == {300}
    assert published[599]["score"] != pytest.approx(answers[599].score)
    assert job.dead_letters() == []
