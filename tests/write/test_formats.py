"""`filter` gives back the input's own rows, in its own format."""

import io
import json
import zipfile

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlearn as fl

SPAM, HAM = "spam1 spam2 spam3", "ham1 ham2 ham3"
# The heading, and rows that are spam, ham and spam.
FILES = {
    "a.jsonl": (
        "",
        f'{{"text":"{SPAM} \\u00e9", "n": 1.10}} \r\n',
        f'{{"text": "{HAM}"}}\n',
        f' {{"text":"{SPAM}"}}\n',
    ),
    "a.csv": ("Exported in May\n\nid,text\r\n", f'007,"{SPAM}\r\n""é"", too"\r\n', f"2,{HAM}\r\n", f"3,{SPAM}\r\n"),
    "b.csv": ("sep=;\nid;text\n", f"1;{SPAM} café crème;\n", f"2;{HAM} déjà;\n", f"3;{SPAM} à côté;\n"),
    "a.tsv": ("id\ttext\r", f"1\t{SPAM}\r", f"2\t{HAM}\r", f'3\t{SPAM} "\r'),
    "a.txt": ("", f"  {SPAM} \n", f"{HAM}\r\n", f"{SPAM}\rspam4\n"),
    "a.ft": ("", f" __label__x {SPAM}\n", f"__label__y {HAM}\n", f"{SPAM} __label__x\n"),
}
CASES = [
    *((name, "", "utf-8") for name in FILES),
    *(("a.jsonl", packed, "utf-8") for packed in (".gz", ".bz2", ".xz", ".zst")),
    *(("a.csv", ".gz", encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32", "utf-16-be")),
    ("b.csv", "", "cp1252"),
]


@pytest.mark.filterwarnings("ignore:.*not UTF-8")
@pytest.mark.parametrize(("name", "packed", "encoding"), CASES)
def test_kept_rows_and_rejects_are_the_inputs_own_bytes(model, save, unpacked, tmp_path, name, packed, encoding):
    heading, first, second, third = FILES[name]
    save(tmp_path / "in/deep" / (name + packed), "".join(FILES[name]).encode(encoding))
    result = model.filter(tmp_path / "in", tmp_path / "yes", target="spam", min_score=0.5, rejects=tmp_path / "no")
    assert (result["rows"], result["kept"]) == (3, 2)
    assert unpacked(tmp_path / "yes/deep" / (name + packed)) == (heading + first + third).encode(encoding)
    assert unpacked(tmp_path / "no/deep" / (name + packed)) == (heading + second).encode(encoding)


def test_rows_that_span_blocks_come_through_whole(model, save, topics, tmp_path, monkeypatch):
    monkeypatch.setattr("fastlearn._read.stream._blocks.BLOCK_BYTES", 200)
    monkeypatch.setattr("fastlearn._read.stream._compression.CHUNK_BYTES", 100)
    texts = [text.replace(" ", "\n") for text in topics(200, seed=1)[0]]
    model.filter(save(tmp_path / "a.csv", texts), tmp_path / "out", target="spam", min_score=0.5, score_column="p")
    scores, kept = model.predict_proba(texts)[:, 1], pd.read_csv(tmp_path / "out/a.csv", converters={"p": float})
    assert kept.values.tolist() == [[n, texts[n], scores[n]] for n in range(200) if scores[n] >= 0.5]


def test_an_array_stays_an_array_and_a_zip_a_zip(model, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("rows.json", json.dumps([{"text": text} for text in (SPAM, HAM, SPAM)], indent=1))
    for least, expected in ((0.5, [{"text": SPAM}] * 2), (1, [])):
        model.filter(tmp_path / "a.zip", tmp_path / str(least), target="spam", min_score=least)
        assert json.loads(zipfile.ZipFile(tmp_path / f"{least}/a.zip").read("rows.json")) == expected


@pytest.mark.parametrize("codec", ["snappy", "zstd", "none", "lz4"])
def test_parquet_keeps_its_schema_and_its_codec(model, tmp_path, codec):
    columns = {
        "id": pa.array([1, 2, None], pa.int16()),
        "text": pa.array([SPAM, HAM, SPAM], pa.large_string()),
        "meta": [{"tags": ["a"], "at": 1.5}, None, {"tags": [], "at": None}],
        "kind": pa.array(["x", "y", "x"]).dictionary_encode(),
        "when": pa.array([1, 2, 3], pa.timestamp("ns", "Europe/Oslo")),
        "view": pa.array(["a", "b", "c"], pa.string_view() if int(pa.__version__[:2]) > 20 else pa.string()),
    }
    (tmp_path / "in").mkdir()
    table = pa.table(columns).replace_schema_metadata({"made": "here"})
    pq.write_table(table, tmp_path / "in/a.parquet", compression=codec)
    pq.write_table(table[:0], tmp_path / "in/empty.parquet")
    model.filter(tmp_path / "in", tmp_path / "out", target="spam", min_score=0.5)
    before, after = (pq.ParquetFile(tmp_path / folder / "a.parquet") for folder in ("in", "out"))
    assert after.read().equals(pa.concat_tables([before.read()[:1], before.read()[2:]]))
    assert after.schema_arrow.equals(before.schema_arrow, check_metadata=True)
    assert len({file.metadata.row_group(0).column(1).compression for file in (before, after)}) == 1
    assert pq.read_schema(tmp_path / "out/empty.parquet") == before.schema_arrow


def test_a_file_with_no_rows_has_an_output_too(model, save, unpacked, tmp_path):
    files = {"a.jsonl.zst": b"", "b.csv.gz": b"id,text\n", "c.txt": b""}
    for name, data in files.items():
        save(tmp_path / "in" / name, data)
    assert model.filter(tmp_path / "in", tmp_path / "out", target="spam", min_score=0.5)["rows"] == 0
    assert {name: unpacked(tmp_path / "out" / name) for name in files} == files


@pytest.mark.parametrize("name", ["a.jsonl.zst", "a.csv", "a.parquet"])
def test_two_models_annotate_in_turn(model, save, unpacked, topics, tmp_path, name):
    other = fl.Model("nb").fit(*topics(300, ["en", 'd,"e', "fr"]))
    texts = [SPAM + " en1 en2", "ham1 fr1 fr2", 'ham1 d,"e1 d,"e2', ""]
    model.filter(save(tmp_path / name, texts), tmp_path / "one", target="spam", score_column="spam score")
    other.filter(tmp_path / "one", tmp_path / "two", label_column="lang", score_column="p")
    data = io.BytesIO(unpacked(tmp_path / "two" / name))
    read = {"a.csv": pd.read_csv, "a.parquet": pd.read_parquet}.get(name, lambda file: pd.read_json(file, lines=True))
    table = read(data)
    assert list(table) == ["id", "text", "spam score", "lang", "p"]
    assert table["spam score"].tolist() == pytest.approx([*model.predict_proba(texts[:3])[:, 1], 0])
    assert table["p"].tolist() == pytest.approx([*other.predict_proba(texts[:3]).max(axis=1), 0])
    assert table["lang"].fillna("").tolist() == ["en", "fr", 'd,"e', ""]
    with pytest.warns(match="has a column 'p' already"), pytest.raises(fl.DataError):
        other.filter(tmp_path / "two", tmp_path / "three", target="en", score_column="p")


@pytest.mark.filterwarnings("ignore:.*null or missing")
@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.jsonl", '{"text": "?" , "n":1.10 } \r\n{ }\n', '{"text": "?" , "n":1.10,"p":0.0 } \r\n{"p":0.0 }\n'),
        ("a.csv", 'id,text\r\n1,"?"\r\n2,?,,\r\n,\r\n', 'id,text,p\r\n1,"?",0.0\r\n2,?,0.0,,\r\n,,0.0\r\n'),
        ("a.csv", "id,text,\n1,?\n2,?\n", "id,text,,p\n1,?,,0.0\n2,?,,0.0\n"),
        ("a.csv", "id,text\n1,?,\n2,?,\n", "id,text,,p\n1,?,,0.0\n2,?,,0.0\n"),
    ],
)
def test_a_score_goes_under_its_name_and_changes_nothing_else(model, save, tmp_path, name, before, after):
    model.filter(save(tmp_path / name, before.encode()), tmp_path / "out", target="spam", score_column="p")
    assert (tmp_path / "out" / name).read_bytes().decode() == after


def test_plain_lines_take_no_column(model, save, tmp_path):
    with pytest.warns(match="no column can be added"), pytest.raises(fl.DataError, match=r"a\.txt"):
        model.filter(save(tmp_path / "a.txt", [SPAM]), tmp_path / "out", target="spam", score_column="p")


def test_tables_and_numeric_rows_are_filtered(tmp_path):
    rows = {
        "a.csv": ["size,kind,label\n", *(f"{n + 0.5},{'ab'[n % 2]},{int(n > 24)}\n" for n in range(50))],
        "a.svm": [f"{int(n > 24)} {1 + (n > 24)}:1 3:{n % 2} # row {n}\n" for n in range(50)],
    }
    for name, lines in rows.items():
        (path := tmp_path / name).write_text("".join(lines))
        fl.train(path, model="tree").filter(path, out := tmp_path / path.suffix[1:], target=1, min_score=0.5)
        assert (out / name).read_text() == "".join(lines[:-50] + lines[-25:])
