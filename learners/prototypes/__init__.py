"""Learners that keep prototypes."""

from learners.contract import Learner

LEARNERS: dict[str, type[Learner]] = {}
