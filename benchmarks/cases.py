"""The rows of the wide table. Each differs from the base case in as little as it can."""

from typing import NamedTuple, get_args

from benchmarks import inputs
from benchmarks.learners.streams import FEATURES, Stream, gaussian, ratings, words
from learners.registry import LEARNERS
from schemas.config import Task
from schemas.formats import FormatName
from worker.replay.timeline import Timeline


class Data(NamedTuple):
    events: int = 300_000
    features: int = FEATURES
    values: str = "numbers"
    """Or "vector" for one list of them, "strings", "text" for one list of those, or "ratings"."""
    task: str = "binary"
    label_every: int = 1
    wire: str = "msgpack"
    partitions: int = 4

    def stream(self) -> Stream:
        if self.values in ("numbers", "vector"):
            return gaussian(self.events, self.features, self.task)
        return ratings(0, self.events) if self.values == "ratings" else words(self.events, self.features)

    def timeline(self) -> Timeline:
        return inputs.timeline(self.stream(), self.values in ("text", "vector"), self.label_every)


class Case(NamedTuple):
    data: Data = Data()
    learners: tuple[str, ...] = ("linear",)
    """Those after the first are challengers."""
    repartition: bool = False
    settings: str = ""
    command: str = "run"
    suffix: str = ".csv"
    """Of the file that `backtest` or `feed` reads."""


def _cases() -> dict[str, Case]:
    cases = {"base": Case()}
    for name in sorted(LEARNERS.keys() - {"linear"}):
        data = Data(values="ratings", task="regression") if name == "svd" else Data()
        cases[f"learner-{name}"] = Case(data, (name,))
    cases |= {
        "challengers": Case(learners=("linear", "gaussian_nb", "rls")),
        "repartition": Case(repartition=True),
        "rows-on-disk": Case(settings="storage.memory_megabytes = 4\n"),
        **{f"format-{wire}": Case(Data(wire=wire)) for wire in get_args(FormatName) if wire != Data().wire},
        **{f"task-{task}": Case(Data(task=task)) for task in get_args(Task) if task != Data().task},
        "features-5": Case(Data(features=5)),
        "features-50": Case(Data(features=50)),
        "features-500": Case(Data(events=30_000, features=500)),
        "vector-500": Case(Data(events=30_000, features=500, values="vector")),
        "strings": Case(Data(values="strings")),
        "text": Case(Data(values="text", features=50)),
        **{f"partitions-{count}": Case(Data(events=1_500_000, partitions=count)) for count in (1, 64)},
        "labels-1-in-500": Case(Data(label_every=500)),
    }
    for command in ("run", "backtest", "feed"):
        base = Case(Data(partitions=1) if command == "backtest" else Data(), command=command)
        if command != "run":
            cases |= {f"{command}-{kind}": base._replace(suffix=f".{kind}") for kind in ("csv", "jsonl", "parquet")}
        for size, events in (("small", 20_000), ("large", 1_500_000)):
            cases[f"{command}-{size}"] = base._replace(data=base.data._replace(events=events))
    return cases


CASES = _cases()
