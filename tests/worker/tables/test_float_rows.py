import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from schemas.formats import pack
from worker.tables.rows import zip_rows


@given(
    st.dictionaries(st.text(min_size=1, max_size=40), st.lists(st.floats(), min_size=3, max_size=3), min_size=1),
    st.slices(3).filter(lambda part: part.step in (None, 1)),
)
def test_packed_rows_are_the_msgpack_of_their_values(table, part):
    rows = zip_rows(list(table), [memoryview(np.array(column)) for column in table.values()], 3)[part]
    wanted = [pack(dict(zip(table, values, strict=True))) for values in zip(*table.values(), strict=True)][part]
    assert list(map(bytes, rows.packed())) == list(map(pack, rows)) == wanted
    assert [pack(rows[at]) for at in range(len(rows))] == wanted
