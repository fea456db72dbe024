"""A shortlist against the table that it stands for."""

import numpy as np
import pytest
from scipy.sparse import random as random_matrix

from fastlearn._data import check_matrix
from fastlearn._scores import Link, SparseForm, Wanted, shorten

ROWS, CLASSES, BEST = 50, 3000, 10
RANDOM = np.random.default_rng(0)
X = check_matrix(random_matrix(ROWS, 40, density=0.05, format="csr", random_state=0, dtype=np.float32))
WEIGHTS = check_matrix(random_matrix(40, CLASSES, 0.05, "csr", np.float32, 0, RANDOM.standard_normal))
OWNERS, TRUE = RANDOM.integers(ROWS, size=80), RANDOM.integers(CLASSES, size=80)
WANTED = Wanted.of(ROWS, np.tile(OWNERS, 2), np.tile(TRUE, 2))
FORMS = {
    "equal": SparseForm(WEIGHTS, np.full(CLASSES, -1.0)),
    "unequal": SparseForm(WEIGHTS, RANDOM.normal(size=CLASSES)),
}


@pytest.mark.parametrize("intercepts", FORMS)
@pytest.mark.parametrize("from_table", [False, True])
def test_it_lists_the_wanted_classes_and_the_best_and_pools_the_rest(intercepts, from_table):
    table = FORMS[intercepts].scores(X)
    listed = shorten(table, WANTED, BEST) if from_table else FORMS[intercepts].product(X).shortlist(WANTED, BEST)
    assert not np.diff(X.starts).all()  # some rows have only intercepts, and so ties
    rows = np.arange(ROWS)[:, None]
    for cells in ((OWNERS, TRUE), (rows, np.argsort(-table, axis=1, kind="stable")[:, :BEST])):
        np.testing.assert_allclose(listed.values[cells[0], listed.columns_of(*cells)], table[cells])
    assert (np.diff(listed.classes) > 0).all()
    for power in range(4):
        sums = (listed.values**power).sum(axis=1) + (listed.counts * listed.rest**power).sum(axis=1)
        np.testing.assert_allclose(sums, (table**power).sum(axis=1), rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("intercepts", FORMS)
@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("link", [Link(3.0), Link(8.0, -2.0, 0.2, -1.0)])
def test_its_probabilities_are_the_tables(intercepts, multi_label, link):
    table = link.probabilities(FORMS[intercepts].scores(X), multi_label)
    listed = link.shortlisted(FORMS[intercepts].product(X).shortlist(WANTED, BEST), multi_label)
    np.testing.assert_allclose(listed.values, np.take_along_axis(table, listed.classes, axis=1), rtol=2e-6)
