"""Which columns are learned from, and as what."""

import warnings

import numpy as np
import pandas as pd
import pytest

import fastlearn as fl
from fastlearn._read.detect._roles import ColumnContent

N = 3000
random = np.random.default_rng(0)
CODES = random.choice(np.arange(100_000, 400_000), 500, replace=False)
POPULAR = CODES[random.zipf(1.3, N) % 500]
WORDS = np.array(["".join(letters) for letters in random.choice(list("abcdefghij"), (5000, 6))])
COLUMNS = {
    "number": {
        "x": random.normal(size=N),
        "Age": random.integers(18, 90, N),
        "clicks": random.lognormal(4, 2, N).astype(int),
        "pay": random.choice(np.arange(20, 200), N) * 1000,
        "cents": random.choice([199, 499, 999, 1299, 1499, 1999, 2499, 2999, 3999, 4999, 5999, 7999, 8999, 9999], N),
        "gains": np.where(random.random(N) < 0.9, 0, POPULAR),
        "fnlwgt": random.integers(10_000, 900_000, N),
        "paid": random.integers(0, 500, N),
        "humid": random.integers(0, 100, N),
        "views": random.integers(1_600_000_000, 1_700_000_000, N),
        "AMOUNTPAID": np.arange(N) * 7919 % 100_003,
        "rare": np.where(np.arange(N) > 2000, random.normal(size=N), np.nan),
    },
    "category": {
        "RESOURCE": POPULAR,
        "with gaps": np.where(random.random(N) < 0.1, np.nan, POPULAR),
        "Clothing ID": random.integers(0, 1000, N),
        "userId": random.integers(0, 100_000, N),
        "area": [f"{n:05}" for n in random.integers(0, 3000, N)],
        "hash": [f"{n:08x}" for n in POPULAR],
        "city": random.choice(["New York", "Rio de Janeiro", "Oslo"], N),
        "children": random.choice(["0", "1", "2", "3+"], N, p=[0.5, 0.3, 0.15, 0.05]),
        "flag": random.random(N) < 0.5,
    },
    "text": {
        "remarks": [" ".join(row) for row in random.choice(WORDS, (N, 8))],
        "Name": [" ".join(row) for row in random.choice(WORDS, (N, 2))],
        "link": [f"https://{word}.org/p/{n}" for n, word in enumerate(WORDS[:N])],
        "tags": [list(map(str, row)) for row in random.choice(WORDS, (N, 3))],
    },
    "date": {
        "when": pd.date_range("2020-01-01", periods=N, freq="7h").astype(str),
        "created": random.integers(1_600_000_000, 1_700_000_000, N),
        "signed": pd.date_range("2020-01-01", periods=N, freq="7h").strftime("%Y%m%d").astype(int),
    },
    "vector": {"embedding": random.normal(size=(N, 3)).tolist()},
    "": {
        "PassengerId": random.permutation(N),
        "Unnamed: 0": random.permutation(N),
        "n°": np.arange(N),
        "ref": [f"T-{n}" for n in random.permutation(N)],
        "tweet": random.integers(10**17, 10**18, N),
        "nothing": [""] * N,
        "PASSENGERID": random.permutation(N + 1000)[:N],
    },
}


@pytest.mark.parametrize(("role", "name"), [(role, name) for role, columns in COLUMNS.items() for name in columns])
def test_a_role_is_found_from_the_name_and_the_content(role, name):
    values = COLUMNS[role][name]
    values = values if isinstance(values, list) else values.tolist()
    assert ColumnContent(name, lambda count: values[:count]).role.name == role


def roles(model):
    return model.info().get("columns")


def test_roles_are_printed_and_saved(orders, train, lines, tmp_path):
    train(orders(200), output=tmp_path / "m.fl")
    assert lines[0].endswith(
        "label: 'kept'; text: 'note'; categories: 'Department', 'shop_id', 'gift'; numbers: 'Age', 'price'; "
        "dates: 'day'; vectors: 'embedding'; not used: 'order_id' (an id)"
    )
    assert roles(fl.load(tmp_path / "m.fl"))["shop_id"] == "category"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"features": "Age,gift"}, {"Age": "number", "gift": "category"}),
        ({"features": None, "categorical": "Age", "text": "note"}, {"note": "text", "Age": "category"}),
        ({"features": ["order_id"], "numeric": "shop_id"}, {"order_id": "category", "shop_id": "number"}),
        (
            {"ignore": "note,day,embedding,gift,shop_id", "text": "Department", "weight": "Age"},
            {"price": "number", "Department": "text"},
        ),
    ],
)
def test_options_set_roles(orders, train, options, expected):
    assert roles(train(orders(100), **options)) == expected


def test_a_small_table_with_prose_learns_from_that_alone_and_hints_at_the_rest(orders, train, lines):
    table = orders(90).rename(columns={"note": "review"})
    model, alone = train(table, features=None), fl.Model("svm", bits=14).fit(list(table.review), list(table.kept))
    assert np.array_equal(model.predict_proba(table), alone.predict_proba(table.review))
    assert "To use 'Age', 'price', 'Department', 'shop_id', 'gift' too, pass --features auto." in lines[1]


@pytest.mark.parametrize("columns", [["Age"], ["Department", "gift"], ["price", "Department", "order_id"]])
def test_a_table_with_no_text_needs_no_option(orders, train, columns):
    assert set(roles(train(orders(100)[[*columns, "kept"]], features=None))) == set(columns) - {"order_id"}


def test_a_few_phrases_that_recur_are_a_text_unless_the_table_is_wide(orders, train):
    table = orders(100).drop(columns="note").assign(paid=["by bank transfer", "with a gift card"] * 50)
    assert roles(train(table, features=None))["paid"] == "category"
    assert train(table[["paid", "Age", "gift", "kept"]], features=None).info()["input"] == "text"


def test_one_column_of_single_words_is_still_a_text(orders, train):
    assert train(orders(100)[["order_id", "Department", "kept"]], features=None).info()["input"] == "text"


def test_a_table_of_letters_has_its_header_found(tmp_path):
    rows = (f"{'ep'[k % 2]},{'xbs'[k % 3]},{'pal?'[k % 4]},{'tf'[k % 5 < 2]}\n" for k in range(150))
    (tmp_path / "a.csv").write_text("class,cap,odor,bruises\n" + "".join(rows))
    assert roles(fl.train(tmp_path / "a.csv", bits=8)) == dict.fromkeys(["cap", "odor", "bruises"], "category")


def test_the_types_of_a_frame_give_roles(orders, train):
    table = orders(100)[["kept", "Age", "day"]]
    table = table.assign(decade=pd.Categorical(table.Age // 10), band=pd.cut(table.Age, 4), mixed=[1, "a"] * 50)
    table = table.assign(wait=pd.to_timedelta(table.Age, "D"), day=table.day.dt.tz_localize("UTC"))
    expected = {"Age": "number", "day": "date", "wait": "number"}
    assert roles(train(table)) == expected | dict.fromkeys(["decade", "band", "mixed"], "category")


@pytest.mark.parametrize("header", [True, False])
def test_columns_that_are_numbered_or_have_no_names_go_by_position(header, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5)))
    table["target"] = (table[3] > 0).astype(int)
    table.to_csv(tmp_path / "a.csv", index=False, header=header)
    table.drop(columns="target").to_csv(tmp_path / "b.csv", index=False, header=header)
    model = fl.train(tmp_path / "a.csv")
    predicted = [int(line[0]) for line in "".join(model.predict_lines(tmp_path / "b.csv")).splitlines()]
    assert model.info()["rows"] == 200 and np.mean(predicted == table.target) > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ignore": "Aeg"}, "no column 'Aeg', which ignore= asks for"),
        ({"categorical": "Age", "numeric": "Age"}, "'Age' is given two roles"),
        ({"categorical": "kept"}, "'kept' cannot be a feature"),
        ({"numeric": "Department"}, "position 0: 'Department' holds"),
        ({"weight": "price"}, "the weight, 'price', must be a number of 0 or more"),
        ({"features": "Age,gift", "pairs": True}, "pairs=True crosses from 2 to 64 categories, and this table has 1"),
        ({"features": None, "pairs": True, "text": "note"}, "pass features='auto'"),
    ],
)
def test_options_that_do_not_fit_are_refused(orders, train, options, message):
    with pytest.raises(fl.FastlearnError, match=message):
        train(orders(100), **options)


@pytest.mark.parametrize("place", [0, 60])
def test_a_total_under_a_table_gets_a_warning(place, tmp_path):
    rows = [f"{n % 2},{n % 7},{n % 5}" for n in range(60)]
    rows.insert(place, "30,174,120")
    (path := tmp_path / "table.csv").write_text("\n".join(["label,a,b", *rows]))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        list(fl.read_batches(path))
    assert ["table.csv:62: '30' is read as a class" in str(own.message) for own in caught] == [True] * (place == 60)


def test_a_header_alone_has_no_rows(tmp_path):
    (path := tmp_path / "a.csv").write_text("age,shop,kept\n")
    with pytest.raises(fl.DataError, match="no rows to read"):
        fl.train(path, label="kept", features="auto")


@pytest.mark.parametrize("kind", ["number", "category", None])
def test_a_column_that_gives_the_label_away_gets_a_warning(orders, train, lines, kind):
    table = orders(400).sort_values("kept")
    refund = (table.kept == "no") * np.linspace(5, 50, len(table))
    if kind:
        table["refund due"] = refund if kind == "number" else np.where(refund > 0, "returned", "")
    train(table, ignore="note")
    assert [line[-21:] for line in lines if "label away" in line] == ["-ignore 'refund due'."] * bool(kind)
