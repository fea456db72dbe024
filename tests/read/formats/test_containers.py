"""JSON arrays, nested records, zip archives, workbooks, and formats that are refused by name."""

import gzip
import io
import json
import pickle
import re
import sqlite3
import subprocess
import sys
import zipfile

import pandas as pd
import polars as pl
import pytest

from fastlearn._read._reader import Reader
from fastlearn.errors import DataError


@pytest.fixture
def frame(rows):
    return pd.DataFrame(rows, columns=["label", "text"])


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def workbook(sheets, **options):
    file = io.BytesIO()
    with pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, **options)
    return file.getvalue()


CONTAINERS = {
    "array": lambda frame: frame.to_json(orient="records").encode(),
    "indented array": lambda frame: frame.to_json(orient="records", indent=2, force_ascii=False).encode("utf-16"),
    "polars array": lambda frame: gzip.compress(pl.DataFrame(frame).write_json().encode()),
    "zipped csv": lambda frame: zipped({"a/b.csv": frame.to_csv(), "readme": "about", "__MACOSX/._b.csv": "x"}),
    "zipped parquet": lambda frame: zipped({"b.parquet": frame.to_parquet(row_group_size=9)}),
    "zipped gzip": lambda frame: zipped({"b.csv.gz": gzip.compress(frame.to_csv().encode())}),
    "workbook": lambda frame: workbook({"empty": pd.DataFrame(), "rows": frame}),
    "workbook with margins": lambda frame: workbook({"rows": frame}, startrow=3, startcol=2),
    "zipped workbook": lambda frame: zipped({"b.xlsx": workbook({"rows": frame})}),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_container_gives_its_rows_from_a_stream_a_path_or_shards(read, rows, frame, kind, tmp_path, small_blocks):
    data, path = CONTAINERS[kind](frame), tmp_path / "rows"
    path.write_bytes(data)
    trained = read(data)
    assert trained.pairs == read(path).pairs == read(Reader(path).shards(100)).pairs == rows
    assert read(data, labelled=False, like=trained.reader.layout).inputs == trained.inputs


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ("", "data:.*it ends too early"),
        (',\n{"label": "a", "te', "data:3: this JSON array is not valid"),
        ('\n{"label": "a"}]', "data:3: .*expected , or ]"),
        (",\n]", "data:3: this JSON array is not valid"),
        (',\n{"text": "x"}]', "data, item 3: the label"),
    ],
)
def test_a_broken_json_array_is_refused_with_its_place(read, end, message):
    with pytest.raises(DataError, match=message):
        read('[{"label": "a", "text": "x"},\n{"label": "b", "text": "y"}' + end)


def test_a_table_in_one_json_object_is_refused(read, frame):
    for data in (frame.to_json(), json.dumps(frame.to_dict("list")), frame.to_json(orient="split")):
        with pytest.raises(DataError, match=r"holds a whole table.*orient='records'"):
            read(data)


@pytest.mark.parametrize("write", [pl.DataFrame.write_ndjson, pl.DataFrame.write_json, pl.DataFrame.write_parquet])
def test_a_field_of_a_record_has_a_dotted_name(read, rows, write):
    file = io.BytesIO()
    write(pl.DataFrame([{"id": text[-2:], "review": {"body": text, "kind": label}} for label, text in rows]), file)
    trained = read(file.getvalue(), text="review.body", label="review.kind")
    assert trained.pairs == read(file.getvalue(), like=trained.reader.layout).pairs == rows
    assert read(file.getvalue()).pairs == rows


def test_a_key_with_a_dot_is_not_nested(read):
    assert read('{"a.b": "flat", "a": {"b": "deep"}, "label": 1}', text="a.b").inputs == ["flat"]


def test_a_zip_of_several_tables_or_a_damaged_one_is_refused(read, frame):
    with pytest.raises(DataError, match=r"holds 2 files \(train.csv, test.csv\)"):
        read(zipped({"train.csv": frame.to_csv(), "test.csv": frame.to_csv()}))
    data = zipped({"a.csv": frame.to_csv()})
    for damaged in (data[:-30], data[:90] + b"x" + data[91:]):
        with pytest.raises(DataError, match="this zip file is truncated"):
            read(damaged)


def test_a_workbook_has_sheets_numbers_and_rows(read, frame):
    data = workbook({"one": frame, "two": pd.DataFrame({"label": [1, 2, None], "text": ["a\nb", 7, "c"]})})
    assert "only sheet 'one' is read, not 'two'. For another, pass --sheet" in read(data).said
    with pytest.raises(DataError, match="data, row 4: the label"):
        read(data, sheet="two")
    assert read(data, sheet="two", skip_bad_rows=True).pairs == [("1", "a\nb"), ("2", "7")]
    with pytest.raises(DataError, match="The sheets are: one, two"):
        read(data, sheet="three")


def test_a_workbook_names_the_extra_that_it_needs(read, frame, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(DataError, match="`excel` extra"):
        read(workbook({"one": frame}))


def test_arff_is_refused_with_a_command_that_converts_it(read, tmp_path):
    top = "% notes\n@RELATION r\n@attribute text string\n@attribute class {a,b}\n@DATA\n"
    (tmp_path / "FILE").write_text(top + "'one, two three',a\n'it\\'s all fine',b\n'four five six',a\n")
    with pytest.raises(DataError, match="this is an ARFF file") as refusal:
        read(tmp_path / "FILE", skip_bad_rows=True)
    converted = subprocess.check_output(re.search("`(.*)`", str(refusal.value))[1], shell=True, cwd=tmp_path)
    assert read(converted).pairs == [("a", "one, two three"), ("b", "it's all fine"), ("a", "four five six")]


def test_other_formats_are_refused_by_name(read, frame, tmp_path):
    frame.to_feather(tmp_path / "Arrow")
    (tmp_path / "pickle").write_bytes(pickle.dumps(frame))
    (tmp_path / "XML").write_text("<?xml version='1.0'?>\n<a>b,c</a>\n")
    # A zstd frame with a window of 2 GB and one raw block.
    (tmp_path / "--long=31").write_bytes(bytes.fromhex("28b52ffd 00 a8 210000") + b"a\tb\n")
    database = sqlite3.connect(tmp_path / "SQLite")
    frame.to_sql("rows", database)
    database.close()
    for path in tmp_path.iterdir():
        with pytest.raises(DataError, match=f": this .*{path.name}"):
            read(path)
