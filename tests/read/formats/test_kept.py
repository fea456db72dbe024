"""The cells that are carried beside the rows, in every format."""

import datetime
import decimal
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastlearn._read._reader import Reader
from fastlearn._reading import ReadOptions
from fastlearn.errors import DataError


def kept(data, *columns, **options):
    """The names, and then each row's cells."""
    source = io.BytesIO(data.encode()) if isinstance(data, str) else data
    (batch,) = Reader(source, ReadOptions(**options), labelled=False, keep=columns)
    cells, width = list(batch.kept.cells), len(batch.kept.names)
    assert len(cells) == width * batch.n_rows
    return [list(batch.kept.names), *(cells[first : first + width] for first in range(0, len(cells), width))]


def test_columns_go_by_name_or_position_in_the_order_given():
    table = 'Order ID,text,note\n007,"a ""b""\nc",\n1e3,d, x \n'
    assert kept(table, "3,order_id") == [["note", "Order ID"], ["", "007"], [" x ", "1e3"]]
    assert kept(table, "all")[1] == ["007", 'a "b"\nc', ""]


def test_a_skipped_row_takes_its_cells_with_it():
    table = "id,text\n1,a\n2,b,c\n3,d\n4,e\n"
    assert kept(table, "id", skip_bad_rows=True) == [["id"], ["1"], ["3"], ["4"]]
    lines = '{"id":1,"text":"a"}\n{"id":2,oops:\n{"id":3,"text":"d"}\n'
    assert kept(lines, "all", skip_bad_rows=True) == [["id", "text"], ["1", '"a"'], ["3", '"d"']]


@pytest.mark.parametrize(("column", "message"), [("nope", "no column 'nope'.*1 'id'"), ("id", "several columns")])
def test_a_column_that_is_not_there_once_is_named(column, message):
    with pytest.raises(DataError, match=message):
        kept("id,text,id\n1,a,2\n", column)


def test_json_values_stay_as_they_are_written():
    lines = (
        '{"id": 123456789012345678901234567890 , "text": "a\\\\", "u": {"n": 1.10, "k": ["}", {"n": 2}]}}\r\n'
        '{"text":"\\":,{", "\\u0069d":null, "u": [{"n": 3}]}\n'
    )
    assert kept(lines, "id", "u.n") == [["id", "u.n"], ["123456789012345678901234567890", "1.10"], ["null", ""]]
    assert [row[1:] for row in kept(lines, "all")[1:]] == [
        ['"a\\\\"', '{"n": 1.10, "k": ["}", {"n": 2}]}'],
        ['"\\":,{"', '[{"n": 3}]'],
    ]


def test_parquet_gives_numbers_as_json_and_dates_as_text(tmp_path):
    columns = {
        "id": [2**63 - 1, None],
        "text": ["a", None],
        "x": [0.1, float("inf")],
        "day": [datetime.date(2020, 1, 2)] * 2,
        "price": [decimal.Decimal("1.10")] * 2,
        "raw": [b"\xff", b"a"],
        "user": [{"name": "é", "tags": [1]}, None],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "a.parquet")
    names, first, second = kept(path, "all")
    assert names == list(columns)
    assert first[:6] == [str(2**63 - 1), "a", "0.1", "2020-01-02", "1.10", '"ff"']
    assert json.loads(first[6]) == columns["user"][0]
    assert second[:3] == ["null", "null", "inf"]
    assert kept(path, "user.name", "x")[1] == ["é", "0.1"]


@pytest.mark.parametrize(
    ("format", "line", "cells"),
    [
        ("vw", "1 2 'id-7|a b:2", ["1 2", "id-7", "|a b:2"]),
        ("vw", "-1 'it's |a b", ["-1", "it's", "|a b"]),
        ("vw", "1 007| a", ["1", "007", "| a"]),
        ("vw", "1| a", ["", "1", "| a"]),
        ("vw", "1 | a |b c", ["1", "", "| a |b c"]),
        ("svmlight", "1, 2 3:4 5:6 # doc 7", ["1, 2", "3:4 5:6", "doc 7"]),
        ("svmlight", "3:4", ["", "3:4", ""]),
        ("fasttext", "__label__a __label__b some text ", ["__label__a __label__b", "some text "]),
        ("text", " as it is ", [" as it is "]),
    ],
)
def test_formats_without_a_header_have_columns_too(format, line, cells):
    assert kept(f"{line}\r\n{line}\n", "all", format=format)[1:] == [cells, cells]


def test_a_folder_gives_each_file_s_name(tmp_path):
    (tmp_path / "a.txt").write_text("one")
    assert kept(tmp_path, "all", format="folder") == [["file", "text"], ["a.txt", "one"]]
