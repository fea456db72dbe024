"""A file that is written to while it is learned gives an error, and no model."""

import gzip
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlearn as fl
from fastlearn._data import _extents

SMALL = {"bits": 12, "char_ngrams": 0, "passes": 1}


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr("fastlearn._training.LARGE_INPUT", 0, raising=False)
    monkeypatch.setattr("fastlearn._training._indexed.LARGE_INPUT", 0)
    monkeypatch.setattr(_extents, "_EXTENT_BYTES", 256)


def write(path, texts, labels):
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"text": texts, "label": labels}), path, 10, compression="none")
    else:
        data = "".join(map("{}\t{}\n".format, ["label", *labels], ["text", *texts])).encode()
        path.write_bytes(gzip.compress(data, 0) if path.suffix == ".gz" else data)
    return path


def rewrite(path, texts, labels):
    """Other words in the same places, under the old time of modification."""
    before = path.stat()
    write(path, [text.replace("w", "x") for text in texts], labels)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def append(path, texts, labels):
    write(path, [*texts, "one more"], [*labels, "ham"])


class WhenCounted(fl.Monitor):
    def __init__(self, action):
        self.action = action

    def notify(self, line):
        if " classes, " in line:
            self.action()


@pytest.mark.parametrize("change", [rewrite, append])
@pytest.mark.parametrize("name", ["b.tsv", "b.tsv.gz", "b.parquet"])
def test_a_change_in_one_of_some_large_files_is_named(name, change, large, topics, tmp_path):
    rows = topics(2000)
    paths = [write(tmp_path / f"a{name[1:]}", *topics(2000, seed=1)), write(tmp_path / name, *rows)]
    with WhenCounted(lambda: change(paths[1], *rows)), pytest.raises(fl.DataError, match=f"{name} changed while"):
        fl.train(paths, output=tmp_path / "m.fl", **SMALL)
    assert not (tmp_path / "m.fl").exists()


def test_no_checkpoint_is_saved_after_a_change(large, topics, tmp_path):
    path = write(tmp_path / "a.tsv", *(rows := topics(3000)))
    with WhenCounted(lambda: rewrite(path, *rows)), pytest.raises(fl.DataError, match="changed while"):
        fl.train(path, output=tmp_path / "m.fl", checkpoint_every=100, **SMALL)
    assert not (tmp_path / "m.fl").exists()


def test_a_file_that_is_read_once_may_change_afterwards_but_not_meanwhile(topics, tmp_path):
    path = write(tmp_path / "a.tsv", *(rows := topics(300)))
    with WhenCounted(lambda: append(path, *rows)):
        model = fl.train(path, **SMALL)
    assert model.info()["rows"] == 300

    class WhileReading(fl.Monitor):
        def reading(self, count, fraction):
            write(path, *rows)

    with WhileReading(), pytest.raises(fl.DataError, match="changed while"):
        model.update(path)


def test_a_change_is_noticed_on_a_cluster(topics, tmp_path):
    pytest.importorskip("distributed")
    path = write(tmp_path / "a.tsv", *(rows := topics(3000)))
    with WhenCounted(lambda: rewrite(path, *rows)), pytest.raises(fl.DataError, match="changed while"):
        fl.train(path, workers=1, **SMALL)
