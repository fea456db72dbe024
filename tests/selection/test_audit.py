"""Finding wrong labels."""

import json

import numpy as np
import pytest

import fastlearn as fl

TEXTS = [f"{word} number {n}" for n in range(50) for word in ("prize", "lunch")]


def test_most_of_the_top_rows_are_those_whose_labels_were_changed(corpus):
    texts, labels = corpus("banking77", "train")
    random, (classes, codes) = np.random.default_rng(0), np.unique(labels, return_inverse=True)
    changed = random.choice(len(codes), 500, replace=False)
    codes[changed] = (codes[changed] + random.integers(1, 77, 500)) % 77
    found = fl.audit(texts, classes[codes], top=500)
    assert len(found) == 500 and np.isin([row["row"] for row in found], changed).mean() >= 0.85
    assert all((row["text"], row["label"]) == (texts[row["row"]], classes[codes[row["row"]]]) for row in found)
    assert (np.diff([row["label_probability"] for row in found]) >= 0).all()


def test_copies_with_different_labels_are_listed_with_each_other():
    found = fl.audit([*TEXTS, "PRIZE number 2", TEXTS[1]], [1, 0] * 50 + [0, 0])
    assert [(row["row"], row["label"], row["prediction"], row["conflicts"]) for row in found] == [
        (100, 0, 1, [4]),
        (4, 1, 1, [100]),
    ]


def test_words_that_share_a_hash_are_not_copies():
    found = fl.audit([f"word{n}" for n in range(300)], ["a", "b"] * 150, bits=8, char_ngrams=0, top=300)
    assert len(found) == 300 and not any(row["conflicts"] for row in found)


def test_a_missing_label_of_several_is_found():
    labels = [["spam", "money"], ["ham"]] * 50
    labels[20] = ["spam"]
    (found,) = fl.audit(TEXTS, labels)
    assert (found["row"], found["label"], found["prediction"]) == (20, ["spam"], ["money", "spam"])


def test_numeric_rows_have_no_text():
    labels = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 3)) + 6 * labels[:, None]
    labels[9] = 0
    assert [(row["row"], row["text"]) for row in fl.audit(X, labels, top=1)] == [(9, None)]


def test_the_command_shows_kept_columns_and_escapes_control_characters(command):
    rows = [{"id": 1000 + n, "text": text, "label": ("spam", "ham")[n % 2]} for n, text in enumerate(TEXTS)]
    rows[8] |= {"label": "ham", "text": "prize\x1b[2J\nnumber"}
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    header, line = (line.split("\t") for line in command("audit", "-", "--keep", "id", stdin=lines).stdout.splitlines())
    shown = dict(zip(header, line, strict=True))
    assert [shown[key] for key in ("row", "id", "prediction", "text")] == ["8", "1008", "spam", r"prize\x1b[2J\nnumber"]
    (found,) = json.loads(command("audit", "-", "--keep", "id", "--json", stdin=lines).stdout)
    assert (found["columns"], found["text"]) == ({"id": "1008"}, rows[8]["text"])


def test_a_format_without_columns_has_none_to_keep(tmp_path):
    (tmp_path / "data").write_text("".join(f"__label__{text[0]} {text}\n" for text in TEXTS))
    with pytest.raises(fl.ParameterError, match="keep= names a column"):
        fl.audit(tmp_path / "data", keep="id")
