"""Recursive least squares and its relatives, and factor models."""

from learners.contract import Learner

LEARNERS: dict[str, type[Learner]] = {}
