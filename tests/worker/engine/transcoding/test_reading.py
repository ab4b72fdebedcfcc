from itertools import product

import numba
import numpy as np

from worker.engine.transcoding.reading import is_utf8

EDGES = bytes.fromhex("00 7F 80 8F 90 9F A0 BF C0 C1 C2 DF E0 ED EF F0 F4 F5 F8")


def test_utf8_is_what_python_decodes():
    compiled = numba.njit(lambda text: is_utf8(text))
    for text in (bytearray(each) for size in range(5) for each in product(EDGES, repeat=size)):
        assert compiled(np.frombuffer(text, np.uint8)) == (text.decode(errors="ignore").encode() == text), text
