"""Mini-batches of ordinary sizes, and one message at a time."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import vowpalwabbit
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import MultinomialNB

import fastlearn as fl
from asv_bench._data import matrix
from asv_bench._measure import Run, Trial, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.races.files import split_words
from asv_bench.suites._inputs import Split, corpus, sized
from asv_bench.suites.batches import SIZES, batches
from asv_bench.suites.convergence import L2

SECTION = "Mini-batches"
_CALLS = sized(quick=3, full=1500)
#: Ours and scikit-learn's. `alpha=1e-5` is more accurate here than its default.
_PAIRS: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
    "LogisticRegression": (fl.LogisticRegression, lambda: SGDClassifier(loss="log_loss", alpha=L2, random_state=0)),
    "PegasosSVM": (fl.PegasosSVM, lambda: SGDClassifier(alpha=L2, random_state=0)),
    "MultinomialNB": (fl.MultinomialNB, MultinomialNB),
}


def _stream(make: Callable[[], Any], cut: list[tuple[Any, Any]], classes: int) -> Trial:
    def trial() -> Run:
        model, start = make(), time.process_time()
        model.partial_fit(*cut[0], classes=np.arange(classes))
        for X, y in cut[1:]:
            model.partial_fit(X, y)
        return Run((time.process_time() - start) / len(cut), result=model)

    return trial


def _sizes(data: Split, classes: int, calls: int) -> Rows:
    for size in SIZES:
        cut = batches(data, size, min(calls * size, 100 * calls))
        for name, pair in _PAIRS.items():
            runs = in_turns(*(_stream(make, cut, classes) for make in pair), tries=5 if classes == 2 else 3)
            ours, theirs = (run.scored(run.result.score(data.X_test, data.y_test)) for run in runs)
            workload = f"`{name}`, {size:,} row{'s' * (size > 1)}, {classes} classes"
            yield Row(workload, "scikit-learn", ours, theirs)


NOTE = (
    "Processor time for a call of `partial_fit`, over the first 1,500 batches or 150,000 rows of the generated matrix, "
    "and a fifth as many with 20 classes. Ours have their default settings. The peer is `SGDClassifier` with the same "
    "loss and `alpha=1e-5`, or `MultinomialNB`."
)


@race(SECTION, NOTE)
def two_classes() -> Rows:
    return _sizes(matrix(), 2, _CALLS)


@race(SECTION, NOTE)
def twenty_classes() -> Rows:
    return _sizes(matrix(20), 20, _CALLS // 5 + 1)


def _ours(texts: list[str], labels: list[str]) -> Run:
    model, right, start = fl.Model().partial_fit(texts[:1], labels[:1]), 0, time.process_time()
    for text, label in zip(texts[1:], labels[1:], strict=True):
        right += model.predict([text])[0] == label
        model.partial_fit([text], [label])
    return Run((time.process_time() - start) / (len(texts) - 1), score=right / (len(texts) - 1))


def _theirs(texts: list[str], labels: list[str]) -> Run:
    model, right = vowpalwabbit.Workspace("--quiet --loss_function=logistic --ngram=2 -b 22"), 0
    start = time.process_time()
    for text, label in zip(texts, labels, strict=True):
        features, sign = f"| {split_words(text)}", 1 if label == "spam" else -1
        right += (model.predict(features) > 0) == (sign > 0)
        model.learn(f"{sign} {features}")
    return Run((time.process_time() - start) / len(texts), score=right / len(texts))


@race(
    SECTION,
    "Processor time to predict a message of sms_spam and then learn it, from its raw text. Both have words and "
    "bigrams, and `Model` adds character n-grams. The score is that of these predictions.",
)
def messages() -> Rows:
    data = corpus("sms_spam")
    ours, theirs = in_turns(lambda: _ours(data.X, data.y), lambda: _theirs(data.X, data.y), tries=21)
    yield Row("`Model.predict`, then `partial_fit`, one message", "Vowpal Wabbit's Python API", ours, theirs)
