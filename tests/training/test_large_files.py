"""Large files are shuffled where they lie. Small ones stand in for them here, with extents to match."""

import csv
import gzip
import json
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlearn as fl
from data_gen import Corpus, write
from fastlearn._data import _extents
from fastlearn._read import Files
from fastlearn._training import FirstReading, _indexed

ROWS = 3000
SMALL = {"bits": 12, "char_ngrams": 0, "passes": 1}


@pytest.fixture(autouse=True)
def every_file_is_large(monkeypatch):
    monkeypatch.setattr(_indexed, "LARGE_INPUT", 0)
    monkeypatch.setattr(_extents, "_EXTENT_BYTES", 256)
    monkeypatch.setattr(_extents, "_WINDOW_EXTENTS", 48)
    monkeypatch.setattr("fastlearn._read.stream._blocks.BLOCK_BYTES", 20_000)
    monkeypatch.setattr("fastlearn._read.stream._compression.CHUNK_BYTES", 20_000)


class Lines(fl.Monitor, list):
    notify = warn = list.append


def corpus_of(data, **reading):
    settings = fl.Model(**SMALL)._settings()
    return FirstReading(Files.of(data, reading).open(2), settings).__enter__().corpus()


def rows_by_index(data, **reading):
    """Each row's text and label in input order, as the windows give them."""
    corpus, found = corpus_of(data, **reading), {}
    assert isinstance(corpus, _indexed.IndexedCorpus)
    for batch, numbers in map(corpus._index.read, range(len(corpus._index.windows))):
        labels = [batch.labels.names[code] for code in batch.labels.codes]
        inputs = batch.inputs.documents or [sorted(row.todok().items()) for row in batch.inputs.to_scipy()]
        found |= zip(numbers.tolist(), zip(inputs, labels, strict=True), strict=True)
    corpus.__exit__()
    return [found[number] for number in range(len(found))]


def rows_in_order(data, **reading):
    rows = []
    for inputs, labels in fl.read_batches(data, **reading):
        rows += zip(
            [sorted(row.todok().items()) for row in inputs] if hasattr(inputs, "nnz") else inputs, labels, strict=True
        )
    return rows


def saved(model, tmp_path):
    model.save(tmp_path / "saved.fl")
    return (tmp_path / "saved.fl").read_bytes()


@pytest.fixture
def rows(topics):
    return topics(ROWS)


def as_csv(path, texts, labels, **dialect):
    with open(path, "w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **dialect).writerows([("text", "label"), *zip(texts, labels, strict=True)])


def awkward(texts):
    return [f'é "{text}",\n\nham,{n}' if n % 3 else text for n, text in enumerate(texts)]


WRITERS = {
    "quoted.csv": lambda path, texts, labels: as_csv(path, awkward(texts), labels),
    "late quotes.tsv": lambda path, texts, labels: as_csv(
        path, texts[:2000] + awkward(texts[2000:]), labels, delimiter="\t"
    ),
    "padded.csv": lambda path, texts, labels: path.write_text(
        "label, text\n" + "\n\n".join(f' {label}, "{text}"' for text, label in zip(texts, labels, strict=True))
    ),
    "a.jsonl": lambda path, texts, labels: path.write_text(
        "\r\n".join(json.dumps({"text": t, "label": k}) for t, k in zip(awkward(texts), labels, strict=True))
    ),
    "fasttext.txt": lambda path, texts, labels: path.write_text(
        "".join(f" __label__{label} {text}\n" for text, label in zip(texts, labels, strict=True))
    ),
    "a.parquet": lambda path, texts, labels: pq.write_table(pa.table({"text": texts, "label": labels}), path, 7),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_windows_hold_every_row_once(name, rows, tmp_path):
    WRITERS[name](tmp_path / name, *rows)
    assert rows_by_index(tmp_path / name) == rows_in_order(tmp_path / name)
    assert [label for _, label in rows_in_order(tmp_path / name)] == rows[1]


@pytest.mark.parametrize("name", ["a.svm", "a.vw"])
def test_numeric_rows_are_found_again_around_skipped_ones(name, tmp_path):
    write(Corpus(vocabulary=500, length=20), [tmp_path / name], rows=400)
    lines = (tmp_path / name).read_text().splitlines()
    for number in (200, 201, 300, 399):
        lines[number] += " 7:1e999"
    (tmp_path / name).write_text("\n".join(lines))
    with pytest.warns(UserWarning, match="Skipped 4 row"):
        found = rows_by_index(tmp_path / name, skip_bad_rows=True)
        assert len(found) == 396 and found == rows_in_order(tmp_path / name, skip_bad_rows=True)


def test_files_of_several_formats_are_mixed(rows, tmp_path):
    paths = [tmp_path / name for name in ("quoted.csv", "a.jsonl", "padded.csv")]
    for part, path in enumerate(paths):
        WRITERS[path.name](path, rows[0][part::3], rows[1][part::3])
    assert rows_by_index(paths) == rows_in_order(paths)


def test_compressed_files_are_unpacked_once_and_mixed_with_plain_ones(rows, tmp_path):
    paths = [tmp_path / name for name in ("quoted.csv", "a.jsonl", "padded.csv")]
    for part, path in enumerate(paths):
        WRITERS[path.name](path, rows[0][part::3], rows[1][part::3])
    expected = rows_in_order(paths)
    for path in paths[::2]:
        path.write_bytes(gzip.compress(path.read_bytes(), 0))
    assert rows_by_index(paths) == expected


def test_a_bad_row_is_named_by_its_line_or_skipped_and_counted(rows, tsv):
    texts, labels = rows
    labels[1234] = labels[2999] = ""
    path = tsv(texts, labels)
    with pytest.raises(fl.DataError, match=r"data.tsv:1236: the label"):
        fl.train(path, **SMALL)
    with Lines() as lines:
        assert fl.train(path, skip_bad_rows=True, **SMALL).info()["rows"] == ROWS - 2
    assert [line for line in lines if "Skipped 2 row" in line and "data.tsv:1236" in line]


@pytest.mark.parametrize("model", ["svm", "logistic", "nb", "nbsvm"])
def test_a_sorted_file_is_learned_well_without_a_temporary_file_and_alike_on_any_threads(
    model, topics, tsv, tmp_path, monkeypatch
):
    texts, labels = topics(2 * ROWS, ["a", "b", "c"] if model == "logistic" else ["a", "b"])
    order = np.argsort(labels[:ROWS], kind="stable")
    path = tsv([texts[row] for row in order], [labels[row] for row in order])
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    one, three = (fl.train(path, model=model, threads=threads, memory="1MB", **SMALL) for threads in (1, 3))
    np.testing.assert_array_equal(one.predict_proba(texts), three.predict_proba(texts))
    in_memory = fl.Model(model, **SMALL).fit(texts[:ROWS], labels[:ROWS])
    assert one.score(texts[ROWS:], labels[ROWS:]) > in_memory.score(texts[ROWS:], labels[ROWS:]) - 0.01
    assert one.explain(top=1)["classes"]["a"][0]["word"].startswith("a")


def test_every_row_is_counted_if_the_features_must_be_chosen(rows, tsv):
    settings = SMALL | {"bits": 22}
    found, exact = (
        m._state.features.frequencies for m in (fl.train(tsv(*rows), **settings), fl.Model(**settings).fit(*rows))
    )
    assert found.documents == ROWS and np.array_equal(found.table, exact.table)


def test_only_a_sample_is_counted_if_every_bucket_has_a_slot(rows, tsv):
    model = fl.train(tsv(*rows), **SMALL)
    assert (model.info()["rows"], model.info()["features"]) == (ROWS, 1 << 12)
    assert 0 < model._state.features.frequencies.documents < ROWS


def test_the_same_rows_are_held_out_as_from_a_spool(rows, tsv, monkeypatch):
    indexed = fl.train(tsv(*rows), model="nb", holdout=0.2, **SMALL)
    monkeypatch.setattr(_indexed, "LARGE_INPUT", 10**9)
    spooled = fl.train(tsv(*rows), model="nb", holdout=0.2, **SMALL)
    assert indexed.holdout_["rows"] == spooled.holdout_["rows"] == 600
    assert indexed.holdout_["accuracy"] == pytest.approx(spooled.holdout_["accuracy"], abs=0.005)
    assert indexed.info()["class_rows"] == spooled.info()["class_rows"]


def test_checkpoints_do_not_change_the_model_and_it_goes_on_learning(rows, tsv, tmp_path):
    path, settings = tsv(*rows), SMALL | {"emphasis": 0}
    model = fl.train(path, output=tmp_path / "m.fl", checkpoint_every=500, **settings)
    assert saved(model, tmp_path) == saved(fl.train(path, **settings), tmp_path)
    loaded = fl.load(tmp_path / "m.fl")
    assert saved(loaded.partial_fit(["new"], ["ham"]), tmp_path) == saved(model.partial_fit(["new"], ["ham"]), tmp_path)


@pytest.mark.parametrize("cause", ["a late code page", "many classes", "a broken quote", "large row groups"])
def test_what_cannot_be_read_again_is_spooled_and_described_once(cause, rows, tsv, tmp_path, monkeypatch):
    texts, labels = rows
    path = tsv(texts, [f"{label}{n % 20}" for n, label in enumerate(labels)] if cause == "many classes" else labels)
    if cause == "a late code page":
        path.write_bytes(path.read_bytes() + "ham\tdéjà vu, crème brûlée à la façon d'été\n".encode("cp1252"))
    elif cause == "a broken quote":
        path.write_bytes(path.read_bytes().replace(b"\t", b",") + b'ham,"a" b\n')
        path = path.rename(tmp_path / "data.csv")
    elif cause == "large row groups":
        pq.write_table(pa.table({"text": texts, "label": labels}), path, 1000)
    with Lines() as lines:
        model = fl.train(path, skip_bad_rows=True, **SMALL)
    monkeypatch.setattr(_indexed, "LARGE_INPUT", 10**9)
    with Lines() as expected:
        assert saved(model, tmp_path) == saved(fl.train(path, skip_bad_rows=True, **SMALL), tmp_path)
    assert lines == expected


@pytest.mark.parametrize(
    "change", [lambda data: data[:50_000], lambda data: data.replace(b"ham\t", b"egg\t"), lambda data: b"x" * 9 + data]
)
def test_a_file_that_changes_meanwhile_is_refused(change, rows, tsv):
    path = tsv(*rows)

    class Meddler(fl.Monitor):
        def notify(self, line):
            if "classes" in line:
                path.write_bytes(change(path.read_bytes()))

    with Meddler(), pytest.raises(fl.DataError, match="changed while it was being read"):
        fl.train(path, **SMALL)
