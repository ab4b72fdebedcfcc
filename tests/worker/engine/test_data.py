"""Rule 11, the field mapping and the limits, from records to predictions."""

import math
import random

import msgpack
import pytest

from schemas.errors import PrequentError
from tests.worker.engine.driver import START_MS, Driver, configure
from worker.engine.merge import FEATURES, LABELS, SIDES

both_formats = pytest.mark.parametrize("wire_format", ["msgpack", "json"])


def predicted_after(labels, /, task="binary", **tables):
    driver = Driver(configure(task, **tables))
    for name, label in enumerate(labels):
        driver.event(name, name).label(name, label, name)
    return driver.drain().restart().event("next", len(labels)).drain()


def columns_of(driver):
    return [(name.decode(), is_text) for name, is_text in driver.partition.columns.names()]


@pytest.mark.parametrize(("event_id", "label_id"), [(7, "7"), ("7", 7), (7.0, "7"), (2**64 - 1, str(2**64 - 1))])
def test_spellings_of_an_id_are_one_id(event_id, label_id):
    driver = Driver(configure()).event(event_id).event(label_id).label(label_id, True).drain()
    assert driver.counters == {"matched": 1, "duplicate_events": 1}
    assert [repr(each.id) for each in driver.predictions] == [repr(event_id)]


@pytest.mark.parametrize("spellings", [[True, 1, 1.0, "1", "true", "True"], [False, 0, 0.0, "0", "false", "FALSE"]])
def test_spellings_of_a_binary_label_are_one_label(spellings):
    driver = Driver(configure()).event(1)
    for label in spellings:
        driver.label(1, label)
    assert driver.drain().counters == {"matched": 1, "duplicate_labels": 5}
    assert (driver.event(2, 1).drain().predictions[-1].score > 0.5) == spellings[0]


@pytest.mark.parametrize(
    ("task", "label"),
    [("binary", label) for label in (True, False, 1, 0.0, "1", "false")]
    + [("multiclass", label) for label in (3, "3", 2.5, True, "cat")],
)
def test_a_predicted_class_keeps_its_labels_type(task, label):
    assert repr(predicted_after([label], task).predictions[-1].prediction) == repr(label)


@pytest.mark.parametrize(("labels", "expected"), [(["fraud"], "fraud"), (["ok", "fine"], "ok")])
def test_positive_names_the_positive_class(labels, expected):
    last = predicted_after(labels, labels={"positive": "fraud"}).predictions[-1]
    assert (last.prediction, last.score > 0.5) == (expected, expected == "fraud")


@pytest.mark.parametrize(
    ("task", "label"),
    [
        *[("binary", label) for label in ("yes", 2, math.nan)],
        *[("multiclass", label) for label in ("", "x" * 201, math.inf)],
        *[("regression", label) for label in ("many", math.nan, 1e101)],
    ],
)
def test_a_bad_label_changes_no_model(task, label):
    driver = predicted_after([label], task)
    assert (driver.reasons, driver.report.learned) == (["bad_label"], 0)


def test_a_default_label_must_fit_the_task():
    with pytest.raises(PrequentError, match=r"join\.default_label: .*labels\.positive"):
        Driver(configure(join={"default_label": "ok"}))


@both_formats
def test_existing_topics_are_used_unchanged(wire_format):
    mapping = {"format": wire_format, "id": "payment.id"}
    config = configure(
        features=mapping | {"values": ".", "ignore": ["card"], "categorical": ["mcc"]},
        labels=mapping | {"constant": True},
        join={"default_label": False},
    )
    payment = {"payment": {"id": 5, "amount": 2.5}, "card": {"number": 4111}, "mcc": 5411}
    driver = Driver(config).write(FEATURES, payment, START_MS).write(FEATURES, payment | {"mcc": "5411"}, START_MS)
    driver.write(LABELS, {"payment": {"id": "5"}, "weight": "2 kg"}, START_MS).drain().tick(1001)
    assert columns_of(driver) == [("payment.amount", False), ("mcc", True)]
    assert driver.counters == {"matched": 1, "duplicate_events": 1}
    assert driver.write(FEATURES, {"payment": {"id": 6}}, START_MS).drain().predictions[-1].prediction is True


@both_formats
def test_a_compound_id_may_use_the_record_key(wire_format):
    config = configure(
        features={"format": wire_format, "id": ["@key", "body.n"], "values": "body", "select": ["body.a", "n"]},
        labels={"format": wire_format, "id": ["shop", "n"], "value": "result.ok", "weight": "result.w"},
    )
    driver = Driver(config)
    for key, number in [(b"a", 11), (b"a1", 1), (None, 1)]:
        driver.write(FEATURES, {"body": {"n": number, "a": {"b": 1}, "c": 2}}, START_MS, key)
    driver.write(LABELS, {"shop": "a", "n": "11", "result": {"ok": True, "w": 0}}, START_MS)
    driver.write(LABELS, {"shop": "a1", "n": 1, "result": {"ok": True}}, START_MS).drain()
    assert [(each.key, each.id) for each in driver.predictions] == [(b"a", ("a", 11)), (b"a1", ("a1", 1))]
    assert (columns_of(driver), driver.reasons) == ([("a.b", False)], ["bad_id"])
    assert (driver.report.labelled, driver.report.learned) == (2, 1)


def test_json_may_hold_nan_and_integers_past_64_bits():
    record = b'{"id": 1, "features": {"a": NaN, "b": -Infinity, "c": 1e999, "d": 100000000000000000000000, "e": null}}'
    driver = Driver(configure(features={"format": "json"})).write(FEATURES, record, START_MS).event(1, d=1e23).drain()
    assert (columns_of(driver), driver.counters) == ([("d", False)], {"duplicate_events": 1})


@both_formats
@pytest.mark.parametrize("mapping", [{}, {"values": "."}, {"id": "features.id"}, {"id": "@key", "values": "."}])
@pytest.mark.parametrize("value", [None, b""])
def test_a_tombstone_is_a_dead_letter(wire_format, mapping, value):
    driver = Driver(configure(features=mapping | {"format": wire_format})).write(FEATURES, value, START_MS, b"k")
    assert driver.drain().reasons == ["empty"]


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("fields", "limit", "reason"),
    [
        (lambda size: {"id": "x" * size}, 1024, "bad_id"),
        (lambda size: {"features": {"x" * size: 1}}, 256, "bad_field"),
        (lambda size: {"features": {"a": {"x" * (size - 2): 1}}}, 256, "bad_field"),
        (lambda size: {"features": nested(size)}, 32, "too_large"),
        (lambda size: {"features": {"words": ["a"] * size}}, 16_384, "too_large"),
    ],
    ids=["id", "name", "dotted name", "depth", "values"],
)
def test_an_event_may_reach_a_limit_but_not_pass_it(fields, limit, reason):
    driver = Driver(configure())
    for size in (limit + 1, limit):
        driver.write(FEATURES, {"id": 1, "features": {}} | fields(size), START_MS)
    driver.drain().restart().label(fields(limit).get("id", 1), True).drain()
    assert [(letter.reason, letter.offset) for letter in driver.dead_letters] == [(reason, 0)]
    assert driver.report.learned == 1


def test_the_limit_on_keys():
    driver = Driver(configure())
    for size in (65_537, 65_536):
        driver.write(FEATURES, {"id": 1, "features": {}}, START_MS, b"k" * size)
    assert (driver.drain().reasons, len(driver.predictions[0].key)) == (["too_large"], 65_536)


def test_an_event_that_would_pass_the_limit_on_names_adds_none():
    driver = Driver(configure()).event(1, v=[0] * 16_383).event(2, a=1, b=1).event(3, b=1).event(4, a=1).drain()
    assert driver.reasons == ["too_many_features"] * 2
    assert ([each.id for each in driver.predictions], columns_of(driver)[-1]) == ([1, 3], ("b", False))


def test_the_limit_on_classes():
    driver = Driver(configure("multiclass"))
    for label in [*range(1001), 0]:
        driver.label(label, label)
    assert [(letter.reason, letter.offset) for letter in driver.drain().dead_letters] == [("too_many_classes", 2000)]


def spoiled(rng, record):
    """Every truncation, every byte replaced by the headers that announce the most, and random changes."""
    for at in range(len(record)):
        yield record[:at]
        for header in (b"\xdd", b"\xdf", b"\xdb", b"\xc6", b"\xc9"):
            yield record[:at] + header + b"\xff\xff\xff\xf0" + record[at + 1 :]
        for _ in range(40):
            yield record[:at] + rng.randbytes(rng.randint(1, 2)) + record[at + rng.randint(0, 2) :]
    for opening in (b"\x91", b"[", b"\x81\xa1a"):
        yield record[:4] + opening * 100_000
        yield record[:-1] + opening * 100_000 + b"\x01"


@both_formats
@pytest.mark.parametrize("values", ["features", "."])
def test_spoiled_bytes_give_a_dead_letter_or_a_good_row(wire_format, values):
    lenient = {"format": wire_format, "max_bad_share": 1}
    driver = Driver(configure("multiclass", features=lenient | {"id": "@key", "values": values}, labels=lenient))
    features = {"a": 1.5, "b": ["x", -300, None], "c": {"d": True, "e": 70_000}}
    driver.write(FEATURES, {"features": features}, START_MS, b"1").label(1, "yes", weight=2.0)
    rng = random.Random(0)
    for side in SIDES:
        for number, record in enumerate(spoiled(rng, driver.topics[side][0].value)):
            driver.write(side, record, START_MS, b"k%d" % number)
    counters = driver.drain().report.join
    events, labels = map(len, driver.topics)
    assert len(driver.predictions) + counters["bad_events"] == events
    assert len(driver.dead_letters) == counters["bad_events"] + counters["bad_labels"]
    usable = ("bad_labels", "duplicate_labels", "early_labels", "matched", "corrections")
    assert sum(counters[name] for name in usable) == labels
    assert min(len(driver.predictions), counters["bad_events"], counters["bad_labels"]) > 50
    assert driver.restart().report.join == counters
    if wire_format == "msgpack" and values == "features":
        good = {each.key for each in driver.predictions}
        options = {"raw": True, "strict_map_key": False, "object_pairs_hook": list, "ext_hook": lambda *_: None}
        assert all(msgpack.unpackb(record.value, **options) for record in driver.topics[FEATURES] if record.key in good)
