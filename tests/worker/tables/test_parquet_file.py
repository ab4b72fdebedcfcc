from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemas.errors import PrequentError


def test_types_become_plain(read, tmp_path):
    columns = {
        "id": [2**62 + 1],
        "at": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns", "Asia/Tokyo")),
        "day": [date(2024, 1, 31)],
        "price": [Decimal("1.50")],
        "ratio": pa.array([float("nan")], pa.float32()),
        "city": pa.array(["Rome"]).dictionary_encode(),
        "user": pa.array([{"seen": [1]}], pa.struct({"seen": pa.list_(pa.timestamp("ns"))})),
        "counts": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        "label": [True],
        "__index_level_0__": [0],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    table = read(tmp_path / "t.parquet", time="at")
    assert table.features == [
        {
            "day": "2024-01-31",
            "price": 1.5,
            "ratio": None,
            "city": "Rome",
            "user": {"seen": ["1970-01-01T00:00:00"]},
            "counts": {"a": 1},
        }
    ]
    assert (table.ids, table.labels, table.times_ms) == ([2**62 + 1], [True], [1_700_000_000_123])
    assert read(tmp_path / "t.parquet", time="day").times_ms == [1_706_659_200_000]


def test_a_partitioned_folder_in_natural_order(read, tmp_path):
    for day, columns in {10: {"label": [2], "new": ["a"]}, 9: {"label": [1]}}.items():
        (tmp_path / f"day={day}").mkdir()
        pq.write_table(pa.table(columns), tmp_path / f"day={day}" / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    table = read(tmp_path)
    assert table.labels == [1, 2]
    assert table.features == [{"new": None, "day": 9}, {"new": "a", "day": 10}]


def test_bad_files_are_explained(read, tmp_path):
    with pytest.raises(PrequentError, match="no Parquet files"):
        read(tmp_path)
    pq.write_table(pa.table({"id": [*range(20_000), None], "label": [0] * 20_001}), tmp_path / "t.parquet")
    with pytest.raises(PrequentError, match=r"t\.parquet, row 20001, column 'id'"):
        read(tmp_path)
    with pytest.raises(PrequentError, match="damaged"):
        read((tmp_path / "t.parquet").read_bytes()[:-20], "cut.parquet")
