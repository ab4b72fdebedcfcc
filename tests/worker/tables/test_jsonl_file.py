import gzip

import pytest

from schemas.errors import PrequentError


def test_types_and_dotted_paths(read):
    lines = (
        '\ufeff{"pay": {"id": "007", "at": 5, "sum": 2}, "tags": ["a"], "code": "1", "y": {"value": true}}\r\n\n'
        '{"pay": {"id": 8, "at": "1970-01-01T00:00:06Z", "sum": NaN}, "secret": 1}\n'
        '{"pay.id": 9, "pay.at": 7.5, "code": 123456789012345678901234, "y": {"value": 1.5}}'
    )
    table = read(
        gzip.compress(lines.encode(), mtime=0), "t.gz", label="y.value", id="pay.id", time="pay.at", ignore=("secret",)
    )
    assert table.features == [
        {"pay": {"sum": 2}, "tags": ["a"], "code": "1", "y": {}},
        {"pay": {"sum": None}},
        {"code": "123456789012345678901234", "y": {}},
    ]
    assert table.labels == [True, None, 1.5]
    assert table.ids == ["007", 8, 9]
    assert table.times_ms == [5000, 6000, 7500]


def test_a_label_first_seen_after_a_block(read):
    table = read('{"x": 1}\n' * 20_000 + '{"x": 2, "label": 1}\n', "t.jsonl")
    assert table.labels == [None] * 20_000 + [1]
    assert len(table.sizes) == 2


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('{"label": 1}\n\n{"label": \n', "line 3 is not a JSON object"),
        ('[{"label": 1}]', "line 1 is not a JSON object"),
        ('{"labels": 1}', "Did you mean 'labels'"),
        ('{"label": [1]}', "line 1, column 'label': .* --label"),
        ('{"id": 1, "label": 1}\n{"label": 1}', "line 2, column 'id': an empty value"),
    ],
)
def test_bad_files_are_explained(read, lines, message):
    with pytest.raises(PrequentError, match=message):
        read(lines, "t.jsonl")
