"""What a peer takes from the worker's configuration file, which is its last argument, and from the harness."""

import os
import sys
import tomllib
from pathlib import Path

_config = tomllib.loads(Path(sys.argv[-1]).read_text())

GROUP, SERVERS = _config["name"], _config["kafka"]["bootstrap.servers"]
EVENTS, LABELS, PREDICTIONS = _config["features"]["topic"], _config["labels"]["topic"], f"{GROUP}.predictions"
DIRECTORY, PARTITIONS = _config["storage"]["directory"], int(os.environ["BENCHMARK_PARTITIONS"])
LIVE = "BENCHMARK_LIVE" in os.environ
"""Tune for latency, and not for throughput."""

FETCH_TUNING = {"fetch.queue.backoff.ms": 10, "queued.max.messages.kbytes": 16_384, "fetch.wait.max.ms": 100}
"""The worker's own. By default librdkafka stops fetching for a second whenever its queue is full."""


def announce() -> None:
    print("joining", file=sys.stderr, flush=True)
