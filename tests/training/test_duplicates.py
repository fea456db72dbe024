import warnings

import numpy as np
import pytest

import fastlearn as fl
from fastlearn.training._duplicates import DuplicateCounter


@pytest.mark.parametrize("options", [{}, {"model": "nb"}, {"model": "tree", "holdout": 0.1}], ids=str)
def test_rows_given_twice_are_counted_in_a_warning(corpus, tsv, options):
    texts, labels = (column[:3000] for column in corpus("banking77", "train"))
    with pytest.warns(fl.errors.DataWarning, match=r"3,00\d of the 6,000 rows are duplicates"):
        fl.train(tsv(texts + [text.upper() for text in texts], labels * 2), **options)


def test_numeric_rows_count_unless_they_may_coincide_by_chance():
    random = np.random.default_rng(0)
    with pytest.warns(fl.errors.DataWarning, match="300 of the 600 rows are duplicates"):
        fl.Model().fit(np.tile(random.normal(size=(300, 4)), (2, 1)), np.arange(600) % 2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fl.Model().fit(random.integers(0, 2, (600, 4)), np.arange(600) % 2)


def test_distinct_and_empty_documents_give_no_warning(topics):
    texts, labels = topics(1000)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fl.Model().fit(texts + [""] * 1000, labels * 2)


def test_the_count_of_a_large_input_is_estimated_closely_from_parts():
    hashes = np.random.default_rng(0).integers(0, 1 << 64, 2_000_000, np.uint64)
    one, other = DuplicateCounter(), DuplicateCounter()
    for part in np.split(hashes, 20):
        one.add(part)
    other.add(np.append(hashes[:500_000], np.full(500_000, hashes[0])))
    one.merge(other)
    assert not one.is_exact and one.count == pytest.approx(1_000_000, rel=0.02)
