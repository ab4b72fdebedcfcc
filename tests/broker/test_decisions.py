import json

from tests.broker.deployment import an_hour_ago

MODELS = {"slow": {"learner": "linear", "learning_rate": 1e-6}, "main": {"learner": "linear", "reasons": 1}}
ROWS = [{"x": at % 7 - 3, "label": (at % 7 > 3) == (at < 3000)} for at in range(5000)]


def test_each_notice_is_published_once_and_predictions_follow_the_champion(deploy):
    job, start = deploy(models=MODELS, decisions={"promote": True}), an_hour_ago()
    job.send_rows(ROWS[:2000], start, delay_ms=0)
    worker = job.start()
    job.wait_for(labelled=2000)
    worker.kill()
    job.send_rows(ROWS[2000:], start, delay_ms=0, first_id=2000)
    predictions = job.run_until(labelled=len(ROWS))

    records = [(each.key(), json.loads(each.value())) for each in job.read_all("metrics")]
    keys, notices = zip(*(pair for pair in records if pair[1]["kind"] == "notice"), strict=True)
    assert keys[0] == b"0/main/promotion"
    assert [3000 < each["labelled"] <= 3500 for each in notices if each["event"] == "drift"] == [True]
    assert [each["labelled"] < 3000 for each in notices].count(True) == 1
    first = notices[0]["labelled"]
    assert [predictions[at]["model"] for at in range(3000)] == ["slow"] * first + ["main"] * (3000 - first)
    assert (predictions[first - 1].get("reasons"), list(predictions[first]["reasons"])) == (None, ["x"])
