import io

import numpy as np
import pytest

import fastlearn as fl


class Lines(fl.Monitor):
    def __init__(self, then=lambda line: None):
        self.lines, self.then = [], then

    def notify(self, line):
        self.lines.append(line)
        self.then(line)


@pytest.fixture(scope="session")
def listen():
    """`with listen() as said` keeps what is said in `said.lines`."""
    return Lines


@pytest.fixture(scope="session")
def stream():
    """`stream(model, X, y)` predicts each batch and then learns it, and returns which rows it got right."""

    def run(model, X, y, size=64, predicts=True):
        hits = np.zeros(len(y), bool)
        for first in range(0, len(y), size):
            part = slice(first, first + size)
            if predicts and model.__sklearn_is_fitted__():
                hits[part] = model.predict(X[part]) == np.asarray(y[part])
            model.partial_fit(X[part], y[part])
        return hits

    return run


@pytest.fixture(scope="session")
def reloaded():
    def run(model):
        model.save(file := io.BytesIO())
        return fl.load(io.BytesIO(file.getvalue()))

    return run


@pytest.fixture(scope="session")
def matrix():
    """`matrix(rows, classes)` is normalised counts, in which each class has some words more often, and the classes."""
    from scipy import sparse
    from sklearn.preprocessing import normalize

    def make(rows, classes=2, seed=0, width=400):
        random = np.random.default_rng(seed)
        y, words = random.integers(classes, size=rows), random.integers(width, size=(rows, 12))
        own = (5 * y[:, None] + random.integers(5, size=(rows, 4))) % width
        words[:, :4] = np.where(random.random((rows, 4)) < 0.5, own, words[:, :4])
        counts = sparse.csr_matrix((np.ones(words.size), (np.arange(rows).repeat(12), words.ravel())), (rows, width))
        return normalize(counts), y

    return make
