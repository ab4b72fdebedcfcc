"""A partition's models and baselines, with the memos that they left in each row and the scores that follow."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from learners.compiled import Array
from learners.metrics.baselines import Baselines
from learners.metrics.scoreboard import Scoreboard
from learners.model import Model
from learners.notes import Notebook
from learners.steps import PREDICT, STEP
from schemas.config import Config
from worker.engine.choice import check_retunable, choose_learner, settings_of
from worker.engine.columns import Columns
from worker.engine.rows import Rows
from worker.engine.stored import StoredModel, StoredPanel

_BASELINES = "baselines"


@dataclass
class Member:
    id: int
    """Never reused, so a model does not inherit the memos of an earlier one with its name."""
    name: str
    model: Model
    scoreboard: Scoreboard

    @property
    def memos(self) -> str:
        """The name of its memos among a row's parts."""
        return f"memos/{self.id}"

    @property
    def notes(self) -> str:
        return f"notes/{self.id}"


class Panel:
    """The first member is the one whose predictions are published."""

    def __init__(self, task: str, rows: Rows) -> None:
        self.members: list[Member] = []
        self.baselines = Baselines(task)
        self.watch: Callable[[str], AbstractContextManager[object]] = nullcontext
        """Entered, with a model's name, while that model runs. The engine reads no clock, but its caller may."""
        self._task, self._rows = task, rows
        rows.add_part(_BASELINES, np.float64)
        self._window: tuple[int | None, int | None] = (None, None)
        self._last_id = 0

    def configure(self, config: Config, now_ms: int) -> None:
        """Add and retune models until they are the configured ones. A new one has no memos in older rows."""
        window, known = config.metrics.window_size, {member.name: member for member in self.members}
        self.members = []
        for name, table in config.models.items():
            learner = choose_learner(name, table, self._task)
            if member := known.get(name):
                check_retunable(name, member.model.learner, learner)
                if learner != member.model.learner:
                    member.model.retune(learner)
                if window != self._window:
                    member.scoreboard.resize(*window, now_ms)
                self.members.append(member)
            else:
                self._last_id += 1
                self._add(Member(self._last_id, name, Model(learner, self._task), Scoreboard(self._task, *window)))
        self._window = window

    def freeze(self) -> None:
        """Stop learning, and score from nothing."""
        for member in self.members:
            member.model.retune(replace(member.model.learner, learn=False))
            member.scoreboard = Scoreboard(self._task, *self._window)

    def run(self, steps: Array, columns: Columns, classes: int, new_rows: int) -> Array:
        """Take the steps through every model, and return the publisher's memos of the predicted rows."""
        places = self._rows.places(steps["row"])
        memos, notebooks = self._teach(steps, places, columns, classes)
        predicted, parts = np.zeros(new_rows, np.int64), self._rows.parts
        predicted[steps["row"][steps["kind"] == PREDICT] - (self._rows.end - new_rows)] = 1
        for name, table in memos.items():
            parts[name].extend(predicted * table.shape[1], table.ravel())
        for name, notebook in notebooks.items():
            lengths = np.zeros_like(predicted)
            lengths[predicted > 0], notes = notebook.written()
            parts[name].extend(lengths, notes)
        self._score(steps, places, classes)
        return memos[self.members[0].memos]

    def replay(self, steps: Array, columns: Columns, classes: int) -> None:
        """Repeat stored steps. Their rows already have the memos that were published, so nothing is predicted."""
        steps = steps[steps["kind"] != PREDICT]
        self._rows.borrow(steps["row"])
        places = self._rows.places(steps["row"])
        self._teach(steps, places, columns, classes)
        self._score(steps, places, classes)
        self._rows.give_back()

    def save(self) -> StoredPanel:
        models = [
            StoredModel(each.id, each.name, settings_of(each.model.learner), each.model.save(), each.scoreboard.save())
            for each in self.members
        ]
        return StoredPanel(self._window, self.baselines.save(), models, self._last_id)

    def load(self, stored: StoredPanel, config: Config) -> None:
        """A model that is no longer configured is left behind, since its learner may not be at hand."""
        self._window, self._last_id = stored.window, stored.last_id
        self.baselines.load(stored.baselines)
        for each in filter(lambda each: each.name in config.models, stored.models):
            model = Model(choose_learner(each.name, each.settings, self._task), self._task)
            scoreboard = Scoreboard(self._task, *stored.window)
            model.load(each.model)
            scoreboard.load(each.scoreboard)
            self._add(Member(each.id, each.name, model, scoreboard))

    def _add(self, member: Member) -> None:
        self.members.append(member)
        for name in (member.memos, member.notes):
            self._rows.add_part(name, np.float64)

    def _teach(
        self, steps: Array, places: Array, columns: Columns, classes: int
    ) -> tuple[dict[str, Array], dict[str, Notebook]]:
        parts, by_place = self._rows.parts, steps.view(np.uint8).copy().view(STEP)
        by_place["row"] = places
        notebooks = {each.notes: Notebook(by_place, parts[each.notes].rows) for each in self.members}
        arguments = (by_place, parts["features"].rows, 0, columns.is_text, classes)
        memos = {}
        for each in self.members:
            with self.watch(each.name):
                memos[each.memos] = each.model.run(*arguments, notebooks[each.notes], columns.name)
        return memos | {_BASELINES: self.baselines.run(steps)}, notebooks

    def _score(self, steps: Array, places: Array, classes: int) -> None:
        parts = self._rows.parts
        for member in self.members:
            member.scoreboard.score(steps, places, parts[member.memos].rows, parts[_BASELINES].rows, classes)
