import sys
from collections import Counter
from pathlib import Path

import click

from worker.terminal import printable

_COLOURS = {"ok": "green", "warning": "yellow", "stop": "red"}
_PASSED = "Nothing was found that would stop a worker."
_FAILED = "A worker would not run. One problem can hide another, so check again after the fix."


@click.command()
@click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
@click.option("--no-restore", is_flag=True, help="Leave out the stored state, which takes as long as a restore.")
@click.option("--json", "as_json", is_flag=True, help="Print each finding as a line of JSON.")
def check(config_path: Path, no_restore: bool, as_json: bool) -> None:
    """Say what would go wrong if a worker started, and change nothing."""
    import json

    from worker.check.checkup import check_up
    from worker.cli import process

    process.start()
    levels = Counter[str]()
    for subject, (level, text) in check_up(config_path, restore=not no_restore):
        levels[level] += 1
        if as_json:
            click.echo(json.dumps({"level": level, "subject": subject, "text": text}))
        else:
            click.echo(f"{click.style(f'{level:<8}', _COLOURS[level])}{subject:<13}{printable(text)}")
    if not as_json:
        verdict = _FAILED if levels["stop"] else _PASSED
        click.echo(f"\nProblems: {levels['stop']}. Warnings: {levels['warning']}. {verdict}")
    sys.exit(1 if levels["stop"] else 0)
