"""A partition's models and baselines, with the memos that they left in each row and the scores that follow."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from learners.compiled import Array
from learners.metrics.baselines import Baselines
from learners.metrics.scoreboard import Scoreboard
from learners.model import Model
from learners.notes import Notebook
from learners.steps import PREDICT
from schemas.config import Config
from worker.engine.choice import check_retunable, choose_learner, settings_of
from worker.engine.rows import Rows
from worker.engine.stored import Packed, StoredModel, StoredPanel
from worker.engine.tape import RaggedTape

_BASELINES_ID = 0


@dataclass
class Member:
    id: int
    """Never reused, so a model does not inherit the memos of an earlier one with its name."""
    name: str
    model: Model
    scoreboard: Scoreboard


class Panel:
    """The first member is the one whose predictions are published."""

    def __init__(self, task: str, rows: Rows) -> None:
        self.members: list[Member] = []
        self.baselines = Baselines(task)
        self._task, self._rows = task, rows
        self._memos = {_BASELINES_ID: RaggedTape(np.float64)}
        """By model id. A model's notes are kept in the same way, under the negative of its id."""
        self._window: tuple[int | None, int | None] = (None, None)
        self._last_id = _BASELINES_ID

    def configure(self, config: Config, now_ms: int) -> None:
        """Add, drop and retune models until they are the configured ones. A new one has no memos in older rows."""
        window, known = config.metrics.window_size, {member.name: member for member in self.members}
        self.members = []
        for name, table in config.models.items():
            learner = choose_learner(name, table, self._task)
            if member := known.pop(name, None):
                check_retunable(name, member.model.learner, learner)
                if learner != member.model.learner:
                    member.model.retune(learner)
                if window != self._window:
                    member.scoreboard.resize(*window, now_ms)
                self.members.append(member)
            else:
                self._last_id += 1
                self._add(Member(self._last_id, name, Model(learner, self._task), Scoreboard(self._task, *window)))
        for dropped in known.values():
            del self._memos[dropped.id], self._memos[-dropped.id]
        self._window = window

    def freeze(self) -> None:
        """Stop learning, and score from nothing."""
        for member in self.members:
            member.model.retune(replace(member.model.learner, learn=False))
            member.scoreboard = Scoreboard(self._task, *self._window)

    def run(self, steps: Array, is_text: Array, classes: int, new_rows: int) -> dict[int, Array]:
        """Take the steps through every model, and return the memos of the predicted rows by model id."""
        memos, notebooks = self._teach(steps, is_text, classes)
        predicted = np.zeros(new_rows, np.int64)
        predicted[steps["row"][steps["kind"] == PREDICT] - (self._rows.end - new_rows)] = 1
        for model_id, table in memos.items():
            self._memos[model_id].extend(predicted * table.shape[1], table.ravel())
        for model_id, notebook in notebooks.items():
            lengths = np.zeros_like(predicted)
            lengths[predicted > 0], notes = notebook.written()
            self._memos[-model_id].extend(lengths, notes)
        self._score(steps, classes)
        return memos

    def replay(self, steps: Array, is_text: Array, classes: int) -> None:
        """Repeat stored steps. Their rows already have the memos that were published, so nothing is predicted."""
        self._teach(steps[steps["kind"] != PREDICT], is_text, classes)
        self._score(steps, classes)

    def memos_from(self, place: int) -> dict[int, Packed]:
        return {model_id: tape.tail(place) for model_id, tape in self._memos.items()}

    def restore_memos(self, memos: dict[int, Packed], new_rows: int) -> None:
        for model_id, tape in self._memos.items():
            tape.extend(*memos.get(model_id, _no_memos(new_rows)))

    def drop_memos(self, rows: int) -> None:
        for tape in self._memos.values():
            tape.drop(rows)

    def save(self) -> StoredPanel:
        models = [
            StoredModel(each.id, each.name, settings_of(each.model.learner), each.model.save(), each.scoreboard.save())
            for each in self.members
        ]
        return StoredPanel(self._window, self.baselines.save(), models, self._last_id)

    def load(self, stored: StoredPanel) -> None:
        self._window, self._last_id = stored.window, stored.last_id
        self.baselines.load(stored.baselines)
        for each in stored.models:
            model = Model(choose_learner(each.name, each.settings, self._task), self._task)
            scoreboard = Scoreboard(self._task, *stored.window)
            model.load(each.model)
            scoreboard.load(each.scoreboard)
            self._add(Member(each.id, each.name, model, scoreboard))

    def _add(self, member: Member) -> None:
        self.members.append(member)
        for key in (member.id, -member.id):
            self._memos[key] = RaggedTape(np.float64)
            self._memos[key].extend(*_no_memos(len(self._rows)))

    def _teach(self, steps: Array, is_text: Array, classes: int) -> tuple[dict[int, Array], dict[int, Notebook]]:
        features, first = self._rows.features.rows, self._rows.first
        notebooks = {each.id: Notebook(steps, self._memos[-each.id].rows) for each in self.members}
        memos = {
            each.id: each.model.run(steps, features, first, is_text, classes, notebooks[each.id])
            for each in self.members
        }
        return memos | {_BASELINES_ID: self.baselines.run(steps)}, notebooks

    def _score(self, steps: Array, classes: int) -> None:
        baselines = self._memos[_BASELINES_ID].rows
        for member in self.members:
            member.scoreboard.score(steps, self._memos[member.id].rows, baselines, self._rows.first, classes)


def _no_memos(rows: int) -> Packed:
    return np.zeros(rows, np.int64), np.empty(0)
