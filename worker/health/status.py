"""A worker's state: written by its loop, and judged from other threads."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from schemas.outputs import Report

State = Literal["starting", "compiling", "joining", "restoring", "running", "waiting", "stuck", "stopping"]

ASK_EVERY_S = 2.0


class Figures(NamedTuple):
    reports: Sequence[Report]
    """The last that were committed."""
    lag: int
    """As of now. A partition that stalls makes no more reports."""


class View(NamedTuple):
    state: State
    running: Mapping[int, Figures] = {}
    restoring: Sequence[int] = ()
    group_partitions: int = 0


class Status:
    def __init__(self, stuck_after_s: float = math.inf, clock: Callable[[], float] = time.monotonic) -> None:
        self._stuck_after_s, self._clock = stuck_after_s, clock
        self._answering_since = -math.inf
        self.show(View("starting"))

    def show(self, view: View) -> None:
        """The loop calls this at every turn, which is its sign of life."""
        self._shown = (view, self._clock())

    def note_kafka(self, answers: bool) -> None:
        self._answering_since = min(self._answering_since, self._clock()) if answers else math.inf

    @contextmanager
    def following_kafka(self, answers: Callable[[], bool]) -> Iterator[None]:
        """In a thread. The loop cannot tell this itself, since its calls block while Kafka is away."""
        done = threading.Event()

        def follow() -> None:
            while not done.wait(ASK_EVERY_S):
                self.note_kafka(answers())

        threading.Thread(target=follow).start()
        try:
            yield
        finally:
            done.set()

    def view(self) -> View:
        """Stuck means that the loop stands still although Kafka answers, which a restart may cure."""
        (view, shown_at), answering_since = self._shown, self._answering_since
        if view.state in ("starting", "compiling", "stopping"):
            return view
        if answering_since == math.inf:
            return view._replace(state="waiting")
        if self._clock() - max(shown_at, answering_since) > self._stuck_after_s:
            # The group gives its partitions to others, whose series would be doubled.
            return View("stuck", group_partitions=view.group_partitions)
        return view
