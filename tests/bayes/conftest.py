import numpy as np
import pytest
from scipy.sparse import csr_matrix


@pytest.fixture
def counts():
    """`counts(n_classes)` is a matrix of word counts, with one empty column, and labels of unequal shares."""

    def make(n_classes=3, n_rows=300, width=40, seed=0):
        generator = np.random.default_rng(seed)
        shares = np.arange(1, n_classes + 1)
        y = generator.choice(n_classes, n_rows, p=shares / shares.sum())
        X = generator.poisson(generator.gamma(2, 0.2, (n_classes, width))[y]).astype(float)
        X[:, 5] = 0
        return csr_matrix(X), y

    return make
