import numpy as np
import pytest
from scipy import sparse


@pytest.fixture(scope="session")
def mixed():
    """`mixed(seed)` is a table of every kind of column: dense, tied, signed, rare counts, empty; and noisy labels."""

    def make(seed=0, rows=300, classes=3):
        random = np.random.default_rng(seed)
        X = np.column_stack(
            [
                random.normal(size=(rows, 2)),
                random.integers(-2, 3, (rows, 2)),
                -random.exponential(size=rows),
                random.normal(size=(rows, 5)) * (random.random((rows, 5)) < 0.3),
                random.poisson(0.15, (rows, 15)),
                np.zeros(rows),
            ]
        ).astype(np.float32)
        y = (X @ random.normal(size=(X.shape[1], classes)) + random.normal(size=(rows, classes))).argmax(axis=1)
        return X, y

    return make


@pytest.fixture(scope="session")
def words():
    """Counts of 4,000 words of power-law frequency in 1,500 documents, of which the last 500 are held out."""
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 1500)
    rates = 8 / np.arange(2, 4002) * random.lognormal(0, 0.7, (3, 4000))
    X = sparse.csr_matrix(random.poisson(rates[y]), dtype=np.float32)
    return X[:1000], y[:1000], X[1000:], y[1000:]
