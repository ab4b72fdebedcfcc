from pathlib import Path

import click


@click.command()
@click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
@click.option(
    "--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info", envvar="PREQUENT_LOG_LEVEL"
)
def run(config_path: Path, log_level: str) -> None:
    """Run one member of the consumer group."""
    from schemas.config import load_config
    from worker.cli import process
    from worker.kafka.clients import Clients
    from worker.kafka.runtime import Worker
    from worker.kafka.topics import prepare_topics
    from worker.rehearsal import check_settings, rehearse

    config = load_config(config_path)
    check_settings(config)
    process.start(log_level)
    clients = Clients(config)
    prepare_topics(config, clients)
    rehearse(config)
    Worker(config, clients).run(process.stop_on_signals())
