"""The learners that a configuration can name. Each family's package lists its own."""

from learners import blend, kernels, linear, prototypes, recursive, trees
from learners.contract import Learner
from learners.gaussian_nb import GaussianNaiveBayes

LEARNERS: dict[str, type[Learner]] = {"gaussian_nb": GaussianNaiveBayes}
for family in (blend, kernels, linear, prototypes, recursive, trees):
    LEARNERS |= family.LEARNERS
DEFAULT_LEARNER = "linear"
