"""A running `prequent monitor`, as its readers see it."""

import json
import subprocess
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from tests.broker.deployment import Process
from tests.program import COMMAND


class Monitor(Process):
    def __init__(self, job, **options):
        log = job.directory / f"monitor-{len(job.workers)}.log"
        command = [*COMMAND, "monitor", job.path, "--port", "0"]
        super().__init__(command, log, stdout=subprocess.PIPE, text=True, **options)
        job.workers.append(self)
        with self.popen.stdout as output:
            self._job, self.url = job, output.readline().rpartition(" ")[2].strip()
        assert self.url, self.log

    def get(self, path, **headers):
        try:
            with build_opener(ProxyHandler({})).open(Request(self.url + path, headers=headers)) as response:
                return json.load(response) if path else response.read().decode()
        except HTTPError as error:
            return error.code

    def wait_for(self, **totals):
        def current():
            summary = self.get("summary.json")
            return not summary["problem"] and totals.items() <= (summary["total"] or {}).items() and summary

        return self._job.wait(current)
