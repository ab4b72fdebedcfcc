"""Linear models trained by gradient steps."""

from learners.contract import Learner
from learners.linear.model import Linear

LEARNERS: dict[str, type[Learner]] = {"linear": Linear}
