"""Cross-validation, tuning and the label audit, and the default model beside a reference with character n-grams."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._measure import call, fits, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import Split, corpus, corpus_file, sized
from asv_bench.suites.text import SINGLE_LABEL

FEW_ROWS = (10, 30)
MULTI_LABEL = ("reuters", "stackexchange", "gutenberg")
_SECTION = "Choosing a model"
_TUNING = "`tune --time 60` sees only the training file. The scores are those of the test file."


@race(_SECTION, "Both read the gzipped file.")
def cross_validation() -> Rows:
    path = corpus_file("imdb", "train")
    folds, once = in_turns(call(fl.cross_validate, path), call(fl.train, path), tries=3)
    yield Row("five-fold `cv` on imdb", "one `train`", folds, once, rival=False)


@race(_SECTION, _TUNING)
def tuning() -> Rows:
    for name in sized(quick=SINGLE_LABEL[:1], full=SINGLE_LABEL):
        data, path = corpus(name), corpus_file(name, "train")
        runs = in_turns(call(fl.tune, path, time=sized(quick=1, full=60)), call(fl.train, path), tries=1)
        tuned, plain = (run.scored(run.result.score(data.X_test, data.y_test)) for run in runs)
        yield Row(name, "no flags", tuned, plain, rival=False)


@race(_SECTION, _TUNING)
def tuning_labels() -> Rows:
    for name in sized(quick=MULTI_LABEL[:1], full=MULTI_LABEL):
        path, test = corpus_file(name, "train"), corpus_file(name, "test")
        tune = call(fl.tune, path, multi_label=True, time=sized(quick=1, full=60))
        runs = in_turns(tune, call(fl.train, path, multi_label=True), tries=1)
        tuned, plain = (run.scored(run.result.evaluate(test)["micro_f1"]) for run in runs)
        yield Row(name, "no flags", tuned, plain, "micro-F1", rival=False)


@race(_SECTION, "5% of the labels are changed at random. The precision is that of as many top rows.")
def audit() -> Rows:
    data, random = corpus("banking77"), np.random.default_rng(0)
    classes, codes = np.unique(data.y, return_inverse=True)
    changed = random.choice(len(codes), len(codes) // 20, replace=False)
    codes[changed] = (codes[changed] + random.integers(1, len(classes), len(changed))) % len(classes)
    (run,) = in_turns(call(fl.audit, data.X, classes[codes], top=len(changed)), tries=3)
    precision = np.isin([row["row"] for row in run.result], changed).mean()
    yield Row("`audit` on banking77", "", run.scored(float(precision)), score="precision")


@race(
    "Accuracy",
    'The stronger Reference has a second `TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, '
    "sublinear_tf=True)` beside its own, and `LinearSVC(C=0.3)`. Both sides get texts in memory, and one thread.",
)
def stronger_reference() -> Rows:
    for workload, name, data in _tasks():
        ours, theirs = fits(data, fl.Model(threads=1), _reference(name), tries=1)
        yield Row(workload, "stronger Reference", ours, theirs)


def _tasks() -> Iterator[tuple[str, str, Split]]:
    for name in sized(quick=("zh_shopping",), full=SINGLE_LABEL):
        yield name, name, corpus(name)
    data = corpus("banking77")
    texts, labels, order = np.array(data.X, object), np.array(data.y), np.random.default_rng(0).permutation(len(data.y))
    for rows in FEW_ROWS:
        kept = np.sort(np.concatenate([order[labels[order] == label][:rows] for label in set(data.y)]))
        yield f"banking77, {rows} rows a class", "banking77", data._replace(X=texts[kept], y=labels[kept])


def _reference(name: str) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, analyzer="char" if name == "zh_shopping" else "word")
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LinearSVC(C=0.3, random_state=0))
