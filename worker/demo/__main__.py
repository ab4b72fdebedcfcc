"""`python -m worker.demo CONFIG`: the demo's stream, written to a real broker as it happens."""

import sys
import time
from functools import partial
from pathlib import Path

import click

from schemas.config import load_config
from schemas.errors import PrequentError
from worker.cli import process
from worker.cli.demo import DELAY_ROWS
from worker.demo.payments import payments
from worker.kafka.clients import Clients
from worker.kafka.topics import create_topics, input_partitions, partition_counts
from worker.replay.feed import feed
from worker.replay.timeline import Timeline

RATE = 1000
"""Rows are stamped a millisecond apart, so at this rate their time is the clock's."""


@click.command()
@click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
@click.option(
    "--create", type=click.IntRange(min=1), metavar="N", help="Only create missing input topics, with N partitions."
)
def generate(config_path: Path, create: int | None) -> None:
    """Write made-up card payments and their late labels to the input topics of CONFIG, until stopped."""
    config = load_config(config_path)
    process.start()
    stop, clients = process.stop_on_signals(), Clients(config)
    counts = partition_counts(clients)
    if create:
        create_topics(config, clients, [topic for topic in config.input_topics if topic not in counts], create)
        return
    partitions = input_partitions(config, counts, "Create it with --create N.")
    timeline = Timeline(partial(payments, seed=0), False, DELAY_ROWS)
    for _ in feed(timeline, config, clients, partitions, time.time_ns() // 1_000_000, RATE):
        if stop.is_set():
            break


if __name__ == "__main__":
    try:
        generate()
    except PrequentError as error:
        sys.exit(f"prequent: {error}")
