"""The `prequent` program. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import os
import sys

import click

from schemas.errors import PrequentError
from worker.cli.backtest import backtest
from worker.cli.check import check
from worker.cli.demo import demo
from worker.cli.feed import feed
from worker.cli.model import model
from worker.cli.monitor import monitor
from worker.cli.run import run
from worker.terminal import printable


@click.group(
    commands=[demo, check, run, monitor, feed, backtest, model],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="prequent")
def prequent() -> None:
    """Predict each Kafka event, wait for its label, score the prediction, and only then learn."""


def main() -> None:
    # Imports and batches allocate many objects with no cycles, and collecting after every 700 would walk them often.
    gc.set_threshold(500_000, 10, 10)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin.
    try:
        prequent(prog_name="prequent")
    except PrequentError as error:
        sys.exit("\n".join(map(printable, f"prequent: {error}".split("\n"))))
