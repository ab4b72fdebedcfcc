"""The ordered list of steps that the join hands to models and metrics.

These layouts and numbers are part of the stored state format.
"""

import numpy as np

STEP = np.dtype([("kind", "u1"), ("row", "<i8"), ("time", "<i8"), ("label", "<f8"), ("weight", "<f8")])
"""`label` is a class number or, in regression, the value. `time` is stream time in milliseconds."""

PREDICT = 0  # A new event.
LEARN = 1  # Score and learn the label that came.
ASSUME = 2  # Score and learn the default label.
RETRACT = 3  # Take back the score that was given at `time` under `label`; a CORRECT follows.
CORRECT = 4  # Score and learn another label in its place.
HOLD = 5  # A label came, and waits for the row's time-out.
CONFIRM = 6  # A label came, and equals the default that was assumed.
SKIP = 7  # The row timed out while labels were silent, and is never learned.
PARK = 8  # A label came before its event, and waits in a row of its own.
CLAIM = 9  # That label was taken by its event, or replaced by another label.

ENTRY = np.dtype([("column", "<u2"), ("value", "<f8")])
"""One feature of a row. A text column's value is a 53-bit hash of its name and its text."""

MAX_COLUMNS = 16_384
MAX_CLASSES = 1000
MAX_ENTRIES = 16_384

MEMO_PREDICTION, MEMO_LEARNED, MEMO_SCORE, MEMO_PROBABILITIES = range(4)
"""Places in the memo that a row keeps for each model. The prediction is NaN before the model's first label.

In regression the score is the prediction's standard deviation, or NaN.
"""
