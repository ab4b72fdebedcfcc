"""Learners that keep prototypes."""

from learners.contract import Learner
from learners.prototypes.ilvq import IncrementalLvq

LEARNERS: dict[str, type[Learner]] = {"ilvq": IncrementalLvq}
