import numpy as np
import pytest

import fastlearn as fl
from fastlearn._base import dump_estimator
from fastlearn._base._model_file import write_model_file

MODELS = {
    "tree": lambda: fl.DecisionTreeClassifier(),
    "forest": lambda: fl.RandomForestClassifier(5, oob_score=True, voting="hard"),
    "boost": lambda: fl.GradientBoostingClassifier(n_estimators=3),
}


@pytest.fixture(params=MODELS)
def fitted(request, words):
    return MODELS[request.param]().fit(*words[:2])


def test_a_loaded_model_predicts_as_before(fitted, words, tmp_path):
    fitted.save(tmp_path / "model.fl")
    loaded = fl.load(tmp_path / "model.fl")
    assert np.array_equal(loaded.predict_proba(words[2]), fitted.predict_proba(words[2]))
    assert np.array_equal(loaded.feature_importances_, fitted.feature_importances_)
    assert getattr(loaded, "oob_score_", None) == getattr(fitted, "oob_score_", None)


@pytest.mark.parametrize(
    ("array", "position", "value"),
    [
        pytest.param("jumps", 0, 0, id="a node is its own child"),
        pytest.param("jumps", 1, -1, id="a cycle"),
        pytest.param("jumps", 0, 2**31 - 1, id="a wild child"),
        pytest.param("jumps", 0, 2, id="a node with two parents"),
        pytest.param("features", 0, 4000, id="a wild feature"),
        pytest.param("features", 0, -2, id="a negative feature"),
        pytest.param("features", 0, -1, id="a leaf without values"),
        pytest.param("features", -1, 0, id="the last node has children"),
        pytest.param("thresholds", 0, np.nan, id="no threshold"),
        pytest.param("sizes", -1, 1000, id="a leaf runs past the end"),
        pytest.param("classes", 0, 3, id="a wild class"),
        pytest.param("values", 0, np.inf, id="an infinite leaf"),
        pytest.param("tree_sizes", 0, 1, id="a tree cut short"),
    ],
)
def test_a_damaged_tree_is_refused(fitted, tmp_path, array, position, value):
    content = dump_estimator(fitted)
    content["state"]["trees"][array][position] = value
    write_model_file(tmp_path / "model.fl", content)
    with pytest.raises(fl.ModelFileError, match="damaged"):
        fl.load(tmp_path / "model.fl")
