"""Ensembles of decision trees."""

from learners.contract import Learner

LEARNERS: dict[str, type[Learner]] = {}
