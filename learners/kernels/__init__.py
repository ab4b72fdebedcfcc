"""Support vector machines and kernel least squares."""

from learners.contract import Learner

LEARNERS: dict[str, type[Learner]] = {}
