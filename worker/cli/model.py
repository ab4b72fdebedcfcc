from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from schemas.errors import PrequentError
from worker.terminal import printable, some_of

if TYPE_CHECKING:
    from worker.model_summary import Summary

MOST_NAMES = 30


@click.group()
def model() -> None:
    """Export a model to a file, and show what a file holds."""


@model.command()
@click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--partition", type=click.IntRange(min=0), default=0, metavar="N", show_default=True, help="Whose model.")
@click.option("--model", "name", metavar="NAME", help="Which model.  [default: the one that publishes]")
def export(config_path: Path, out: Path, partition: int, name: str | None) -> None:
    """Write a partition's model, as last committed, to a file. Workers may be running."""
    from schemas.config import load_config
    from worker.cli import process
    from worker.kafka.clients import Clients
    from worker.kafka.export import export_model
    from worker.state.model_file import writing_model_file

    config = load_config(config_path)
    for user, table in config.models.items():
        if "from" in table and Path(str(table["from"])).expanduser().resolve() == out.resolve():
            raise PrequentError(f"models.{user} starts from {out}, so it is not overwritten. Choose another name.")
    process.start()
    with writing_model_file(out) as write:
        content, learned = export_model(config, Clients(config), partition, name)
        write(content)
    click.echo(printable(f"{out}: {content.source}, after {learned:,} labels"))


@model.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--top", type=click.IntRange(min=0), default=10, metavar="N", show_default=True, help="Weights to list.")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON, with every feature and class.")
def show(file: Path, top: int, as_json: bool) -> None:
    """Say what a model file has learned."""
    import msgspec

    from worker.model_summary import summarise

    summary = summarise(file, top)
    if as_json:
        click.echo(msgspec.json.encode(summary, enc_hook=str))
        return
    for heading, text in _lines(summary):
        click.echo(printable(f"{heading:<14}{text}"))


def _lines(summary: "Summary") -> list[tuple[str, str]]:
    import json

    from rich.filesize import decimal

    def pairs(table: dict[str, object]) -> str:
        return ", ".join(
            f"{key} = {json.dumps(value, default=str)}" for key, value in table.items() if value is not None
        )

    some = partial(some_of, most=MOST_NAMES)
    classes = [repr(each.label) + ("" if each.learned is None else f" ({each.learned:,})") for each in summary.classes]
    lines = [
        ("source", summary.source),
        ("task", summary.task),
        ("learner", summary.learner),
        ("settings", pairs(summary.settings)),
        ("size", "" if summary.size_bytes is None else decimal(summary.size_bytes)),
        ("learned", "" if summary.learned is None else f"{summary.learned:,} labels"),
        ("threshold", "" if summary.threshold is None else f"{summary.threshold:.4g}"),
        ("class weights", pairs({**summary.class_weights})),
        ("classes", some(classes)),
        ("numbers", some([each.name for each in summary.features if each.type == "number"])),
        ("strings", some([each.name for each in summary.features if each.type == "text"])),
    ]
    if summary.weights:
        whose = "of the blend's linear member, " if summary.learner == "auto" else ""
        unit = "standard deviation" if summary.settings.get("scale") else "unit"
        lines.append(("top weights", f"{whose}per {unit} of a number; strings are hashed, and not listed"))
    for each in summary.weights or ():
        label = "" if each.label is None else f", for {each.label!r}"
        lines.append(("", f"{each.weight:<+11.4g} {each.feature}{label}"))
    return [(heading, text) for heading, text in lines if text]
