"""What a team would otherwise run, and the ceiling: `python -m benchmarks.peers NAME CONFIG`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgpack
from confluent_kafka import Consumer, Message, Producer

from schemas.config import Config, load_config

Handler = Callable[[Message], None]
_CODECS: dict[str, Any] = {"msgpack": (msgpack.unpackb, msgpack.packb), "json": (json.loads, json.dumps)}


def river(config: Config, producer: Producer) -> Handler:
    """River's scaler and logistic regression, a model per partition, waiting rows in a dictionary. No guarantees."""
    from collections import defaultdict

    from river import linear_model, preprocessing

    models: Any = defaultdict(lambda: preprocessing.StandardScaler() | linear_model.LogisticRegression())
    waiting: dict[str, dict[str, float]] = {}
    early: dict[str, bool] = {}
    events_topic, predictions_topic = config.features.topic, config.predictions_topic
    decode, encode = _CODECS[config.features.format]

    def handle(message: Message) -> None:
        record, model = decode(message.value()), models[message.partition()]
        key = record["id"]
        if message.topic() == events_topic:
            score = model.predict_proba_one(record["features"])[True]
            prediction = encode({"id": key, "prediction": score > 0.5, "score": score})
            producer.produce(predictions_topic, prediction, message.key())
            if key in early:
                model.learn_one(record["features"], early.pop(key))
            else:
                waiting[key] = record["features"]
        elif key in waiting:
            model.learn_one(waiting.pop(key), record["label"])
        else:
            early[key] = record["label"]

    return handle


def client(config: Config, producer: Producer) -> Handler:
    """Consume two records and produce one, with no decoding and no model."""
    events_topic, predictions_topic = config.features.topic, config.predictions_topic
    prediction = msgpack.packb({"id": "event-1", "prediction": True, "score": 0.5})

    def handle(message: Message) -> None:
        if message.topic() == events_topic:
            producer.produce(predictions_topic, prediction, message.key())

    return handle


def main(name: str, path: str) -> None:
    config = load_config(Path(path))
    servers = {"bootstrap.servers": config.kafka_properties["bootstrap.servers"]}
    producer = Producer(servers | {"compression.type": "lz4", "queue.buffering.max.messages": 1_000_000})
    # The same fetch tuning as the worker has, and commits often enough to show progress.
    tuning = {"fetch.queue.backoff.ms": 10, "auto.commit.interval.ms": 100}
    consumer = Consumer(servers | tuning | {"group.id": config.name, "auto.offset.reset": "earliest"})
    handle = {"river": river, "client": client}[name](config, producer)
    print("joining", file=sys.stderr, flush=True)
    consumer.subscribe(list(config.input_topics))
    while True:
        for message in consumer.consume(1000, 0.1):
            if not message.error():
                handle(message)
        producer.poll(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
