import time
from pathlib import Path
from typing import Any

import click

from schemas.errors import PrequentError
from worker.cli.table_options import open_table, table_options


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
@table_options
@click.option("--rate", type=click.FloatRange(min=0.001), help="Events a second.  [default: as fast as possible]")
@click.option(
    "--partitions", type=click.IntRange(min=1), metavar="N", help="Create missing input topics with N partitions."
)
def feed(file: Path, config_path: Path, rate: float | None, partitions: int | None, **table: Any) -> None:
    """Replay a file into the two input topics."""
    from schemas.config import load_config
    from worker.cli import display, process
    from worker.kafka.clients import Clients
    from worker.kafka.topics import create_topics, input_partitions, partition_counts
    from worker.replay import feed as feeding

    config = load_config(config_path)
    process.start()
    _, timeline = open_table(file, **table)
    span_ms, clients = timeline.end_ms(), Clients(config)
    if span_ms >= time.time() * 1000:
        raise PrequentError(
            "The rows and their labels span more time than has passed since 1970. Check --time and --delay."
        )
    counts = partition_counts(clients)
    if partitions:
        create_topics(config, clients, [topic for topic in config.input_topics if topic not in counts], partitions)
        counts = partition_counts(clients)
    partitions = input_partitions(config, counts, "Give --partitions N to create it.")
    start_ms, events, labels = time.time_ns() // 1_000_000 - span_ms, 0, 0
    with display.console(stderr=True).status("writing") as status:
        for events, labels in feeding.feed(timeline, config, clients, partitions, start_ms, rate):
            status.update(f"{events:,} events and {labels:,} labels")
    click.echo(f"{events:,} events to {config.features.topic}, {labels:,} labels to {config.labels.topic}")
