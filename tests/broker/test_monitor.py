"""`prequent monitor` on a real broker, seen through its JSON and a browser."""

import random
import socket

import msgspec
import psutil
from confluent_kafka import Producer
from msgspec.structs import replace
from playwright.sync_api import expect

from deploy.local_kafka import RESTRICTED_USER
from schemas.outputs import FeatureChanges, Notice
from tests.broker.access import allow, restricted_login, rights_for
from tests.broker.deployment import an_hour_ago, now_ms
from tests.broker.monitor import Monitor
from tests.program import fails
from tests.worker.monitor.browser import open_page
from tests.worker.monitor.samples import report_of
from worker.monitor.tail import REPLAY_OFFSETS


def publish(job, records, ago_s=0):
    stamp = now_ms() - 1000 * ago_s
    values = [(getattr(each, "partition", ""), each, stamp) for each in records]
    job.send(f"{job.name}.metrics", values, msgspec.json.encode)


def test_its_accuracy_equals_a_count_from_the_topics_and_is_back_after_a_restart(deploy):
    rng, job = random.Random(0), deploy(partitions=3)
    rows = [{"x": x, "label": x + rng.gauss(0, 1) > 0} for x in (rng.gauss(0, 1) for _ in range(1200))]
    monitor = Monitor(job)
    job.wait(lambda: "Waiting for the topic" in monitor.get("summary.json")["problem"])
    job.send_rows(rows, an_hour_ago(), delay_ms=20)
    predictions = job.run_until(labelled=len(rows))
    guesses = [(each["prediction"], rows[at]["label"]) for at, each in predictions.items()]
    hits = [guess == label for guess, label in guesses if guess is not None]

    before = monitor.wait_for(labelled=len(rows))
    assert before["total"]["rolling"]["accuracy"] == sum(hits) / len(hits)
    assert (before["skipped_records"], len(before["partitions"])) == (0, 3)
    monitor.stop()
    after = Monitor(job).wait_for(labelled=len(rows))
    assert (after["total"], after["times_ms"][0]) == (before["total"], before["times_ms"][0])


def test_it_reads_only_committed_records_and_only_the_end_of_a_long_topic(deploy):
    job = deploy()
    job.create(topic := f"{job.name}.metrics", 1)
    publish(job, [b"junk"] * (REPLAY_OFFSETS + 5000) + [report_of(rows=30)], ago_s=600)
    monitor = Monitor(job)
    assert monitor.wait_for(predicted=30)["skipped_records"] == REPLAY_OFFSETS - 1

    producer = Producer({"bootstrap.servers": job.address, "transactional.id": job.name})
    producer.init_transactions()
    for report, end in (
        (report_of(partition=1), producer.abort_transaction),
        (report_of(), producer.commit_transaction),
    ):
        producer.begin_transaction()
        producer.produce(topic, msgspec.json.encode(report))
        producer.flush()
        end()
    summary = monitor.wait_for(predicted=100)
    assert [each["partition"] for each in summary["partitions"]] == [0]
    assert summary["models"]["main"]["history"]["model"][0] == report_of(rows=30).rolling.accuracy


def test_it_follows_a_topic_that_is_made_anew(deploy):
    job = deploy()
    job.create(topic := f"{job.name}.metrics", 1)
    publish(job, [report_of()] * 10)
    monitor = Monitor(job)
    monitor.wait_for(predicted=100)
    job.admin.delete_topics([topic])[topic].result()
    job.wait(lambda: topic not in job.topics())
    job.create(topic, 1)
    publish(job, [report_of(rows=30)])
    monitor.wait_for(predicted=30)


def test_it_listens_on_loopback_and_serves_nothing_else(deploy):
    monitor = Monitor(deploy())
    sockets = psutil.Process(monitor.popen.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]
    assert {monitor.get(path) for path in ("table/", "router/", "graph/", "metrics/", "index.html")} == {404}
    assert monitor.get("summary.json", Host="other.example") == 403
    assert monitor.get("summary.json?partition=x") == 400


def test_a_port_in_use(deploy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --host or --port" in fails("monitor", deploy().path, "--port", taken.getsockname()[1])


def test_over_sasl_it_needs_only_to_read_the_metrics_topic(deploy, own_kafka):
    job = deploy(partitions=2, on=own_kafka.address, kafka=restricted_login(own_kafka))
    job.create(f"{job.name}.metrics", 2)
    publish(job, [report_of()])

    (needed,) = rights_for("the monitor")
    allow(job, RESTRICTED_USER, [needed._replace(operation="Describe")])
    assert "Allow it Read on that topic" in fails("monitor", job.path, "--port", 0)
    allow(job, RESTRICTED_USER, [needed])
    monitor = Monitor(job)
    assert [each["state"] == "never" for each in monitor.wait_for(predicted=100)["partitions"]] == [False, True]
    monitor.stop()
    assert monitor.log == ""


def test_the_page_in_a_browser(deploy):
    job, markup = deploy(partitions=64, metrics={"interval": "5m"}), '<img src=x>"&{{ 1 }}' + "_long" * 20
    job.create(f"{job.name}.metrics", 2)
    main = replace(report_of(), lag=10, dead_letters={"bad_id": 2}, features=FeatureChanges([markup], ["amount"]))
    other = replace(report_of(rows=30), model=markup, publishing=False, lag=10)
    publish(job, [replace(each, partition=0) for each in (main, other)], ago_s=3600)
    publish(job, [replace(each, partition=number) for number in range(1, 63) for each in (main, other)], ago_s=60)
    notice = Notice(event="promotion", partition=5, model="main", previous_model=markup, stream_time_ms=0, labelled=9)
    publish(job, [notice, replace(notice, event="drift")], ago_s=30)
    monitor = Monitor(job)
    monitor.wait_for(predicted=6300)

    with open_page(monitor.url) as page:
        expect(page.locator("#headline")).to_have_text(f"{main.rolling.accuracy:.2%}")
        expect(page.locator("#status")).to_have_text("62 of 64 partitions reporting")
        expect(page.locator(".silent small, .never small")).to_have_text(["silent for 1 h", "never reported"])
        expect(page.locator("#dead-letters li")).to_have_text("bad_id126")
        expect(page.locator("#features li")).to_have_text([f"{markup}vanished", "amountchanged type"])
        expect(page.locator("#notices span")).to_have_text(
            ["main drifted on partition 5", f"main took over from {markup} on partition 5"]
        )
        assert page.locator("img").count() == 0
        assert page.evaluate("document.querySelector('#scores .line.model0').getTotalLength()") > 90

        publish(job, [replace(main, partition=63)])
        expect(page.locator("#lag")).to_have_text("640")
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.locator("#scores a", has_text=markup).click()
        expect(page.locator("#headline")).to_have_text(f"{other.rolling.accuracy:.2%}")
        page.locator(".silent").click()
        expect(page.locator("#lag")).to_have_text("10")
        monitor.stop()
        expect(page.locator("#offline")).to_be_visible()
