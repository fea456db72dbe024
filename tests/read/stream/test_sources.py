"""Compression, encodings, several files, folders, pipes, real files and shards."""

import bz2
import gzip
import io
import json
import lzma
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pytest

from fastlearn._read import read_batches
from fastlearn._read._reader import Reader
from fastlearn._reading import ReadOptions
from fastlearn.errors import DataError, DataWarning, ParameterError

COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, lambda data: pa.compress(data, "zstd", asbytes=True)]


def tsv(rows, header="label\ttext\n"):
    return header + "".join(f"{label}\t{text}\n" for label, text in rows)


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compression_is_known_by_content_and_streams_may_follow_one_another(read, rows, compress, small_blocks):
    assert read(compress(tsv(rows).encode()) + compress(tsv(rows, "").encode())).pairs == 2 * rows


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_truncated_or_damaged_archive_is_refused_even_when_skipping(read, rows, compress):
    data = compress(tsv(rows).encode())
    for damaged in (data[: len(data) // 2], data[:-1], data + data[:20], data + b"not the next stream"):
        with pytest.raises(DataError, match=r"data: this \w+ file is truncated or damaged"):
            read(damaged, skip_bad_rows=True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_are_detected(read, rows, encoding, end, small_blocks):
    rows = [("pos", SENTENCES["cp1252"]), *rows]  # a small block's two accents would fit several code pages
    assert read(tsv(rows).replace("\n", end).encode(encoding)).pairs == rows
    lines = (json.dumps({"label": label, "text": text}, ensure_ascii=False) + end for label, text in rows)
    assert read("".join(lines).encode(encoding)).pairs == rows


def test_a_carriage_return_inside_a_line_is_text(read):
    assert read("label\ttext\na\tone\rtwo\r\nb\tthree\n").inputs == ["one\rtwo", "three"]


def test_a_first_accent_late_in_the_file_still_settles_the_encoding(read, small_blocks):
    text = f"“{SENTENCES['cp1252']}” €"
    result = read(tsv([("a", "plain words")] * 200 + [("b", text)]).encode("cp1252"))
    assert result.inputs[-1] == text and "read as cp1252" in result.said


def test_one_bad_byte_does_not_turn_a_utf8_file_into_latin1(read, rows, small_blocks):
    data = tsv(rows).encode() + b"pos\tcut \xc3\n"
    with pytest.raises(DataError, match=r"data:42: .*not utf-8.*encoding="):
        read(data)
    assert read(data, skip_bad_rows=True).pairs == rows


SENTENCES = {
    "cp1252": "Ça m'a coûté très cher, et le café était déjà froid",
    "cp1250": "Příliš žluťoučký kůň úpěl ďábelské ódy",
    "cp1251": "очень хороший фильм, всем советую",
    "cp1254": "çok güzel bir film değil mi, ışıklar harikaydı",
    "gbk": "这部电影非常好看，免费领取奖品",
    "big5": "這部電影很好看，我們都喜歡",
    "shift_jis": "この映画はとても面白いです",
}


@pytest.mark.parametrize("encoding", SENTENCES)
def test_a_code_page_is_guessed_and_python_is_warned(encoding):
    file = io.BytesIO(tsv([("a", "plain"), ("b", SENTENCES[encoding])]).encode(encoding))
    with pytest.warns(DataWarning, match=r"is read as \w+, which is a guess.*encoding="):
        ((texts, _),) = read_batches(file)
    assert texts[1] == SENTENCES[encoding]


def test_an_encoding_that_is_given_is_not_guessed_and_is_remembered(read):
    text = SENTENCES["cp1251"]
    data = tsv([("a", text)]).encode("koi8-r")
    trained = read(data, encoding="koi8-r")
    assert trained.inputs == read(data, like=trained.reader.layout).inputs == [text] and "guess" not in trained.said
    assert read(tsv([("a", text)]), like=trained.reader.layout).inputs == [text]


def test_a_stray_byte_before_utf8_text_is_an_error(read, rows):
    with pytest.raises(DataError, match=r"data:2: .*not utf-8.*encoding="):
        read(b"label\ttext\npos\tstray \xe9\n" + tsv(rows, "").encode())


def test_a_byte_that_the_guessed_code_page_lacks_is_an_error(read, small_blocks):
    data = tsv([("a", SENTENCES["cp1252"])] * 50).encode("cp1252") + b"b\tstray \x81\n"
    with pytest.raises(DataError, match=r"data:52: .*not cp1252.*encoding="):
        read(data)
    assert read(data, encoding="latin-1").inputs[-1] == "stray \x81"


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "no rows"), (b"label,text\n\n", "no rows"), (b"PK\x03\x04....", "zip"), (bytes(range(32)) * 9, "binary")],
)
def test_a_file_with_no_rows_of_text_is_refused(read, data, message):
    with pytest.raises(DataError, match=f"data: .*{message}"):
        read(data)


def test_several_files_may_differ_in_format_and_order_of_columns(read, rows, tmp_path):
    (tmp_path / "a [1].tsv").write_bytes(tsv(rows).encode())
    (tmp_path / "b.tsv").write_bytes(tsv(rows, "").encode("utf-16"))
    pd.DataFrame(rows, columns=["label", "text"])[["text", "label"]].to_parquet(tmp_path / "c.parquet")
    (tmp_path / "d.tsv").touch()
    result = read([tmp_path / "a [1].tsv", str(tmp_path / "[b-d].*")])
    assert result.pairs == 3 * rows and "1 file(s) have no rows" in result.said
    (tmp_path / "_SUCCESS").write_text("done")
    assert read(tmp_path).pairs == 3 * rows


def test_many_files_alike_are_described_once_and_progress_reaches_one(read, tmp_path):
    for i in range(20):
        (tmp_path / f"{i}.csv").write_text("label,text\na,b\n")
    reader = Reader(tmp_path)
    assert [reader.fraction for _ in reader] == pytest.approx([i / 20 for i in range(1, 21)])
    assert len(read(tmp_path).notes) == 1


def test_files_whose_features_mean_different_things_are_not_mixed(read, tmp_path):
    for name, line in {"svm": "1 1:1\n", "vw": "1 | a\n", "csv": "label,text\na,b\n"}.items():
        (tmp_path / name).write_text(line)
    for names in (["svm", "vw"], ["csv", "svm"], ["svm", "csv"]):
        with pytest.raises(DataError, match=f"{names[1]}: this is read as"):
            read([tmp_path / name for name in names])


def test_a_missing_file_is_named_before_anything_is_read(tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv: no such file"):
        Reader(tmp_path / "absent.csv", ReadOptions())
    with pytest.raises(DataError, match="no file matches"):
        Reader(tmp_path / "*.csv", ReadOptions())


@pytest.fixture
def class_folders(tmp_path):
    files = {"neg/1": b"dull,\nlong", "neg/deep/2.txt": "café".encode("cp1252"), "pos/3.txt": "fine".encode("utf-16")}
    for name, data in {**files, "pos/.DS_Store": b"\1" * 50, "README": b"about"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    return tmp_path


def test_a_folder_has_one_subfolder_for_each_class(read, class_folders):
    result = read(class_folders)
    assert result.pairs == [("neg", "dull,\nlong"), ("neg", "café"), ("pos", "fine")]
    assert "1 file(s) outside the class folders" in result.said
    assert read(class_folders / "pos", labelled=False, like=result.reader.layout).inputs == ["fine"]
    (class_folders / "pos" / "4.png").write_bytes(bytes(range(256)))
    with pytest.raises(DataError, match=r"4\.png: "):
        read(class_folders)
    assert read(class_folders, skip_bad_rows=True).pairs == result.pairs


def test_a_named_pipe_is_read_and_has_no_fraction(read, rows, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[gzip.compress(tsv(rows).encode())])
    writer.start()
    result = read(tmp_path / "pipe")
    writer.join()
    assert result.pairs == rows and result.reader.fraction is None


@pytest.mark.parametrize(
    ("lines", "settings"),
    [
        (["a", "dull, long", ""], {"labelled": False, "like": {"kind": "text"}}),
        (["1:2", "3:4"], {"labelled": False, "like": {"kind": "numeric", "format": "svmlight"}}),
        (["label,text\na,one", 'b,"two\nlines"'], {"live": True}),
        (["pos\ta fine film", "neg\ta dull one"], {"live": True}),
        (['{"label":1,"text":"a"}', '{"label":2,"text":"b"}'], {"live": True, "threads": 2}),
    ],
)
def test_each_line_of_a_live_pipe_is_yielded_before_the_next_is_written(lines, settings):
    out, into = os.pipe()
    with open(out, "rb") as source, ThreadPoolExecutor(1) as pool, open(into, "wb", buffering=0) as sink:
        batches = iter(Reader(source, ReadOptions(), **settings))
        for line in lines:
            sink.write(line.encode() + b"\n")
            assert pool.submit(next, batches).result(timeout=60).n_rows == 1


@pytest.mark.parametrize(
    ("name", "count", "classes"),
    [
        ("csv/SMSSpamCollection", 5574, 2),
        ("csv/spam.csv", 5572, 2),
        ("csv/banking77_test.csv", 3080, 77),
        ("svmlight/heart_scale", 270, 2),
        ("svmlight/a9a", 32561, 2),
        ("svmlight/a9a.t", 16281, 2),
        ("fasttext/cooking.stackexchange.txt", 15404, 736),
        ("vw/0001.dat", 200, 2),
        ("vw/rcv1_small.dat", 1000, 2),
        ("vw/rcv1_small_test.data", 500, 2),
        ("vw/multiclass", 10, 10),
        ("vw/multilabel", 10, 10),
    ],
)
def test_real_files_give_their_published_counts_with_no_flags(read, data_file, name, count, classes):
    result = read(data_file(f"files/{name}"))
    assert (len(result.inputs), len({label for row in result.labels for label in row})) == (count, classes)
    assert result.reader.layout["multi_label"] == (name.endswith(("multilabel", "exchange.txt")))
    assert "spam" not in name.lower() or result.labels.count(["spam"]) == 747
    assert len(result.notes) == 1 + name.endswith("spam.csv")  # its encoding is a guess


@pytest.mark.parametrize("name", ["imdb", "zh_shopping"])
def test_a_corpus_is_read_exactly(read, data_file, corpus, name):
    texts, labels = corpus(name, "test")
    assert read(data_file(f"corpora/{name}.test.tsv.gz")).pairs == list(zip(labels, texts, strict=True))


WRITERS = {
    "tsv": (lambda path, rows: path.write_bytes(("Title\n" + tsv(rows)).encode("cp1252")), True),
    "svm": (lambda path, rows: path.write_text("".join(f"{i % 2} {i}:1\n" for i in range(400))), True),
    "parquet": (lambda path, rows: pd.DataFrame(rows, columns=["a", "b"]).to_parquet(path, row_group_size=5), True),
    "csv": (lambda path, rows: pd.DataFrame(rows, columns=["a", "b"]).to_csv(path), False),
    "gz": (lambda path, rows: path.write_bytes(gzip.compress(tsv(rows).encode())), False),
    "utf16": (lambda path, rows: path.write_bytes(tsv(rows).encode("utf-16")), False),
}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("target", [1, 500])
def test_shards_hold_every_row_once_and_in_order(read, rows, tmp_path, kind, target):
    write, can_be_cut = WRITERS[kind]
    write(tmp_path / "data", rows)
    whole, parts = read(tmp_path / "data"), pickle.loads(pickle.dumps(Reader(tmp_path / "data").shards(target)))
    assert (len(parts) > 1) == can_be_cut
    assert [pair for part in parts for pair in read([part]).pairs] == whole.pairs
    assert read([parts[-1]]).reader.layout == whole.reader.layout


def test_a_folder_is_cut_between_documents(read, class_folders):
    parts = Reader(class_folders).shards(1)
    assert len(parts) == 3 and read(parts).pairs == read(class_folders).pairs


def test_a_bad_row_in_a_shard_is_named_by_its_line_in_the_file(read, rows, tmp_path, small_blocks):
    (tmp_path / "data").write_bytes((tsv(rows * 5) + "broken\n").encode())
    with pytest.raises(DataError, match="data:202: "):
        read(Reader(tmp_path / "data").shards(500)[-1:])


def test_a_pipe_cannot_be_cut(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ParameterError, match="cannot share a pipe"):
        Reader(tmp_path / "pipe").shards(500)
