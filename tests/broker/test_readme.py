"""The README's job on existing topics, from its own configuration and commands."""

import json
import random
import shutil

import pytest
from playwright.sync_api import expect

from tests.broker.access import PASSWORD, RIGHTS, add_user, allow
from tests.broker.deployment import HOUR_MS, an_hour_ago
from tests.broker.monitor import Monitor
from tests.manual import README, blocks, commands
from tests.program import environment, succeeds
from tests.registry import Registry, avro_record
from tests.worker.monitor.browser import open_page

TIMEOUT_MS = 30 * 24 * HOUR_MS
EVENTS = 6000
STEP_MS = round(TIMEOUT_MS / 2000.5)
"""No time-out falls near a record's time, so the minutes that the test takes fire none."""


PAYMENT = avro_record(
    "Event",
    payment=avro_record("Payment", id="string", amount=["null", "double"], merchant="string"),
    card=avro_record("Card", number="string", country=["null", "string"]),
)
CHARGEBACK = avro_record("Chargeback", payment_id="string")


def payments_and_chargebacks():
    rng, start, payments, chargebacks = random.Random(0), an_hour_ago() - EVENTS * STEP_MS, [], []
    for at in range(EVENTS):
        key, merchant, amount = f"p{at}", rng.choice(["fuel", "games", "café"]), rng.uniform(0, 100)
        payment = {"id": key, "amount": amount if rng.random() < 0.9 else None, "merchant": merchant}
        card = {"number": str(rng.getrandbits(50)), "country": rng.choice(["DE", "BR", None])}
        payments.append((key, {"payment": payment, "card": card}, start + at * STEP_MS))
        reported = at + rng.randrange(1, 1000)
        if rng.random() < (0.9 if merchant == "games" and amount > 30 else 0.02) and reported < EVENTS:
            chargebacks.append((key, {"payment_id": key}, start + reported * STEP_MS))
    return payments, sorted(chargebacks, key=lambda each: each[2])


def outcomes(job):
    """By id, for the payments whose time is up, as the input topics tell it."""
    payments, chargebacks = job.read_all("payments"), job.read_all("chargebacks")
    by_time = sorted(payments + chargebacks, key=lambda each: each.timestamp())
    ends = {each.partition(): each.timestamp()[1] for each in by_time}
    frauds = {each.key() for each in chargebacks}
    due = [each.key() for each in payments if each.timestamp()[1] + TIMEOUT_MS < ends[each.partition()]]
    return {key.decode(): key in frauds for key in due}


@pytest.fixture
def job(deploy, own_kafka):
    job = deploy(partitions=0, on=own_kafka.address)
    job.events_topic, job.labels_topic = f"{job.name}.payments", f"{job.name}.chargebacks"
    for topic in (job.events_topic, job.labels_topic):
        job.create(topic, 4, retention_ms=-1)
    add_user(job, job.name)
    allow(job, job.name, RIGHTS)
    shutil.copy(own_kafka.identity.with_suffix(".crt"), job.directory / "ca.pem")
    return job


@pytest.mark.parametrize("wire", ["json", "avro"])
def test_the_page_shows_the_accuracy_that_the_topics_give(job, own_kafka, wire):
    assert [each[0] for each in commands(README) if "cards.toml" in each] == ["check", "run", "monitor"]
    shown = blocks(README, "toml")[1]
    renamed = {"cards": job.name, "payments": job.events_topic, "chargebacks": job.labels_topic, "json": wire}
    for old, new in renamed.items():
        shown = shown.replace(f'= "{old}"', f'= "{new}"')
    login = {"KAFKA_BROKERS": own_kafka.tls_address, "KAFKA_USER": job.name, "KAFKA_PASSWORD": PASSWORD}
    shell = {"cwd": job.directory, "env": environment(**login)}

    with Registry() as registry:
        writers, read = [lambda value: json.dumps(value).encode()] * 2, json.loads
        if wire == "avro":
            shown += "[registry]\n" + "".join(f'"{key}" = "{value}"\n' for key, value in registry.settings.items())
            writers = map(registry.serializer, [wire] * 2, (job.events_topic, job.labels_topic), (PAYMENT, CHARGEBACK))
            read = registry.prediction_reader(wire, f"{job.name}.predictions")
        job.path.write_text(shown)
        for arguments in zip((job.events_topic, job.labels_topic), payments_and_chargebacks(), writers, strict=True):
            job.send(*arguments)
        truths = outcomes(job)

        findings = succeeds("check", job.path, "--json", **shell).stdout.splitlines()
        assert {json.loads(line)["level"] for line in findings} == {"ok"}, findings
        workers = [job.start(**shell) for _ in range(2)]
        job.wait(lambda: all(worker.partitions for worker in workers))
        job.wait_for(predicted=EVENTS, labelled=len(truths))
        made = [read(message.value()) for message in job.read_all("predictions")]

    assert len(made) == len({each["id"] for each in made}) == EVENTS and not job.dead_letters()
    scored = [each for each in made if each["id"] in truths and each.get("prediction") is not None]
    accuracy = sum(each["prediction"] == truths[each["id"]] for each in scored) / len(scored)
    monitor = Monitor(job, **shell)
    total = monitor.wait_for(labelled=len(truths))["total"]
    assert (total["rolling"]["count"], total["rolling"]["accuracy"]) == (len(scored), accuracy)
    assert accuracy > total["baselines"]["majority"]["rolling"]["accuracy"] + 0.05
    with open_page(monitor.url) as page:
        expect(page.locator("#headline")).to_have_text(f"{accuracy:.2%}")
