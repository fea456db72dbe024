"""Thousands of labels, beside Omikuji."""

import functools
import json
import sys
from pathlib import Path

import numpy as np

import fastlearn as fl
from asv_bench._data import corpus_file
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import FASTLEARN, measure, measure_process
from asv_bench._profile import QUICK, sized
from data_gen import titles

SECTION = "Many labels"
CORPORA, RANKS = ("gutenberg", "stackexchange"), (1, 3, 5)

_OMIKUJI = """
import gzip, json, pickle, sys
import omikuji
from sklearn.feature_extraction.text import TfidfVectorizer

job, data = sys.argv[1:]
with gzip.open(data, "rt", encoding="utf-8", newline="\\n") as lines:
    cells, texts = zip(*[line.rstrip("\\n").split("\\t", 1) for line in lines][1:])
labels = [cell.split(",") for cell in cells]

def entries(X):
    X.sort_indices()
    return (list(zip(X.indices[a:b].tolist(), X.data[a:b].tolist())) for a, b in zip(X.indptr, X.indptr[1:]))

if job == "train":
    words, ids = TfidfVectorizer(sublinear_tf=True), {k: n for n, k in enumerate(sorted(set().union(*labels)))}
    X = words.fit_transform(texts)
    with open("rows.txt", "w") as rows:
        print(*X.shape, len(ids), file=rows)
        for own, row in zip(labels, entries(X)):
            print(",".join(str(ids[k]) for k in own), *(f"{j}:{value:.5f}" for j, value in row), file=rows)
    omikuji.Model.train_on_data("rows.txt", omikuji.Model.default_hyper_param(), n_threads=1).save(f"{len(ids)}.trees")
    pickle.dump((words, ids), open("words.pickle", "wb"))
else:
    words, ids = pickle.load(open("words.pickle", "rb"))
    model, hits = omikuji.Model.load(f"{len(ids)}.trees"), [0] * 5
    for own, row in zip(labels, entries(words.transform(texts))):
        for rank, (label, _) in enumerate(model.predict(row, top_k=5)):
            hits[rank] += label in map(ids.get, own)
    json.dump({f"precision_at_{k}": sum(hits[:k]) / k / len(labels) for k in (1, 3, 5)}, open("theirs.json", "w"))
"""


@benchmark(
    SECTION,
    *(Row(f"`train` on {name}, at {k}", "Omikuji", score=f"precision at {k}") for name in CORPORA for k in RANKS),
    *(Row(f"`evaluate` on {name}") for name in CORPORA),
    note="Whole processes on one thread, from the gzipped file to a saved model. Ours has no flags but "
    "`--multi-label`. Omikuji has its defaults, on scikit-learn's `TfidfVectorizer(sublinear_tf=True)`, whose time "
    "counts. Each side has one turn.",
)
def track_multi_label() -> Comparisons:
    evaluations = []
    train, peer = (
        (*FASTLEARN, "train", "--multi-label", "--threads", 1, "-o", "model.fl"),
        (sys.executable, "-c", _OMIKUJI),
    )
    if not QUICK:
        measure_process(*train, corpus_file(CORPORA[0], "test"))  # compiles the kernels
    for name in CORPORA:
        data, test = corpus_file(name, "train"), corpus_file(name, "test")
        ours, theirs = measure_process(*train, data), measure_process(*peer, "train", data)
        evaluate = (*FASTLEARN, "evaluate", "model.fl", test, "--json", "--threads", 1)
        evaluations.append((measure_process(*evaluate, stdout="ours.json"), None))
        measure_process(*peer, "test", test)
        scores = [json.loads(Path(file).read_text()) for file in ("ours.json", "theirs.json")]
        for key in (f"precision_at_{k}" for k in RANKS):
            yield ours.scored(scores[0][key]), theirs.scored(scores[1][key])
    yield from evaluations


@benchmark(
    SECTION,
    Row("`Model.fit` on titles in 100,000 classes", "in 10,000 classes", rival=False),
    note="The titles are 500,000 generated ones, learned on one thread and scored on 2,000 others.",
)
def track_classes() -> Comparisons:
    runs = []
    for classes in sized(quick=(2000, 200), full=(100_000, 10_000)):
        rows, (texts, labels) = titles(sized(quick=4000, full=500_000), classes), titles(2000, classes, seed=1)
        run, model = measure(functools.partial(fl.Model(threads=1).fit, *rows), repeat=2)
        runs.append(run.scored(np.mean(model.predict(texts) == np.array(labels))))
    yield runs[0], runs[1]
