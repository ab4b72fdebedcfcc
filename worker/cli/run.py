from contextlib import nullcontext
from pathlib import Path

import click


@click.command()
@click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
@click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"]),
    default="info",
    envvar="PREQUENT_LOG_LEVEL",
    show_envvar=True,
)
@click.option(
    "--listen",
    "address",
    metavar="[HOST:]PORT",
    envvar="PREQUENT_LISTEN",
    show_envvar=True,
    help="Serve /metrics, /livez and /readyz, with no login, on loopback unless HOST is given.",
)
@click.option(
    "--stuck-after",
    type=click.IntRange(min=1),
    default=300,
    metavar="SECONDS",
    envvar="PREQUENT_STUCK_AFTER",
    show_default=True,
    show_envvar=True,
    help="/livez fails once the worker has stood still this long while Kafka answers.",
)
def run(config_path: Path, log_level: str, address: str | None, stuck_after: int) -> None:
    """Run one member of the consumer group."""
    from schemas.config import load_config
    from worker.cli import process
    from worker.health.listener import listen
    from worker.health.status import Status, View
    from worker.kafka.clients import Clients
    from worker.kafka.runtime import work
    from worker.kafka.topics import prepare_topics
    from worker.rehearsal import check_settings, rehearse

    process.exit_on_sigterm()
    config, status = load_config(config_path), Status(stuck_after)
    process.start(log_level)
    if address:
        listen(address, config.name, status)
    check_settings(config)
    clients = Clients(config)
    prepare_topics(config, clients)
    status.show(View("compiling"))
    rehearse(config)
    with status.following_kafka(clients.kafka_answers) if address else nullcontext():
        work(config, clients, process.stop_on_signals(), status)
