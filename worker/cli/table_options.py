"""The options that say how to read a file and play it, which `backtest`, `feed` and `demo` share."""

from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from schemas.errors import PrequentError

if TYPE_CHECKING:
    from worker.replay.timeline import Source, Timeline

_Command = TypeVar("_Command", bound=Callable[..., None])

_TABLE_OPTIONS = [
    click.option("--label", default="label", metavar="COLUMN", show_default=True, help="The label's column."),
    click.option("--id", metavar="COLUMN", help="The id's column.  [default: id, or else the row number]"),
    click.option("--ignore", multiple=True, metavar="COLUMN", help="Leave a column out. May be repeated."),
    click.option("--delay", metavar="ROWS|DURATION", help="How long after its row each label arrives."),
    click.option("--time", metavar="COLUMN", help="When each row happened. Rows are played in that order."),
    click.option("--label-time", metavar="COLUMN", help="When each label arrived. Needs --time."),
    click.option("--shuffle", type=click.IntRange(min=0), metavar="SEED", help="Play the rows in a random order."),
    click.option("--separator", metavar="CHARACTER", help="A CSV file's separator."),
    click.option("--decimal", type=click.Choice([".", ","]), help="A CSV file's decimal mark."),
    click.option("--date-format", metavar="PATTERN", help="The times' spelling: %d/%m/%Y, say, or spreadsheet."),
    click.option(
        "--quoted", type=click.Choice(["numbers", "text"]), help='What "1.5" is in a JSON Lines or Parquet file.'
    ),
]
_TASK_OPTIONS = [
    click.option(
        "--task", type=click.Choice(["binary", "multiclass", "regression"]), help="[default: as the labels show]"
    ),
    click.option("--positive", metavar="LABEL", help="The positive class of a binary task."),
]


def table_options(command: _Command) -> _Command:
    return reduce(lambda inner, option: option(inner), reversed(_TABLE_OPTIONS), command)


def task_options(command: _Command) -> _Command:
    return reduce(lambda inner, option: option(inner), reversed(_TASK_OPTIONS), command)


def open_table(path: Path, delay: str | None, shuffle: int | None, **layout: Any) -> tuple["Source", "Timeline"]:
    from worker.replay.timeline import Timeline, resuming
    from worker.tables import Layout, read_blocks

    if layout["label_time"] and not layout["time"]:
        raise PrequentError("--label-time needs --time, to tell where each label falls among the rows.")
    source = resuming(partial(read_blocks, path, Layout(**layout)))
    return source, Timeline(source, bool(layout["time"]), delay, shuffle)
