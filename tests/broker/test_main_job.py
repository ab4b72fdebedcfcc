import json

import pytest
from sklearn import metrics

from tests.broker.deployment import an_hour_ago, decode
from tests.program import fails, succeeds
from tests.tables import drifting_rows, read_csv, write_csv

ROWS = drifting_rows(12_000)


@pytest.mark.parametrize("wire", ["msgpack", "json"])
def test_two_workers_predict_a_fed_file_as_the_backtest_does(deploy, tmp_path, wire):
    job = deploy(partitions=4, features={"format": wire}, labels={"format": wire}, batch_records=20)
    file = write_csv(tmp_path / "rows.csv", ROWS)
    succeeds("feed", file, job.path, "--delay", 300)
    workers = [job.start(), job.start()]
    job.wait(lambda: all(len(each.partitions) == 2 for each in workers))
    job.wait_for(labelled=len(ROWS))
    published = job.predictions()
    assert sorted(published) == list(range(len(ROWS)))
    assert all(message.key() == b"%d" % decode(message.value())["id"] for message in job.read("predictions"))
    assert job.read("predictions")[0].value().startswith(b"{") == (wire == "json")

    result = succeeds(
        "backtest",
        file,
        "--learner=linear",
        "--delay",
        300,
        "--partitions",
        4,
        "--predictions",
        tmp_path / "out.csv",
        "--json",
    )
    for row in read_csv(tmp_path / "out.csv"):
        made = published[int(row["id"])]
        assert [row["prediction"], row["score"]] == [
            "" if made[k] is None else str(made[k]) for k in ("prediction", "score")
        ]

    for report in job.reports():
        made = [decode(each.value()) for each in job.read("predictions") if each.partition() == report["partition"]]
        scored = [each for each in made if each["prediction"] is not None]
        labels = [ROWS[each["id"]]["label"] for each in scored]
        assert (report["predicted"], report["pending"], report["total"]["count"]) == (len(made), 0, len(scored))
        assert report["total"]["accuracy"] == metrics.accuracy_score(labels, [each["prediction"] for each in scored])
        assert report["total"]["log_loss"] == pytest.approx(
            metrics.log_loss(labels, [each["score"] for each in scored])
        )
        assert report["total"]["accuracy"] > report["baselines"]["majority"]["total"]["accuracy"] + 0.2
    right = sum(each["prediction"] == ROWS[number]["label"] for number, each in published.items())
    total = json.loads(result.stdout)["models"][0]["total"]
    assert total["accuracy"] == right / total["count"]


def test_batch_size_changes_no_prediction(deploy):
    first = deploy(partitions=2)
    first.send_rows(ROWS[:2000], an_hour_ago(), delay_ms=50)
    jobs = [first, deploy(batch_records=7, **first.inputs), deploy(batch_records=333, **first.inputs)]
    results = [job.run_until(labelled=2000) for job in jobs]
    assert results[0] == results[1] == results[2]
    assert len(jobs[1].read_all("state")) > 20 * len(jobs[0].read_all("state"))


def test_labels_from_time_t_on_change_no_prediction_up_to_t(deploy):
    start, delay, turn = an_hour_ago(), 200, 3000
    flipped = [row | {"label": 1 - row["label"]} if at + delay >= turn else row for at, row in enumerate(ROWS[:5000])]
    results = []
    for rows in (ROWS[:5000], flipped):
        job = deploy()
        job.send_rows(rows, start, delay)
        results.append(job.run_until(labelled=len(rows)))
    changed = [number for number in range(5000) if results[0][number] != results[1][number]]
    assert changed[0] == turn + 1
    assert len(changed) > 1900


def test_existing_topics_work_unchanged(deploy):
    job = deploy(
        features={"format": "json", "id": "payment.id", "values": ".", "ignore": ["card"], "categorical": ["mcc"]},
        labels={"format": "json", "id": "payment.id", "constant": True},
        join={"timeout": "1s", "default_label": False, "grace": "1h"},
    )
    start, fraud = an_hour_ago(), range(0, 3000, 10)
    events = [
        {"payment": {"id": f"p{i}", "note": None}, "card": str(i), "mcc": 7995 if i in fraud else 5000 + i % 7}
        for i in range(3000)
    ]
    job.send(job.events_topic, [(i, event, start + 10 * i) for i, event in enumerate(events)], json.dumps)
    job.send(job.labels_topic, [(i, {"payment": {"id": f"p{i}"}}, start + 10 * i + 500) for i in fraud], json.dumps)
    job.start()
    job.wait(lambda: job.total("predicted") == 3000 and job.total("pending") == 0)
    published = job.predictions()
    assert [published[f"p{i}"]["prediction"] for i in range(2000, 3000)] == [i in fraud for i in range(2000, 3000)]

    job.send(job.labels_topic, [(1, {"payment": {"id": "p1001"}}, start + 40_000)], json.dumps)
    job.wait_for(corrections=1)


def test_bad_records_become_dead_letters_with_their_bytes(deploy):
    job, start = deploy(join={"timeout": "1s"}), an_hour_ago()
    good = {"id": 1, "features": {"x": 1}}
    job.send(job.events_topic, [(1, good, start), (2, b"\xc1", start), (1, good | {"features": {"x": 2}}, start)])
    job.send(job.events_topic, [(3, b"\xc1" * 950_000, start)])
    job.send(job.labels_topic, [(9, {"id": 9, "label": True}, start), (1, {"id": 1, "label": "maybe"}, start)])
    assert list(job.run_until(unmatched_labels=1)) == [1]
    letters = job.dead_letters()
    assert [(each["reason"], each["topic"], each["offset"], each["key"]) for each in letters] == [
        ("undecodable", job.events_topic, "1", b"2"),
        ("conflict", job.events_topic, "2", b"1"),
        ("too_large", job.events_topic, "3", None),
        ("bad_label", job.labels_topic, "1", b"1"),
        ("unmatched", job.labels_topic, "0", b"9"),
    ]
    assert letters[0]["value"] == b"\xc1"
    assert decode(letters[-1]["value"]) == {"id": 9, "label": True}


@pytest.mark.parametrize(("start", "expected"), [("latest", [100]), ("2020-01-01T00:00:00.060Z", [*range(60, 101)])])
def test_a_new_deployment_begins_where_start_says(deploy, start, expected):
    job, new_year = deploy(partitions=0, start=start), 1_577_836_800_000
    for topic in (job.events_topic, job.labels_topic):
        job.create(topic, 1, retention_ms=-1)
    job.send_rows(ROWS[:100], new_year, delay_ms=0)
    worker = job.start()
    job.wait(job.reports)
    worker.stop()
    job.send_rows(ROWS[:1], new_year, delay_ms=0, first_id=100)
    assert sorted(job.run_until(labelled=len(expected))) == expected


def test_feed_creates_topics_on_request_and_partitions_as_java_does(deploy, tmp_path):
    ids = [f"{'ü' * (at % 5)}{at}" for at in range(300)]
    file = write_csv(tmp_path / "rows.csv", [{"id": each, "x": 1, "label": 1} for each in ids])
    job = deploy(partitions=0)
    job.configure(features={"topic": f"{job.name}.fed"})
    assert "Give --partitions N to create it" in fails("feed", file, job.path)
    succeeds("feed", file, job.path, "--partitions", 7)
    job.create(f"{job.name}.sent", 7)
    job.send(f"{job.name}.sent", [(each, b"", 1) for each in ids])
    fed, sent = ({each.key(): each.partition() for each in job.read_all(topic)} for topic in ("fed", "sent"))
    assert fed == sent
    assert len(fed) == 300
