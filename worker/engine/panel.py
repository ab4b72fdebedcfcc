"""A partition's models and baselines, with the memos that they left in each row and the scores that follow."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from learners.compiled import Array
from learners.metrics.baselines import Baselines
from learners.metrics.scoreboard import Scoreboard
from learners.model import Model
from learners.notes import Notebook
from learners.steps import LEARN, PREDICT, STEP
from schemas.config import Config, Decisions
from schemas.errors import PrequentError
from worker.engine.choice import check_retunable, choose_learner, origin_of, settings_of, stored_learner
from worker.engine.class_weights import Weights, by_number, configured_weights, unweigh, weigh
from worker.engine.classes import Classes
from worker.engine.columns import Columns
from worker.engine.judge import Finding, Judge, Ruling, compile_decisions, decide
from worker.engine.portable import adopt, detach
from worker.engine.presence import Presence
from worker.engine.reasons import Reasons, reasons_of
from worker.engine.rows import Rows
from worker.engine.stored import Origin, StoredModel, StoredPanel
from worker.engine.verdicts import on_arrival, on_expiry
from worker.state.model_file import ModelFile

_BASELINES = "baselines"


@dataclass
class Member:
    id: int
    """Never reused, so a model does not inherit the memos of an earlier one with its name."""
    name: str
    model: Model
    scoreboard: Scoreboard
    notes_id: int
    """New after a rollback: what was published still counts, but another model's notes would mislead."""
    origin: Origin | None = None

    @property
    def memos(self) -> str:
        """The name of its memos among a row's parts."""
        return f"memos/{self.id}"

    @property
    def notes(self) -> str:
        return f"notes/{self.notes_id}"

    def save(self) -> StoredModel:
        settings, scores = settings_of(self.model.learner), self.scoreboard.save()
        return StoredModel(self.id, self.name, settings, self.model.save(), scores, self.notes_id, self.origin)


def _goes_on(member: Member, wanted: Origin | None) -> bool:
    """False where `from` names a file that the model has not been started from."""
    if wanted and member.origin and wanted.path == member.origin.path and wanted != member.origin:
        raise PrequentError(
            f"models.{member.name}.from: {wanted.path} has changed since the model was started from it. To go on "
            "with what the model has learned, put the file back. To start from the new one, give it another name."
        )
    return not wanted or (member.origin is not None and wanted.checksum == member.origin.checksum)


class Published(NamedTuple):
    memos: Array
    models: list[str]
    """Whose each memo is."""
    reasons: list[Reasons]
    findings: list[Finding]


class Panel:
    def __init__(self, task: str, rows: Rows) -> None:
        compile_decisions()
        self.members: list[Member] = []
        self.baselines = Baselines(task)
        self.watch: Callable[[str], AbstractContextManager[object]] = nullcontext
        """Entered, with a model's name, while that model runs. The engine reads no clock, but its caller may."""
        self._task, self._rows = task, rows
        rows.add_part(_BASELINES, np.float64)
        self._window: tuple[int | None, int | None] = (None, None)
        self._last_id = 0
        self.presence = Presence()
        self.judge = Judge(task, [], Decisions(), None)
        self._class_weights: Weights = {}
        self._final_after_ms: int | None = None
        """A row's life, where the judge waits for the end of it."""

    @property
    def publisher(self) -> Member:
        return self.members[self.judge.champion]

    @property
    def judges_on_expiry(self) -> bool:
        return self._final_after_ms is not None

    def threshold_of(self, member: Member) -> float | None:
        threshold = self.judge.threshold_of(member.name)
        return 0.5 if threshold is None and self._task == "binary" else threshold

    def configure(self, config: Config, columns: Columns, classes: Classes, now_ms: int) -> None:
        """Add and retune models until they are the configured ones. A new one has no memos in older rows."""
        window, known = config.metrics.window_size, {member.name: member for member in self.members}
        origins = {name: origin_of(name, table) for name, table in config.models.items()}
        kept = [name for name in config.models if name in known and _goes_on(known[name], origins[name])]
        self._reweigh(config, [name for name in kept if known[name].model.learned])
        self.members = []
        for name, table in config.models.items():
            learner, member = choose_learner(name, table, self._task), known.get(name)
            if member and window != self._window:
                member.scoreboard.resize(*window, now_ms)
            if member and name in kept:
                check_retunable(name, member.model.learner, learner)
                if learner != member.model.learner:
                    member.model.retune(learner)
            else:
                self._last_id += 1
                model = adopt(name, table, learner, columns, classes) if origins[name] else Model(learner, self._task)
                self._prime_baselines(model)
                if member:
                    del self._rows.parts[member.notes]
                    member.model, member.notes_id = model, self._last_id
                else:
                    member = Member(self._last_id, name, model, Scoreboard(self._task, *window), self._last_id)
            member.origin = origins[name]
            self._add(member)
        self._window = window
        decisions, earlier = config.decisions, self.judge.save()
        waits = decisions.await_corrections or config.join.default_label is not None
        self._final_after_ms, threshold = config.join.life_ms if waits else None, decisions.threshold
        if threshold is None and self._task == "binary" and self._class_weights:
            negative, positive = by_number(self._class_weights, self._task, ()).tolist()
            threshold = negative / (negative + positive)
        self.judge = Judge(self._task, list(config.models), decisions, threshold)
        if earlier.names:
            self.judge.take_over(earlier)

    def freeze(self) -> None:
        """Stop learning, and score from nothing."""
        self.judge.frozen = True
        for member in self.members:
            member.model.retune(replace(member.model.learner, learn=False))
            member.scoreboard = Scoreboard(self._task, *self._window)

    def run(self, steps: Array, columns: Columns, classes: Classes, new_rows: int, alive_from: int) -> Published:
        """Take the steps through every model. The rows before `alive_from` have expired by the end of them."""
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
        champions, thresholds, findings = self._review(steps, places, columns, alive_from)
        for member, threshold in zip(self.members, thresholds, strict=False):
            table, stored = memos[member.memos], parts[member.memos].rows.items
            decide(table, threshold)
            stored[len(stored) - table.size :] = table.ravel()
        self._score(steps, places, len(classes))
        publishers = self.members if champions is not None else [self.publisher]
        reasons = [reasons_of(each.model, memos[each.memos], notebooks[each.notes], columns) for each in publishers]
        if champions is None:
            table = memos[self.publisher.memos]
            return Published(table, [self.publisher.name] * len(table), reasons[0], findings)
        return Published(
            np.array([memos[each.memos] for each in publishers])[champions, np.arange(len(champions))],
            [publishers[number].name for number in champions],
            [reasons[number][at] for at, number in enumerate(champions)],
            findings,
        )

    def replay(self, steps: Array, columns: Columns, classes: Classes, alive_from: int) -> None:
        """Repeat stored steps. Their rows already have the memos that were published, so nothing is predicted."""
        expired = np.arange(self._rows.first, alive_from if self.judges_on_expiry else self._rows.first)
        self._rows.borrow(np.concatenate([steps["row"], expired]))
        places, taught = self._rows.places(steps["row"]), steps["kind"] != PREDICT
        self._teach(steps[taught], places[taught], columns, classes)
        self._review(steps, places, columns, alive_from)
        self._score(steps, places, len(classes))
        self._rows.give_back()

    def export(self, member: Member, config: Config, columns: Columns, classes: Classes, source: str) -> ModelFile:
        """Shares memory with the model: encode it before the next step."""
        threshold = self.judge.threshold_of(member.name)
        return detach(member.model, config, columns, classes, self._class_weights, threshold, source)

    def save(self) -> StoredPanel:
        models = [each.save() for each in self.members]
        judging = self.judge.save(), self._class_weights, self._final_after_ms
        presence = self.presence.events, self.presence.sightings
        return StoredPanel(self._window, self.baselines.save(), models, self._last_id, *judging, presence)

    def load(self, stored: StoredPanel, config: Config) -> None:
        """A model that is no longer configured is left behind, since its learner may not be at hand."""
        self._window, self._last_id = stored.window, stored.last_id
        self.baselines.load(stored.baselines)
        for each in filter(lambda each: each.name in config.models, stored.models):
            model = Model(stored_learner(f"models.{each.name}", each.settings, self._task), self._task)
            scoreboard = Scoreboard(self._task, *stored.window)
            model.load(each.model)
            scoreboard.load(each.scoreboard)
            self._add(Member(each.id, each.name, model, scoreboard, each.notes_id, each.origin))
        self._class_weights, self._final_after_ms = stored.class_weights, stored.final_after_ms
        self.presence, judge = Presence(*stored.presence), stored.judge
        if self.members:
            self.judge = Judge(self._task, [each.name for each in self.members], judge.settings, judge.threshold)
            self.judge.take_over(judge)

    def _reweigh(self, config: Config, trained: list[str]) -> None:
        weights = configured_weights(config)
        if trained and weights != self._class_weights:
            raise PrequentError(
                f"decisions.class_weights is {weights}, but models.{trained[0]} was trained with "
                f"{self._class_weights}. Put that back, or give the model another name to start it from nothing."
            )
        self._class_weights = weights

    def _prime_baselines(self, model: Model) -> None:
        """They are scored on every row that a model is, so they need a guess as soon as a model has one."""
        if model.learned and np.isnan(self.baselines.run(np.array([(PREDICT, 0, 0, 0, 0)], STEP))).any():
            self.baselines.run(np.array([(LEARN, -1, 0, model.usual_label, 1)], STEP))

    def _add(self, member: Member) -> None:
        self.members.append(member)
        for name in (member.memos, member.notes):
            if name not in self._rows.parts:
                self._rows.add_part(name, np.float64)

    def _teach(
        self, steps: Array, places: Array, columns: Columns, classes: Classes
    ) -> tuple[dict[str, Array], dict[str, Notebook]]:
        parts, by_place = self._rows.parts, steps.view(np.uint8).copy().view(STEP)
        by_place["row"] = places
        weights = by_number(self._class_weights, self._task, classes.spellings) if self._class_weights else None
        if weights is not None:
            weigh(by_place, weights)
        notebooks = {each.notes: Notebook(by_place, parts[each.notes].rows) for each in self.members}
        arguments = (by_place, parts["features"].rows, columns.is_text, len(classes))
        memos = {}
        for each in self.members:
            with self.watch(each.name):
                memos[each.memos] = each.model.run(*arguments, notebooks[each.notes], columns.name)
            if weights is not None:
                unweigh(memos[each.memos], weights)
        return memos | {_BASELINES: self.baselines.run(steps)}, notebooks

    def _review(self, steps: Array, places: Array, columns: Columns, alive_from: int) -> Ruling:
        rows, life_ms = self._rows, self._final_after_ms
        self.presence.note(steps, places, rows.parts["features"].rows, len(columns))
        verdicts = on_arrival(steps, places) if life_ms is None else on_expiry(steps, rows, alive_from, life_ms)
        return self.judge.rule(steps, places, verdicts, [rows.parts[each.memos].rows for each in self.members])

    def _score(self, steps: Array, places: Array, classes: int) -> None:
        parts = self._rows.parts
        for member in self.members:
            member.scoreboard.score(steps, places, parts[member.memos].rows, parts[_BASELINES].rows, classes)
