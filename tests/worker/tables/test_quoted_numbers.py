import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas.errors import PrequentError

ROWS = [{"card": {"amount": f"{at}.5"}, "zip": f"0{at}", "items": str(at), "label": "1"} for at in range(12)]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize("parquet", [False, True])
def test_the_user_says_what_they_are(read, tmp_path, parquet):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "rows.parquet")
    source = tmp_path / "rows.parquet" if parquet else lines(ROWS)
    with pytest.raises(PrequentError, match=r"'card\.amount' holds numbers as text, such as '0\.5'.* --quoted"):
        read(source)
    assert read(source, quoted="text").features[2] == {"card": {"amount": "2.5"}, "zip": "02", "items": "2"}
    table = read(source, quoted="numbers")
    assert repr((table.features[2], table.labels[2])) == repr(({"card": {"amount": 2.5}, "zip": "02", "items": 2}, 1))


def test_labels_count_too_but_codes_and_a_few_versions_do_not(read):
    rows = [{"shop": str(at), "version": f"1.{at % 3}", "label": at} for at in range(12)]
    assert read(lines(rows)).features[1] == {"shop": "1", "version": "1.1"}
    with pytest.raises(PrequentError, match="'label' holds numbers as text"):
        read(lines(row | {"label": f"{row['label']}.25"} for row in rows))
