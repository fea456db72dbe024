"""Metadata routing, and a `Model` that takes its learner's settings as its own."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import fastlearn as fl


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("steps", [(fl.TextVectorizer(bits=12), fl.LinearSVM()), (fl.Model(bits=12),)], ids=repr)
def test_weights_are_routed_only_where_they_are_asked_for(steps, topics, routing):
    (texts, labels), pipeline = topics(120), clone(make_pipeline(*steps))
    weights = np.where(np.array(labels) == "spam", 5.0, 1.0)
    assert cross_val_score(pipeline, texts, labels, cv=2, error_score="raise").min() > 0.6
    with pytest.raises(UnsetMetadataPassedError):
        pipeline.fit(texts, labels, sample_weight=weights)
    pipeline[-1].set_fit_request(sample_weight="cost")
    routed = pickle.loads(pickle.dumps(clone(pipeline))).fit(texts, labels, cost=weights)
    inputs = steps[0].fit_transform(texts) if len(steps) > 1 else texts
    assert_array_equal(routed.predict_proba(texts), clone(steps[-1]).fit(inputs, labels, weights).predict_proba(inputs))


def test_a_request_for_what_a_method_does_not_take_is_refused(routing):
    with pytest.raises(fl.ParameterError, match="takes no groups"):
        fl.LinearSVM().set_fit_request(groups=True)


def test_a_request_without_routing_is_refused():
    with pytest.raises(fl.ParameterError, match="enable_metadata_routing"):
        fl.LinearSVM().set_fit_request(sample_weight=True)


def test_a_model_takes_its_learners_settings_as_train_does(topics, tsv):
    texts, labels = topics(120)
    wanted = fl.train(tsv(texts, labels), l2=0.01)
    for model in (fl.Model(l2=0.01), clone(fl.Model(l2=0.01)), fl.Model(l2=5).set_params(l2=0.01)):
        assert (repr(model), model.get_params()["l2"]) == (repr(wanted), 0.01)
        assert_array_equal(model.fit(texts, labels).predict_proba(texts), wanted.predict_proba(texts))


def test_a_search_may_change_the_model_and_its_settings_together(topics):
    grid = [{"l2": [1e-4, 10.0]}, {"alpha": [0.5], "model": ["nb"]}]
    search = GridSearchCV(fl.Model(bits=12), grid, cv=2, scoring="neg_log_loss", error_score="raise").fit(*topics(120))
    weak, strong, _ = search.cv_results_["mean_test_score"]
    assert weak > strong


def test_a_setting_that_the_learner_lacks_is_refused_at_once():
    with pytest.raises(fl.ParameterError, match=r"'l3' for LinearSVM.*Model itself has"):
        fl.Model(l3=1)
    with pytest.raises(fl.ParameterError, match="'l2' for MultinomialNB"):
        fl.Model("nb").set_params(l2=1)
