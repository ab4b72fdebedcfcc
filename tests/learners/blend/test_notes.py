"""Notes travel with their rows through the engine, which the blend's weights depend on."""

import random

from tests.learners.streams import fingerprint
from tests.worker.engine.driver import Driver, configure
from tests.worker.engine.reference import Reference


def test_notes_outlive_restarts_snapshots_and_new_classes():
    join = {"timeout": "1s", "grace": "3s", "default_label": "usual"}
    config, rng = configure("multiclass", join=join, models={"main": {"learner": "auto"}}), random.Random(0)
    driver = Driver(config)
    for number in range(150):
        driver.event(number, 100 * number, x=rng.random(), shop=rng.choice("abc"))
        labelled = number - rng.choice([5, 20])
        if labelled >= 0:
            driver.label(labelled, rng.choice(["usual", "odd", "new"][: 2 + (number > 70)]), 100 * number + 50)
        if number % 25 == 24:
            driver.drain(7)
            (driver.snapshot() if number % 2 else driver).restart()
    reference = Reference(config).play(*driver.topics)
    model = driver.partition.panel.members[0].model
    assert driver.counters["corrections"] > 10
    assert model.state.weighing.judged[0] > 100
    assert driver.predictions == reference.predictions
    assert fingerprint(model.save()) == fingerprint(reference.models["main"].save())
