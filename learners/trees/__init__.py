"""Ensembles of decision trees."""

from learners.contract import Learner
from learners.trees.learnpp import LearnPlusPlus
from learners.trees.orf import OnlineRandomForest

LEARNERS: dict[str, type[Learner]] = {"learnpp": LearnPlusPlus, "orf": OnlineRandomForest}
