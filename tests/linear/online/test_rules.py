"""Each lazy, vectorised rule against a slow, dense, obvious version of it."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import log_softmax

from fastlearn._data import Examples, check_matrix
from fastlearn._linear.online._losses import CRAMMER_SINGER, HINGE, LOG, SOFTMAX, SQUARED_HINGE
from fastlearn._linear.online._rules import ADAGRAD, PEGASOS, PROXIMAL, SGD, Rule
from fastlearn._linear.online._weights import Weights

pytestmark = pytest.mark.kernels

ROWS, WIDTH = 120, 70


def loss_of(loss, scores, label):
    if loss == SOFTMAX:
        return -log_softmax(scores)[label]
    if loss == CRAMMER_SINGER:
        return max(0, 1 - scores[label] + np.delete(scores, label).max())
    signs = np.array([2 * label - 1]) if len(scores) == 1 else np.where(np.arange(len(scores)) == label, 1, -1)
    margins = signs * scores
    by_output = {LOG: np.logaddexp(0, -margins), HINGE: np.maximum(0, 1 - margins)}
    return by_output.get(loss, np.maximum(0, 1 - margins) ** 2 / 2).sum()


def numerical_derivatives(loss, scores, label):
    """By central differences, so that the tests do not share the kernels' derivatives."""
    steps = 1e-7 * np.eye(len(scores))
    return np.array([loss_of(loss, scores + h, label) - loss_of(loss, scores - h, label) for h in steps]) / 2e-7


def shrink(w, by):
    return np.sign(w) * np.maximum(np.abs(w) - by, 0)


def slowly(rule, X, y, sample_weight, start, batch_size, scales):
    """Every weight is updated at every step."""
    X, w, unshrunk = X * scales.T, start / scales, start / scales
    z, squares, summed, due = (np.zeros_like(w) for _ in range(4))
    bias, bias_squares = np.zeros(w.shape[1]), np.zeros(w.shape[1])
    for t, first in enumerate(range(0, len(y), batch_size), 1):
        batch, gradient = range(first, min(first + batch_size, len(y))), np.zeros_like(w)
        for i in batch:
            derivatives = sample_weight[i] * numerical_derivatives(rule.loss, X[i] @ w + bias, y[i])
            gradient += np.outer(X[i], derivatives)
            bias_squares += derivatives**2
            bias -= rule.bias_rate * derivatives / np.sqrt(bias_squares + rule.floor)
        before, squares = np.sqrt(squares + rule.floor) / rule.rate, squares + gradient**2
        stiffness = np.sqrt(squares + rule.floor) / rule.rate
        if rule.kind == ADAGRAD:
            w = w - gradient / stiffness
        elif rule.kind == PROXIMAL:
            z += gradient - (stiffness - before) * w
            w = -shrink(z, rule.l1 * scales * batch.stop) / (stiffness + rule.l2 * scales**2 * batch.stop)
        elif rule.kind == SGD:
            step = rule.rate * (1 - first / rule.last_row) if rule.last_row else rule.rate / np.sqrt(1 + first / 1000)
            unshrunk = (unshrunk - step * gradient / len(batch)) / (1 + step * rule.l2)
            due = (due + step * rule.l1) / (1 + step * rule.l2)
            w = shrink(unshrunk, due)
        else:
            w = (1 - 1 / t) * w - gradient / len(batch) / (rule.l2 * t)
            w *= min(1, rule.radius / np.linalg.norm(w)) if rule.radius else 1
            summed += t * w
    return (summed / (t * (t + 1) / 2) if rule.average else w) * scales, bias


def rule(kind, loss, **more):
    return Rule(kind, loss, **{"rate": 0.4, "floor": 0.1, "bias_rate": 0.1, **more})


CASES = {
    "adagrad": (rule(ADAGRAD, LOG), 1),
    "adagrad softmax": (rule(ADAGRAD, SOFTMAX), 19),
    "adagrad hinge": (rule(ADAGRAD, HINGE), 3),
    "adagrad squared hinge": (rule(ADAGRAD, SQUARED_HINGE), 1),
    "adagrad squared hinge, many": (rule(ADAGRAD, SQUARED_HINGE), 33),
    "proximal": (rule(PROXIMAL, LOG, l1=0.003, l2=0.01), 1),
    "proximal softmax": (rule(PROXIMAL, SOFTMAX, l1=0.003, l2=0.01), 4),
    "sgd": (rule(SGD, LOG), 1),
    "sgd with penalties": (rule(SGD, LOG, l1=0.003, l2=0.01, last_row=ROWS), 1),
    "sgd whose scale underflows": (rule(SGD, SOFTMAX, l1=0.001, l2=3.0), 3),
    "pegasos": (rule(PEGASOS, HINGE, l2=0.05), 1),
    "pegasos averaged": (rule(PEGASOS, HINGE, l2=0.05, average=True), 1),
    "pegasos projected": (rule(PEGASOS, HINGE, l2=0.001, radius=0.001**-0.5), 1),
    "pegasos projected and averaged": (rule(PEGASOS, HINGE, l2=0.001, radius=0.001**-0.5, average=True), 1),
}


def problem(outputs):
    random = np.random.default_rng(outputs)
    # Rows are shorter and longer than a vector, and some are empty.
    X = random.normal(size=(ROWS, WIDTH)) / 5 * (random.random((ROWS, WIDTH)) < random.random((ROWS, 1)) ** 2)
    return X.astype(np.float32), random.integers(max(outputs, 2), size=ROWS), random.uniform(0.2, 2, ROWS)


def quickly(rule, X, y, sample_weight, outputs, batch_size, scales=None):
    weights = Weights(WIDTH, outputs, rule)
    if scales is not None:
        weights.scales = scales.astype(np.float32)
    weights.learn(Examples.of(check_matrix(X), y, sample_weight), np.arange(len(y)), 1.0, batch_size)
    return weights


@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize("case", CASES)
def test_a_lazy_rule_equals_the_dense_one(case, batch_size):
    rule, outputs = CASES[case]
    X, y, sample_weight = problem(outputs)
    weights = quickly(rule, X, y, sample_weight, outputs, batch_size)
    expected = slowly(rule, X, y, sample_weight, np.zeros((WIDTH, outputs)), batch_size, np.ones((WIDTH, 1)))
    for found, wanted in zip(weights.form(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-4 * np.abs(wanted).max())
    np.testing.assert_allclose(weights.scores(check_matrix(sp.csr_matrix(X))), X @ expected[0] + expected[1], atol=5e-3)


@pytest.mark.parametrize("case", ["adagrad", "adagrad softmax", "proximal", "proximal softmax", "pegasos averaged"])
def test_units_scale_the_features_but_not_the_penalty(case):
    rule, outputs = CASES[case]
    X, y, sample_weight = problem(outputs)
    scales = np.random.default_rng(0).uniform(0.3, 3, (WIDTH, 1))
    found = quickly(rule, X, y, sample_weight, outputs, 1, scales).form().weights
    wanted = slowly(rule, X, y, sample_weight, np.zeros((WIDTH, outputs)), 1, scales)[0]
    np.testing.assert_allclose(found, wanted, atol=2e-4 * np.abs(wanted).max())


def test_the_contest_between_classes_follows_its_loss():
    # Equal scores have no single rival, so the weights start apart.
    X, y, sample_weight = problem(5)
    weights = Weights(WIDTH, 5, rule(ADAGRAD, CRAMMER_SINGER))
    weights.state[:, 0] = start = np.random.default_rng(0).normal(size=(WIDTH, 5)).astype(np.float32)
    X[:, 0] = 0.3
    weights.learn(Examples.of(check_matrix(X), y, sample_weight), np.arange(ROWS), 1.0, 1)
    wanted = slowly(weights.rule, X, y, sample_weight, start.astype(float), 1, np.ones((WIDTH, 1)))[0]
    np.testing.assert_allclose(weights.form().weights, wanted, atol=1e-3)


def test_the_proximal_rule_without_a_penalty_is_adagrad():
    X, y, sample_weight = problem(1)
    plain, proximal = (quickly(rule(kind, LOG), X, y, sample_weight, 1, 1).form()[0] for kind in (ADAGRAD, PROXIMAL))
    np.testing.assert_allclose(plain, proximal, atol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_assigned_weights_read_back(case):
    rule, outputs = CASES[case]
    weights = quickly(rule, *problem(outputs), outputs, 1)
    form = weights.form()
    weights.assign(form, weights.confidence().copy())
    np.testing.assert_allclose(weights.form().weights, form.weights, atol=1e-5 * np.abs(form.weights).max())


@pytest.mark.parametrize("case", [name for name, (_, outputs) in CASES.items() if outputs == 1])
def test_a_row_too_long_to_keep_is_learned_alike(case, monkeypatch):
    kept = quickly(CASES[case][0], *problem(1), 1, 1)
    monkeypatch.setattr("fastlearn._linear.online._table._MAX_GATHERED", 16)
    np.testing.assert_array_equal(quickly(CASES[case][0], *problem(1), 1, 1).state, kept.state)
