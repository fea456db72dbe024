"""Labels from the names of files and folders, and reading without labels."""

import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlearn as fl

GOOD = [f"A fine, clear account of topic {n}, with sources" for n in range(40)]
CRAWL = [f"click here now to win prize {n}" for n in range(40)]


def records(texts, **more):
    return [{"text": text, **{key: own[n % len(own)] for key, own in more.items()}} for n, text in enumerate(texts)]


def write(path, texts, **more):
    path.parent.mkdir(exist_ok=True, parents=True)
    rows = records(texts, **more)
    if ".parquet" in path.name:
        pq.write_table(pa.Table.from_pylist(rows), path)
        return path
    if ".jsonl" in path.name:
        lines = list(map(json.dumps, rows))
    elif ".csv" in path.name:
        lines = [",".join(rows[0]), *(",".join(f'"{cell}"' for cell in row.values()) for row in rows)]
    else:
        lines = [line for text in texts for line in (text, "", " \t")]
    data = "\r\n".join(lines).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


@pytest.mark.parametrize("ending", [".jsonl.gz", ".csv", ".snappy.parquet", ".txt", ".txt.gz", ""])
@pytest.mark.parametrize("more", [{}, {"label": ["x", "y"], "lang": ["en"]}])
def test_a_files_name_is_the_class_of_its_rows(read, tmp_path, ending, more):
    files = [write(tmp_path / f"good{ending}", GOOD, **more), write(tmp_path / "crawl.en.jsonl", CRAWL, id=range(40))]
    expected = [("good", text) for text in GOOD] + [("crawl.en", text) for text in CRAWL]
    assert read(files, label_by="file").pairs == expected
    assert (
        read(files[::-1], label_by="file", text=None if not ending else "text").pairs == expected[40:] + expected[:40]
    )


@pytest.mark.parametrize(("line", "row"), [("__label__x a fine film", "a fine film"), ("1 2:0.5", {2: 0.5})])
def test_the_labels_in_a_file_give_way(read, tmp_path, line, row):
    (tmp_path / "good").write_text(f"{line}\n")
    assert read([tmp_path / "good"], label_by="file").pairs == [("good", row)]


def test_a_folders_name_is_the_class_of_its_files(read, tmp_path):
    write(tmp_path / "good/a.txt", GOOD)
    write(tmp_path / "crawl/a.txt", CRAWL)
    with pytest.raises(fl.DataError, match="label_by='folder'"):
        read(tmp_path)
    assert read(tmp_path, label_by="folder").pairs == [("crawl", t) for t in CRAWL] + [("good", t) for t in GOOD]
    whole = read([tmp_path / "good", tmp_path / "crawl"], label_by="folder", format="folder")
    assert whole.labels == [["good"], ["crawl"]]


@pytest.mark.parametrize(
    ("names", "more", "label_by"),
    [
        (["good.jsonl", "crawl.jsonl"], {"source": ["wiki", "books"]}, "file"),
        (["good.jsonl", "crawl.jsonl"], {"id": range(40), "bucket": ["head", "tail"]}, "file"),
        (["good.parquet", "crawl.parquet"], {"a": ["x", "y"], "b": ["x", "y", "z"]}, "file"),
        (["good.jsonl", "crawl.jsonl"], {}, "file"),
        (["good.csv", "crawl.csv"], {}, "file"),
        (["good.txt", "crawl.txt"], {}, "file"),
        (["crawl.txt", "good.txt"], {}, "file"),
        (["good/0.jsonl", "crawl/0.jsonl"], {"lang": ["en", "de"]}, "folder"),
    ],
)
def test_files_with_no_sure_label_are_refused_with_the_flag(read, advised, tmp_path, names, more, label_by):
    files = [write(tmp_path / name, GOOD if "good" in name else CRAWL, **more) for name in names]
    with pytest.raises(fl.DataError) as refusal:
        read(files)
    assert refusal.value.args[0].count("--label-by") == 1
    assert advised(refusal.value) == {"label_by": label_by}


def test_a_label_is_still_guessed_in_the_parts_of_a_data_set(read, tmp_path):
    more = {"id": range(40), "lang": ["en", "de"]}
    parts = read([write(tmp_path / name, GOOD, **more) for name in ("train-01.jsonl", "test-02.jsonl")])
    assert parts.labels[:2] == [["en"], ["de"]] and "label-by" not in parts.said
    months = read([write(tmp_path / name, GOOD, verdict=["yes", "no"]) for name in ("may.csv", "june.csv")])
    assert months.labels[:2] == [["yes"], ["no"]] and "--label-by file" in months.said


def test_a_model_labels_later_files_by_name_only_if_that_is_a_class(tmp_path, tsv):
    files = [write(tmp_path / "good.jsonl", GOOD, lang=["en", "de"]), write(tmp_path / "crawl.txt", CRAWL)]
    fl.train(files, label_by="file", model="svm", output=tmp_path / "m.fl")
    model = fl.load(tmp_path / "m.fl")
    assert model.evaluate(files)["accuracy"] == 1
    assert model.evaluate(tsv(GOOD + CRAWL, ["good"] * 40 + ["crawl"] * 40, "test.tsv"))["accuracy"] == 1
    other = write(tmp_path / "other.jsonl", [f"une autre langue {n}" for n in range(40)], lang=["fr", "ca"])
    with pytest.raises(fl.DataError, match=r"'other' is none of them.*label_by='file'"):
        model.evaluate(other)
    assert model.update(other, replay=files, label_by="file").classes_.tolist() == ["crawl", "good", "other"]


def test_groups_are_read_beside_labels_from_names(tmp_path):
    files = [write(tmp_path / name, texts, site=range(8)) for name, texts in (("a.jsonl", GOOD), ("b.csv", CRAWL))]
    assert fl.cross_validate(files, label_by="file", group="site", folds=2, model="svm")["accuracy"] == 1


def test_tables_with_no_text_are_labelled_by_name(tmp_path):
    for name, shift in (("low", 0), ("high", 100)):
        rows = (f"{n + shift + 0.5},{n % 7}.25,{'abc'[n % 3]}\n" for n in range(60))
        (tmp_path / f"{name}.csv").write_text("size,cost,kind\n" + "".join(rows))
    model = fl.train(tmp_path, label_by="file", model="svm")
    assert model.predict([{"size": size, "cost": 1, "kind": "a"} for size in (5, 150)]).tolist() == ["low", "high"]


@pytest.mark.parametrize("options", [{"label_by": "name"}, {"label_by": "file", "label": 1}, {"label_by": "file"}])
def test_a_name_must_be_there_and_the_only_label(read, options):
    with pytest.raises(fl.ParameterError, match="label_by"):
        read("a fine film\n", **options)


@pytest.mark.parametrize("data", [b"one, two\n\nthree\n", b'{"text": "one, two"}\n{"text": ""}\n{"text": "three"}\n'])
def test_batches_need_no_labels(data):
    batches = fl.read_batches(io.BytesIO(data), batch_size=2, labelled=False)
    assert [(list(texts), labels) for texts, labels in batches] == [(["one, two", ""], None), (["three"], None)]
