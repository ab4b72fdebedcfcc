import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from worker.cli.monitor import HOST, PORTS
from worker.cli.table_options import open_table, table_options, task_options

if TYPE_CHECKING:
    from rich.console import Console

    from schemas.outputs import Report

DELAY_ROWS = "2000"
UNATTENDED_S = 20


@click.command()
@click.option("--duration", metavar="SECONDS", help=f"[default: until Ctrl-C; off a terminal, {UNATTENDED_S}]")
@click.option("--data", type=click.Path(path_type=Path), metavar="FILE", help="Play this file, not generated payments.")
@click.option("--rate", type=click.FloatRange(1, 20_000), default=2000, show_default=True, help="Events a second.")
@click.option("--port", type=PORTS, default=0, help="Of the live page.  [default: any free one]")
@table_options
@task_options
def demo(
    duration: str | None,
    data: Path | None,
    rate: float,
    port: int,
    task: str | None,
    positive: str | None,
    **table: Any,
) -> None:
    """Watch the worker learn from a stream with late labels, on an embedded broker."""
    from schemas.durations import duration_ms
    from worker.cli import display, model_options, process
    from worker.demo.payments import DRIFT_EVERY_ROWS, FRAUD_SHARE, payments
    from worker.demo.stage import embedded_broker, perform
    from worker.monitor.app import Monitor
    from worker.rehearsal import rehearse
    from worker.replay.timeline import Source, Timeline

    screen = display.console()
    seconds = None if screen.is_terminal else float(UNATTENDED_S)
    if duration:
        seconds = duration_ms(f"{duration}s" if duration[-1].isdigit() else duration, "--duration") / 1000
    if not table["label_time"]:
        table["delay"] = table["delay"] or DELAY_ROWS
    source: Source = partial(payments, seed=0)
    if data:
        source, timeline = open_table(data, **table)
        screen.print(f"Playing {data}.")
    else:
        timeline = Timeline(source, False, table["delay"])
        screen.print(
            f"Generated card payments: {FRAUD_SHARE:.0%} are fraud, and it changes every {DRIFT_EVERY_ROWS:,}."
        )
    settings = {
        "name": "demo",
        "features": {"topic": "events"},
        "labels": {"topic": "labels"},
        "join": {"timeout": f"{timeline.longest_wait_ms + 300_000}ms"},
        "metrics": {"window": 2500, "interval": "500ms"},
    }
    config = model_options.configure(settings, source, task, positive)
    delay = f"as {table['label_time']} says" if table["label_time"] else f"after a delay of {table['delay']}"
    screen.print(f"{rate:,.0f} events a second; each label comes {delay}{' events' * delay[-1].isdigit()}.")
    screen.print("Starting the worker on an embedded broker. Its first start compiles, for a minute or so.")
    process.start("warning")
    rehearse(config)
    stop = process.stop_on_signals()
    with embedded_broker(config) as config, Monitor(config, HOST, port).serving() as monitor:
        screen.print(f"The monitor is at {monitor.url}")
        _watch(screen, perform(config, monitor, timeline, rate, seconds, stop))


def _watch(screen: "Console", reports: Iterator["Report"]) -> None:
    from rich.console import Group
    from rich.live import Live

    from worker.cli import display

    report, printed_at = None, time.monotonic()
    with Live(console=screen, transient=True) as live:
        for report in reports:
            live.update(
                Group(display.scores_table([report], "rolling"), display.counts_line(report), "Ctrl-C ends it.")
            )
            if not screen.is_terminal and time.monotonic() - printed_at >= 2:
                screen.print(f"{display.counts_line(report)}: {display.headline(report)}")
                printed_at = time.monotonic()
    if report:
        screen.print(display.scores_table([report], "total"))
        screen.print(f"{display.counts_line(report)}: {display.headline(report)}")
