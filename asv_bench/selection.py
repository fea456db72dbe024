"""Cross-validation, tuning and the label audit, and the default model beside a reference with character n-grams."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._data import Split, corpus, corpus_file
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import Run, measure, measure_in_turns
from asv_bench._profile import sized

SINGLE_LABEL = ("imdb", "20news", "banking77", "sms_spam", "zh_shopping", "langid75")
FEW_ROWS = (10, 30)
_SECTION = "Choosing a model"


@benchmark(_SECTION, Row("five-fold `cv` on imdb", "one `train`", rival=False), note="Both read the gzipped file.")
def track_cross_validation() -> Comparisons:
    path = corpus_file("imdb", "train")
    runs = measure_in_turns({"cv": lambda: fl.cross_validate(path), "train": lambda: fl.train(path)}, rounds=3)
    yield runs["cv"], runs["train"]


@benchmark(
    _SECTION,
    *(Row(f"`tune --time 60` on {name}", "no flags", rival=False) for name in SINGLE_LABEL),
    note="The search sees only the training file. The scores are those of the test file.",
)
def track_tuning() -> Comparisons:
    for name in SINGLE_LABEL:
        data, path = corpus(name), corpus_file(name, "train")
        yield (
            _scored(functools.partial(fl.tune, path, time=sized(quick=1, full=60)), data),
            _scored(functools.partial(fl.train, path), data),
        )


@benchmark(
    _SECTION,
    Row("`audit` on banking77", score="precision"),
    note="5% of the labels are changed at random. The precision is that of as many top rows.",
)
def track_audit() -> Comparisons:
    data, random = corpus("banking77"), np.random.default_rng(0)
    classes, codes = np.unique(data.y, return_inverse=True)
    changed = random.choice(len(codes), len(codes) // 20, replace=False)
    codes[changed] = (codes[changed] + random.integers(1, len(classes), len(changed))) % len(classes)
    run, found = measure(lambda: fl.audit(data.X, classes[codes], top=len(changed)))
    yield run.scored(float(np.isin([row["row"] for row in found], changed).mean())), None


@benchmark(
    "Accuracy",
    *(Row(f"{name}, against character n-grams", "stronger Reference") for name in SINGLE_LABEL),
    *(Row(f"banking77, {rows} rows a class", "stronger Reference") for rows in FEW_ROWS),
    note='The stronger Reference has a second `TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, '
    "sublinear_tf=True)` beside its own, and `LinearSVC(C=0.3)`. Both sides get texts in memory.",
)
def track_stronger_reference() -> Comparisons:
    for name, data in _tasks():
        ours, theirs = (functools.partial(model.fit, data.X, data.y) for model in (fl.Model(), _reference(name)))
        yield _scored(ours, data), _scored(theirs, data)


def _scored(train: Any, data: Split) -> Run:
    run, model = measure(train)
    return run.scored(model.score(data.X_test, data.y_test))


def _tasks() -> Iterator[tuple[str, Split]]:
    yield from ((name, corpus(name)) for name in SINGLE_LABEL)
    data = corpus("banking77")
    texts, labels, order = np.array(data.X, object), np.array(data.y), np.random.default_rng(0).permutation(len(data.y))
    for rows in FEW_ROWS:
        kept = np.sort(np.concatenate([order[labels[order] == label][:rows] for label in set(data.y)]))
        yield "banking77", data._replace(X=texts[kept], y=labels[kept])


def _reference(name: str) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, analyzer="char" if name == "zh_shopping" else "word")
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LinearSVC(C=0.3, random_state=0))
