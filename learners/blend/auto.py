"""A blend of unlike learners, weighted by how their earlier predictions scored.

Two stacks combine the members. The stacks and the members then compete as experts, so the blend cannot stay far behind
its best member. All are judged on what they said when the event arrived, which the row keeps as notes: a member that
has since seen the neighbouring rows' labels would look better than it ever was in time.

A row's notes are the members' own, and then each expert's outputs.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from learners import contract
from learners.arrays import load, save
from learners.blend.clocks import Clocks, allocate_clocks, timeless, watch
from learners.blend.curves import Curves
from learners.blend.experts import Experts, allocate_experts, consult, judge
from learners.blend.forest import Forest
from learners.blend.memory import own_units, standard_units
from learners.blend.neighbours import Neighbours
from learners.blend.network import Network
from learners.blend.rows import string_notes
from learners.blend.stack import Lesson, Stack, allocate_stack, combine, improve
from learners.compiled import Array, inner, outlined
from learners.contract import Example, Learner, Shape, learns, predicts
from learners.linear.model import Linear


class Members(NamedTuple):
    """Their settings, or their states."""

    linear: Any
    quick_linear: Any
    forest: Any
    network: Any
    quick_network: Any
    neighbours: Any
    curves: Any


_MEMBERS = len(Members._fields)
_LOGISTIC, _POOLED, _EXPERTS = range(_MEMBERS, _MEMBERS + 3)
_FOREST = Members._fields.index("forest")
_HEAD_START = 2.0
"""The forest's log prior odds among classifiers: it is the best on few examples, before any member has been judged."""
_MEMORY = 20_000
_FLOOR = 0.01
"""Spread over the classes before a logarithm is taken, because a member may give one no chance at all."""
_LARGEST = 1e50
_WILD_DISAGREEMENT = 10.0


class _Work(NamedTuple):
    answers: Array
    """(members, as many as `predict` writes)"""
    said: Array
    """(experts, outputs)"""
    features: Array
    """(members, outputs): what the logistic stack weighs."""


class Weighing(NamedTuple):
    """Apart from the members, because a call copies every field of its arguments."""

    logistic: Stack
    pooled: Stack
    experts: Experts
    judged: Array
    """(3,): the labels judged, their mean weight, and how far the members usually disagree."""
    work: _Work
    classes: int
    scaled: bool


class AutoState(NamedTuple):
    members: Members
    weighing: Weighing
    clocks: Clocks


class Auto(Learner, frozen=True):
    seed: Annotated[int, Meta(ge=0)] = 0

    def _members(self, shape: Shape) -> Members:
        # One random split tells less about many classes, or about a number, than about two classes.
        tries = {0: 5.0, 2: 2.0}.get(shape.classes, 4.0)
        return Members(
            linear=Linear(scale=self.scale),
            quick_linear=Linear(scale=self.scale, learning_rate=3.0, memory=100, hash_bits=16),
            forest=Forest(scale=self.scale, seed=self.seed, tries=tries),
            network=Network(scale=self.scale, seed=self.seed),
            quick_network=Network(scale=self.scale, seed=self.seed + 1, memory=500, keeps_past=False, replays=1),
            neighbours=Neighbours(scale=self.scale),
            curves=Curves(scale=self.scale),
        )

    def notes(self, shape: Shape) -> int:
        return string_notes(shape) + _EXPERTS * max(shape.classes, 1)

    def allocate(self, shape: Shape) -> AutoState:
        members = Members(*(member.allocate(shape) for member in self._members(shape)))
        return AutoState(members, self._weighing(shape.classes), allocate_clocks(shape.numbers))

    def grow(self, state: Any, shape: Shape) -> Any:
        members = Members(
            *(member.grow(old, shape) for member, old in zip(self._members(shape), state.members, strict=True))
        )
        weighing = load(self._weighing(shape.classes), save(state.weighing))
        return AutoState(members, weighing, load(allocate_clocks(shape.numbers), save(state.clocks)))

    def _weighing(self, classes: int) -> Weighing:
        outputs = max(classes, 1)
        head_starts = [_HEAD_START if classes and expert == _FOREST else 0.0 for expert in range(_EXPERTS)]
        return Weighing(
            # With no classes the two stacks would be one, so this one follows the members' recent form instead.
            logistic=allocate_stack(_MEMBERS, classes, logistic=classes > 0, memory=50_000 if classes else 2000),
            pooled=allocate_stack(_MEMBERS, classes, logistic=False, memory=50_000),
            experts=allocate_experts(head_starts, classes),
            judged=np.zeros(3),
            work=_Work(
                answers=np.zeros((_MEMBERS, classes or 2)),
                said=np.zeros((_EXPERTS, outputs)),
                features=np.zeros((_MEMBERS, outputs)),
            ),
            classes=classes,
            scaled=self.scale,
        )


@predicts(AutoState)
def predict(state: AutoState, example: Example, outputs: Array) -> None:
    members, answers = state.members, state.weighing.work.answers
    plain = timeless(state.clocks, example)
    contract.predict(members.linear, plain, answers[0])
    contract.predict(members.quick_linear, example, answers[1])
    contract.predict(members.forest, example, answers[2])
    contract.predict(members.network, plain, answers[3])
    contract.predict(members.quick_network, plain, answers[4])
    contract.predict(members.neighbours, plain, answers[5])
    contract.predict(members.curves, plain, answers[6])
    _blend(state.weighing, example, outputs)


@outlined
def _blend(state: Weighing, example: Example, outputs: Array) -> None:
    said = state.work.said
    for member in range(_MEMBERS):
        for output in range(said.shape[1]):
            value = state.work.answers[member, output]
            said[member, output] = value if abs(value) < _LARGEST else 1 / said.shape[1]  # Unscaled values overflow.
    _fill_features(state)
    combine(state.logistic, state.work.features, said[_LOGISTIC])
    combine(state.pooled, said[:_MEMBERS], said[_POOLED])
    notes, width = example.notes[1 + len(example.text_places) :], said.shape[1]
    consult(state.experts, said, outputs[:width])
    for expert in range(_EXPERTS):
        for output in range(width):
            notes[expert * width + output] = own_units(example, said[expert, output])


@learns(AutoState)
def learn(state: AutoState, example: Example, label: float, weight: float) -> None:
    members = state.members
    if len(example.notes):
        _judge(state.weighing, example, label, weight)
    watch(state.clocks, example)
    plain = timeless(state.clocks, example)
    contract.learn(members.linear, plain, label, weight)
    contract.learn(members.quick_linear, example, label, weight)
    contract.learn(members.forest, example, label, weight)
    contract.learn(members.network, plain, label, weight)
    contract.learn(members.quick_network, plain, label, weight)
    contract.learn(members.neighbours, plain, label, weight)
    contract.learn(members.curves, plain, label, weight)


@inner
def _fill_features(state: Weighing) -> None:
    said, features = state.work.said, state.work.features
    for member in range(_MEMBERS):
        for output in range(said.shape[1]):
            value = said[member, output]
            features[member, output] = math.log(value + _FLOOR / state.classes) if state.classes else value


@outlined
def _judge(state: Weighing, example: Example, label: float, weight: float) -> None:
    said, judged = state.work.said, state.judged
    _recall(state, example)
    judged[0] += 1
    judged[1] += (weight - judged[1]) / min(judged[0], _MEMORY)
    unit = max(judged[1], 1e-300) * (1.0 if state.classes else _wildness(state))
    lesson = Lesson(label, weight / unit, example.retracted, min(example.retracted_weight / unit, _MEMORY))
    _fill_features(state)
    improve(state.logistic, state.work.features, lesson)
    improve(state.pooled, said[:_MEMBERS], lesson)
    judge(state.experts, said, lesson)


@inner
def _wildness(state: Weighing) -> float:
    """A wild feature throws some members far out, and one squared error must not settle the weights for long."""
    said, judged, disagreement = state.work.said, state.judged, 0.0
    for member in range(_MEMBERS):
        disagreement += state.pooled.weights[member] * (said[member, 0] - said[_POOLED, 0]) ** 2
    wildness = max(disagreement / (_WILD_DISAGREEMENT * judged[2]), 1.0) if judged[2] > 1e-12 else 1.0
    judged[2] += (disagreement / wildness - judged[2]) / min(judged[0], 100)
    return float(wildness)


@inner
def _recall(state: Weighing, example: Example) -> None:
    """What the experts said of this row. They gave no chance to a class that they had not met."""
    said, notes = state.work.said, example.notes[1 + int(example.notes[0]) :]
    width = len(notes) // _EXPERTS
    for expert in range(_EXPERTS):
        for output in range(said.shape[1]):
            value = notes[expert * width + output] if output < width else 0.0
            said[expert, output] = value if state.classes else standard_units(example, value, state.scaled)
