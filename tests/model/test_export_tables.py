"""An exported model of a table against the product, on cells of every role and as people type them."""

import datetime
import runpy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastlearn as fl
from fastlearn._read.values import parse_strings
from fastlearn._values import MISSING, values_in

CITIES = ["Oslo", "東京", "Malmö", "a city with a name of over sixteen bytes", "7", "0.5", "true", None]


def shoppers(rows, seed=0, classes=2):
    random = np.random.default_rng(seed)
    label = random.integers(classes, size=rows)
    start = np.datetime64("2023-01-01T00:00:00")
    frame = {
        "title": [f"{('poor', 'fine', 'odd')[k]} fit for size {n}" for n, k in enumerate(label)],
        "age": np.where(random.random(rows) < 0.1, np.nan, (30 + 9 * label + 7 * random.normal(size=rows)).round()),
        "city": [CITIES[k] for k in (random.integers(4, size=rows) + 3 * label) % len(CITIES)],
        "body": [" ".join(f"w{n}" for n in random.integers(0, 30, 6) + 9 * k) for k in label],
        "item id": 1000 + random.zipf(1.4, rows) % 40 + 5 * label,
        "bought": start + (random.integers(0, 10**7, rows) + 10**7 * label).astype("timedelta64[s]"),
        "taste": (random.normal(size=(rows, 3)) + label[:, None]).tolist(),
        "price": random.lognormal(label),
    }
    return pd.DataFrame(frame), np.where(random.random(rows) < 0.2, 0, label)


def exported(model, folder):
    model.export(folder / "exported.py")
    return runpy.run_path(folder / "exported.py")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    model = fl.Model(bits=14).fit(*shoppers(400), categorical="item id").compact()
    assert set(model.info()["columns"].values()) == {"text", "category", "number", "date", "vector"}
    return model, exported(model, tmp_path_factory.mktemp("export"))


@pytest.mark.parametrize(
    ("learner", "classes", "columns", "options"),
    [
        ("svm", 3, None, {"pairs": True}),
        ("logistic", 2, None, {"bits": 8}),
        ("nb", 3, None, {}),
        ("nbsvm", 2, None, {}),
        ("svm", 2, ["city", "item id"], {"pairs": True}),
        ("svm", 2, ["age", "bought"], {}),
        ("svm", 2, ["title", "body"], {}),
    ],
)
def test_a_table_gives_the_compact_models_probabilities(tmp_path, learner, classes, columns, options):
    frame, labels = shoppers(400, classes=classes)
    frame[columns or frame.columns].assign(label=labels).to_parquet(tmp_path / "train.parquet")
    model = fl.train(tmp_path / "train.parquet", model=learner, features="auto", **{"bits": 14, **options})
    assert model.info()["input"] == "table"
    test = shoppers(50, seed=1, classes=classes)[0]
    for source in (model, model.compact(size=3 * len(frame) * len(columns or frame.columns) + 3500)):
        wanted = source.compact().predict_proba(test)
        np.testing.assert_allclose(exported(source, tmp_path)["predict_proba"](test), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("learner", "classes", "options"),
    [
        ("boost", 2, {"n_estimators": 20}),
        ("forest", 3, {"n_estimators": 10, "pairs": False}),
        ("tree", 3, {"pairs": True}),
    ],
)
def test_trees_of_a_table_give_their_probabilities(tmp_path, learner, classes, options):
    model = fl.Model(learner, bits=14, **options).fit(*shoppers(400, classes=classes), categorical="item id")
    test = shoppers(100, seed=1, classes=classes)[0]
    test.loc[0, ["city", "price", "bought"]] = "Atlantis", np.inf, None
    np.testing.assert_allclose(exported(model, tmp_path)["predict_proba"](test), model.predict_proba(test), atol=1e-9)


def test_every_kind_of_table_is_read_by_name(pair):
    model, export = pair
    test = shoppers(20, seed=1)[0]
    renamed = test.iloc[:, ::-1].rename(columns={"item id": "Item_ID"}).assign(other=1)
    for table in (renamed, pa.table(test), pl.from_pandas(test), test.to_dict("records")):
        np.testing.assert_allclose(export["predict_proba"](table), model.predict_proba(test), atol=1e-5)
    with pytest.raises(ValueError, match="'city'"):
        export["predict"](test.drop(columns="city"))
    with pytest.raises(ValueError, match=r"Row 0: 'price' holds '1,5'"):
        export["predict"](test.assign(price="1,5"))
    with pytest.raises(TypeError, match="not a dict"):
        export["predict"](["a text"])
    assert export["predict"]([]) == []


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (
            "city",
            [*MISSING, "", " Oslo ", "oslo", "007", "7.0", "7.", "07.", " 7. ", "00.50", "-0", "TRUE", "True", "new"],
        ),
        ("city", ["Malmö", "Malmo\u0308"]),
        ("city", [7.0, 0.5, None]),
        ("city", [True, False, None]),
        ("item id", [1001.0, None]),
        ("age", ["31", " 31.5 ", "N/A", "?", "", "1e9", "-5", "40%", "$ 1 000"]),
        ("age", [True, None]),
        ("bought", ["2023-03-01", "2023-03-01T23:59:59.9+01:00", "Mar 1, 2023 3:04 PM", "1969-12-31 23:00", "", None]),
        ("bought", ["Tue Jan 02 10:00:00 +0000 2024", "Mon Apr 06 22:19:45 PDT 2009", "1 March 2023"]),
        ("bought", [datetime.date(2023, 2, 1), None]),
        ("bought", list(pd.date_range("2023-05-01 23:00", periods=2, tz="Asia/Tokyo"))),
        ("taste", ["[1, 2,3.5]", "[1 2 3]", "[]", ""]),
        ("taste", [[], None, [1.0, None, 3.0]]),
        ("title", [None, "", "FINE 免费"]),
    ],
)
def test_cells_are_read_as_the_product_reads_them(pair, column, cells):
    model, export = pair
    row = shoppers(2, seed=1)[0].to_dict("records")[0]
    records = [row | {column: cell} for cell in cells]
    np.testing.assert_allclose(export["predict_proba"](records), model.predict_proba(records), atol=1e-5)


def typed(*pieces):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=6).map("".join)


@settings(max_examples=300)
@given(
    st.tuples(typed(*"10-+.,'%$()e €", "23", "456"), st.sampled_from(["plain", "point", "comma"]))
    | st.tuples(
        typed("2024-", "1", "02", "13", *"-/. T", "1/2/", "24", "2023", " Feb ", " 3:04", ":05", " pm", "Z", "+01:00"),
        st.sampled_from(["date", "day first", "month first"]),
    )
)
def test_a_typed_cell_gets_the_products_value_or_an_error(case):
    (cell, notation), (wanted,) = case, parse_strings(case[:1], case[1])
    is_number = notation in ("plain", "point", "comma")
    try:
        value = values_in(cell, "number" if is_number else "date", 1, notation, True)[0]
    except ValueError:
        return
    assert value == pytest.approx(wanted, rel=1e-12, nan_ok=True)


def test_a_frame_of_plain_numbers_also_goes_by_name(tmp_path):
    frame, labels = shoppers(100)
    frame = frame[["price"]].assign(square=frame["price"] ** 2)
    model = fl.Model().fit(frame, labels).compact()
    export = exported(model, tmp_path)
    for table in (frame.iloc[:, ::-1], frame.iloc[:, ::-1].to_dict("records"), frame.to_numpy()):
        np.testing.assert_allclose(export["predict_proba"](table), model.predict_proba(frame), atol=1e-5)
