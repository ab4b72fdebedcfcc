"""A blend of learners, and the members that exist for it."""

from learners.contract import Learner

LEARNERS: dict[str, type[Learner]] = {}
