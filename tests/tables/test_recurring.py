"""A column of text whose values recur is a category as well."""

import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import fastlearn as fl
from fastlearn._data import Table, TableColumn, Texts
from fastlearn._features._recurring import recurring_texts

NAMES = [f"{a} {b} {c} {d}" for a in "ab" for b in "cde" for c in ("fg", "hi", "jk") for d in "lmnopq"]


def sales(rows, seed):
    """Each product has its own rate of returns, which its words do not tell."""
    is_poor, random = np.random.default_rng(0).random(len(NAMES)) < 0.5, np.random.default_rng(seed)
    product = random.integers(len(NAMES), size=rows)
    notes = [f"sold on day {n} of run {seed}" for n in range(rows)]
    frame = pd.DataFrame({"note": notes, "product": np.array(NAMES)[product], "shop": random.choice(["x", "y"], rows)})
    return frame, is_poor[product] ^ (random.random(rows) < 0.05)


@pytest.mark.parametrize("learner", ["svm", "boost"])
def test_what_only_the_whole_value_tells_is_learned_saved_named_and_exported(tmp_path, learner):
    fl.Model(learner, bits=16, ngrams=1, char_ngrams=0).fit(*sales(1500, 1)).compact(output=tmp_path / "m.fl")
    model, (test, labels) = fl.load(tmp_path / "m.fl"), sales(300, 2)
    assert roc_auc_score(labels, model.predict_proba(test)[:, 1]) > 0.9
    assert model.info()["columns"] == {"note": "text", "product": "text", "shop": "category"}
    assert model.explain(test[:1])["words"][0]["word"] == f"product = {test['product'][0]}"
    test.loc[:5, "product"] = [f" {NAMES[0]}\n", None, "NA", "new", "1,0", "e\u0301"]
    model.export(tmp_path / "m.py")
    np.testing.assert_allclose(
        runpy.run_path(tmp_path / "m.py")["predict_proba"](test), model.predict_proba(test), atol=1e-5
    )


@pytest.mark.parametrize("batch", [700, 12_000])
def test_the_first_rows_decide_however_they_come(batch):
    rows = range(12_000)
    cells = {
        "late": [str(min(n, 10_000)) for n in rows],
        "seldom": [str(n % 9000) for n in rows],
        "mostly empty": [str(n) * (n % 9 == 0) for n in rows],
        "long": [f"{n % 7:>300}" for n in rows],
    }
    texts = [Texts.from_bytes([cell.encode() for cell in own]) for own in cells.values()]
    none = np.zeros((len(rows), 0))
    table = Table.of(
        tuple(TableColumn(name, "text") for name in cells), texts, none, none.astype(np.int64), texts[0].data
    )
    assert recurring_texts(table.slice(n, min(n + batch, len(rows))) for n in rows[::batch]) == (1,)
