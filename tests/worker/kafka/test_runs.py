from confluent_kafka import KafkaError, Message
from hypothesis import given
from hypothesis import strategies as st

from worker.kafka.runs import is_end, runs_of

PLACES = [("events", 0), ("events", 1), ("labels", 0)]
END, FAILURE = KafkaError(KafkaError._PARTITION_EOF), KafkaError(KafkaError._TRANSPORT)


def place_of(message):
    return message.topic(), message.partition()


@given(st.lists(st.tuples(st.sampled_from(PLACES), st.sampled_from([None, None, END, FAILURE]))))
def test_runs_are_fewest_and_lack_nothing_but_ends_that_a_later_one_outdates(arrived):
    messages = [
        Message(topic=topic, partition=partition, offset=offset, error=error)
        for offset, ((topic, partition), error) in enumerate(arrived)
    ]
    runs = list(runs_of(messages))
    for place in PLACES:
        own, own_runs = [each for each in messages if place_of(each) == place], []
        ends = [each.offset() for each in own if is_end(each.error())]
        for each in own:
            if each.offset() in ends[:-1]:
                continue
            if own_runs and each.error() is None and messages[own_runs[-1][-1]].error() is None:
                own_runs[-1].append(each.offset())
            else:
                own_runs.append([each.offset()])
        assert [[each.offset() for each in run] for run in runs if place_of(run[0]) == place] == own_runs
