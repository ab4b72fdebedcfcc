import os
import re
import subprocess
import sys
from itertools import product

from tests.broker.deployment import Process, an_hour_ago
from tests.broker.endpoints import Endpoints
from tests.program import ROOT

DEPLOY = ROOT / "deploy"
FEEDER = [sys.executable, "-m", "worker.demo"]


def selectors(text):
    """Each series that a query asks for, once for every alternative of its matchers."""
    for name, matchers in re.findall(r"(prequent_\w+)(?:\{(.*?)\})?", text):
        wanted = {key: values.split("|") for key, values in re.findall(r'(\w+)=~?"(.*?)"', matchers) if key != "group"}
        yield from ((name, set(zip(wanted, values, strict=True))) for values in product(*wanted.values()))


def test_workers_on_the_generated_stream_serve_every_series_that_alerts_and_scaling_ask_for(deploy):
    payments, amounts = deploy(partitions=0), deploy(task="regression")
    subprocess.run([*FEEDER, payments.path, "--create", "2"], check=True)
    assert payments.topics()[payments.labels_topic] == 2
    amounts.send_rows([{"x": i, "label": 2.5 * i} for i in range(50)], an_hour_ago(), 1)
    workers = [Endpoints(job.start(env=os.environ | {"PREQUENT_LISTEN": "0"})) for job in (payments, amounts)]
    payments.workers.append(feeder := Process([*FEEDER, payments.path], payments.directory / "feeder.log"))
    for job, worker in zip((payments, amounts), workers, strict=True):
        job.wait(lambda worker=worker: any(worker.by_partition("prequent_rolling_rows").values()))
    feeder.stop()
    assert workers[0].by_partition("prequent_dead_letters_total") == {}

    files = ("prometheus/alerts.yaml", "kubernetes/autoscaling/scaled-object.yaml")
    asked = [each for file in files for each in selectors((DEPLOY / file).read_text())]
    served = [(each.name, set(each.labels.items())) for worker in workers for each in worker.samples()]
    assert len(asked) > 20
    assert [each for each in asked if not any(name == each[0] and labels >= each[1] for name, labels in served)] == []
