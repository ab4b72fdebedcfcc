"""Generated card payments. Fraud is rare, and every so often the fraudsters change what they do."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from worker.tables import Block

FRAUD_SHARE = 0.03
DRIFT_EVERY_ROWS = 30_000
_BLOCK_ROWS = 1000
_MERCHANTS = np.array(["grocery", "fuel", "travel", "games", "jewellery", "electronics", "pharmacy", "gift cards"])
_COUNTRIES = np.array(["DE", "FR", "GB", "US", "BR", "IN", "JP", "ZA", "SE", "MX"])


def payments(seed: int) -> Iterator[Block]:
    """An endless stream."""
    random = np.random.default_rng(seed)
    for start in count(0, _BLOCK_ROWS):
        era, fraud = start // DRIFT_EVERY_ROWS, random.random(_BLOCK_ROWS) < FRAUD_SHARE
        by_habit = fraud & (random.random((2, _BLOCK_ROWS)) < 0.8)
        small_amounts = era % 2 == 1
        columns = {
            "amount": np.exp(random.normal(3.6 + fraud * (-1.5 if small_amounts else 1.4), 0.6)).round(2),
            "merchant": np.where(by_habit[0], np.roll(_MERCHANTS, 3 * era)[3], random.choice(_MERCHANTS, _BLOCK_ROWS)),
            "country": np.where(by_habit[1], np.roll(_COUNTRIES, 3 * era)[0], random.choice(_COUNTRIES, _BLOCK_ROWS)),
            "payments_last_hour": random.poisson(np.where(fraud, 4.0 if small_amounts else 1.5, 0.6)),
            "km_from_home": random.exponential(np.where(fraud, 40 if small_amounts else 120, 25)).round(1),
            "card_present": random.random(_BLOCK_ROWS) < np.where(fraud, 0.1, 0.7),
        }
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        yield Block([dict(zip(columns, row, strict=True)) for row in rows], fraud.tolist(), None, None, None)
