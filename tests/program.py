"""Running `prequent` as its users do, and waiting on conditions."""

import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "worker"]
PATIENCE_S = 180


def environment(**variables):
    """For a command that runs in another folder."""
    return os.environ | {"PYTHONPATH": str(ROOT)} | variables


def prequent(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE_S, **options
    )


def succeeds(*arguments, **options):
    result = prequent(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result


def the_message(returncode, stderr):
    """The one line that a failed command leaves beside its JSON logs."""
    lines = [line for line in stderr.splitlines() if not line.startswith("{")]
    assert returncode == 1 and len(lines) == 1 and lines[0].startswith("prequent: "), stderr
    return lines[0]


def fails(*arguments, **options):
    result = prequent(*arguments, **options)
    return the_message(result.returncode, result.stderr)


def wait_until(condition, describe=lambda: ""):
    """It asks less often as time passes, since some conditions open connections to answer."""
    started = time.monotonic()
    while not (result := condition()):
        waited_s = time.monotonic() - started
        assert waited_s < PATIENCE_S, f"gave up waiting: {describe()}"
        time.sleep(max(0.02, waited_s / 50))
    return result
