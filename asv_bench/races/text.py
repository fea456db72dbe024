"""The public corpora: accuracy beside scikit-learn and fastText, and the tokeniser."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._measure import FASTLEARN, Run, Trial, call, command, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.races.files import split_words
from asv_bench.suites._inputs import corpus, corpus_file, data_file, sized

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


def _reference(name: str) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, analyzer="char" if name == "zh_shopping" else "word")
    return make_pipeline(words, LinearSVC(random_state=0))


@race(
    "Accuracy",
    "`fl.train` from the gzipped file, against the Reference on texts already in memory: scikit-learn's "
    "`TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)` and `LinearSVC()`, run to convergence, with "
    '`analyzer="char"` for Chinese. Each side has one thread.',
)
def accuracy() -> Rows:
    rows: dict[str, list[Row]] = {flags: [] for flags in SETTINGS}
    for name in CORPORA:
        data = corpus(name)
        trials = [call(fl.train, corpus_file(name, "train"), threads=1, **settings) for settings in SETTINGS.values()]
        runs = in_turns(*trials, call(_reference(name).fit, data.X, data.y), tries=3)
        *ours, theirs = (run.scored(run.result.score(data.X_test, data.y_test))._replace(result=None) for run in runs)
        for flags, run in zip(SETTINGS, ours, strict=True):
            rows[flags].append(Row(f"{name}, {flags}", "Reference", run, theirs))
    for flags, five in rows.items():
        our_mean, their_mean = np.mean([(row.ours.score, row.theirs.score) for row in five], axis=0)
        yield from (*five, Row(f"mean of the five, {flags}", "Reference", Run(score=our_mean), Run(score=their_mean)))


@race(
    "Accuracy", "`fl.train` on one thread, with no flags but `--multi-label`. cooking's last 3,000 rows are held out."
)
def other_corpora() -> Rows:
    lines = data_file("files/fasttext/cooking.stackexchange.txt").read_bytes().splitlines(keepends=True)
    Path("cooking.train").write_bytes(b"".join(lines[: sized(quick=400, full=-3000)]))
    Path("cooking.test").write_bytes(b"".join(lines[sized(quick=-100, full=-3000) :]))
    for name, score in (("langid75", "accuracy"), ("reuters", "micro F1"), ("cooking", "precision at 1")):
        train, test = (f"{name}.{part}" if name == "cooking" else corpus_file(name, part) for part in ("train", "test"))
        (run,) = in_turns(call(fl.train, train, multi_label=name != "langid75", threads=1), tries=1)
        yield Row(name, "", run.scored(run.result.evaluate(test)[score.lower().replace(" ", "_")]), score=score)


def _write_for_fasttext(path: str, texts: list[str], labels: list[str]) -> str:
    lines = (f"__label__{y} {split_words(text)}\n" for text, y in zip(texts, labels, strict=True))
    Path(path).write_text("".join(lines), encoding="utf-8")
    return path


@race(
    "Text files",
    "Whole processes with two threads each. fastText has `wordNgrams=2, epoch=25, lr=1.0, dim=20`. Its text is "
    "lower-cased and split beforehand, outside the timing; ours is the raw gzipped file.",
)
def fasttext() -> Rows:
    from fasttext import load_model

    for name in CORPORA[: sized(quick=1, full=2)]:
        data, buckets = corpus(name), sized(quick=10_000, full=2_000_000)  # the full number is its default
        ours, theirs = in_turns(
            command(*FASTLEARN, "train", corpus_file(name, "train"), "--threads", 2, "-o", "model.fl"),
            command(
                sys.executable, "-c", _FASTTEXT, _write_for_fasttext("train.txt", *data[:2]), "model.bin", 2, buckets
            ),
            tries=3,
        )
        _, score, _ = load_model("model.bin").test(_write_for_fasttext("test.txt", *data[2:]))
        yield Row(
            f"`train` on {name}", "fastText", ours.scored(fl.load("model.fl").score(*data[2:])), theirs.scored(score)
        )


@race(
    "Tokeniser",
    "imdb's 25,000 training reviews, from a list of strings to a CSR matrix. Ours also learns and applies IDF.",
)
def tokeniser() -> Rows:
    from sklearn.feature_extraction.text import HashingVectorizer

    texts, sides = corpus("imdb").X, [fl.TextVectorizer(ngrams=2, n_jobs=n) for n in (1, 2)]
    one, two, theirs = in_turns(
        *(call(side.fit_transform, texts) for side in (*sides, HashingVectorizer(ngram_range=(1, 2)))), tries=3
    )
    yield Row(
        "`TextVectorizer(ngrams=2).fit_transform`, one thread", "`HashingVectorizer(ngram_range=(1, 2))`", one, theirs
    )
    yield Row("the same on two threads", "one thread", two, one, rival=False)


@race("Tokeniser", "The first 10 MB of each corpus, already in UTF-8, to counts of hashed n-grams on one thread.")
def scripts() -> Rows:
    from fastlearn._data import as_texts
    from fastlearn._features._counting import count_features
    from fastlearn._features._tokens import Rules

    def counting(name: str, char_ngrams: Any) -> Trial:
        texts, rules = as_texts(corpus(name).X), Rules.checked(2, char_ngrams, 22)
        texts = texts[: int(texts.offsets[1:].searchsorted(10_000_000))]
        return call(lambda: sum(count_features(texts[a:b], rules).nnz for a, b in texts.cuts(1 << 20)))

    imdb, web, characters = in_turns(
        counting("imdb", 0), counting("web_languages", 0), counting("web_languages", (2, 5))
    )
    yield Row("words and bigrams of web pages in 186 languages", "of imdb", web, imdb, rival=False)
    yield Row("with character n-grams of 2 to 5", "without", characters, web, rival=False)
