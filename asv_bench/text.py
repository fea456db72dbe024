"""The public corpora: accuracy beside scikit-learn and fastText, and the tokeniser."""

import functools
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._data import Split, corpus, corpus_file
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import FASTLEARN, Run, measure, measure_process
from asv_bench._profile import sized
from fastlearn._system import core_count

CORPORA = ("imdb", "20news", "banking77", "sms_spam", "zh_shopping")
SETTINGS: dict[str, dict[str, Any]] = {
    "no flags": {},
    "`--model logistic --passes 1`": {"model": "logistic", "passes": 1},
}

_FASTTEXT = """
import sys, fasttext
data, output, threads, buckets = sys.argv[1:]
settings = dict(wordNgrams=2, epoch=25, lr=1.0, dim=20, thread=int(threads), bucket=int(buckets), verbose=0)
fasttext.train_supervised(data, **settings).save_model(output)
"""


def _accuracy(model: Any, data: Split) -> float:
    return float(np.mean(np.asarray(model.predict(data.X_test), str) == np.asarray(data.y_test)))


def _reference(name: str, data: Split) -> Run:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    analyzer = "char" if name == "zh_shopping" else "word"
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, analyzer=analyzer)
    run, model = measure(lambda: make_pipeline(words, LinearSVC(random_state=0)).fit(data.X, data.y))
    return run.scored(_accuracy(model, data))


@benchmark(
    "Accuracy",
    *(Row(f"{name}, {flags}", "Reference") for flags in SETTINGS for name in (*CORPORA, "mean of the five")),
    note="`fl.train` from the gzipped file, against the Reference on texts already in memory: scikit-learn's "
    "`TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)` and `LinearSVC()`, run to convergence, with "
    '`analyzer="char"` for Chinese.',
)
def track_accuracy() -> Comparisons:
    corpora = {name: corpus(name) for name in CORPORA}
    theirs = [_reference(name, data) for name, data in corpora.items()]
    for settings in SETTINGS.values():
        ours = []
        for name, data in corpora.items():
            run, model = measure(functools.partial(fl.train, corpus_file(name, "train"), **settings), repeat=2)
            ours.append(run.scored(_accuracy(model, data)))
        yield from zip(ours, theirs, strict=True)
        yield _mean_score(ours), _mean_score(theirs)


def _mean_score(runs: list[Run]) -> Run:
    return Run(score=sum(run.score for run in runs) / len(runs))


def _write_for_fasttext(path: str, texts: list[str], labels: list[str]) -> str:
    word = re.compile(r"\w+")
    lines = (f"__label__{y} {' '.join(word.findall(text.lower()))}\n" for text, y in zip(texts, labels, strict=True))
    Path(path).write_text("".join(lines), encoding="utf-8")
    return path


@benchmark(
    "Text files",
    *(Row(f"`train` on {name}", "fastText") for name in CORPORA[:2]),
    note="fastText has `wordNgrams=2, epoch=25, lr=1.0, dim=20` and every core. Its text is lower-cased and split "
    "beforehand, outside the timing; ours is the raw gzipped file.",
)
def track_fasttext() -> Comparisons:
    import fasttext

    for name in CORPORA[:2]:
        data = corpus(name)
        ours = measure_process(*FASTLEARN, "train", corpus_file(name, "train"), "-o", "model.fl", repeat=2)
        train = _write_for_fasttext("train.txt", data.X, data.y)
        buckets = sized(quick=10_000, full=2_000_000)  # the full number is its default
        theirs = measure_process(sys.executable, "-c", _FASTTEXT, train, "model.bin", core_count(), buckets)
        _, accuracy, _ = fasttext.load_model("model.bin").test(_write_for_fasttext("test.txt", *data[2:]))
        yield ours.scored(_accuracy(fl.load("model.fl"), data)), theirs.scored(accuracy)


@benchmark(
    "Tokeniser",
    Row("`TextVectorizer(ngrams=2).fit_transform`", "`HashingVectorizer(ngram_range=(1, 2))`"),
    Row("the same, on one thread", "`HashingVectorizer(ngram_range=(1, 2))`"),
    note="imdb's 25,000 training reviews, from a list of strings to a CSR matrix. Ours also learns and applies IDF.",
)
def track_tokeniser() -> Comparisons:
    from sklearn.feature_extraction.text import HashingVectorizer

    texts = corpus("imdb").X
    theirs, _ = measure(lambda: HashingVectorizer(ngram_range=(1, 2)).fit_transform(texts), repeat=2)
    yield measure(lambda: fl.TextVectorizer(ngrams=2).fit_transform(texts), repeat=5)[0], theirs
    yield measure(lambda: fl.TextVectorizer(ngrams=2, n_jobs=1).fit_transform(texts), repeat=5)[0], theirs
