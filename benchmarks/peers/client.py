"""The ceiling: consume two records and produce one, with no decoding, model or transaction."""

import msgpack

from benchmarks.peers.deployment import EVENTS, LABELS, PREDICTIONS, announce
from benchmarks.peers.loop import BATCH, WAIT_S, consumer, producer


def main() -> None:
    prediction = msgpack.packb({"id": "event-1", "prediction": None, "score": 0.5})
    announce()
    inputs, output = consumer(EVENTS, LABELS), producer()
    while True:
        for message in inputs.consume(BATCH, WAIT_S):
            if message.topic() == EVENTS and not message.error():
                output.produce(PREDICTIONS, prediction, message.key())
        output.poll(0)


if __name__ == "__main__":
    main()
