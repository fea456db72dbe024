"""Models of whole tables, by every way in and out."""

import json
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import fastlearn as fl
from fastlearn._base._model_file import read_model_file, write_model_file
from fastlearn._data import _extents
from fastlearn._training import _first_reading, _indexed


def auc(model, table):
    return roc_auc_score(table.kept == "yes", model.predict_proba(table)[:, 1])


@pytest.fixture(scope="module")
def model(orders, train):
    return train(orders(2000), pairs=True)


@pytest.mark.parametrize("name", ["svm", "logistic", "pegasos", "nb", "nbsvm", "tree", "forest", "boost"])
def test_every_model_learns_a_table_and_is_saved_whole(orders, train, name, tmp_path):
    settings = {"tree": {"min_samples_leaf": 20}, "forest": {"n_estimators": 30}}.get(name, {})
    trained, test = train(orders(2000), model=name, output=tmp_path / "m.fl", **settings), orders(500, seed=1)
    assert auc(trained, test) > (0.8 if name == "tree" else 0.88)
    assert np.array_equal(fl.load(tmp_path / "m.fl").predict_proba(test), trained.predict_proba(test))


@pytest.mark.parametrize("form", ["csv", "tsv", "parquet", "jsonl", "polars", "arrow", "read back", "fit"])
def test_a_file_and_its_copies_give_the_same_model(orders, train, model, form, tmp_path):
    table, path, test = orders(2000), tmp_path / f"a.{form}", orders(100, seed=1)
    if form == "fit":
        other = fl.Model("svm", bits=14, pairs=True).fit(table.drop(columns="kept"), table.kept)
    elif form in ("polars", "arrow"):
        other = train((pl.from_pandas if form == "polars" else pa.table)(table), pairs=True)
    else:
        if form == "parquet":
            table.to_parquet(path)
        elif form == "jsonl":
            table.to_json(path, orient="records", lines=True, date_format="iso")
        else:
            table.to_csv(path, index=False, sep="\t" if form == "tsv" else ",")
        other = train(pd.read_csv(path) if form == "read back" else path, pairs=True)
    assert np.array_equal(other.predict_proba(test), model.predict_proba(test))


def test_true_and_false_are_the_same_labels_in_a_file_and_a_frame(orders, train, tmp_path):
    table = orders(200).assign(kept=lambda own: own.kept == "yes")
    table.to_csv(path := tmp_path / "a.csv", index=False)
    assert train(path).evaluate(table)["accuracy"] == train(table).evaluate(path)["accuracy"] > 0.7


@pytest.mark.parametrize("name", ["svm", "boost"])
def test_saved_features_that_make_no_sense_are_refused_or_harmless(orders, train, name, tmp_path):
    table, path, refused = orders(40), tmp_path / "m.fl", 0
    train(table, model=name, pairs=True, bits=8, output=path, **({"n_estimators": 1} if name == "boost" else {}))
    content = read_model_file(path)._content
    features = content["state"]["features"]
    cells = features["cells"]
    for parent in filter(None, (features, features["columns"][-1], cells, cells["scales"], cells["statistics"])):
        for key, value in list(parent.items()):
            is_array = isinstance(value, np.ndarray)
            for parent[key] in [value[:-1], np.full_like(value, 99)] if is_array else [1 << 40, not value]:
                write_model_file(path, content)
                try:
                    assert len(fl.load(path).predict(table[:2])) == 2, key
                except fl.FastlearnError:
                    refused += 1
            parent[key] = value
    assert refused > 30


def test_columns_go_by_name_and_a_missing_one_is_named(orders, model, tmp_path):
    test = orders(50, seed=1)
    expected, turned = model.predict_proba(test), test[test.columns[::-1]].rename(columns={"Age": " AGE"})
    assert np.array_equal(model.predict_proba(turned), expected)
    assert np.array_equal(model.predict_proba(test.to_dict("records")), expected)
    assert model.predict(test[:0]).size == 0
    test.drop(columns="price").to_csv(tmp_path / "a.csv")
    for attempt in (lambda: model.predict(test.drop(columns="price")), lambda: model.evaluate(tmp_path / "a.csv")):
        with pytest.raises(fl.DataError, match="trained with the column 'price'"):
            attempt()
    with pytest.raises(fl.DataError, match="trained on a table"):
        model.predict(["a lovely thing"])


def test_a_frame_that_format_3_fitted_as_a_matrix_still_goes_by_name(orders, tmp_path):
    table = orders(200).assign(x=np.linspace(0, 1, 200))
    X = table[["Age", "gift", "x"]]
    plain = fl.Model("svm").fit(X.to_numpy(float), table.kept)
    expected = plain.predict_proba(X.to_numpy(float))
    plain._state.layout["matrix_columns"] = list(X)
    plain.save(tmp_path / "old.fl")
    named = fl.load(tmp_path / "old.fl")
    for rows in (table, X.iloc[:, ::-1], X.to_dict("records"), X.to_numpy(float)):
        assert np.array_equal(named.predict_proba(rows), expected)
    table.to_csv(tmp_path / "orders.csv")
    assert named.evaluate(tmp_path / "orders.csv", label="kept")["accuracy"] == named.score(table, table.kept)
    assert named.partial_fit(table, table.kept).info()["rows"] == 400
    with pytest.raises(fl.DataError, match="trained with the column 'x' too"):
        named.predict(table.drop(columns="x"))


def test_spellings_of_one_category_are_one_and_others_are_not(orders, model):
    row = orders(1).to_dict("records")[0]
    same = [{**row, "shop_id": shop, "gift": gift} for shop, gift in ((42, True), (" 042", "TRUE"), ("42.00", "true"))]
    missing = [{**row, "shop_id": shop} for shop in ("", "N/A", "\\N", None)]
    found = model.predict_proba([*same, *missing, {**row, "shop_id": "420", "gift": True}])[:, 0]
    assert len(set(found[:3])) == len(set(found[3:7])) == 1 and len(set(found)) == 3


@pytest.mark.parametrize("name", ["Café", "a name whose accent comes late: é", "서울"])
def test_it_does_not_matter_how_a_category_s_accents_are_encoded(name):
    frame = pd.DataFrame({"place": [name, "Oslo"] * 50, "size": ["S", "S", "L", "L"] * 25})
    model = fl.Model().fit(frame, [1, 0] * 50, categorical="place,size")
    rows = [{"place": place, "size": "S"} for place in (name, unicodedata.normalize("NFD", name), "new")]
    composed, decomposed, unknown = model.predict_proba(rows)[:, 1]
    assert composed == decomposed > unknown


@pytest.mark.parametrize("name", ["svm", "nb", "boost"])
def test_pairs_learn_what_neither_category_tells_alone(name):
    a, b = np.random.default_rng(0).integers(0, 8, (2, 1500))
    table = pd.DataFrame({"a_id": a, "b_id": b, "label": (a + b) % 2})
    scores = [
        fl.train(table[:1000], model=name, pairs=pairs, bits=12).evaluate(table[1000:]) for pairs in (True, False)
    ]
    assert scores[0]["accuracy"] > 0.97 and (name == "boost" or scores[1]["accuracy"] < 0.65)


def test_trees_do_not_learn_a_row_s_own_label_from_its_statistics():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"user_id": random.integers(0, 1500, 4000), "shop_id": random.integers(0, 300, 4000)})
    table["label"] = np.where(random.random(4000) < 0.8, table.shop_id % 3, random.integers(0, 3, 4000))
    model = fl.train(table[:3000], model="boost", n_estimators=40)
    assert model.evaluate(table[3000:])["accuracy"] > 0.8
    assert model.explain()["columns"][0]["column"] == "shop_id"


@pytest.mark.parametrize("features", ["auto", None])
def test_rows_count_by_their_weights(orders, train, features, tmp_path):
    table = orders(600)
    both = pd.concat([table.assign(w=1), table.assign(w=0, kept=np.where(table.kept == "yes", "no", "yes"))])
    both.to_csv(path := tmp_path / "a.csv", index=False)
    model = train(path, features=features, weight="w", ignore="order_id")
    assert sum(model.info()["class_rows"].values()) == 600 and auc(model, table) > 0.7
    assert sum(model.update(path).info()["class_rows"].values()) == 1200
    assert model.evaluate(path)["accuracy"] == 0.5 < model.evaluate(path, weight="w")["accuracy"]


def test_explain_names_values_ranges_and_columns(orders, train, model):
    frame = orders(2000)
    frame["note"] += frame["order_id"].astype(str)  # or each note would be a category too
    found = train(frame, char_ngrams=0).explain(top=40)
    words = [word["word"] for word in found["classes"]["yes"]]
    assert {"Department = Dresses", "note: lovely", "day weekday = 6"} <= set(words)
    ranges = [word[4:].split("-") for word in words if word.startswith("Age ") and "-" in word]
    assert ranges and all(25 <= int(low) <= int(high) <= 55 for low, high in ranges)
    shares = {column["column"]: column["importance"] for column in found["columns"]}
    assert sum(shares.values()) == pytest.approx(1) and shares["Age"] > 3 * shares["price"]
    row = json.loads(orders(1).assign(Department="Dresses", gift=False).to_json(orient="records", date_format="iso"))[0]
    one = model.explain(json.dumps(row))
    assert "Department = Dresses & gift = false" in [word["word"] for word in one["words"]]
    assert 1 / (1 + np.exp(-one["score"])) == pytest.approx(one["probability"], abs=1e-5)


def test_the_report_has_columns_and_rows_as_text(orders, model, tmp_path):
    model.evaluate(orders(100, seed=1).assign(Department="<b>x</b>"), report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "How much each column matters" in page and "Department = &lt;b&gt;x" in page and "<b>x" not in page


@pytest.mark.parametrize("name", ["svm", "nb"])
def test_an_update_learns_new_values_and_classes_after_saving_too(orders, train, name, tmp_path):
    model, new = train(orders(500), model=name, output=tmp_path / "m.fl"), orders(300, seed=2)
    new = new.assign(Department="Gloves", note="a woolly thing", kept="lost")
    before = model.evaluate(orders(300, seed=1))["accuracy"]
    models = [own.update(new, replay=orders(500)) for own in (model, fl.load(tmp_path / "m.fl"))]
    models[1].save(tmp_path / "m.fl")
    assert np.array_equal(model.predict_proba(new), fl.load(tmp_path / "m.fl").predict_proba(new))
    assert model.score(new, new.kept) > 0.95 and model.evaluate(orders(300, seed=1))["accuracy"] > before - 0.03


def test_a_table_streams_through_partial_fit(orders):
    model = fl.Model(bits=14)
    for inputs, labels in fl.read_batches(orders(3000), 500, label="kept", features="auto"):
        model.partial_fit(inputs, labels)
    assert auc(model, orders(500, seed=1)) > 0.85


@pytest.mark.parametrize(("size", "error"), [(None, 0.01), ("30KB", 0.05)])
def test_a_compact_model_predicts_nearly_the_same(orders, model, size, error, tmp_path):
    model.compact(output=tmp_path / "m.fl", size=size)
    test = orders(300, seed=1)
    assert np.abs(fl.load(tmp_path / "m.fl").predict_proba(test) - model.predict_proba(test)).mean() < error


def test_cross_validation_and_audit_take_a_table(orders):
    table, options = orders(600), {"label": "kept", "features": "auto", "bits": 12, "folds": 3}
    assert fl.cross_validate(table, group="Age", **options)["accuracy"] > 0.7
    assert fl.cross_validate(table.drop(columns="kept"), table.kept, bits=12, folds=3)["accuracy"] > 0.7
    worst = fl.audit(table, **options)[0]
    assert f"Age = {table.Age[worst['row']]};" in worst["text"]


@pytest.mark.parametrize(("bits", "ignore"), [(16, "note"), (10, "note"), (10, None)])
def test_a_large_sorted_table_is_learned_where_it_lies(orders, train, bits, ignore, monkeypatch, tmp_path):
    orders(4000).sort_values(["kept", "Age"]).to_csv(path := tmp_path / "a.csv", index=False)
    options, test = {"bits": bits, "ignore": ignore, "pairs": True, "passes": 1, "char_ngrams": 0}, orders(1000, seed=1)
    spooled = train(path, **options)
    monkeypatch.setattr(_indexed, "LARGE_INPUT", 0)
    monkeypatch.setattr(_first_reading, "prepare", None)
    monkeypatch.setattr(_extents, "_EXTENT_BYTES", 512)
    one, two = (train(path, threads=threads, output=tmp_path / "m.fl", **options) for threads in (1, 2))
    assert auc(one, test) > auc(spooled, test) - 0.02 and one.explain()["classes"]["yes"]
    assert np.array_equal(one.predict_proba(test), two.predict_proba(test))
    assert np.array_equal(one.predict_proba(test), fl.load(tmp_path / "m.fl").predict_proba(test))
