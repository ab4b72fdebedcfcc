"""River's models, as the peers use them."""

from typing import Any

from river import linear_model, preprocessing

from benchmarks.peers.join import Record


def logistic() -> Any:
    return preprocessing.StandardScaler() | linear_model.LogisticRegression()


class Logistic:
    def __init__(self) -> None:
        self._model = logistic()

    def predict(self, features: Record) -> tuple[float, Record]:
        return float(self._model.predict_proba_one(features).get(True, 0)), features

    def learn(self, row: Record, label: bool) -> None:
        self._model.learn_one(row, label)


class Forest(Logistic):
    def __init__(self) -> None:
        from river import forest

        self._model = forest.ARFClassifier(n_models=10, seed=0)
