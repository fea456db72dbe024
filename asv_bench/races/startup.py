"""What a short job pays: start-up, one document's answer, the model file's size, and the first compilation."""

import os
import runpy
import sys
import tempfile

import fastlearn as fl
from asv_bench._measure import FASTLEARN, Run, command, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.races.scaling import per_call
from asv_bench.suites._inputs import QUICK, corpus, corpus_file

SECTION = "Start-up and serving"
DOCUMENT = "a dull, overlong film, with a cast that deserved far better"
TRIVIAL = "import numba; numba.njit(lambda x: x + 1)(1)"
COMPILING = "Whole processes. Each first run has an empty `NUMBA_CACHE_DIR`."
NUMBA = "importing Numba and compiling `x + 1`"


@race(SECTION, "With the default model for imdb. For a file, the memory column gives its size.")
def serving() -> Rows:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    data = corpus("imdb")
    fl.train(corpus_file("imdb", "train"), output="full.fl").compact(output="compact.fl")
    commands = {
        "`fastlearn --help`": command(*FASTLEARN, "--help"),
        "`predict` on one line": command(*FASTLEARN, "predict", "full.fl", stdin=f"{DOCUMENT}\n"),
        "`predict` on one line, compact model": command(*FASTLEARN, "predict", "compact.fl", stdin=f"{DOCUMENT}\n"),
    }
    *runs, floor = in_turns(*commands.values(), command(sys.executable, "-c", TRIVIAL))
    yield from (Row(name, NUMBA, run, floor, rival=False) for name, run in zip(commands, runs, strict=True))

    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC()).fit(data.X, data.y)
    ours, theirs = in_turns(*(per_call(model.predict, [DOCUMENT]) for model in (fl.load("full.fl"), pipeline)))
    yield Row("a loaded model's `predict` on one short document", "the Reference pipeline", ours, theirs)

    compact, full = (
        Run(memory=os.path.getsize(path)).scored(fl.load(path).score(data.X_test, data.y_test))
        for path in ("compact.fl", "full.fl")
    )
    yield Row("the compact model's file", "the full model's file", compact, full, rival=False)


@race(SECTION, "With the compact default model for banking77. A start is a whole process that answers one query.")
def export() -> Rows:
    query = "I ordered my card over a week ago and it has still not arrived"
    model = fl.train(corpus_file("banking77", "train")).compact(output="compact.fl")
    model.export("exported.py")
    starts = (
        command(sys.executable, "-B", "-c", f"{load}.predict([{query!r}])")
        for load in ("import exported; exported", "import fastlearn; fastlearn.load('compact.fl')")
    )
    calls = (per_call(predict, [query]) for predict in (runpy.run_path("exported.py")["predict"], model.predict))
    for workload, trials in (("an export: start", starts), ("an export: one query", calls)):
        ours, full = in_turns(*trials)
        yield Row(workload, "fastlearn itself", ours, full, rival=False)


def _first_and_second(workload: str, *words: object, tries: int) -> Row:
    caches: dict[str, str] = {}

    def first() -> Run:
        if not QUICK:  # compiling cannot be made quick
            caches["NUMBA_CACHE_DIR"] = os.path.abspath(tempfile.mkdtemp(dir="."))
        return second()

    second = command(*FASTLEARN, *words, env=caches)
    cold, warm = in_turns(first, second, tries=tries)
    return Row(f"{workload}, with nothing compiled", "the second", cold, warm, rival=False)


@race(SECTION, COMPILING)
def first_train() -> Rows:
    data = corpus_file("sms_spam", "train")
    yield _first_and_second("the first `train` on sms_spam", "train", data, "-o", "model.fl", tries=5)


@race(SECTION, COMPILING)
def warm_up() -> Rows:
    yield _first_and_second("`fastlearn warm-up`", "warm-up", tries=1)
