"""What a short job pays: start-up, one document's answer, the model file's size, and the first compilation."""

import os
import sys
import tempfile
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench._data import corpus, corpus_file
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import FASTLEARN, Run, measure, measure_process
from asv_bench._profile import QUICK, Skip, sized

SECTION = "Start-up and serving"
DOCUMENT = "a dull, overlong film, with a cast that deserved far better"
TRIVIAL = "import numba; numba.njit(lambda x: x + 1)(1)"
NUMBA = "importing Numba and compiling `x + 1`"


def _latency(model: Any) -> Run:
    calls = sized(quick=2, full=200)
    run, _ = measure(lambda: [model.predict([DOCUMENT]) for _ in range(calls)], repeat=3)
    return Run(run.seconds / calls)


@benchmark(
    SECTION,
    Row("`fastlearn --help`", NUMBA, rival=False),
    Row("`predict` on one line", NUMBA, rival=False),
    Row("`predict` on one line, compact model", NUMBA, rival=False),
    Row("a loaded model's `predict` on one short document", "the Reference pipeline"),
    Row("the compact model's file", "the full model's file", rival=False),
    note="With the default model for imdb. For a file, the memory column gives its size.",
)
def track_serving() -> Comparisons:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    data = corpus("imdb")
    fl.train(corpus_file("imdb", "train")).save("full.fl")
    measure_process(*FASTLEARN, "compact", "full.fl", "-o", "compact.fl")
    floor = measure_process(sys.executable, "-c", TRIVIAL, repeat=5)
    yield measure_process(*FASTLEARN, "--help", repeat=5), floor
    for path in ("full.fl", "compact.fl"):
        yield measure_process(*FASTLEARN, "predict", path, stdin=f"{DOCUMENT}\n", repeat=5), floor

    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC()).fit(data.X, data.y)
    yield _latency(fl.load("full.fl")), _latency(pipeline)

    compact, full = (
        Run(memory=os.path.getsize(path)).scored(np.mean(fl.load(path).predict(data.X_test) == np.array(data.y_test)))
        for path in ("compact.fl", "full.fl")
    )
    yield compact, full


@benchmark(
    SECTION,
    Row("the first `train` on sms_spam, with nothing compiled", "the second", rival=False),
    Row("`fastlearn warm-up`, with nothing compiled", "the second", rival=False),
)
def track_compilation() -> Comparisons:
    if QUICK:
        raise Skip("compiling cannot be made quick")
    for command in (("train", corpus_file("sms_spam", "train"), "-o", "model.fl"), ("warm-up",)):
        with tempfile.TemporaryDirectory() as cache:
            first, second = (measure_process(*FASTLEARN, *command, env={"NUMBA_CACHE_DIR": cache}) for _ in range(2))
        yield first, second
