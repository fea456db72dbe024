"""Round trips, arbitrary bytes and every block boundary. They run in a process of their own, which compiles the
kernels afresh with bounds checks."""

import contextlib
import csv
import gzip
import io
import itertools
import json
import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastlearn._read import load_svmlight
from fastlearn._read.stream import _cells
from fastlearn._read.stream._scan import is_utf8
from fastlearn.errors import DataError

CHECKED = os.environ.get("NUMBA_BOUNDSCHECK") == "1"


def test_the_properties_hold_with_bounds_checks_and_a_cold_cache(tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"{__file__}::TestChecked"]
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "PYTEST_ADDOPTS": ""}
    run = subprocess.run(command, env=environment | {"NUMBA_OPT": "1"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@contextlib.contextmanager
def blocks_of(size):
    with (
        mock.patch("fastlearn._read.stream._blocks.BLOCK_BYTES", size),
        mock.patch("fastlearn._read.formats._parquet.BLOCK_BYTES", size),
        mock.patch("fastlearn._read.stream._compression.CHUNK_BYTES", size),
    ):
        yield


sizes = st.sampled_from([1, 7, 33, 1 << 22])
texts = st.text(st.sampled_from(list('ab ,;|\t\n"\\é免😀')), max_size=70)
labels = st.sampled_from(["a", "01", "NA", "é", 'x"y', "p,q"])
pairs = st.lists(st.tuples(labels, texts), min_size=1, max_size=8)
label_sets = st.lists(
    st.lists(st.sampled_from(["a", "01", "é x", 'x"y', "it's", "p,q", "[b]", "c\\d"]), unique=True, max_size=4),
    min_size=1,
    max_size=8,
)
bit_rows = st.integers(3, 40).flatmap(
    lambda n: st.lists(st.lists(st.integers(0, 1), min_size=n, max_size=n), min_size=1, max_size=6)
)
WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "lines": lambda frame: frame.to_json(orient="records", lines=True),
    "array": lambda frame: frame.to_json(orient="records", indent=1),
    "parquet": lambda frame: frame.to_parquet(),
}
writers = st.sampled_from(list(WRITERS)).map(WRITERS.get)
seeded = settings(derandomize=True)
values = st.floats(-(2.0**100), 2.0**100, width=32).filter(bool)
sparse_rows = st.lists(
    st.tuples(st.integers(-3, 3), st.dictionaries(st.integers(0, 2**31 - 1), values, max_size=5)),
    min_size=1,
    max_size=6,
)
PIECES = [
    *(bytes([byte]) for byte in b'\n\n\n\r\t  ,;|""\':#{}[]\\-+.e019a_\0\xff\xc3'),
    *(b"label", b"text", b"__label__", b"qid:", b"1 2:3", b"1 |", b'{"text":"a","label":', b"null", b"\xc3\xa9"),
    *(b"1e400", b"0.1234567890123", b"9" * 25, b"x" * 40, b"\xef\xbb\xbf", b"\xff\xfe", b"\x1f\x8b\x08", b"PAR1\x15"),
]
noise = st.one_of(st.binary(max_size=100), st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join))
SAMPLES = {
    "csv": 'A title\r\nlabel,text\r\na,"one\r\n""two"", é"\r\n\r\nb,免费\r\na,"bad" row\r\nb,last',
    "tsv": 'label\ttext\ra\t"one\rb\ttwo é\rbad\ra\tlast\r',
    "jsonl": '{"label":1,"text":"é"}\n\n{"label":[2,3]}\nbad\n{"label":"x","text":"b"}\n',
    "svmlight": "# note\n1 qid:1 2:0.123456789 1:1e3\nbad\n-1,2 3:4 # more\n",
    "vw": "1 2 'tag|a:2 x y:0.123456789|b z\n\n1| bad\n-1 | é\n",
    "fasttext": "__label__a one __label__é two\nbad\n__label__b " + "long words " * 5,
}


class TestChecked:
    __test__ = CHECKED

    def test_bounds_are_checked(self):
        spans, rows, one = np.array([0], np.int32), np.array([0, 1], np.int32), np.zeros(1, np.uint8)
        with pytest.raises(IndexError):
            _cells._gather(one, spans, spans + 9, rows, spans, one, -1, one[:0], one, np.zeros(2, np.int64))

    @given(pairs, st.sampled_from(",;|\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), sizes)
    def test_csv_round_trips(self, read, rows, delimiter, quoting, size):
        file = io.StringIO()
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("label", "text"), *rows])
        with blocks_of(size):
            assert read(file.getvalue(), quotes=True).pairs == rows

    @seeded
    @given(
        pairs,
        st.sampled_from(",;\t"),
        st.sampled_from("\"'"),
        st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONE]),
        st.booleans(),
        sizes,
    )
    def test_other_quoting_round_trips(self, read, rows, delimiter, quote, quoting, escapes, size):
        file, quotes = io.StringIO(), quoting != csv.QUOTE_NONE
        escapes = escapes or not quotes
        style = {"doublequote": False, "escapechar": "\\"} if escapes else {}
        writer = csv.writer(file, delimiter=delimiter, quotechar=quote, quoting=quoting, lineterminator="\n", **style)
        writer.writerows([("label", "text"), *rows])
        with blocks_of(size):
            assert read(file.getvalue(), quotes=quotes, quote_char=quote, escapes=escapes).pairs == rows

    @seeded
    @given(label_sets, writers, st.sampled_from([list, tuple, np.array]))
    def test_lists_of_labels_round_trip(self, read, sets, write, kind):
        frame = pd.DataFrame({"labels": [kind(own) for own in sets], "text": "some words"})
        assert read(write(frame)).labels == sets

    @seeded
    @given(bit_rows, writers, st.sampled_from([int, float, bool]), st.sampled_from([list, np.array]), sizes)
    def test_vectors_and_columns_of_bits_round_trip(self, read, bits, write, dtype, kind, size):
        expected = [[str(j) for j, bit in enumerate(row) if bit] for row in bits]
        vectors = pd.DataFrame({"labels": [kind(list(map(dtype, row))) for row in bits], "text": "some words"})
        columns = pd.DataFrame(np.array(bits, dtype)).add_prefix("is ")
        with blocks_of(size):
            assert read(write(vectors)).labels == expected
            found = read(write(columns.assign(text="some words")), label=list(columns)).labels
        assert found == [[f"is {name}" for name in own] for own in expected]

    @seeded
    @given(pairs, st.sampled_from([None, 0, 2]), sizes)
    def test_nested_json_arrays_and_parquet_round_trip(self, read, rows, indent, size):
        records = [{"meta": {"kind": label}, "review": {"en": {"body": text}}} for label, text in rows]
        file = io.BytesIO()
        pq.write_table(pa.Table.from_pylist(records), file)
        with blocks_of(size):
            for data in (json.dumps(records, indent=indent, ensure_ascii=False), file.getvalue()):
                assert read(data, label="meta.kind", text="review.en.body").pairs == rows

    @given(pairs, st.booleans(), sizes)
    def test_json_lines_round_trip(self, read, rows, ascii, size):
        lines = [json.dumps({"text": text, "label": label}, ensure_ascii=ascii) for label, text in rows]
        with blocks_of(size):
            assert read("\n".join(lines)).pairs == rows

    @given(pairs, sizes)
    def test_fasttext_round_trips(self, read, rows, size):
        rows = [(label, " ".join(text.split())) for label, text in rows]
        with blocks_of(size):
            assert read("".join(f"__label__{label} {text}\n" for label, text in rows), format="fasttext").pairs == rows

    @given(sparse_rows, st.sampled_from(["{!r}", "{:.9e}", "{:+.60f}"]), sizes)
    def test_svmlight_round_trips(self, read, rows, style, size):
        lines = [" ".join([f"{y:+}", *(f"{j}:{style.format(x)}" for j, x in row.items())]) for y, row in rows]
        with blocks_of(size):
            assert read("\n".join(lines), format="svmlight").pairs == [(str(y), row) for y, row in rows]

    @given(sparse_rows, sizes)
    def test_vw_round_trips_up_to_its_hash(self, read, rows, size):
        lines = [" ".join([f"{y} |n", *(f"{j}:{x!r}" for j, x in row.items())]) for y, row in rows]
        with blocks_of(size):
            found = read("\n".join(lines)).pairs
        assert [(y, sorted(row.values())) for y, row in found] == [(str(y), sorted(row.values())) for y, row in rows]

    @pytest.mark.parametrize("format", [None, *SAMPLES, "text"])
    @settings(max_examples=int(os.environ.get("FASTLEARN_EXAMPLES", 150)))
    @given(noise, st.booleans(), st.booleans(), st.booleans(), st.booleans())
    def test_arbitrary_bytes_give_a_result_or_a_clear_error(self, read, format, data, prefixed, labelled, skip, multi):
        data = SAMPLES.get(format, "").encode()[:60] * prefixed + data
        try:
            read(data, format=format, labelled=labelled, skip_bad_rows=skip, multi_label=multi or None)
        except DataError as error:
            assert str(error).startswith("data") and "\n" not in str(error)

    @given(noise, st.booleans())
    def test_arbitrary_bytes_load_as_a_valid_matrix_or_give_a_clear_error(self, data, multilabel):
        with contextlib.suppress(DataError):
            X, y = load_svmlight(io.BytesIO(data), multilabel=multilabel)
            X.check_format()
            assert X.shape[0] == len(y)

    def test_the_compiled_check_of_utf8_agrees_with_python_on_every_kind_of_byte(self):
        edges = bytes.fromhex("41 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ed ef f0 f1 f4 f5")
        for sequence in itertools.product(edges, edges, b"A\x80\xbf\xc2", b"A\x80\xf0", b"A\x80"):
            line = bytes(sequence) + b"\n"
            assert is_utf8(line) == is_utf8(b"abc" + line) == (line.decode(errors="ignore").encode() == line)

    def test_a_damaged_byte_anywhere_in_parquet_gives_a_result_or_a_clear_error(self, read):
        file = io.BytesIO()
        pq.write_table(pa.table({"label": [["a"], ["b"]], "text": ["one", "two"]}), file, store_schema=False)
        for at in range(file.tell()):
            data = bytearray(file.getvalue())
            data[at] ^= 0x85
            with contextlib.suppress(DataError):
                assert len(read(bytes(data), format="parquet").inputs) == 2

    @pytest.mark.parametrize("format", SAMPLES)
    @pytest.mark.parametrize("store", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
    def test_every_block_boundary_gives_the_same_rows_and_the_same_line_numbers(self, read, format, store):
        data = store(SAMPLES[format])
        whole = read(data, format=format, skip_bad_rows=True)
        assert len(whole.inputs) >= 2 and "Skipped 1 row" in whole.said
        for size in range(1, len(data) + 1):
            with blocks_of(size):
                cut = read(data, format=format, skip_bad_rows=True)
            assert (cut.pairs, cut.weights, cut.notes[1:]) == (whole.pairs, whole.weights, whole.notes[1:])
