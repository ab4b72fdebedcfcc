"""Support vector machines and kernel least squares."""

from learners.contract import Learner
from learners.kernels.isvm import IncrementalSvm
from learners.kernels.krls import KernelLeastSquares
from learners.kernels.lasvm import Lasvm

LEARNERS: dict[str, type[Learner]] = {"isvm": IncrementalSvm, "lasvm": Lasvm, "krls": KernelLeastSquares}
