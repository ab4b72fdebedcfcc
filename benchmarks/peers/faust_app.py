"""Faust with River: at least once, on uvloop, with waiting rows in a table in memory that has a changelog."""

import asyncio
from collections import defaultdict
from typing import Any

import faust
import msgpack
import uvloop

from benchmarks.peers import deployment
from benchmarks.peers.join import on_event, on_label
from benchmarks.peers.river_models import Logistic


def main() -> None:
    asyncio.set_event_loop(loop := uvloop.new_event_loop())
    library: Any = faust
    app = library.App(
        deployment.GROUP,
        broker=f"kafka://{deployment.SERVERS}",
        loop=loop,
        datadir=deployment.DIRECTORY,
        store="memory://",
        web_enabled=False,
        topic_disable_leader=True,
        topic_partitions=deployment.PARTITIONS,
        key_serializer="raw",
        value_serializer="raw",
        broker_commit_interval=1,
        broker_check_crcs=False,
        # Faust takes turns among the partitions of one fetch, so a large one keeps events and labels level.
        consumer_max_fetch_size=4 << 20,
        stream_recovery_delay=0,
        producer_compression_type="lz4",
        producer_linger=0.005 if deployment.LIVE else 0.1,
        producer_max_batch_size=1 << 18,
    )
    inputs, output = app.topic(deployment.EVENTS, deployment.LABELS), app.topic(deployment.PREDICTIONS)
    waiting, early = (app.Table(name) for name in ("waiting", "early"))
    models: dict[int, Logistic] = defaultdict(Logistic)

    async def learn(stream: Any) -> None:
        async for event in stream.events():
            record, model = msgpack.unpackb(event.value), models[event.message.partition]
            if "features" in record:
                await output.send(key=event.key, value=msgpack.packb(on_event(record, model, waiting, early)))
            else:
                on_label(record, model, waiting, early)

    app.agent(inputs)(learn)
    deployment.announce()
    library.Worker(app, loop=loop, loglevel="warning", quiet=True, redirect_stdouts=False).execute_from_commandline()


if __name__ == "__main__":
    main()
