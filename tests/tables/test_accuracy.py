"""Public tables, against what scikit-learn and CatBoost score on them."""

import pytest
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.ensemble import RandomForestClassifier

import fastlearn as fl


def test_clothing_beats_a_hand_built_pipeline_and_its_leak_is_found(data_file, lines):
    train, test = (data_file(f"tables/clothing.{part}.csv.gz") for part in ("train", "test"))
    model = fl.train(train, label="Recommended IND", model="svm", features="auto", ignore="Rating")
    assert model.evaluate(test)["roc_auc"] >= 0.956 and not any("label away" in line for line in lines)
    fl.train(train, label="Recommended IND", features="auto", ignore="Title,Review Text", passes=1)
    assert any("'Rating' alone nearly gives the label away" in line for line in lines)


@pytest.mark.parametrize(
    ("options", "auc"), [({"model": "svm"}, 0.85), ({"model": "svm", "pairs": True}, 0.875), ({}, 0.884)]
)
def test_amazon_access(data_file, options, auc):
    model = fl.train(data_file("tables/amazon_access.train.csv.gz"), label="ACTION", **options)
    assert set(model.info()["columns"].values()) == {"category"}
    assert model.evaluate(data_file("tables/amazon_access.test.csv.gz"))["roc_auc"] >= auc


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_a_forest_on_a_csv_file_is_as_good_as_scikit_learn_s(load, tmp_path):
    table, ours, theirs = load(as_frame=True).frame, 0, 0
    for fold in range(3):
        train, test = table[table.index % 3 != fold], table[fold::3]
        train.to_csv(tmp_path / "a.csv", index=False)
        ours += fl.train(tmp_path / "a.csv", model="forest").evaluate(test)["accuracy"] / 3
        peer = RandomForestClassifier(random_state=0).fit(train.drop(columns="target"), train.target)
        theirs += peer.score(test.drop(columns="target"), test.target) / 3
    assert ours > theirs - 0.01
