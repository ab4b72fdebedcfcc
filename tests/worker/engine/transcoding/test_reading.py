from itertools import product

import numba
import numpy as np

from worker.engine.transcoding.reading import is_utf8

EDGES = [
    0x00,
    0x7F,
    0x80,
    0x8F,
    0x90,
    0x9F,
    0xA0,
    0xBF,
    0xC0,
    0xC1,
    0xC2,
    0xDF,
    0xE0,
    0xED,
    0xEF,
    0xF0,
    0xF4,
    0xF5,
    0xF8,
]


def test_utf8_is_what_python_decodes():
    compiled = numba.njit(lambda text: is_utf8(text))
    for text in (bytearray(each) for size in range(5) for each in product(EDGES, repeat=size)):
        assert compiled(np.frombuffer(text, np.uint8)) == (text.decode(errors="ignore").encode() == text), text
