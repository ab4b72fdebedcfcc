"""Telling a stopped label producer from labels that are merely rare or come in batches (rule 7)."""

import numpy as np

from learners.compiled import inner

PATIENCE = 4
"""Labels are silent after this many times their longest recent gap."""

SILENCE_FIELDS = ["heard", "last_heard", "period_start", "longest_gap", "longest_gap_before"]


@inner
def hear(state: np.void, now: int, life: int) -> None:
    """Note a label that found its event. A gap stays recent for one to two periods."""
    if state["heard"]:
        longest = max(state["longest_gap"], state["longest_gap_before"])
        if now - state["period_start"] > max(life, PATIENCE * longest):
            state["period_start"], state["longest_gap_before"], state["longest_gap"] = now, state["longest_gap"], 0
        state["longest_gap"] = max(state["longest_gap"], now - state["last_heard"])
    else:
        state["period_start"] = now
    state["heard"], state["last_heard"] = 1, now


@inner
def is_silent(state: np.void, now: int, timeout: int) -> bool:
    """A pause under a tenth of the time-out is never silence. With no gap to go by, a whole time-out is."""
    longest = max(state["longest_gap"], state["longest_gap_before"])
    patience = max(PATIENCE * longest, timeout // 10) if longest else timeout
    return bool(not state["heard"] or now - state["last_heard"] > patience)
