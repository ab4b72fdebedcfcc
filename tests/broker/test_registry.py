import pytest

from deploy.local_registry import CUT
from schemas.registry.codec import prefix_of
from tests.broker.deployment import an_hour_ago
from tests.program import succeeds
from tests.registry import flat_schema
from tests.tables import drifting_rows, read_csv, write_csv

ROWS = drifting_rows(1200)


def inputs(wire, registry, **features):
    return {"registry": registry.settings, "features": {"format": wire} | features, "labels": {"format": wire}}


def predictions(job, registry, wire):
    made = list(map(registry.prediction_reader(wire, f"{job.name}.predictions"), values_of(job)))
    assert len({each["id"] for each in made}) == len(made)
    return {each["id"]: each for each in made}


def values_of(job):
    return [message.value() for message in job.read_all("predictions")]


def assert_as_in_backtest(made, file, job, delay):
    out = file.with_name("out.csv")
    succeeds("backtest", file, "--config", job.path, "--delay", delay, "--partitions", 2, "--predictions", out)
    wanted = {int(row["id"]): [row["prediction"], row["score"]] for row in read_csv(out)}
    found = {at: [str(each.get(name, "")).lower() for name in ("prediction", "score")] for at, each in made.items()}
    assert found == wanted


def test_an_outage_during_a_change_of_schema_changes_no_result(deploy, registry, tmp_path):
    wire = "avro"
    job = deploy(partitions=2, join={"timeout": "1s"}, **inputs(wire, registry, values="."))
    rows = [{"x": at % 7 - 3.0, "new": at % 3 if at >= 300 and at % 2 else None} for at in range(600)]
    rows = [row | {"label": row["x"] + (row["new"] or 0) > 0} for row in rows]
    old, new = (
        registry.serializer(wire, job.events_topic, flat_schema(wire, "Event", {"id": int, "x": float} | more))
        for more in ({}, {"new": int})
    )
    label = registry.serializer(wire, job.labels_topic, flat_schema(wire, "Label", {"id": int, "label": bool}))
    start, events, labels = an_hour_ago(), [], []
    for at, row in enumerate(rows):
        event = {"id": at, "x": row["x"]}
        # The halves are far apart, so that ticks between them do not age the second.
        time = start + at + (50_000 if at >= 300 else 0)
        events.append((at, old(event) if row["new"] is None else new(event | {"new": row["new"]}), time))
        labels.append((at, label({"id": at, "label": row["label"]}), time))
    job.send(job.events_topic, events[:300])
    job.send(job.labels_topic, labels[:300])
    worker = job.start()
    job.wait_for(labelled=300)

    # These labels can be read at once. They would expire if time went on without their events.
    registry.outage = CUT
    job.send(job.events_topic, [*events[300:], ("a", prefix_of(99) + b"x", time), ("b", b"\0\0", time)])
    job.send(job.labels_topic, labels[300:])
    job.wait(lambda: len(worker.events("waiting for the schema registry")) >= 6)
    assert job.total("predicted") <= 301 and not job.dead_letters()
    worker.stop()
    worker = job.start()
    job.wait(lambda: worker.events("assigned") and worker.events("waiting for the schema registry"))
    registry.outage = None
    job.wait_for(labelled=600)
    job.wait(lambda: len(job.dead_letters()) >= 2)
    worker.stop()

    assert len(worker.events("assigned")) == 1 and "hunter2" not in worker.log
    letters = {(each["reason"], each["value"]) for each in job.dead_letters()}
    assert letters == {("unknown_schema", prefix_of(99) + b"x"), ("undecodable", b"\0\0")}
    made, registry.requests = predictions(job, registry, wire), []
    registry.outage = CUT
    assert_as_in_backtest(made, write_csv(tmp_path / "rows.csv", rows), job, delay=0)
    assert not registry.requests


@pytest.mark.parametrize(("wire", "repartition"), [("protobuf", True), ("json-schema", False)])
def test_a_fed_file_is_predicted_as_in_the_backtest(deploy, registry, tmp_path, wire, repartition):
    job = deploy(partitions=2, join={"repartition": repartition}, **inputs(wire, registry))
    file = write_csv(tmp_path / "rows.csv", ROWS)
    succeeds("feed", file, job.path, "--delay", 30)
    assert registry.subjects.keys() == {f"{job.events_topic}-value", f"{job.labels_topic}-value"}
    worker = job.start()
    job.wait_for(labelled=len(ROWS))
    worker.stop()
    assert_as_in_backtest(predictions(job, registry, wire), file, job, delay=30)


def test_sampling_finds_labels_on_other_partitions_and_wrong_credentials_stop(deploy, registry):
    job = deploy(partitions=2, **inputs("avro", registry, values="."))
    write = registry.serializer("avro", "both", flat_schema("avro", "E", {"id": int, "label": bool}))
    for topic, salt in ((job.events_topic, ""), (job.labels_topic, "other")):
        job.send(topic, [(f"{salt}{at}", write({"id": at, "label": True}), an_hour_ago()) for at in range(200)])
    assert "are not partitioned alike" in job.start().failure()
    job.configure(registry={"basic.auth.user.info": "prequent:wrong"}, join={"repartition": True})
    assert "(HTTP 401). Check the credentials in [registry]" in job.start().failure()
