"""Whole tables on a cluster."""

import numpy as np
import pandas as pd
import pytest

import fastlearn as fl
from data_gen import write_clicks


@pytest.mark.parametrize(("model", "as_frame"), [("svm", False), ("nb", True), ("forest", False)])
def test_a_table_is_learned_as_well_as_on_one_machine(client, model, as_frame, tmp_path):
    write_clicks([path := tmp_path / "a.csv"], rows=4000)
    table = pd.read_csv(path, usecols=["I1", "I3", "C1", "C2"])
    table["label"] = (table.C1.factorize()[0] + table.C2.factorize()[0]) % 2 | (table.I1 > 100)
    table[:3000].sort_values("I1").to_csv(path, index=False)
    options = {"model": model, "bits": 14, "pairs": True, **({"n_estimators": 10} if model == "forest" else {})}
    data = pd.read_csv(path) if as_frame else path
    alone, together = fl.train(data, **options), fl.train(data, client=client, **options)
    scores = [own.evaluate(table[3000:], client=client)["accuracy"] for own in (alone, together)]
    assert scores[1] > max(scores[0] - 0.03, 0.85)
    assert {column["column"] for column in together.explain()["columns"][:3]} == {"C1", "C2", "I1"}
    if model == "nb":
        np.testing.assert_allclose(together.predict_proba(table), alone.predict_proba(table), atol=1e-3)
