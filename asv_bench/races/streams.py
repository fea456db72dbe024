"""Streams of raw text, against river and Vowpal Wabbit."""

import functools
import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import vowpalwabbit
from numpy.typing import NDArray

import fastlearn as fl
from asv_bench._measure import Run, Trial, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import corpus, sized
from asv_bench.suites.drift import AFTER, CHANGE, hits_of, rotated

SECTION = "Streams"
_ROWS = sized(quick=70, full=10_000)

Hits = Callable[[list[str], list[str]], NDArray[np.bool_]]


def _tokens(text: str) -> list[str]:
    """Words, and single Chinese characters."""
    return re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", text.lower())


def _in_batches(predict: Callable[[Any], Any], learn: Callable[[Any, Any], Any], X: Any, y: Any) -> NDArray[np.bool_]:
    hits = []
    for first in range(0, len(y), 64):
        batch = list(zip(X[first : first + 64], y[first : first + 64], strict=True))
        hits += [bool(first) and predict(row) == label for row, label in batch]
        for row, label in batch:
            learn(row, label)
    return np.array(hits)


def _ours(texts: list[str], labels: list[str]) -> NDArray[np.bool_]:
    return hits_of(fl.Model(threads=1), texts, labels)


def _vowpal_wabbit(texts: list[str], labels: list[str]) -> NDArray[np.bool_]:
    names, codes = np.unique(labels, return_inverse=True)
    rows = [f"| {' '.join(_tokens(text))}" for text in texts]
    options = "--quiet --loss_function=logistic --ngram=2 -b 22"
    model = vowpalwabbit.Workspace(f"{options} --binary" if len(names) == 2 else f"{options} --oaa {len(names)}")
    codes = 2 * codes - 1 if len(names) == 2 else codes + 1
    return _in_batches(model.predict, lambda row, code: model.learn(f"{code} {row}"), rows, codes.tolist())


def _river(texts: list[str], labels: list[str], retrains: bool = False) -> NDArray[np.bool_]:
    from river import drift, feature_extraction, linear_model, naive_bayes, optim

    names, codes = np.unique(labels, return_inverse=True)
    words: Any = feature_extraction.BagOfWords(strip_accents=False, tokenizer=_tokens, ngram_range=(1, 2))
    model: Any = linear_model.LogisticRegression(optim.AdaGrad()) if len(names) == 2 else naive_bayes.MultinomialNB(0.1)
    model = drift.DriftRetrainingClassifier(model) if retrains else model
    rows = [words.transform_one(text) for text in texts]
    return _in_batches(model.predict_one, model.learn_one, rows, (codes > 0 if len(names) == 2 else codes).tolist())


def _timed(side: Hits, texts: list[str], labels: list[str]) -> Trial:
    def trial() -> Run:
        start = time.process_time()
        hits = side(texts, labels)
        return Run(time.process_time() - start, score=float(hits.mean()), result=hits)

    return trial


@race(
    SECTION,
    "Processor time, from raw text, to predict and then learn each 64 of a corpus's first 10,000 rows, and the "
    "accuracy of those predictions. `Model` has its defaults. The peers get words and bigrams: Vowpal Wabbit's Python "
    "API with the logistic loss, and river with AdaGrad's logistic regression, or for banking77 "
    "`MultinomialNB(alpha=0.1)`.",
)
def steady() -> Rows:
    for name in sized(quick=("sms_spam",), full=("sms_spam", "imdb", "zh_shopping", "banking77")):
        data = corpus(name)
        sides = (_timed(side, data.X[:_ROWS], data.y[:_ROWS]) for side in (_ours, _vowpal_wabbit, _river))
        ours, *peers = in_turns(*sides, tries=3)
        for peer, theirs in zip(("Vowpal Wabbit", "river"), peers, strict=True):
            yield Row(name, peer, ours, theirs)


@race(
    SECTION,
    "The labels of zh_shopping are swapped after 40,000 rows. The time is that of all 45,000, and the accuracy that of "
    "some rows after the swap. river's model is in its `DriftRetrainingClassifier`.",
)
def swapped_labels() -> Rows:
    data, end = corpus("zh_shopping"), CHANGE + AFTER
    labels = rotated(data.y[:end], CHANGE, end, 2).tolist()
    sides: list[Hits] = [_ours, _vowpal_wabbit, functools.partial(_river, retrains=True)]
    ours, *peers = in_turns(*(_timed(side, data.X[:end], labels) for side in sides), tries=1)
    for first, stop in ((AFTER // 10, AFTER // 5), (2 * AFTER // 5, AFTER)):
        for peer, theirs in zip(("Vowpal Wabbit", "river"), peers, strict=True):
            runs = (run.scored(run.result[CHANGE + first : CHANGE + stop].mean()) for run in (ours, theirs))
            yield Row(f"rows {first:,} to {stop:,} after a swap of labels", peer, next(runs), next(runs))
