"""The learners that a configuration can name."""

from learners.contract import Learner
from learners.gaussian_nb import GaussianNaiveBayes
from learners.linear import Linear

LEARNERS: dict[str, type[Learner]] = {
    "gaussian_nb": GaussianNaiveBayes,
    "linear": Linear,
}
DEFAULT_LEARNER = "linear"
