"""The weights of a linear model's numeric features. Those of strings are hashed, and so have no names."""

from learners.blend.auto import AutoState
from learners.compiled import Array
from learners.linear.leader import LeaderState
from learners.linear.newton import NewtonState
from learners.linear.rules import VALUE
from learners.linear.sag import AverageState
from learners.linear.sparse import LinearState
from learners.model import Model
from learners.recursive.rls import RecursiveState


def number_weights(model: Model) -> Array | None:
    """(outputs, numbers), both by place. None where the learner has none. A blend's are its steady linear member's."""
    state = model.state.members.linear if isinstance(model.state, AutoState) else model.state
    if isinstance(state, LinearState):
        return state.numbers[:, VALUE]
    if isinstance(state, AverageState | LeaderState | NewtonState | RecursiveState):
        dense = state.fit if isinstance(state, RecursiveState) else state.line
        return dense.weights[:, 1 + model.number_places]
    return None
