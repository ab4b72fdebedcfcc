"""False alarms, false promotions and delays, on simulated losses: `python -m benchmarks.decisions`."""

import numpy as np

from learners.compiled import Array
from learners.metrics.contest import champions_over, open_contest
from learners.metrics.drift import empty_window, find_drifts

SEEDS, EVENTS = 20, 1_000_000
KINDS = ("balanced", "rare", "regression")


def simulate(kind: str, seed: int, events: int) -> dict[str, Array]:
    """The losses of several predictors on one stationary stream. `rare` has 1% positives."""
    random = np.random.default_rng(seed)
    signal, *noises = random.normal(size=(3, events))

    def predict(margin: Array) -> Array:
        return margin if kind == "regression" else 1 / (1 + np.exp(6.4 * (kind == "rare") - 2 * margin))

    truth = predict(signal)
    labels = truth + random.standard_t(3, events) / 2 if kind == "regression" else random.random(events) < truth
    predictions = {
        "true": truth,
        "halved": truth / 2,
        "inverted": predict(-signal),
        "noisy": predict(signal + noises[0] / 2),
        "as_noisy": predict(signal + noises[1] / 2),
    }
    return {name: (prediction - labels) ** 2 for name, prediction in predictions.items()}


def drifts(kind: str, *stretches: Array) -> Array:
    return find_drifts(empty_window(kind != "regression"), np.concatenate(stretches))


def promotions(kind: str, champion: Array, challenger: Array) -> Array:
    champions = champions_over(open_contest(2, 0, kind != "regression"), np.array([champion, challenger]))
    return np.flatnonzero(np.diff(champions))


def measure(kind: str, seed: int, events: int) -> dict[str, float]:
    losses, half = simulate(kind, seed, events), events // 2
    alarms = drifts(kind, losses["true"][:half], losses["inverted"][half:])
    young = drifts(kind, losses["true"][half - events // 20 : half], losses["inverted"][half:]) + half - events // 20
    takeovers = promotions(kind, losses["noisy"], losses["true"])
    return {
        "false drift alarms": len(drifts(kind, losses["true"])),
        "promotions between equals": len(promotions(kind, losses["noisy"], losses["as_noisy"])),
        "promotions of halved scores": len(promotions(kind, losses["true"], losses["halved"])),
        "alarms after one drift": int(np.count_nonzero(alarms >= half)),
        "labels until the alarm": _delay(alarms, half),
        "share of alarms within 500 labels": _delay(alarms, half) <= 500,
        "labels until the alarm, on a tenth of the past": _delay(young, half),
        "labels until a better model takes over": _delay(takeovers, 0),
    }


def _delay(places: Array, start: int) -> float:
    return float(min(places[places >= start] + 1 - start, default=np.inf))


def main() -> None:
    for kind in KINDS:
        runs = [measure(kind, seed, EVENTS) for seed in range(SEEDS)]
        for name in runs[0]:
            figures = [run[name] for run in runs]
            print(f"{kind:<12}{name:<50}mean {np.mean(figures):>10,.2f}   most {max(figures):>8,.0f}")


if __name__ == "__main__":
    main()
