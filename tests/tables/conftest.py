"""A table of orders with a column of every role, whose label depends on most of them."""

import numpy as np
import pandas as pd
import pytest

import fastlearn as fl


class Lines(fl.Monitor, list):
    notify = warn = list.append


@pytest.fixture
def lines():
    """What the library says during the test."""
    with Lines() as said:
        yield said


@pytest.fixture(scope="session")
def orders():
    def make(rows, seed=0):
        random = np.random.default_rng(seed)
        age, shop = random.integers(18, 80, rows), random.integers(0, 40, rows)
        department = random.choice(["Dresses", "Tops", "Shoes, flat", 'Hats "XL"'], rows)
        day = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700 * 24, rows), "h")
        price, vector = random.lognormal(3, 1, rows).round(2), random.normal(size=(rows, 4)).round(3)
        word, is_gift = random.choice(["lovely", "itchy", "plain"], rows), random.random(rows) < 0.3
        price[random.random(rows) < 0.1] = np.nan
        odds = 3.0 * ((age >= 30) & (age < 50)) + 2 * (department == "Dresses") + 2 * (shop % 2) - 4
        odds += 2 * (day.day_of_week >= 5) + vector[:, 0] + 2 * (word == "lovely") - 2 * (word == "itchy")
        columns = {
            "order_id": random.permutation(rows) + 1000 * seed,
            "note": [f"a {own} thing, number {n}" for own, n in zip(word, random.integers(0, 99, rows), strict=True)],
            "Age": age,
            "price": price,
            "Department": department,
            "shop_id": np.where(random.random(rows) < 0.05, np.nan, shop * 37 + 5),
            "gift": is_gift,
            "day": day,
            "embedding": vector.tolist(),
            "kept": np.where(random.logistic(size=rows) / 2 < odds, "yes", "no"),
        }
        return pd.DataFrame(columns)

    return make


@pytest.fixture(scope="session")
def train():
    """`fl.train` for the orders, with svm and small tables."""
    usual = {"label": "kept", "features": "auto", "bits": 14, "model": "svm"}
    return lambda data, **options: fl.train(data, **usual | options)
