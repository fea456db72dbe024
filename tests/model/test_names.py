"""What one row holds stays out of a model's file, by whichever way the model is made."""

import io
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastlearn as fl
from fastlearn._data import as_texts
from fastlearn._features import FeatureNames

ONCE = "refund to zelda quux, card 4111 2222 3333 4444"
ROWS = [
    *((f"refund my order please {word}", "refund") for word in ("now", "today", "soon", "again")),
    *((f"where is my parcel {word}", "parcel") for word in ("now", "today", "soon", "again")),
    (ONCE, "refund"),
    *((f"parcel for ganondorf {word}", "parcel") for word in ("now", "today")),
    *((copy, "refund") for copy in ("Refund for Impa", "refund for impa!", "refund  for impa", "Refund for Impa")),
]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
SECRETS = re.compile("zelda|quux|ganondorf|impa|4111|2222|3333|4444", re.IGNORECASE)


def saved_names(model):
    """All the names in the model's file."""
    model.save(file := io.BytesIO())
    names = fl.load(io.BytesIO(file.getvalue()))
    names = names._names if isinstance(names, fl.TextVectorizer) else names._state.features.names
    return {name for own in (names, *getattr(names, "words", {}).values()) for name in own.names.values()}


def assert_private(model):
    names = saved_names(model)
    assert "refund" in names and not SECRETS.search(" ".join(names))
    assert not re.search(b"(?i)zelda|ganondorf|for impa|4111 2222", pickle.dumps(model))


def streamed(path):
    model = fl.Model()
    model.partial_fit(TEXTS[3:5], LABELS[3:5])
    for text, label in ROWS:
        model.partial_fit([text], [label]).save(io.BytesIO())
    return model


def checkpointed(path):
    fl.train(io.BufferedReader(io.BytesIO(path.read_bytes())), output=path.with_suffix(".fl"), checkpoint_every=9)
    return fl.load(path.with_suffix(".fl"))


WAYS = {
    "train": fl.train,
    "nb": lambda path: fl.train(path, model="nb"),
    "update": lambda path: fl.Model().fit(["a", "b"], ["refund", "parcel"]).update(path),
    "replay": lambda path: fl.train(path).update(path, replay=path),
    "partial_fit": streamed,
    "checkpoints": checkpointed,
    "compact": lambda path: fl.train(path).compact(),
    "vectoriser": lambda path: fl.TextVectorizer().fit(TEXTS),
    "table": lambda path: fl.Model().fit(
        pd.DataFrame({"note": TEXTS, "size": 1.5}), LABELS, text="note", numeric="size"
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_no_word_of_under_three_different_rows_is_saved(way, tsv):
    assert_private(WAYS[way](tsv(TEXTS, LABELS)))


def test_copies_on_different_workers_count_once(tsv):
    pytest.importorskip("distributed")
    assert_private(fl.train([tsv(TEXTS, LABELS, f"{part}.tsv") for part in "abc"], workers=2))


def test_a_report_and_an_export_hold_no_such_word_but_a_given_text_is_explained(tsv, tmp_path):
    model = fl.train(tsv(TEXTS, LABELS))
    model.evaluate(TEXTS[:8], LABELS[:8], report=tmp_path / "page.html")
    model.export(tmp_path / "model.py")
    assert not any(
        word in (tmp_path / name).read_text() for name in ("page.html", "model.py") for word in ("zelda", "ganondorf")
    )
    assert not SECRETS.search(
        " ".join(w["word"] for words in model.explain(top=400)["classes"].values() for w in words)
    )
    assert {"zelda", "4111"} <= {word["word"] for word in model.explain(ONCE)["words"]}


@pytest.mark.parametrize(
    "number",
    ["4111222233334444", "4111 2222 3333 4444", "4111-2222 - 3333.4444", "+33 (6) 12 34 56 78", "٠١٢ ٣٤٥ ٦٧٨٩"],
)
def test_a_long_number_is_masked_however_many_rows_have_it(number):
    texts = [f"pay 250 to {number} {word}" for word in "abcde"] + [f"hello {word}" for word in "abcde"]
    names = saved_names(fl.Model(ngrams=3, char_ngrams=(2, 5)).fit(texts, ["pay"] * 5 + ["hello"] * 5))
    assert set(re.findall(r"\d+", " ".join(names))) == {"250"} and any("#" in name for name in names)


@pytest.mark.filterwarnings("ignore:.*duplicates")
def test_a_rare_word_does_not_take_the_name_of_a_bucket_that_others_fill():
    texts = [f"s{n:03} {'good' if n % 2 else 'poor'}" for n in range(999)]
    assert saved_names(fl.Model(bits=8, ngrams=1, char_ngrams=0).fit(texts, np.arange(999) % 2)) == {"good", "poor"}


@pytest.mark.parametrize("pairs", [False, True])
def test_a_category_is_named_only_from_three_different_rows(pairs):
    rows = [("Link", 1), ("Link", 2), ("Link", 3), ("Zelda", 4), ("Ganondorf", 5), ("Ganondorf", 6), *[("Impa", 7)] * 5]
    rows += [("4111 2222 3333 4444", size) for size in (8, 9, 10)]
    frame = pd.DataFrame(rows, columns=["who", "size"]).assign(shop="a")
    model = fl.Model(pairs=pairs).fit(frame, frame.who == "Link", categorical=["who", "shop"], numeric="size")
    names = saved_names(model)
    assert {"who = Link", "who = #### #### #### ####"} <= names and not SECRETS.search(" ".join(names))
    one = model.explain(json.dumps({"who": "Zelda", "size": 4, "shop": "a"}))
    assert "who = Zelda" in {word["word"] for word in one["words"]}


@pytest.mark.parametrize("name", ["v1/svm.fl", "v3/compact.fl", "v3/svm-table.fl", "v3/TextVectorizer.fl"])
def test_an_older_file_keeps_its_names_but_passes_on_none_from_too_few_rows(name):
    old = fl.load(Path(__file__).parent / "formats" / name)
    kept = old._names if isinstance(old, fl.TextVectorizer) else old._state.features.names
    before = {name for own in (kept, *getattr(kept, "words", {}).values()) for name in own.names.values()}
    assert set() < saved_names(old) < before and kept.least_rows == 1


def test_the_sample_does_not_depend_on_the_batches(monkeypatch):
    monkeypatch.setattr("fastlearn._features._names._BLOCK_BYTES", 5000)
    texts = as_texts([f"row {n} " + "x" * (n % 50) for n in range(20_000)])
    samples = []
    for step in (1, 77, 20_000):
        names = FeatureNames()
        for first in range(0, len(texts), step):
            names.sample(texts[first : first + step])
        samples.append(list(names.rows()))
    assert samples[0] == samples[1] == samples[2] and 500 < len(samples[0]) < 1000
