"""Reading alone: loading svmlight, and streaming each format of text."""

import gzip
import json
import shutil
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

import fastlearn as fl
from asv_bench._data import data_file, matrix, text_file
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import Run, measure

SECTION = "Reading"
TEXT_BYTES = 1e8


def _load_both(path: Path, repeat: int) -> tuple[Run, Run]:
    from sklearn.datasets import load_svmlight_file

    ours, (X, y) = measure(lambda: fl.load_svmlight(path), repeat=5)
    theirs, (their_X, their_y) = measure(lambda: load_svmlight_file(path, zero_based=True), repeat=repeat)
    if abs(X - their_X).max() > 1e-12 or (y != their_y).any():
        raise AssertionError(f"The loaders disagree on {path}.")
    return ours, theirs


@benchmark(
    SECTION,
    Row("`load_svmlight`: word counts", "scikit-learn"),
    Row("`load_svmlight`: TF-IDF with 16 digits", "scikit-learn"),
    note="Generated files. Ours parses blocks of 4 MB on all cores; scikit-learn's loader has one thread.",
)
def track_svmlight() -> Comparisons:
    from sklearn.datasets import dump_svmlight_file

    yield _load_both(text_file(TEXT_BYTES / 2, suffix=".svm"), 1)
    X, y, _, _ = matrix()
    dump_svmlight_file(X[:40_000].astype(float), y[:40_000], "tfidf.svm")
    yield _load_both(Path("tfidf.svm"), 2)


@benchmark(SECTION, Row("`load_svmlight`: a9a, one thread", "scikit-learn"))
def track_a9a() -> Comparisons:
    yield _load_both(data_file("files/svmlight/a9a"), 3)


def _write_formats() -> Path:
    """The same documents as TSV, which is returned, and as `rows.*`."""
    path = text_file(TEXT_BYTES)
    table = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False))
    pyarrow.csv.write_csv(table, "rows.csv")
    pyarrow.parquet.write_table(table, "rows.parquet")
    with open("rows.jsonl", "w", encoding="utf-8") as lines:
        lines.writelines(json.dumps(row) + "\n" for row in table.to_pylist())
    with path.open("rb") as plain, gzip.open("rows.tsv.gz", "wb", compresslevel=4) as packed:
        shutil.copyfileobj(plain, packed)
    return path


def _stream_both(path: Path | str, theirs: Any) -> tuple[Run, Run]:
    our_run, rows = measure(lambda: sum(len(texts) for texts, _ in fl.read_batches(path)), repeat=3)
    their_run, their_rows = measure(lambda: sum(batch.num_rows for batch in theirs(path)), repeat=3)
    if rows != their_rows:
        raise AssertionError(f"The readers disagree on {path}: {rows} and {their_rows} rows.")
    return our_run, their_run


@benchmark(
    SECTION,
    *(Row(f"`read_batches`: {name}", "pyarrow", rival=False) for name in ("TSV", "gzipped TSV", "quoted CSV")),
    Row("`read_batches`: JSON Lines", "pyarrow", rival=False),
    Row("`read_batches`: Parquet", "pyarrow", rival=False),
    note="100 MB of generated text, one parsing thread. pyarrow's streaming readers are told the layout and hand on "
    "bare columns. For JSON Lines and Parquet ours calls them, so they are its floor.",
)
def track_formats() -> Comparisons:
    tsv = _write_formats()
    pa.set_cpu_count(1)

    def table_reader(**dialect: Any) -> Any:
        serial = pyarrow.csv.ReadOptions(use_threads=False)
        return lambda path: pyarrow.csv.open_csv(path, serial, pyarrow.csv.ParseOptions(**dialect))

    yield _stream_both(tsv, table_reader(delimiter="\t", quote_char=False))
    yield _stream_both("rows.tsv.gz", table_reader(delimiter="\t", quote_char=False))
    yield _stream_both("rows.csv", table_reader(newlines_in_values=True))
    yield _stream_both(
        "rows.jsonl", lambda path: pyarrow.json.open_json(path, pyarrow.json.ReadOptions(use_threads=False))
    )
    yield _stream_both(
        "rows.parquet", lambda path: pyarrow.parquet.ParquetFile(path).iter_batches(4096, use_threads=False)
    )
