"""`--model auto` on classes of unequal size: what it adds to `svm` must not make it worse."""

import numpy as np
import pytest

import fastlearn as fl


@pytest.fixture(scope="module")
def skewed(corpus):
    """`skewed(many, few)` is so many negative and positive reviews, and then 2,000 others of each."""
    texts, labels = corpus("imdb", "train")
    texts, is_positive = np.array(texts, object), np.array(labels) == max(labels)

    def draw(many, few, seed=0):
        random = np.random.default_rng(seed)
        negative, positive = (random.permutation(np.flatnonzero(is_positive == side)) for side in (False, True))
        parts = random.permutation(np.r_[negative[:many], positive[:few]]), np.r_[negative[-2000:], positive[-2000:]]
        return [(texts[rows], is_positive[rows]) for rows in parts]

    return draw


def lead_over_svm(train, test, **options):
    """In the area under the ROC curve."""
    models = (fl.Model(name).fit(train[0].tolist(), train[1], **options) for name in ("auto", "svm"))
    auto, svm = (fl.metrics.roc_auc_score(test[1], model.predict_proba(test[0].tolist())[:, 1]) for model in models)
    return auto - svm


@pytest.mark.parametrize("few", [25, 80, 250])
def test_the_blend_ranks_a_rare_class_as_well_as_svm(skewed, few):
    assert lead_over_svm(*skewed(8000, few)) > -0.005


def test_a_class_that_is_oversampled_or_weighted_up_is_ranked_as_well_as_by_svm(skewed):
    (texts, labels), test = skewed(3000, 60)
    times = np.where(labels, 50, 1)
    assert lead_over_svm((texts, labels), test, sample_weight=times) > -0.005
    assert lead_over_svm((texts.repeat(times), labels.repeat(times)), test) > -0.005


@pytest.mark.parametrize("seed", range(5))
def test_naive_bayes_is_not_chosen_for_two_classes_by_its_lead_on_a_small_part(skewed, seed):
    assert lead_over_svm(*skewed(4600, 1400, seed)) > -0.005
