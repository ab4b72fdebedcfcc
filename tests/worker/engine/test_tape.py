from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from worker.engine.tape import Tape


@given(changes=st.lists(st.tuples(st.sampled_from(["extend", "prepend", "drop"]), st.integers(0, 60)), max_size=60))
@patch("worker.engine.tape._GENEROUS_BYTES", 200)
def test_a_tape_holds_what_a_list_would(changes):
    tape, plain = Tape(np.int64), []
    for turn, (change, count) in enumerate(changes):
        items = [100 * turn + at for at in range(count)]
        if change == "drop":
            tape.drop(min(count, len(plain)))
        else:
            getattr(tape, change)(np.array(items, np.int64))
        plain = {"extend": plain + items, "prepend": items + plain, "drop": plain[count:]}[change]
        assert tape.items.tolist() == plain
