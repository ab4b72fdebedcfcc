"""Recursive least squares and its relatives, and factor models."""

from learners.contract import Learner
from learners.recursive.ielm import ExtremeLearningMachine
from learners.recursive.rls import Kalman, RecursiveLeastSquares
from learners.recursive.svd import IncrementalSvd

LEARNERS: dict[str, type[Learner]] = {
    "ielm": ExtremeLearningMachine,
    "kalman": Kalman,
    "rls": RecursiveLeastSquares,
    "svd": IncrementalSvd,
}
