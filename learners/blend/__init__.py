"""A blend of learners, and the members that exist for it."""

from learners.blend.auto import Auto
from learners.blend.forest import Forest
from learners.blend.neighbours import Neighbours
from learners.blend.network import Network
from learners.contract import Learner

LEARNERS: dict[str, type[Learner]] = {"auto": Auto, "extra_trees": Forest, "neighbours": Neighbours, "network": Network}
