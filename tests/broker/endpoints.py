"""A worker's HTTP endpoints, as a probe and a scraper see them."""

import json
from contextlib import closing
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from tests.program import PATIENCE_S, wait_until


class Endpoints:
    def __init__(self, worker):
        self.worker = worker
        (listening,) = wait_until(lambda: worker.events("listening"), lambda: worker.log)
        self.host, self.port = listening["host"], listening["port"]

    def get(self, path):
        with closing(HTTPConnection(self.host, self.port, timeout=PATIENCE_S)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def verdict(self, path):
        status, body = self.get(path)
        return json.loads(body)["state"], status

    def probes_in(self, state):
        """Wait for a state, and return the statuses of liveness and readiness in it."""

        def both():
            (first, live), (second, ready) = self.verdict("/livez"), self.verdict("/readyz")
            return first == second == state and (live, ready)

        return wait_until(both, lambda: f"{self.get('/livez')}\n{self.worker.log}")

    def samples(self):
        return [each for family in text_string_to_metric_families(self.get("/metrics")[1]) for each in family.samples]

    def by_partition(self, name, **labels):
        found = (each for each in self.samples() if each.name == name and labels.items() <= each.labels.items())
        return {int(each.labels["partition"]): each.value for each in found}
