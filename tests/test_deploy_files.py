import os
import re
import shutil
import subprocess
import sys

import pytest

from schemas.config import load_config
from tests.program import ROOT
from worker.cli.process import STOP_PATIENCE_S
from worker.health.metrics import FAMILIES

DEPLOY = ROOT / "deploy"


@pytest.mark.parametrize("folder", ["compose", "kubernetes/base"])
def test_the_configurations_load(folder, monkeypatch):
    monkeypatch.setenv("KAFKA_BROKERS", "127.0.0.1:0")
    assert load_config(DEPLOY / folder / "config.toml").kafka_properties == {"bootstrap.servers": "127.0.0.1:0"}


def test_compose_publishes_on_loopback_only():
    published = re.findall(r"ports:(.*)", (DEPLOY / "compose.yaml").read_text())
    assert published and all(re.fullmatch(r' \["127\.0\.0\.1:\d+:\d+"\]', each) for each in published)


@pytest.mark.parametrize("file", ["compose.yaml", "kubernetes/base/workers.yaml"])
def test_a_worker_is_given_the_time_that_its_stop_may_take(file):
    (seconds,) = re.findall(r"(?:stop_grace_period|GracePeriodSeconds): (\d+)", (DEPLOY / file).read_text())
    assert int(seconds) > STOP_PATIENCE_S


def test_every_series_and_alert_is_documented():
    manual = (ROOT / "docs" / "operations.md").read_text()
    alerts = re.findall(r"alert: (\w+)", (DEPLOY / "prometheus" / "alerts.yaml").read_text())
    assert alerts and [name for name in (*FAMILIES, *alerts) if f"`{name}`" not in manual] == []


@pytest.mark.skipif(sys.platform != "linux", reason="the image is Linux")
@pytest.mark.parametrize("writable", [True, False])
def test_the_entry_point_hands_over_the_built_kernels_or_says_why_not(tmp_path, writable):
    for folder in ("bin", "kernels/built"):
        (tmp_path / folder).mkdir(parents=True)
    script, cache = shutil.copy(DEPLOY / "image" / "with-kernels", tmp_path / "bin"), tmp_path / "cache"
    if not writable:
        cache.touch()
    environment = {"PATH": os.environ["PATH"], "PREQUENT_CACHE_DIR": str(cache)}
    result = subprocess.run([script, "printenv", "NUMBA_CPU_NAME"], env=environment, capture_output=True, text=True)
    assert result.stdout in ("x86-64-v3\n", "generic\n")
    assert (cache / "kernels" / "built").is_dir() == writable
    assert ("every start compiles" in result.stderr) != writable
