"""Compile the kernels of the learners named as arguments, with their default settings, for each task that they take."""

import sys
from typing import get_args

from schemas.config import Config, Task
from schemas.errors import PrequentError
from worker.rehearsal import rehearse

for learner in sys.argv[1:]:
    refusals = []
    for task in get_args(Task):
        try:
            rehearse(Config(task, models={"main": {"learner": learner}}))
        except PrequentError as error:
            refusals.append(error)
    if len(refusals) == len(get_args(Task)):
        sys.exit(f"LEARNERS: {refusals[0]}")
