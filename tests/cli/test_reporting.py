"""What the commands print matches the rows and the model that it is about."""

import json
import re

import numpy as np
import pytest

import fastlearn as fl

FRUIT, SKY = "red apple", "blue sky"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text("label,title,body\n" + f"fruit,hello,{FRUIT}\nsky,hello,{SKY}\n" * 10)
    fl.train("train.csv", output="m.fl")


@pytest.mark.parametrize(
    ("name", "table", "flags"),
    [
        ("a.csv", "title,body\nhello,{}\n,\nhello,{}\n", ""),
        ("a.csv", 'title,body\r\nhello,{}\r\n"",""\r\n\r\nhello,{}\r\n', ""),
        ("a.csv", "id;title;body\n1;hello;{}\n ;\n3;hello;{}", ""),
        ("a.tsv", "title\tbody\nhello\t{}\n\t\nhello\t{}\n", ""),
        ("a.tsv", "hello\t{}\n\t\nhello\t{}\n", "--no-header"),
        ("a.csv", "body\n{}\n\n{}\n", "--text body"),
        ("a.jsonl", '{{"title": "hello", "body": "{}"}}\n{{}}\n{{"title": "hello", "body": "{}"}}\n', ""),
    ],
)
def test_predict_gives_a_line_for_each_row_empty_ones_too(name, table, flags, command, tmp_path):
    (tmp_path / name).write_bytes(table.format(FRUIT, SKY).encode())
    first, empty, last = (
        line.split("\t") for line in command("predict", "m.fl", name, *flags.split()).stdout.splitlines()
    )
    assert (first[0], empty[1], last[0]) == ("fruit", "0.500000", "sky")


@pytest.mark.parametrize("data", ["train.csv", "-"])
def test_each_of_two_models_reads_its_own_columns(data, command, tmp_path):
    fl.train("train.csv", text="title", output="title.fl")
    fl.train("train.csv", text="body", output="body.fl")
    rows = (tmp_path / "train.csv").read_text()
    scores = json.loads(command("evaluate", "title.fl", data, "--against", "body.fl", "--json", stdin=rows).stdout)
    assert (scores["accuracy"], scores["against"]["accuracy"]) == (0.5, 1)
    assert fl.load("title.fl").evaluate("train.csv", against=fl.load("body.fl")) == scores


def test_models_of_different_label_columns_are_not_compared_silently(tmp_path):
    (tmp_path / "two.csv").write_text("kind,colour,text\n" + f"fruit,red,{FRUIT}\nsky,blue,{SKY}\n" * 10)
    kind, colour = (fl.train("two.csv", label=label) for label in ("kind", "colour"))
    with pytest.warns(fl.errors.DataWarning, match="different labels"):
        kind.evaluate("two.csv", against=colour)


@pytest.mark.parametrize(("flags", "baseline"), [((), "96.4%"), (("--set", "class_weight=balanced"), "50.0%")])
def test_the_validation_accuracy_has_the_baseline_beside_it(flags, baseline, command):
    words = np.random.default_rng(0).integers(0, 500, (1000, 6))
    rows = "".join(f"{'yes' if n < 36 else 'no'}\tw{' w'.join(map(str, row))}\n" for n, row in enumerate(words))
    shown = command("train", "-", "-o", "rare.fl", *flags, stdin=f"label\ttext\n{rows}").stderr
    assert re.search(rf"accuracy \d+\.\d%.*largest class gives {baseline}", shown)


def test_a_score_among_many_classes_is_not_called_log_odds_and_has_a_runner_up(command):
    model = fl.Model().fit([FRUIT, SKY, "green grass"] * 5, ["fruit", "sky", "lawn"] * 5)
    model.save("three.fl")
    shown = command("explain", "three.fl", "red apple sky").stdout
    assert "log-odds" not in shown and "mean of all classes" in shown
    assert shown.endswith(f"runner-up: sky\t{model.predict_proba(['red apple sky'])[0, 2]:.4f}\n")
    assert "log-odds" in command("explain", "m.fl", FRUIT).stdout
