import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from schemas.errors import PrequentError
from worker.cli.table_options import open_table, table_options, task_options

if TYPE_CHECKING:
    from schemas.config import Config
    from schemas.outputs import Report
    from worker.replay.backtest import Backtest
    from worker.replay.predictions_file import PredictionsFile


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@table_options
@task_options
@click.option("--learner", metavar="NAME", help="The learner, such as linear or gaussian_nb.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting. May be repeated.")
@click.option("--config", "config_path", type=click.Path(path_type=Path), help="Take settings from this file.")
@click.option("--model", metavar="NAME", help="Run only this model of the configuration.")
@click.option("--test", "test_file", type=click.Path(path_type=Path), help="Score the final models on this file.")
@click.option("--partitions", type=click.IntRange(1, 1024), default=1, metavar="N", help="Split the rows N ways.")
@click.option("--predictions", "out", type=click.Path(path_type=Path), metavar="OUT.csv", help="Write a line per row.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def backtest(
    file: Path,
    task: str | None,
    positive: str | None,
    learner: str | None,
    assignments: tuple[str, ...],
    config_path: Path | None,
    model: str | None,
    test_file: Path | None,
    partitions: int,
    out: Path | None,
    as_json: bool,
    **table: Any,
) -> None:
    """Run the engine on a CSV, JSON Lines or Parquet file, with no Kafka."""
    import msgspec

    from worker.cli import model_options, process
    from worker.replay.backtest import Backtest

    process.start()
    settings = model_options.read_offline(config_path)
    model_options.choose_models(settings, model, learner, assignments)
    source, timeline = open_table(file, **table)
    config = model_options.configure(settings, source, task, positive)
    engine, tested = Backtest(config, timeline, partitions), None
    with _predictions_file(out, [file, test_file or file]) as predictions:
        online = _play(engine, None if test_file else predictions)
        if test_file:
            engine.test_on(open_table(test_file, **table | {"delay": None, "shuffle": None})[1])
            tested = _play(engine, predictions)
    if as_json:
        click.echo(msgspec.json.encode(online._asdict() | ({"test": tested._asdict()} if tested else {})))
    else:
        _show(config, online, tested)


class _Pass(NamedTuple):
    rows: int
    seconds: float
    models: list["Report"]


def _play(engine: "Backtest", predictions: "PredictionsFile | None") -> _Pass:
    from worker.cli import display

    started, rows, errors = time.monotonic(), 0, display.console(stderr=True)
    with errors.status("reading") as status:
        for block in engine.run():
            rows += len(block.predictions)
            status.update(f"{rows:,} rows")
            if predictions:
                predictions.write(block)
        reports = engine.finish()
    for letter in engine.first_dead_letters.values():
        errors.print(f"prequent: row {letter.offset + 1} of the stream is the first set aside because {letter.detail}")
    for report in reports:
        for name in report.features.never_seen:
            errors.print(f'prequent: models.{report.model} names the feature "{name}", which no row has')
    return _Pass(rows, time.monotonic() - started, reports)


def _show(config: "Config", online: _Pass, tested: _Pass | None) -> None:
    from worker.cli import display

    screen, report, positive = display.console(), online.models[0], config.labels.positive
    task = config.task if positive is None else f"binary, with {positive!r} as the positive class"
    screen.print(f"{online.rows:,} rows in {online.seconds:.1f} s; the task is {task}")
    screen.print(f"{report.total.count:,} scored, {report.labelled - report.total.count:,} predicted before any label")
    if counters := [f"{name.replace('_', ' ')} {count:,}" for name, count in report.join.items() if count]:
        screen.print(", ".join(counters))
    screen.print(display.scores_table(online.models, "total"))
    if tested:
        screen.print(f"{tested.rows:,} test rows, predicted without learning")
        screen.print(display.scores_table(tested.models, "total"))


@contextmanager
def _predictions_file(path: Path | None, sources: list[Path]) -> Iterator["PredictionsFile | None"]:
    from worker.replay.predictions_file import PredictionsFile

    if path is None:
        yield None
        return
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise PrequentError(f"--predictions would overwrite {path}, which is being read. Choose another file.")
    try:
        # Written aside, so that a run that fails leaves an earlier result as it was.
        with tempfile.TemporaryFile("w+", newline="", encoding="utf-8") as draft:
            path.open("a").close()
            yield PredictionsFile(draft)
            draft.seek(0)
            with path.open("w", newline="", encoding="utf-8") as file:
                shutil.copyfileobj(draft, file)
    except OSError as error:
        raise PrequentError(f"Cannot write {path}: {error.strerror}.") from error
