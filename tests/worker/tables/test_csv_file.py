import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.errors import PrequentError

CLEAN = "id,amount,city,label\n1,1234.5,Zürich,1\n2,,Rome,0\n"
LONG = "x,label\n" + "".join(f"{row}.5{'0' * 40},0\n" for row in range(60_000))


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.rstrip(),
        gzip.compress(CLEAN.encode(), mtime=0),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace("1234.5", "1.234,5"),
        CLEAN.replace("1234.5", '"1234,5"'),
        CLEAN.replace("1234.5", '"$1,234.50"'),
        CLEAN.replace("id", "ID").replace("label", "Label"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("label", "label,,"),
        CLEAN.replace("\n", "\n\n  \n,,,\n,\n"),
        "Zürich payments, 2024\nLabel,,,\n\n" + CLEAN,
        CLEAN.replace("\n2", "\nid,amount,city,label\n2"),
        ",id,amount,city,label\n0,1.0,1234.5,Zürich,1.0\n1,2,NaN,Rome,0.0\n",
    ],
)
def test_ways_of_saving_read_alike(read, saved):
    table = read(saved)
    assert table.features == [{"amount": 1234.5, "city": "Zürich"}, {"amount": None, "city": "Rome"}]
    assert repr((table.ids, table.labels)) == "([1, 2], [1, 0])"


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("7", 7.0),
        ("-1e3", -1000.0),
        ("\u22122.5", -2.5),
        ("($1234.50)", -1234.5),
        ("2.5-", -2.5),
        ("(none)", "(none)"),
        ("12.3%", 0.123),
        ("N/A", None),
        ("inf", None),
        ("#DIV/0!", None),
        ("\uff11\uff12\uff0e\uff15", 12.5),
        ("TRUE", True),
        (" two words ", "two words"),
        ("1_000", "1_000"),
        ("10.0.0.1", "10.0.0.1"),
        ("1234567890123456789", 1234567890123456789),
        ("1234567890123456789012", "1234567890123456789012"),
    ],
)
def test_cell_values(read, cell, value):
    assert repr(read(f"x,label\n{cell},1\n").features) == repr([{"x": value}])


@settings(max_examples=150)
@given(
    st.text("0123456789.,eE+- naif", max_size=8) | st.floats().map(repr) | st.integers().map(str), st.sampled_from(".,")
)
def test_a_cell_does_not_depend_on_its_neighbours(read, cell, decimal):
    values = set()
    for neighbour in ("1", "NA", "word"):
        table = read(f"x;y;label\n{cell};1;{cell}\n{neighbour};1;{neighbour}\n", decimal=decimal)
        values.add(repr((table.features[0], table.labels[0])))
    assert len(values) == 1


@settings(max_examples=50)
@given(st.lists(st.tuples(st.floats(-1e15, 1e15), st.text('ab"\n', max_size=5)), min_size=1), st.sampled_from(",;\t|"))
def test_written_rows_come_back(read, rows, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("x", "label"), *((x, f"<{text}>") for x, text in rows)])
    table = read(file.getvalue(), decimal=".")
    assert table.features == [{"x": x} for x, _ in rows]
    assert table.labels == [f"<{text}>" for _, text in rows]


def test_a_word_after_many_blocks_of_numbers(read):
    table = read(LONG + "word,yes\n")
    assert table.features == [*({"x": row + 0.5} for row in range(60_000)), {"x": "word"}]
    assert table.labels[-2:] == [0, "yes"]
    assert max(table.sizes) <= 20_000


def test_labels_and_ids_keep_their_kind(read):
    table = read("key,x,label\n007,1,2.5\n7,1,3\n1.10,1,\nb,1,False\n", id="key")
    assert repr(table.ids) == "['007', 7, '1.10', 'b']"
    assert repr(table.labels) == "[2.5, 3, None, False]"


def test_only_features_remain_in_file_order(read):
    table = read('z,id,t,lt,"size ""in""",y\n1,2,3,4,5,6\n', label="y", time="t", label_time="lt", ignore=("id",))
    assert list(table.features[0].items()) == [("z", 1), ('size "in"', 5)]
    assert table.ids is None


def test_options_settle_what_is_ambiguous(read):
    assert read("x;label\n1.234;1\n", decimal=",").features == [{"x": 1234}]
    assert read("x;label\n1.234;1\n", decimal=".").features == [{"x": 1.234}]
    assert read("x:label\n1:1\n", separator=":").features == [{"x": 1}]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("", "is empty"),
        ("x,label\n", "no rows"),
        ("x,label\n\n\n", "no rows"),
        ("x,lable\n1,2\n", "no column 'label' for --label. Did you mean 'lable'"),
        ("x:label\n1:2\n", "--separator"),
        ("x,x,label\n1,2,3\n", "2 columns are called 'x'"),
        ("title\nx,label\n1,2\n\n1,2,3\n", "row 5 has 3 cells where the header has 2: '1,2,3'"),
        ("x,label\n1,2,3\n", "row 2 has 3 cells"),
        ("x,,label\n1,2,3\n", "row 2, column '#2': '2' is in a column with no name"),
        ("id,label\n1,2\n \n\n,3\n", "row 5, column 'id': an empty value .* --ignore id"),
        ("x;label\n1;0\n1.234;1\n", "row 3, column 'x': '1.234' .* --decimal"),
        ('x,label\n"1,234",1\n', "row 2, column 'x': '1,234' .* --decimal"),
        ("x;label\n1.5;0\n1,5;1\n", "row 3, column 'x': '1,5' .* --decimal"),
        ("x,label\n1,yes\n2,no\n3,Yes\n", "row 4, column 'label': 'Yes' and 'yes' would be two classes"),
        ('x,label\n1,"a\n2,b\n', "row 2 opens a quote"),
        (CLEAN.encode("latin-1"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged"),
        pytest.param(LONG.encode() + b"\xe9,1\n", "not UTF-8", id="late byte"),
        pytest.param(LONG.encode() + b"\xe9,1,2\n", "not UTF-8", id="late byte in a ragged row"),
        pytest.param(LONG + " \n1\n", "row 60003 has 1 cells", id="late ragged row"),
        pytest.param(" \n" + LONG + ' \n"1,5",1\n', "row 60004, column 'x'", id="late comma"),
        pytest.param(LONG + '1,"a\n' + LONG * 2, "row .* quote", id="late quote"),
        pytest.param(gzip.compress(LONG.encode(), mtime=0)[:-2000], "damaged", id="late cut"),
    ],
)
def test_bad_files_are_explained(read, saved, message):
    with pytest.raises(PrequentError, match=rf"table\.csv: .*{message}"):
        read(saved)


def test_a_missing_file(read, tmp_path):
    with pytest.raises(PrequentError, match=r"absent\.csv: there is no such file"):
        read(tmp_path / "absent.csv")
