"""`predict` with kept columns, output formats, one class's probability, and a file to write."""

import copy
import csv
import io
import json
import os
import re
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import fastlearn as fl
from fastlearn._base import Monitor
from fastlearn.cli import _show
from fastlearn.cli._commands import app
from fastlearn.errors import DataError, ParameterError

ROWS = "id,text\n007,spam1 spam2 spam3\n1e3,ham1 ham2 ham3\n"
TEXTS = ["spam1 spam2 spam3", "ham1 ham2 ham3"]


class Warnings(Monitor, list):
    def warn(self, line):
        self.append(line)


@pytest.fixture(scope="module")
def model(topics):
    return fl.Model(bits=14).fit(*topics(300))


def predicted(model, data, **options):
    sources = [io.BytesIO(text.encode()) for text in ([data] if isinstance(data, str) else data)]
    with Warnings():
        return "".join(model.predict_lines(sources, **options))


def parsed(text, delimiter=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))


def objects(text):
    return [json.loads(line) for line in text.split("\n")[:-1]]


def test_each_format_has_the_kept_columns_and_then_the_prediction(model):
    first, second = (f"{p:.6f}" for p in model.predict_proba(TEXTS).max(axis=1))
    table = f"id,prediction,probability\n007,spam,{first}\n1e3,ham,{second}\n"
    assert predicted(model, ROWS, keep="id", output_format="csv") == table
    assert predicted(model, ROWS, keep="id") == table.replace(",", "\t")
    assert objects(predicted(model, ROWS, keep="id", output_format="jsonl"))[0] == {
        "id": "007",
        "prediction": "spam",
        "probability": float(first),
    }
    assert predicted(model, ROWS, output_format="tsv") == "prediction\tprobability\n" + predicted(model, ROWS)
    assert predicted(model, "id,text\n", keep="all", format="csv") == "id\ttext\tprediction\tprobability\n"


pieces = st.sampled_from([*"=+-@'\",;\t\n\r \\1e.%é😀\x1b", "null", "\\u0041"])
cells = st.lists(pieces | st.characters(codec="utf-8", min_codepoint=1), max_size=6).map("".join)


@settings(max_examples=40)
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=12), st.sampled_from(["csv", "jsonl", "ascii"]))
def test_every_cell_comes_back(model, rows, source):
    rows = [[str(n), *row] for n, row in enumerate(rows)]
    names, data = ["n", "text", "other"], io.StringIO(newline="")
    if source == "csv":
        csv.writer(data, quoting=csv.QUOTE_ALL).writerows([names, *rows])
        reading = {"format": "csv", "delimiter": ",", "quotes": True, "escapes": False, "header": True}
    else:
        records = (dict(zip(names, row, strict=True)) for row in rows)
        data.writelines(json.dumps(record, ensure_ascii=source == "ascii") + "\n" for record in records)
        reading = {"format": "jsonl"}

    def output(**options):
        return predicted(model, data.getvalue(), keep="all", text="text", **reading, **options)

    assert [list(row.values())[:3] for row in objects(output(output_format="jsonl"))] == rows
    for format, delimiter in (("csv", ","), ("tsv", "\t")):
        assert [row[:3] for row in parsed(output(output_format=format, verbatim=True), delimiter)[1:]] == rows
        guarded = [row[:3] for row in parsed(output(output_format=format), delimiter)[1:]]
        assert [[re.sub(r"^'(?='*[\0- ]*[-+=@])", "", cell) for cell in row] for row in guarded] == rows


@pytest.mark.parametrize(
    ("cell", "guarded"),
    [
        *((cell, True) for cell in ("=1+1", "+1+1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-e1", "-1-1", "'=1", "'-1")),
        *((cell, False) for cell in ("-5", "+1.5e-3", "-1,234.50", "-12%", "-", "=", "a=1", "'a", "1-1", "")),
    ],
)
def test_a_formula_gets_an_apostrophe_and_a_number_none(model, cell, guarded):
    line = json.dumps({"text": "a", "cell": cell})
    with Warnings() as warnings:
        text = "".join(model.predict_lines(io.BytesIO(line.encode()), keep="cell", output_format="csv"))
    assert parsed(text)[1][0] == "'" * guarded + cell
    assert any("--verbatim" in warning for warning in warnings) == guarded


def test_labels_and_names_are_guarded_too():
    model = fl.Model(bits=10).fit(["aa", "bb"], ["=a,b", "-1"])
    table = parsed(predicted(model, "@id,text\n1,aa\n2,bb\n", keep="@id", output_format="csv"))
    assert [row[:2] for row in table] == [["'@id", "prediction"], ["1", "'=a,b"], ["2", "-1"]]


@pytest.mark.parametrize("options", [{}, {"top_k": 2}, {"target": "-1"}])
def test_plain_lines_are_guarded_unless_verbatim(options):
    model = fl.Model(bits=10).fit(["aa", "bb"], ["=1+1", "-1"])
    for verbatim, label in ((False, "'=1+1"), (True, "=1+1")):
        lines = parsed(predicted(model, "aa\nbb\n", verbatim=verbatim, **options), "\t")
        assert [line[0] for line in lines] == [label, "-1"]


@pytest.mark.parametrize("line", ["audit data.tsv --top 40 --keep @id", "predict m.fl data.tsv --least-sure 40"])
def test_lists_of_rows_are_guarded_unless_verbatim(line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [f"{start} w{n} of a kind" for n in range(20) for start in ("=1+1", '"=2+2"')]
    rows = [{"@id": f"@{n}", "label": "+a" if n % 2 else "-b", "text": text} for n, text in enumerate(texts)]
    pd.DataFrame(rows).to_csv("data.tsv", sep="\t", index=False)
    fl.train("data.tsv", output="m.fl", text="text")
    arguments = [*line.split(), "--text", "text"]
    guarded, exact = (CliRunner().invoke(app, [*arguments, *more]) for more in ([], ["--verbatim"]))
    cells = [cell for row in parsed(guarded.stdout, "\t") for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells) and "--verbatim" in guarded.stderr
    assert [cell.removeprefix("'") for cell in cells] == [cell for row in parsed(exact.stdout, "\t") for cell in row]
    assert set(texts) <= {row[-1] for row in parsed(exact.stdout, "\t")}


def test_json_keeps_its_types_and_its_absent_keys(model):
    lines = '{"id":12345678901234567890123,"text":"a\tb","x":[1.10,\t{"k":"\\""}]}\n{"text":"\\ud800","id":null}\n'
    first, second, _ = predicted(model, lines, keep="all", output_format="jsonl").split("\n")
    assert first.startswith('{"id":12345678901234567890123,"text":"a\\tb","x":[1.10, {"k":"\\""}],"prediction":')
    assert second.startswith('{"id":null,"text":"\\ud800","prediction":')
    assert parsed(predicted(model, lines, keep="all", output_format="csv"))[2][:3] == ["", "\\ud800", ""]


def test_parquet_comes_back_with_its_values(model, tmp_path):
    frame = pd.DataFrame({"id": [2**62 + 1, 2], "text": TEXTS, "x": [0.1 + 0.2, None], "user": [{"a": 1}, None]})
    frame.to_parquet(tmp_path / "a.parquet")
    first, second = objects("".join(model.predict_lines(tmp_path / "a.parquet", keep="all", output_format="jsonl")))
    assert list(first.values())[:5] == [2**62 + 1, TEXTS[0], 0.1 + 0.2, {"a": 1}, "spam"]
    assert (second["x"], second["user"]) == (None, None)


def test_vowpal_wabbits_tags_come_through():
    model = fl.train(io.BytesIO(b"1 | a\n-1 | b\n" * 20))
    table = parsed(predicted(model, "'007 | a\n1 x/1| b\n| a\n", keep="tag"), "\t")
    assert [row[:2] for row in table] == [["tag", "prediction"], ["007", "1"], ["x/1", "-1"], ["", "1"]]


def test_later_files_are_matched_by_name(model):
    later = ["text,id\nham1,8\n", '{"text": "ham1"}\n']
    table = parsed(predicted(model, [ROWS, *later], keep="all", output_format="csv"))
    assert [row[:2] for row in table[3:]] == [["8", "ham1"], ["", "ham1"]]
    with pytest.raises(DataError, match=r"'new'.*no place"):
        predicted(model, [ROWS, "text,id,new\na,1,2\n"], keep="all")


def test_a_kept_column_never_hides_the_prediction(model):
    (row,) = objects(predicted(model, "prediction,text,a,a\nold,ham1,1,2\n", keep="all", output_format="jsonl"))
    assert list(row.items())[:5] == [
        *[("input_prediction", "old"), ("text", "ham1"), ("a", "1"), ("input_a", "2"), ("prediction", "ham")]
    ]


def test_a_class_gives_its_probability_whatever_is_predicted(model):
    chances = [f"{p:.6f}" for p in model.predict_proba(TEXTS)[:, 1]]
    assert predicted(model, ROWS, target="spam") == f"spam\t{chances[0]}\nham\t{chances[1]}\n"
    with pytest.raises(DataError, match="no class 'eggs'"):
        predicted(model, ROWS, target="eggs")
    with pytest.raises(ParameterError, match="top_k="):
        predicted(model, ROWS, target="spam", top_k=2)


def test_the_top_classes_get_numbered_columns(model):
    header, *rows = predicted(model, ROWS, top_k=5, output_format="tsv").splitlines(keepends=True)
    assert header == "prediction\tprobability\tprediction_2\tprobability_2\n"
    assert "".join(rows) == predicted(model, ROWS, top_k=5)


def test_an_unanswered_row_has_no_prediction(model, topics):
    model = copy.deepcopy(model)
    model.threshold(*topics(200, seed=1), abstain=True, min_coverage=0.5)
    assert parsed(predicted(model, "unseen\n", output_format="csv"))[1][0] == ""
    assert objects(predicted(model, "unseen\n", output_format="jsonl"))[0]["prediction"] is None


def test_several_labels_are_a_list_and_any_of_many_can_be_asked_for():
    random = np.random.default_rng(0)
    labels = [[f"t{k}" for k in random.choice(300, n % 3, replace=False)] for n in range(3000)]
    texts = [" ".join([f"w{n}", *row]) for n, row in enumerate(labels)]
    model, data = fl.Model(bits=14, char_ngrams=0).fit(texts, labels), "\n".join(texts[:30]) + "\n"
    wanted, rows = model.predict(texts[:30]).tolist(), objects(predicted(model, data, output_format="jsonl"))
    assert {len(row) for row in wanted} >= {0, 1, 2}
    assert [row["prediction"] for row in rows] == wanted
    assert [len(row["probability"]) for row in rows] == list(map(len, wanted))
    table = parsed(predicted(model, data, output_format="csv", target=model.classes_[7]))[1:]
    assert [row[0] for row in table] == list(map(",".join, wanted))
    assert [float(row[1]) for row in table] == pytest.approx(model.predict_proba(texts[:30])[:, 7], abs=1e-6)


@pytest.fixture
def predict(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m.fl")
    (tmp_path / "in.csv").write_text(ROWS)
    return lambda line: CliRunner().invoke(app, ["predict", "m.fl", *line.split()], catch_exceptions=False)


def test_an_output_file_gets_the_format_of_its_name(predict, model, tmp_path):
    assert predict("in.csv --keep id --class ham -o out.csv").stdout == ""
    assert (tmp_path / "out.csv").read_text() == predicted(model, ROWS, keep="id", output_format="csv", target="ham")
    assert "--output-format csv" in predict("in.csv -o out.csv").stderr
    assert (tmp_path / "out.csv").read_text() == predict("in.csv -o -").stdout == predicted(model, ROWS)


@pytest.mark.parametrize("output", ["in.csv", "m.fl", "link.csv", "out.xlsx", "out.csv.zip"])
def test_an_output_is_no_input_and_no_other_kind_of_file(predict, tmp_path, output):
    os.symlink("in.csv", "link.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ParameterError):
        predict(f"in.csv --keep id -o {output}")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_failure_leaves_the_earlier_output_whole(predict, tmp_path):
    (tmp_path / "bad.csv").write_text(ROWS + '3,"never closed\n')
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(DataError, match=r"bad\.csv:4"):
        predict("in.csv bad.csv --keep id -o out.csv")
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 4


def test_a_model_of_a_table_keeps_the_cells_of_a_file_and_of_a_frame():
    table = "id,price,city,label\n" + "".join(f'x{n},"1,{n % 2}00.50",00{n % 2},{n % 2}\n' for n in range(60))
    model = fl.train(io.BytesIO(table.encode()), features="price,city")
    output = predicted(model, table, keep="all", output_format="csv")
    assert [row[:4] for row in parsed(output)] == parsed(table)
    frame = pd.read_csv(io.StringIO(table), dtype=str)
    assert "".join(model.predict_lines(frame, keep="all", output_format="csv")) == output


def test_a_terminal_gets_escapes_for_control_characters(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    _show.lines(["\x1b[2Ja\tb\n"])
    assert capsys.readouterr().out == "\\x1b[2Ja\tb\n"
