"""The plain loop around Vowpal Wabbit's logistic regression."""

from functools import cache

from vowpalwabbit import Workspace

from benchmarks.peers.join import Record
from benchmarks.peers.loop import run


class Wabbit:
    """A row is formatted once, in one call, and kept as that text."""

    def __init__(self) -> None:
        self._workspace = Workspace(loss_function="logistic", link="logistic", quiet=True)

    def predict(self, features: Record) -> tuple[float, str]:
        line = _template(tuple(features)) % tuple(features.values())
        return self._workspace.predict(line), line

    def learn(self, row: str, label: bool) -> None:
        self._workspace.learn(("1 " if label else "-1 ") + row)


@cache
def _template(names: tuple[str, ...]) -> str:
    return "| " + " ".join(f"{name}:%.6g" for name in names)


if __name__ == "__main__":
    run(Wabbit)
