"""Predicting on some threads while another goes on learning."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastlearn as fl

CLASSES = 60


@pytest.fixture
def frequent_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def batch(model, k):
    """Rows of class `k`, whose label sorts before all earlier ones, and of class 0."""
    words = np.arange(20) % 2 * k
    inputs = [f"word{w} other{w}" for w in words] if isinstance(model, fl.Model) else np.eye(CLASSES)[words]
    return inputs, [f"c{999 - w}" for w in words]


@pytest.mark.parametrize(
    "make", [lambda: fl.Model(bits=12), lambda: fl.Model("nb", bits=12), fl.LogisticRegression, fl.MultinomialNB]
)
def test_each_answer_comes_from_one_whole_state(make, frequent_switches):
    def answers(model):
        return tuple(model.predict(queries)), model.predict_proba(queries).tobytes()

    quiet, busy = make(), make()
    queries = np.concatenate([batch(quiet, k)[0] for k in (1, 2, 30)])
    states = [answers(quiet.partial_fit(*batch(quiet, k))) for k in range(1, CLASSES)]
    busy.partial_fit(*batch(busy, 1))

    def ask():
        seen = [answers(busy)]
        while not learning.done():
            seen.append(answers(busy))
        return seen

    with ThreadPoolExecutor(3) as pool:
        learning = pool.submit(lambda: [busy.partial_fit(*batch(busy, k)) for k in range(2, CLASSES)])
        seen = [answer for asking in [pool.submit(ask), pool.submit(ask)] for answer in asking.result()]
    assert {labels for labels, _ in seen} <= {labels for labels, _ in states}
    assert {probabilities for _, probabilities in seen} <= {probabilities for _, probabilities in states}
    assert len(set(seen)) > 2 and answers(busy) == states[-1]
