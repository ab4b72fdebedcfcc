"""The figures to compare with."""

from typing import NamedTuple

LEARNERS = ("isvm", "lasvm", "orf", "ilvq", "learnpp", "ielm", "linear", "gaussian_nb")

_TABLE = {
    "border": (99.4, 97.6, 96.8, 96.5, 96.0, 35.5, 96.4),
    "overlap": (82.2, 83.7, 83.0, 81.7, 83.4, 67.6, 66.4),
    "letter": (97.0, 93.2, 93.9, 87.0, 70.0, 56.4, 63.4),
    "outdoor": (70.9, 71.0, 66.9, 68.5, 70.9, 23.2, 62.2),
    "coil": (96.5, 92.9, 94.3, 89.2, 91.5, 12.4, 92.4),
    "dna": (94.9, 89.6, 92.1, 90.5, 88.8, 93.0, 89.1),
    "usps": (95.4, 92.5, 91.4, 90.3, 92.1, 89.0, 75.8),
}
ACCURACY = {name: dict(zip(LEARNERS, (row[0], *row), strict=True)) for name, row in _TABLE.items()}
"""Test accuracy (%) after one shuffled pass, mean of 10: Losing, Hammer and Wersing, ESANN 2016, table 2.

It has no LASVM, which is held to the incremental SVM's figures.
"""


class Stream(NamedTuple):
    learner: str
    measure: str
    best_known: float
    source: str
    options: tuple[str, ...] = ()


STREAMS = {
    "lorenz": Stream("krls", "dB", -40.17, "KAFBOX's ALD-KRLS"),
    "santafe_laser": Stream("krls", "MAE", 2.33, "River 0.28's Mondrian forest"),
    "movielens_small": Stream("svd", "MAE", 0.685, "River 0.28's BiasedMF", ("--time", "timestamp")),
}
