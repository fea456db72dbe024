"""Folders as Spark, Hive, Delta Lake and Hugging Face write them, and a data set's splits."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from fastlearn._read._reader import Reader
from fastlearn.errors import DataError

TABLE = "label,text\na,one\nb,two\n"


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(data)
    return folder


def partitioned(folder, rows, keys, format="parquet", label="label"):
    frame = pd.DataFrame([(f"{a} / é", b) for a, b in rows], columns=[label, "text"])
    frame = frame.assign(lang=["en", "fr"] * 20, year=[2023] * 20 + [2024] * 20)
    table = pa.Table.from_pandas(frame)
    ds.write_dataset(table, folder, format=format, partitioning=keys, partitioning_flavor="hive")
    write(folder, {"_SUCCESS": "", "_temporary/0/part.csv": TABLE, ".part.crc": "x"})
    found = ds.dataset(folder, format=format, partitioning="hive").to_table()
    return sorted(zip(found[label].to_pylist(), found["text"].to_pylist(), strict=True))


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize("keys", [["label"], ["year", "label"], ["lang"], ["label", "lang", "year"]])
def test_a_partitioned_folder_gives_what_pyarrow_gives(read, rows, tmp_path, format, keys):
    expected = partitioned(tmp_path, rows, keys, format)
    trained = read(tmp_path)
    assert sorted(trained.pairs) == sorted(read(Reader(tmp_path).shards(100)).pairs) == expected
    assert sorted(read(tmp_path / f"*=*/**/*.{format}").pairs) == expected
    assert read("text,lang,label\nwords,en,x\n", like=trained.reader.layout).pairs == [("x", "words")]


def test_a_key_with_an_unusual_name_is_advised_as_the_label_and_remembered(read, advised, rows, tmp_path):
    expected = partitioned(tmp_path, rows, ["verdict"], label="verdict")
    trained = read(tmp_path, **advised(read(tmp_path).said))
    assert sorted(trained.pairs) == sorted(read(tmp_path, like=trained.reader.layout).pairs) == expected


def test_a_null_partition_has_no_label(read, tmp_path):
    write(tmp_path, {"label=__HIVE_DEFAULT_PARTITION__/0.jsonl": '{"text": "x"}'})
    with pytest.raises(DataError, match=r"0\.jsonl:1: the label, the folders' 'label', is missing"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["train.csv", "data/train-00000.csv"])
def test_what_describes_the_data_is_not_data(read, tmp_path, name):
    about = {"README.md": "# card", "LICENSE": "text", "dataset_infos.json": "{}", "data/notes.md": "notes"}
    assert read(write(tmp_path, {name: TABLE, **about})).pairs == [("a", "one"), ("b", "two")]


def test_a_delta_table_is_refused_by_name(read, tmp_path):
    with pytest.raises(DataError, match="Delta Lake"):
        read(write(tmp_path, {"_delta_log/0.json": "{}", "part-0.parquet": ""}))


@pytest.mark.parametrize("splits", [("train", "test"), ("news-train", "news-test"), ("Training", "val")])
def test_splits_are_not_learned_as_classes(read, advised, tmp_path, splits):
    write(tmp_path, {f"{split}/{label}/0.txt": split for split in splits for label in "ab"})
    with pytest.raises(DataError, match="splits, not classes") as refusal:
        read(tmp_path)
    assert read([re.search(r"part is (\S+)\.", str(refusal.value))[1]]).pairs == [("a", splits[0]), ("b", splits[0])]
    assert {label for label, _ in read(tmp_path, **advised(refusal.value)).pairs} == set(splits)


def test_classes_may_have_names_like_splits_or_markers(read, tmp_path):
    classes = ["_other", "bus", "test", "train"]
    assert read(write(tmp_path, {f"{name}/0.txt": "x" for name in classes})).labels == [[name] for name in classes]


@pytest.mark.parametrize(
    "names", [("test.csv", "train.csv"), ("data/dev-0.csv", "data/train-0.csv", "data/train-1.csv")]
)
def test_reading_the_test_rows_too_is_pointed_out(read, tmp_path, names):
    said = read(write(tmp_path, dict.fromkeys(names, TABLE))).said
    assert len(read([re.search(r"training part is (\S+)\.", said)[1]]).inputs) == 2 * (len(names) - 1)
