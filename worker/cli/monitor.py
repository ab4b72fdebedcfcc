from pathlib import Path

import click

HOST, PORT = "127.0.0.1", 6066
PORTS = click.IntRange(0, 65_535)


@click.command()
@click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
@click.option("--host", default=HOST, show_default=True, help="The address to listen on. The page has no login.")
@click.option("--port", type=PORTS, default=PORT, show_default=True, help="0 takes any free one.")
def monitor(config_path: Path, host: str, port: int) -> None:
    """Serve the group's live scores as a web page and as JSON."""
    from schemas.config import load_config
    from worker.cli import process
    from worker.monitor.app import Monitor

    config = load_config(config_path)
    process.start()
    stop = process.stop_on_signals()
    with Monitor(config, host, port).serving() as running:
        click.echo(f"The monitor is at {running.url}")
        while not stop.wait(0.2):
            running.check()
