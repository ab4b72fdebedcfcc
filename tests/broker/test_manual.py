"""The manual's commands, run as written, apart from the broker's address and the monitor's port."""

import subprocess
import sys
import tomllib

import pytest

from tests.broker.deployment import Deployment
from tests.broker.monitor import Monitor
from tests.manual import PAGES, README, blocks, commands
from tests.program import ROOT, environment, succeeds
from tests.tables import drifting_rows, write_csv

TUTORIAL = ROOT / "docs" / "tutorial.md"
ROWS = drifting_rows(2000)


@pytest.fixture
def follow(own_kafka, tmp_path):
    """Runs commands in a folder that has the files that they name."""
    for name in ("rows", "history", "train", "test"):
        write_csv(tmp_path / f"{name}.csv", ROWS)
    renamed = [{"is_fraud" if key == "label" else key: value for key, value in row.items()} for row in ROWS]
    write_csv(tmp_path / "payments.csv", renamed)
    (tmp_path / "models.toml").write_text(blocks(ROOT / "docs" / "decisions.md", "toml")[0])
    shell, jobs = {"cwd": tmp_path, "env": environment()}, []

    def run(configuration, lines):
        jobs.append(job := Deployment(own_kafka.address, tomllib.loads(configuration)["name"], tmp_path, 0, {}))
        job.path.write_text(configuration.replace("127.0.0.1:9092", own_kafka.address))
        for arguments in lines:
            if arguments == ["run", job.path.name]:
                job.start(**shell)
                job.wait_for(labelled=len(ROWS))
            elif arguments == ["monitor", job.path.name]:
                Monitor(job, **shell).wait_for(labelled=len(ROWS))
            else:
                succeeds(*arguments, **shell)
        assert len(job.predictions()) == len(ROWS)

    yield run
    for job in jobs:
        job.close()


def test_the_tutorial(follow, tmp_path):
    follow(blocks(TUTORIAL, "toml")[0], commands(TUTORIAL))
    assert (tmp_path / "payments.html").exists() and (tmp_path / "simple.model").exists()


def test_the_other_pages(follow, tmp_path):
    lines = [each for page in PAGES if page != TUTORIAL for each in commands(page) if "cards.toml" not in each]
    first = ["feed", "rows.csv", "fraud.toml", "--partitions", 2]
    follow(blocks(README, "toml")[0], [first, *lines])
    (script,) = blocks(ROOT / "docs" / "models.md", "python")
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment(), text=True)
    assert 0 < float(printed.split()[1]) < 1
