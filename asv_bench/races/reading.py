"""Reading alone: loading svmlight, and streaming each format of text."""

import json
import os
from pathlib import Path
from typing import Any
from unittest import mock

import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

import fastlearn as fl
from asv_bench._data import gzipped, matrix, text_file
from asv_bench._measure import call, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import data_file

SECTION = "Reading"
TEXT_BYTES = 1e8


def _load_both(name: str, path: Path) -> Row:
    from sklearn.datasets import load_svmlight_file

    with mock.patch.dict(os.environ, NUMBA_NUM_THREADS="1"):  # `load_svmlight` has no argument for its threads
        ours, theirs = in_turns(call(fl.load_svmlight, path), call(load_svmlight_file, path, zero_based=True))
    (X, y), (their_X, their_y) = ours.result, theirs.result
    if abs(X - their_X).max() > 1e-12 or (y != their_y).any():
        raise AssertionError(f"The loaders disagree on {path}.")
    return Row(f"`load_svmlight`: {name}", "scikit-learn", ours, theirs)


@race(SECTION, "Generated files; one thread.")
def svmlight() -> Rows:
    from sklearn.datasets import dump_svmlight_file

    yield _load_both("word counts", text_file(TEXT_BYTES / 2, suffix=".svm"))
    X, y, _, _ = matrix()
    dump_svmlight_file(X[:40_000].astype(float), y[:40_000], "tfidf.svm")
    yield _load_both("TF-IDF with 16 digits", Path("tfidf.svm"))


@race(SECTION, "A public file.")
def a9a() -> Rows:
    yield _load_both("a9a, one thread", data_file("files/svmlight/a9a"))


def _write_formats() -> Path:
    """The same documents as TSV, which is returned, and as `rows.*`."""
    path = text_file(TEXT_BYTES)
    table = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False))
    pyarrow.csv.write_csv(table, "rows.csv")
    pyarrow.parquet.write_table(table, "rows.parquet")
    with open("rows.jsonl", "w", encoding="utf-8") as lines:
        lines.writelines(json.dumps(row) + "\n" for row in table.to_pylist())
    return path


def _stream_both(name: str, path: Path | str, reader: Any, rival: bool = True) -> Row:
    ours, theirs = in_turns(
        call(lambda: sum(len(texts) for texts, _ in fl.read_batches(path))),
        call(lambda: sum(batch.num_rows for batch in reader(path))),
    )
    if ours.result != theirs.result:
        raise AssertionError(f"The readers disagree on {path}: {ours.result} and {theirs.result} rows.")
    return Row(f"`read_batches`: {name}", "pyarrow", ours, theirs, rival=rival)


def _table_reader(**dialect: Any) -> Any:
    serial = pyarrow.csv.ReadOptions(use_threads=False)
    return lambda path: pyarrow.csv.open_csv(path, serial, pyarrow.csv.ParseOptions(**dialect))


def _json_reader(path: str) -> Any:
    return pyarrow.json.open_json(path, pyarrow.json.ReadOptions(use_threads=False))


def _parquet_reader(path: str) -> Any:
    return pyarrow.parquet.ParquetFile(path).iter_batches(4096, use_threads=False)


@race(
    SECTION,
    "100 MB of generated text, one parsing thread. pyarrow's streaming readers are told the layout and hand on "
    "bare columns. For JSON Lines and Parquet ours calls them, so they are its floor.",
)
def formats() -> Rows:
    tsv, threads = _write_formats(), pa.cpu_count()
    pa.set_cpu_count(1)
    yield _stream_both("TSV", tsv, _table_reader(delimiter="\t", quote_char=False))
    yield _stream_both("gzipped TSV", gzipped(tsv), _table_reader(delimiter="\t", quote_char=False))
    yield _stream_both("quoted CSV", "rows.csv", _table_reader(newlines_in_values=True))
    yield _stream_both("JSON Lines", "rows.jsonl", _json_reader, rival=False)
    yield _stream_both("Parquet", "rows.parquet", _parquet_reader, rival=False)
    pa.set_cpu_count(threads)
