"""Trees on a table with sample weights."""

import numpy as np
import pandas as pd
import pytest

import fastlearn as fl

# A pure leaf has the same probabilities whatever its rows weigh, so the leaves must be large.
TREES = {"tree": {"min_samples_leaf": 20}, "forest": {"n_estimators": 20, "min_samples_leaf": 20}, "boost": {}}


def downsampled(rows, seed):
    """Labels that the columns say nothing about. A fifth are rare ones, and each other row stands for ten."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"plan": random.choice(list("pqrs"), rows), "age": random.integers(18, 80, rows)})
    labels = (random.random(rows) < 0.2).astype(int)
    return table, labels, np.where(labels, 1.0, 10.0)


@pytest.mark.parametrize("name", TREES)
def test_weights_that_follow_the_label_do_not_give_it_away(name):
    table, labels, weights = downsampled(2000, 0)
    model = fl.Model(name, **TREES[name]).fit(table, labels, weights)
    assert model.predict_proba(downsampled(1000, 1)[0])[:, 1].mean() == pytest.approx(0.2 / 8.2, abs=0.025)


def test_boosting_finds_the_weighted_rate_of_a_downsampled_file(data_file):
    path = data_file("cases/weights_boost.csv")
    model = fl.train(path, model="boost", weight="w")
    assert model.predict_proba(pd.read_csv(path))[:, 1].mean() == pytest.approx(0.024, rel=0.4)


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_the_unit_of_the_weights_changes_nothing(name, factor):
    table, labels, weights = downsampled(600, 0)
    one, other = (fl.Model(name, **TREES[name]).fit(table, labels, weights * unit) for unit in (1, factor))
    np.testing.assert_allclose(one.predict_proba(table), other.predict_proba(table), atol=1e-6)
