"""Random typed tables give the same answers by every road, in training and in prediction."""

import datetime
import io
import json
import runpy

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastlearn as fl

N = 120
START = pd.Timestamp("2023-01-01")

COLUMNS = {
    "amount": lambda r: (r.normal(size=N) * 10.0 ** r.integers(-2, 6)).round(r.integers(1, 5)),
    "weight": lambda r: r.uniform(1, 9, N).round(3),  # such as 8.206, which another locale reads as 8206
    "ratio": lambda r: np.where(r.random(N) < 0.1, np.inf, r.uniform(0, 5, N).round(2)),
    "share": lambda r: (r.integers(0, 64, N) / 64).astype(np.float32),
    "count": lambda r: pd.array(r.integers(-5, 500, N), "Int64"),
    "shop_id": lambda r: r.choice(r.integers(1, 10**9, 6), N),
    "zip": lambda r: r.choice(["00501", "02134", "10001", "94105"], N),
    "member": lambda r: pd.array(r.random(N) < 0.5, "boolean"),
    "city": lambda r: r.choice(["Malmö", "東京", "Lima, PE", 'the "Hub"', "a;b"], N),
    "plan": lambda r: pd.Categorical(r.choice(["basic", "plus", "pro"], N)),
    "day": lambda r: (START + pd.to_timedelta(r.integers(0, 700, N), "D")).date,
    "seen": lambda r: START + pd.to_timedelta(r.integers(0, 10**8, N), "s"),
    "paid": lambda r: (START + pd.to_timedelta(r.integers(0, 10**8, N), "s")).tz_localize("UTC").tz_convert("-05:00"),
    "ordered": lambda r: (START + pd.to_timedelta(r.integers(0, 700, N), "D")).strftime("%Y%m%d").astype(int),
    "wait": lambda r: pd.to_timedelta(r.integers(1, 4000, N) * 125, "ms"),
    "note": lambda r: [" ".join(r.choice(["late", "fine,", "très", "2,5", "bien", "no;", "ok"], 6)) for _ in range(N)],
}
LABELS = [[False, True], [0, 1], [1.0, 2.0, 3.0], [0.5, 1.0], ["no", "yes"], [-1, 1]]


def random_table(random):
    names = ["amount", *random.choice(list(COLUMNS)[1:], 5, replace=False)]
    frame = pd.DataFrame({str(name): COLUMNS[name](random) for name in random.permutation(names)})
    classes = LABELS[random.integers(len(LABELS))]
    ranks = (frame.amount.rank() + random.normal(size=N) * 20).rank(method="first").astype(int) - 1
    for name in frame:
        frame[name] = frame[name].mask(random.random(N) < random.choice([0, 0.1]))  # integers become floats
    return frame.assign(label=np.array(classes)[ranks * len(classes) // N])


def as_csv(frame, **options):
    return io.BytesIO(frame.to_csv(index=False, **options).encode())


def as_european_csv(frame):
    days = {name: pd.to_datetime(frame[name]).dt.strftime("%d.%m.%Y") for name in {"day"} & set(frame)}
    return as_csv(frame.assign(**days), sep=";", decimal=",")


def as_json_lines(frame):
    rows = ({k: None if pd.isna(v) else v for k, v in row.items()} for row in frame.to_dict("records"))
    return io.BytesIO("\n".join(json.dumps(row, default=lambda value: value.isoformat()) for row in rows).encode())


def as_workbook(frame):
    """A workbook has no zones."""
    stamps = {name: frame[name].map(pd.Timestamp.isoformat, na_action="ignore") for name in {"paid"} & set(frame)}
    with pd.ExcelWriter(file := io.BytesIO(), engine="xlsxwriter") as writer:
        frame.assign(**stamps).to_excel(writer, sheet_name="rows", index=False)
        if "wait" in frame:
            style = writer.book.add_format({"num_format": "[h]:mm:ss.000"})
            for n, wait in frame.wait.dropna().items():
                writer.sheets["rows"].write(n + 1, list(frame).index("wait"), wait / datetime.timedelta(1), style)
    return io.BytesIO(file.getvalue())


ROADS = {
    "pandas": lambda frame: frame,
    "polars": lambda frame: pl.read_parquet(frame.to_parquet()),
    "csv": as_csv,
    "european csv": as_european_csv,
    "json lines": as_json_lines,
    "parquet": lambda frame: io.BytesIO(frame.to_parquet()),
    "xlsx": as_workbook,
}


@pytest.mark.filterwarnings("error:.*(far more rows|in training)")
@pytest.mark.parametrize("seed", range(14))
def test_a_model_from_any_road_gives_the_same_answers_by_any_other(seed, tmp_path):
    """Seven seeds try every pair of roads."""
    frame, names = random_table(np.random.default_rng(seed)), list(ROADS)
    options = {"features": "auto", "bits": 12} | ({"model": "nb"} if seed % 2 else {"model": "logistic", "passes": 2})
    reference = fl.train(frame, **options)
    expected, scores = reference.predict_proba(frame), reference.evaluate(frame)
    for trained_on, given_as in zip(names, np.roll(names, seed), strict=True):
        model = fl.train(ROADS[trained_on](frame), **options)
        np.testing.assert_allclose(model.predict_proba(frame), expected, atol=1e-5, err_msg=trained_on)
        found = model.evaluate(ROADS[given_as](frame))
        assert found["accuracy"] == scores["accuracy"], (trained_on, given_as)
        assert found["log_loss"] == pytest.approx(scores["log_loss"], rel=1e-5), (trained_on, given_as)
        if given_as == "pandas":
            model.export(tmp_path / "exported.py")
            exported, small = runpy.run_path(str(tmp_path / "exported.py"))["predict_proba"], model.compact()
            for rows in (frame, ROADS["polars"](frame), list(map(json.loads, as_json_lines(frame)))):
                np.testing.assert_allclose(exported(rows), small.predict_proba(frame), atol=1e-4, err_msg=trained_on)
