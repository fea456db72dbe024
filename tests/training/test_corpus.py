"""A corpus is read once, and can be fitted again and on a part of its rows."""

import numpy as np
import pytest

import fastlearn as fl
from fastlearn._labels import as_batch, as_inputs
from fastlearn._training import prepare
from fastlearn._training._fit import fit


def probabilities(corpus, texts):
    return fit(corpus, corpus.settings.new_learner()).probabilities(as_inputs(texts))


@pytest.mark.parametrize("name", ["svm", "nb", "forest"])
def test_each_fit_of_a_corpus_gives_the_model_of_its_rows(name, topics):
    (texts, labels), model = topics(2000), fl.Model(name, char_ngrams=0, memory="2MB" if name != "forest" else None)
    wanted = model.fit(texts, labels).predict_proba(texts[:100])
    with prepare(as_batch(texts, labels).parts(500), model._settings()) as corpus:
        for _ in range(2):
            np.testing.assert_array_equal(probabilities(corpus, texts[:100]), wanted)


def test_a_part_knows_nothing_of_the_other_rows(topics):
    (texts, labels), model = topics(6000), fl.Model("nb", memory="1MB", params={"calibrate": False})
    kept = np.random.default_rng(0).random(6000) < 0.3
    wanted = model.fit(np.array(texts)[kept], np.array(labels)[kept]).predict_proba(texts[:200])
    with prepare(as_batch(texts, labels).parts(500), model._settings()) as corpus, corpus.part(kept) as part:
        np.testing.assert_allclose(probabilities(part, texts[:200]), wanted, atol=1e-6)
        assert (part.stats.n_rows, corpus.stats.n_rows) == (kept.sum(), 6000)
