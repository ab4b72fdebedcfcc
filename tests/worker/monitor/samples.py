"""Reports from the real engine."""

import random
from functools import cache

from tests.worker.engine.driver import Driver, configure
from worker.engine.reports import reports_of


@cache
def report_of(task="binary", partition=0, rows=100):
    rng, driver = random.Random(partition), Driver(configure(task), number=partition)
    for name in range(rows):
        x = rng.gauss(0, 2)
        noisy = x + rng.gauss(0, 1)
        label = {"binary": noisy > 1, "multiclass": f"c{round(noisy / 3)}", "regression": noisy}[task]
        driver.event(name, name, x=x).label(name, label, name + 2)
    return reports_of(driver.drain().partition)[0]
