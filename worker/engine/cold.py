"""The oldest rows, on disk. A row is written once; later steps that name it go to a second shelf.

Memory holds about eight bytes a row here: when it was admitted, and its latest step's kind and place.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from learners.arrays import Ragged, ragged
from learners.compiled import Array
from learners.steps import STEP
from worker.engine.row_state import ROW, apply_steps
from worker.engine.shelf import Disk, Shelf
from worker.engine.tape import Packed, Tape

_WRAP = 2**32 - 1
_STEPS_PER_MARK = 4096


class _Admissions(NamedTuple):
    first: int
    base_ms: int
    after_ms: Array


class ColdRows:
    def __init__(self, disk: Disk) -> None:
        self._rows, self._steps = Shelf(disk, 0), Shelf(disk, 1)
        self._latest = Tape(np.uint32)
        """For each row zero, or one plus the number of its latest step, modulo _WRAP."""
        self._kinds = Tape(np.uint8)
        self._admissions: list[_Admissions] = []
        self._marks: deque[tuple[int, int]] = deque()
        """The first step of each run of steps, and the highest row that the run names."""

    @property
    def first(self) -> int:
        return self._rows.first

    @property
    def end(self) -> int:
        return self._rows.end

    def add(self, first: int, states: Array, parts: Mapping[str, Packed]) -> None:
        if first > self.end:  # All that was here has expired, and so have the rows between.
            self.drop_before(first)
        self._rows.append(len(states), {"state": (np.ones(len(states), np.int64), states), **parts})
        self._note_rows(first, states)

    def amend(self, steps: Array) -> None:
        if len(steps):
            self._note_steps(self._steps.end, steps)
            self._steps.append(len(steps), {"step": (np.ones(len(steps), np.int64), steps)})

    def fetch(self, numbers: Array, dtypes: Mapping[str, np.dtype]) -> tuple[Array, dict[str, Packed]]:
        """The states and the parts of these rows, whose numbers must be sorted."""
        parts = self._rows.fetch(numbers, {"state": ROW, **dtypes})
        states, latest = parts.pop("state")[1], self._latest.items[numbers - self.first].astype(np.int64)
        if latest.any():
            last = self._steps.end - 1
            wanted = np.sort(last - (last - (latest[latest > 0] - 1)) % _WRAP)
            steps = self._steps.fetch(wanted, {"step": STEP})["step"][1]
            apply_steps(states, np.searchsorted(numbers, steps["row"]), steps)
        return states, parts

    def outline(self, numbers: Array) -> Array:
        """States with only a kind and a time of admission, which need no disk. The numbers must be sorted."""
        states, done = np.zeros(len(numbers), ROW), 0
        states["kind"] = self._kinds.items[numbers - self.first]
        while done < len(numbers):
            run = self._run_of(numbers[done])
            part = slice(done, done := int(np.searchsorted(numbers, run.first + len(run.after_ms))))
            states["admitted"][part] = run.after_ms[numbers[part] - run.first].astype(np.int64) + run.base_ms
        return states

    def admitted(self, row: int) -> int:
        run = self._run_of(row)
        return run.base_ms + int(run.after_ms[row - run.first])

    def admitted_before(self, time_ms: int) -> int:
        """The first row that was not."""
        place = bisect_left(self._admissions, time_ms, key=lambda run: run.base_ms)
        if place == 0:
            return self.first
        run = self._admissions[place - 1]
        return run.first + bisect_left(run.after_ms, time_ms - run.base_ms)

    def drop_before(self, row: int) -> None:
        first = self.first
        self._rows.drop_before(row)
        for tape in (self._latest, self._kinds):
            tape.drop(min(self.first - first, len(tape)))
        self._admissions = [run for run in self._admissions if run.first + len(run.after_ms) > self.first]
        while self._marks and self._marks[0][1] < self.first:
            self._marks.popleft()
        self._steps.drop_before(self._marks[0][0] if self._marks else self._steps.end)

    def recover(self) -> Iterator[tuple[int, Ragged]]:
        """Take over what an earlier run left. Yield its ids in blocks, each with the number of its first row."""
        for first, parts in self._rows.recover({"state": ROW, "ids": np.dtype(np.uint8)}):
            self._note_rows(first, parts["state"][1])
            yield first, ragged(*parts["ids"])
        for first, parts in self._steps.recover({"step": STEP}):
            self._note_steps(first, parts["step"][1])
            yield self.end, ragged(np.zeros(0, np.int64), np.zeros(0, np.uint8))

    def _run_of(self, row: int) -> _Admissions:
        return self._admissions[bisect_right(self._admissions, row, key=lambda run: run.first) - 1]

    def _note_rows(self, first: int, states: Array) -> None:
        after = states["admitted"] - states["admitted"][0]
        self._admissions.append(
            _Admissions(first, int(states["admitted"][0]), after.astype(np.min_scalar_type(after[-1])))
        )
        self._latest.extend(np.zeros(len(states), np.uint32))
        self._kinds.extend(states["kind"])

    def _note_steps(self, first: int, steps: Array) -> None:
        places, highest = steps["row"] - self.first, int(steps["row"].max())
        self._latest.items[places[places >= 0]] = (1 + (first + np.arange(len(steps))) % _WRAP)[places >= 0]
        self._kinds.items[places[places >= 0]] = steps["kind"][places >= 0]
        if self._marks and first - self._marks[-1][0] < _STEPS_PER_MARK:
            first, before = self._marks.pop()
            highest = max(highest, before)
        self._marks.append((first, highest))
