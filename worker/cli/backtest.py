import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from schemas.errors import PrequentError
from worker.cli.table_options import open_table, table_options, task_options

if TYPE_CHECKING:
    from schemas.config import Config
    from worker.replay.backtest import Backtest, Pass
    from worker.replay.curves import Curves


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@table_options
@task_options
@click.option("--learner", metavar="NAME", help="The learner, such as linear or orf.  [default: auto]")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting. May be repeated.")
@click.option("--config", "config_path", type=click.Path(path_type=Path), help="Take settings from this file.")
@click.option("--model", metavar="NAME", help="Run only this model of the configuration.")
@click.option("--test", "test_file", type=click.Path(path_type=Path), help="Score the final models on this file.")
@click.option("--partitions", type=click.IntRange(1, 1024), default=1, metavar="N", help="Split the rows N ways.")
@click.option("--predictions", "out", type=click.Path(path_type=Path), metavar="OUT.csv", help="Write a line per row.")
@click.option("--report", type=click.Path(path_type=Path), metavar="OUT.html", help="Write a page of learning curves.")
@click.option("--save", type=click.Path(path_type=Path), metavar="OUT", help="Write the final model to a file.")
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
    report: Path | None,
    save: Path | None,
    as_json: bool,
    **table: Any,
) -> None:
    """Run the engine on a CSV, JSON Lines or Parquet file, with no Kafka."""
    import msgspec

    from worker.cli import model_options, process
    from worker.replay.backtest import Backtest
    from worker.replay.curves import Curves
    from worker.state.model_file import writing_model_file

    process.start(heap_array_bytes=16 << 20)
    settings = model_options.read_offline(config_path)
    model_options.choose_models(settings, model, learner, assignments)
    source, timeline = open_table(file, **table)
    config = model_options.configure(settings, source, task, positive)
    engine, tested = Backtest(config, timeline, partitions), None
    curves = engine.curves = Curves() if report else None
    origins = [Path(each["from"]).expanduser() for each in config.models.values() if "from" in each]
    read = [file, test_file, config_path, *origins]
    with (
        writing_model_file(save) if save else nullcontext() as write_model,
        _draft("--predictions", out, [*read, save]) as predictions,
        _draft("--report", report, [*read, save, out]) as page,
    ):
        online = _play(engine, None if test_file else predictions)
        if write_model:
            write_model(engine.export(click.format_filename(file.name)))
        if test_file:
            engine.test_on(open_table(test_file, **table | {"delay": None, "shuffle": None})[1])
            tested = _play(engine, predictions)
        if page and curves:
            page.write(_page(file, config, online, tested, curves))
    if as_json:
        click.echo(msgspec.json.encode(online._asdict() | ({"test": tested._asdict()} if tested else {})))
    else:
        _show(config, online, tested)


def _play(engine: "Backtest", out: TextIO | None) -> "Pass":
    from worker.cli import display
    from worker.replay.backtest import Pass
    from worker.replay.predictions_file import PredictionsFile

    predictions = PredictionsFile(out) if out else None
    started, rows, errors = time.monotonic(), 0, display.console(stderr=True)
    with errors.status("reading") as status:
        for block in engine.run():
            rows += len(block.rows.ids)
            status.update(f"{rows:,} rows")
            if predictions:
                predictions.write(block)
        reports = engine.finish()
    for letter in engine.first_dead_letters.values():
        errors.print(f"prequent: row {letter.offset + 1} of the stream is the first set aside because {letter.detail}")
    for report in reports:
        for name in report.features.never_seen:
            errors.print(f'prequent: models.{report.model} names the feature "{name}", which no row has')
    return Pass(rows, time.monotonic() - started, reports, engine.model_seconds)


def _show(config: "Config", online: "Pass", tested: "Pass | None") -> None:
    from worker.cli import display

    screen, report, alone = display.console(), online.models[0], len(online.models) == 1
    screen.print(f"{online.rows:,} rows in {online.seconds:.1f} s; the task is {display.task_name(config)}")
    screen.print(f"{report.total.count:,} scored, {report.labelled - report.total.count:,} predicted before any label")
    if counters := [f"{name.replace('_', ' ')} {count:,}" for name, count in report.join.items() if count]:
        screen.print(", ".join(counters))
    if alone:
        screen.print(display.scores_table(online.models, "total"))
    if tested:
        screen.print(f"{tested.rows:,} test rows, predicted without learning")
    if not alone:
        screen.print(display.table(display.comparison(online, tested)))
    elif tested:
        screen.print(display.scores_table(tested.models, "total"))


def _page(file: Path, config: "Config", online: "Pass", tested: "Pass | None", curves: "Curves") -> str:
    from worker.cli import display
    from worker.replay.report import render

    details = {"Online: each row predicted, then learned": display.scores(online.models, "total")}
    if tested:
        details[f"Test: {tested.rows:,} rows, predicted without learning"] = display.scores(tested.models, "total")
    return render(file.name, display.task_name(config), online, curves, display.comparison(online, tested), details)


def _is_same(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()


@contextmanager
def _draft(option: str, path: Path | None, in_use: list[Path | None]) -> Iterator[TextIO | None]:
    """An output file, written aside so that a run that fails leaves an earlier result as it was."""
    if path is None:
        yield None
        return
    if any(other and _is_same(path, other) for other in in_use):
        raise PrequentError(f"{option} would overwrite {path}, which this run uses. Choose another file.")
    try:
        with tempfile.TemporaryFile("w+", newline="", encoding="utf-8", errors="replace") as draft:
            path.open("a").close()
            yield draft
            draft.seek(0)
            with path.open("w", newline="", encoding="utf-8") as file:
                shutil.copyfileobj(draft, file)
    except OSError as error:
        raise PrequentError(f"Cannot write {path}: {error.strerror}.") from error
