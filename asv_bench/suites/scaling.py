"""Costs that must not grow with the vocabulary, or faster than the rows."""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np

import fastlearn as fl

from ._inputs import sized

MODELS = ("svm", "logistic", "pegasos", "nbsvm", "nb")
VOCABULARIES = sized(quick=(2400, 10_000), full=(24_000, 1_000_000))
WIDE_ROWS = sized(quick=(200, 2000), full=(20_000, 200_000))


def one_row_learner(name: str, features: int) -> Callable[[bool], None]:
    """Teach a model so many words and bigrams. Returns a call that learns 20 words, predicting first or not."""
    words, random = np.char.add("w", np.arange(features // 2).astype(str)), np.random.default_rng(0)
    texts = [" ".join(row) for row in words.reshape(-1, 200)]
    model = fl.Model(name, char_ngrams=0, threads=1).partial_fit(texts, np.arange(len(texts)) % 2)
    rows = itertools.cycle([([" ".join(row)], [k % 2]) for k, row in enumerate(random.choice(words, (200, 20)))])

    def learn(predict: bool) -> None:
        text, label = next(rows)
        if predict:
            model.predict(text)
        model.partial_fit(text, label)

    learn(True)  # loads the kernels
    return learn


def write_wide_ids(rows: int) -> Path:
    """An svmlight file with 20 features a row, whose ids are drawn from 2²⁴ to 2³¹."""
    ids = np.sort(np.random.default_rng(0).choice(2**31 - 2**24, (rows, 20), replace=False) + 2**24)
    path = Path(f"wide-{rows}.svm")
    np.savetxt(path, np.column_stack([np.arange(rows) % 2, ids]), "%d" + " %d:1" * 20)
    return path


class OneRow:
    params = (MODELS, VOCABULARIES)
    param_names = ("model", "features")
    number, repeat = 20, 5  # asv would call `setup`, which takes far longer than a row, before each single call

    def setup(self, name: str, features: int) -> None:
        self.learn = one_row_learner(name, features)

    def time_partial_fit(self, name: str, features: int) -> None:
        self.learn(False)

    def time_predict_then_partial_fit(self, name: str, features: int) -> None:
        self.learn(True)


class WideIds:
    params = WIDE_ROWS
    param_names = ("rows",)

    def setup_cache(self) -> dict[int, Path]:
        fl.train(write_wide_ids(100))  # compiles the kernels
        return {rows: write_wide_ids(rows) for rows in WIDE_ROWS}

    def time_train(self, files: dict[int, Path], rows: int) -> None:
        fl.train(files[rows], passes=1)
