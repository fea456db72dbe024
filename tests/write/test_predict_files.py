"""`predict -o` writes what the file's extensions ask for."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlearn as fl

TEXTS = ["spam1 spam2", "ham1", "spam3"]


@pytest.mark.parametrize("keep", [None, "all"])
@pytest.mark.parametrize("name", ["out.jsonl.zst", "out.CSV.gz", "out.csv.bz2", "out.txt.xz"])
def test_a_compressed_file_holds_the_format_of_its_inner_extension(model, save, unpacked, tmp_path, name, keep):
    data, format = save(tmp_path / "in.jsonl", TEXTS), name.split(".")[1].lower().replace("txt", "") or None
    model.predict_file(data, tmp_path / name, keep=keep)
    assert unpacked(tmp_path / name).decode() == "".join(model.predict_lines(data, keep=keep, output_format=format))


@pytest.mark.parametrize(("name", "ids"), [("in.jsonl", [0, 1, 2]), ("in.parquet", [0, 1, 2]), ("in.csv", list("012"))])
def test_parquet_has_typed_columns(model, save, tmp_path, name, ids):
    model.predict_file(save(tmp_path / name, TEXTS), tmp_path / "out.parquet", keep="all", top_k=2)
    chances = model.predict_proba(TEXTS)
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {
        "id": ids,
        "text": TEXTS,
        "prediction": ["spam", "ham", "spam"],
        "probability": chances.max(axis=1).tolist(),
        "prediction_2": ["ham", "spam", "ham"],
        "probability_2": chances.min(axis=1).tolist(),
    }


def test_json_values_get_one_type_for_each_column(model, save, tmp_path):
    first = {"text": "ham1", "n": 1, "ok": True, "big": 10**30, "late": None, "mixed": 1, "meta": {"a": [1]}}
    second = {"text": "é\n", "n": 0.5, "big": 1, "late": 2, "mixed": "x"}
    files = [save(tmp_path / f"{n}.jsonl", json.dumps(row).encode()) for n, row in enumerate((first, second))]
    model.predict_file(files, tmp_path / "out.parquet", keep="all")
    assert pq.read_table(tmp_path / "out.parquet").drop(["prediction", "probability"]).to_pylist() == [
        first | {"big": str(10**30), "mixed": "1", "meta": '{"a": [1]}'},
        second | {"big": "1", "ok": None, "meta": None},
    ]


def test_parquet_keeps_arrow_types_and_lists_several_labels(tmp_path):
    model = fl.Model("svm").fit(["red", "blue", "red blue"] * 20, [["r"], ["b"], ["r", "b"]] * 20)
    table = pa.table({"text": ["red blue", "red"], "meta": [{"tags": [1]}, None], "n": pa.array([1, 2], pa.int8())})
    model.predict_file(table, tmp_path / "out.parquet", keep="n,meta.tags")
    written = pq.read_table(tmp_path / "out.parquet")
    assert written.schema.types[0] == pa.int8() and written["meta.tags"].to_pylist() == [[1], None]
    assert list(map(sorted, written["prediction"].to_pylist())) == [["b", "r"], ["r"]]


def test_parquet_with_no_rows_has_its_columns(model, save, tmp_path):
    model.predict_file(save(tmp_path / "in.csv", []), tmp_path / "out.parquet", keep="id")
    assert pq.read_schema(tmp_path / "out.parquet").names == ["id", "prediction", "probability"]


def test_parquet_needs_its_extension(model, save, tmp_path):
    for name, format in (("out.parquet", "csv"), ("out.csv", "parquet")):
        with pytest.raises(fl.ParameterError, match=r"ends in \.parquet"):
            model.predict_file(save(tmp_path / "in.csv", TEXTS), tmp_path / name, output_format=format)
