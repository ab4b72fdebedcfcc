"""The peers' join: an event is predicted, and learned once it and its label have both come, in either order."""

from typing import Any, Protocol

Record = dict[str, Any]


class Model(Protocol):
    def predict(self, features: Record) -> tuple[float, Any]:
        """The probability of the positive class, and the row to keep for `learn`."""

    def learn(self, row: Any, label: bool) -> None: ...


class Store(Protocol):
    def pop(self, key: str, default: None, /) -> Any: ...

    def __setitem__(self, key: str, value: Any, /) -> None: ...


def on_event(event: Record, model: Model, waiting: Store, early: Store) -> Record:
    key, (score, row) = event["id"], model.predict(event["features"])
    if (label := early.pop(key, None)) is None:
        waiting[key] = row
    else:
        model.learn(row, label)
    return {"id": key, "prediction": score > 0.5, "score": score}


def on_label(label: Record, model: Model, waiting: Store, early: Store) -> None:
    if (row := waiting.pop(label["id"], None)) is None:
        early[label["id"]] = label["label"]
    else:
        model.learn(row, label["label"])
