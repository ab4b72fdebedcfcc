"""Rule 8 on a real broker. PREQUENT_CHAOS_FAULTS sets how many faults there are, and PREQUENT_CHAOS_SEED which."""

import os
import signal
from collections import Counter

import pytest

from tests.broker.deployment import an_hour_ago, now_ms
from tests.chaos.faults import Faults
from tests.chaos.group import PARTITIONS, TIMEOUT_MS
from tests.chaos.launcher import Order, without_fencing, without_restore_bound
from tests.chaos.results import assert_same, by_the_rules, published
from tests.chaos.streams import EVENT_EVERY_MS, Producers, closed, messy_stream, tidy_stream
from worker.engine.merge import FEATURES, LABELS

FAULTS = int(os.environ.get("PREQUENT_CHAOS_FAULTS", 14))
SEED = int(os.environ.get("PREQUENT_CHAOS_SEED", 0))
LIVE_FAULTS = FAULTS * 3 // 10


def preload(group, events):
    """Return the producers."""
    producers = Producers(group, an_hour_ago() - events * EVENT_EVERY_MS)
    producers.send(closed(messy_stream(events, SEED)))
    producers.stop()
    return producers


def total(results, counter):
    return sum(result.counters[counter] for result in results)


def assert_every_event_is_predicted(results, producers):
    events = {item.id for item in producers.sent if item.side == FEATURES and len(item.value) > 1}
    assert sorted(each.id for result in results for each in result.predictions) == sorted(events)


def tell(group, faults):
    """Shown by `make chaos`, and on a failure."""
    print(f"\n{len(faults.done)} faults, seed {SEED}")
    for kind, count in sorted(Counter(kind for kind, _ in faults.done).items()):
        details = Counter(detail for each, detail in faults.done if each == kind and detail)
        print(f"{count:5} {kind}", *(f"[{detail}: {times}]" for detail, times in sorted(details.items())))
    print("disks:", dict(Counter(faults.disks)))
    events = ("partition ready", "partitions lost", "transaction failed", "local disk is damaged, and is rebuilt")
    print("workers logged:", {event: sum(len(each.events(event)) for each in group.started) for event in events})


def test_preloaded_topics_give_an_undisturbed_runs_results(new_group, broker, proxy):
    calm, count = new_group(storage={"memory_megabytes": 128}), FAULTS - LIVE_FAULTS
    producers = preload(calm, events=3000 + 200 * count)
    calm.start()
    calm.finish(len(producers.sent))
    expected = published(calm)
    assert all(total(expected, counter) for counter in ("defaulted", "corrections", "unmatched_labels"))

    group = new_group(features=calm.settings["features"], labels=calm.settings["labels"])
    faults = Faults(group, broker, proxy, SEED)
    try:
        faults.run(count)
        assert group.wait(group.progress) < len(producers.sent) * 0.95, "the work ran out before the faults did"
        group.finish(len(producers.sent))
    finally:
        tell(group, faults)
    assert faults.disks, "no rows were spilled"
    assert_every_event_is_predicted(results := published(group), producers)
    assert_same(results, expected)


def test_live_producers_give_the_references_results(new_group, broker, proxy):
    group, items = new_group(), messy_stream(6000 + 600 * LIVE_FAULTS, SEED)
    group.throttled.value = False
    producers, faults = Producers(group, now_ms()), Faults(group, broker, proxy, SEED + 1)
    producers.play(items)
    try:
        faults.run(LIVE_FAULTS)
        assert producers.playing, "the work ran out before the faults did"
        group.wait_for_progress()
    finally:
        producers.stop()
        tell(group, faults)
    group.finish(len(producers.sent))
    assert_every_event_is_predicted(results := published(group), producers)
    assert_same(results, by_the_rules(group, producers.records))
    assert total(results, "matched")


def test_a_stopped_label_producer_teaches_no_negatives(new_group, broker, proxy):
    """Every event has a label, so any default label would be wrong. Those held up are sent after three time-outs."""
    stop_ms, resume_ms = 2 * TIMEOUT_MS, 5 * TIMEOUT_MS
    stream = list(tidy_stream(resume_ms // EVENT_EVERY_MS, SEED))
    held_up = {item for item in stream if item.side == LABELS and item.at_ms > stop_ms}
    group = new_group()
    group.throttled.value = False
    producers = Producers(group, now_ms() - stop_ms)
    producers.send(item for item in stream if item.at_ms <= stop_ms)
    producers.play([item for item in stream if item.at_ms > stop_ms and item not in held_up])
    faults = Faults(group, broker, proxy, SEED)
    faults.start()
    faults.kill_in_restore()
    group.wait(lambda: not producers.playing)
    producers.send(closed([item._replace(at_ms=resume_ms) for item in sorted(held_up)]))
    producers.stop()
    group.finish(len(producers.sent))

    assert_same(results := published(group), by_the_rules(group, producers.records))
    assert total(results, "defaulted") == 0
    assert total(results, "silenced") >= 2 * TIMEOUT_MS // EVENT_EVERY_MS - PARTITIONS


def survive_a_zombie(new_group, flaw):
    """A former owner opens a transaction, its successor commits past it, and a third worker takes over."""
    group = new_group(flaw=flaw, kafka={"transaction.timeout.ms": 120_000})
    producers = preload(group, events=2000)
    zombie = group.start(order=Order("computed", signal.SIGSTOP, passes=1))
    group.reached(zombie)
    successor = group.start()
    group.wait(lambda: len(successor.events("partition ready")) == PARTITIONS)
    zombie.pipe.send(Order("written", signal.SIGSTOP))
    zombie.send_signal(signal.SIGCONT)
    group.reached(zombie)
    group.wait_for_progress(50)
    group.dismiss(successor)
    group.reached(group.start(order=Order("nothing more to read", 0, passes=PARTITIONS - 1)))
    zombie.send_signal(signal.SIGCONT)
    group.finish(len(producers.sent))
    assert_same(published(group), by_the_rules(group, producers.records))


def test_a_zombie_does_no_harm(new_group):
    survive_a_zombie(new_group, flaw=None)


@pytest.mark.parametrize(
    ("flaw", "symptom"),
    [(without_fencing, "published twice|group is at commit"), (without_restore_bound, "group is at commit")],
)
def test_a_flawed_build_is_caught(new_group, flaw, symptom):
    with pytest.raises(AssertionError, match=symptom):
        survive_a_zombie(new_group, flaw)
