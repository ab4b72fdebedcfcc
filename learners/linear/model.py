"""The settings of a linear model, and the state that each optimizer needs."""

from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta
from msgspec.structs import fields

from learners.contract import Shape
from learners.linear.dense_weights import dense_weights
from learners.linear.interactions import interactions
from learners.linear.leader import LeaderState
from learners.linear.losses import HINGE, LOGISTIC, SQUARED, Objective
from learners.linear.newton import newton_state
from learners.linear.rules import ADADELTA, ADAGRAD, FTRL, MOMENTUM, NESTEROV, SGD, Rule
from learners.linear.sag import average_state
from learners.linear.sparse import ExplainedLinearState, Schedule, sparse_state
from learners.reasons import Explaining
from learners.recursive.rls import RecursiveLeastSquares
from learners.slope import unit_slope


class _Optimizer(NamedTuple):
    default_rate: float
    settings: tuple[str, ...]
    """Those that mean something to it."""
    rule: int | None = None
    losses: tuple[str, ...] = ("logistic", "hinge", "squared")
    """The first is the default for classes."""


_LOSSES = {"logistic": LOGISTIC, "hinge": HINGE, "squared": SQUARED}
_STEPS = ("learning_rate", "decay", "batch_size")
_SPARSE = (*_STEPS, "l2", "hash_bits", "interactions", "reasons")
_OPTIMIZERS = {
    "adagrad": _Optimizer(0.3, (*_SPARSE, "memory"), ADAGRAD),
    "sgd": _Optimizer(0.03, _SPARSE, SGD),
    "momentum": _Optimizer(0.003, (*_SPARSE, "momentum"), MOMENTUM),
    "nesterov": _Optimizer(0.003, (*_SPARSE, "momentum"), NESTEROV),
    "adadelta": _Optimizer(1.0, _SPARSE, ADADELTA),
    "ftrl": _Optimizer(0.3, (*_SPARSE, "memory", "l1"), FTRL),
    "sag": _Optimizer(0.1, (*_STEPS, "l2", "window")),
    "newton": _Optimizer(1.0, (*_STEPS, "memory"), losses=("logistic", "squared")),
    "ftl": _Optimizer(1.0, ("memory",), losses=("squared", "hinge")),
}


class Linear(Explaining, frozen=True):
    loss: Literal["auto", "logistic", "hinge", "squared"] = "auto"
    optimizer: Literal["adagrad", "sgd", "momentum", "nesterov", "adadelta", "ftrl", "sag", "newton", "ftl"] = "adagrad"
    learning_rate: Annotated[float, Meta(ge=1e-100, le=1e6)] | None = None
    decay: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """Step t has the learning rate times t ** -decay."""
    batch_size: Annotated[int, Meta(ge=1, le=10**9)] = 1
    l1: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    l2: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    momentum: Annotated[float, Meta(ge=0, lt=1)] = 0.9
    memory: Annotated[int, Meta(ge=0)] = 10_000
    """How many of a weight's updates its optimizer remembers; 0 for all."""
    window: Annotated[int, Meta(ge=1, le=10**7)] = 128
    hash_bits: Annotated[int, Meta(ge=4, le=28)] = 18
    interactions: tuple[tuple[str, str], ...] = ()

    tunable = ("learning_rate", "decay", "l1", "l2", "momentum", "memory", "reasons")

    def check(self, task: str) -> None:
        optimizer = _OPTIMIZERS[self.optimizer]
        if task == "regression" and self.loss not in ("auto", "squared"):
            raise ValueError('regression needs loss = "squared"')
        if self.loss not in ("auto", *optimizer.losses):
            raise ValueError(f"the optimizer {self.optimizer} needs one of these losses: {', '.join(optimizer.losses)}")
        if self.reasons and self.interactions:
            raise ValueError("reasons and interactions exclude each other, since a pair's term is no one feature's")
        for field in fields(self):
            takers = [name for name, each in _OPTIMIZERS.items() if field.name in each.settings]
            if takers and self.optimizer not in takers and getattr(self, field.name) != field.default:
                raise ValueError(f"{field.name} needs one of these optimizers: {', '.join(takers)}")

    def feature_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for pair in self.interactions for name in pair))

    def allocate(self, shape: Shape) -> Any:
        optimizer = _OPTIMIZERS[self.optimizer]
        usual_loss = optimizer.losses[0] if shape.classes else "squared"
        objective = Objective(unit_slope(), _LOSSES.get(self.loss, _LOSSES[usual_loss]), shape.classes)
        schedule = Schedule(float(self.learning_rate or optimizer.default_rate), float(self.decay), self.batch_size)
        fading = 1 - 1 / self.memory if self.memory else 1.0
        if optimizer.rule is not None:
            momentum = float(self.momentum) if "momentum" in optimizer.settings else 0.0
            rule = Rule(optimizer.rule, fading, momentum, float(self.l1), float(self.l2))
            crossed = interactions(self.interactions)
            state = sparse_state(shape, objective, rule, schedule, crossed, 2**self.hash_bits, self.scale)
            return ExplainedLinearState(*state) if self.reasons else state
        line = dense_weights(shape, objective)
        if self.optimizer == "sag":
            return average_state(line, self.window, schedule, float(self.l2))
        if self.optimizer == "newton":
            return newton_state(line, schedule, fading)
        if objective.loss == HINGE:
            return LeaderState(line, np.zeros(line.weights.shape), fading)
        return RecursiveLeastSquares(forgetting=max(fading, 0.5)).allocate(shape)
