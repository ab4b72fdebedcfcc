import pytest

from schemas.errors import PrequentError
from worker.tables.rows import BLOCK_ROWS

HEADER = "shop,amount,items,label\n"
ROWS = "a,1.5,1,10\nb,2.5,1,20\na,3.5,2,30\nb,4.5,,40\na,5.5,3,50\nb,6.5,1,60\n"


@pytest.mark.parametrize(
    "body",
    [
        ROWS + "Total,24,8,210\n",
        ROWS + "\nGRAND TOTAL:,$24.00,,\n,,,\n",
        ",$,-,kg\n" + ROWS,
        "name,EUR,pieces,\n" + ROWS + "Sum,24,8,\n",
    ],
)
def test_units_and_totals_are_not_data(read, body):
    assert read(HEADER + body) == read(HEADER + ROWS)


@pytest.mark.parametrize("rows", [BLOCK_ROWS, BLOCK_ROWS + 7])
def test_totals_after_whole_blocks(read, rows):
    body = "".join(f"{at},{at + 1},2,1\n" for at in range(rows))
    table = read(f"id,t,x,label\n{body}Total,,{2 * rows},\n", time="t")
    assert table.ids == list(range(rows)) and all(table.sizes)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (ROWS + ",24,8,210\n", "row 8 looks like totals"),
        (ROWS + "Gesamt,24,8,210\n", "row 8 looks like totals.*Gesamt"),
        (ROWS + "Average,4,1.6,35\n", "row 8 looks like totals"),
        (ROWS + "a Total,24,8,210\nGrand Total,24,8,210\n", "row 9 .* subtotals"),
        (ROWS + "Total,24,8,210\nSource: the till,,,\n", "row 9 .* a note"),
        (",EUR,,\n" + ROWS, "row 2 has 'EUR' above a column of numbers"),
    ],
)
def test_doubtful_rows_stop(read, body, message):
    with pytest.raises(PrequentError, match=message):
        read(HEADER + body)


@pytest.mark.parametrize(
    "body",
    [
        "Total,1,1,1\n" + ROWS + "Total,25,9,5\n",
        ROWS + "c,24,1,70\n",
        ROWS + "c,7.5,1,\n",
        "a,0,0,1\n" + "a,0,0,0\n" * 6 + "a,0,0,1\n",
        "a,?,?,yes\n" + "a,1,2,yes\n" * 6,
    ],
)
def test_data_that_resembles_them_is_kept(read, body):
    assert len(read(HEADER + body).labels) == body.count("\n")
