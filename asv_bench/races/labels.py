"""Thousands of labels, beside Omikuji."""

import json
import sys
from pathlib import Path

import fastlearn as fl
from asv_bench._measure import FASTLEARN, call, command, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import corpus_file, sized
from data_gen import tagged_titles, titles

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


@race(
    SECTION,
    "Whole processes on one thread, from the gzipped file to a saved model. Ours has no flags but `--multi-label`. "
    "Omikuji has its defaults, on scikit-learn's `TfidfVectorizer(sublinear_tf=True)`, whose time counts.",
)
def multi_label() -> Rows:
    peer = (sys.executable, "-c", _OMIKUJI)
    for name in sized(quick=CORPORA[:1], full=CORPORA):
        data, test = corpus_file(name, "train"), corpus_file(name, "test")
        train = command(*FASTLEARN, "train", data, "--multi-label", "--threads", 1, "-o", "model.fl")
        ours, theirs = in_turns(train, command(*peer, "train", data), tries=3)
        evaluate = command(*FASTLEARN, "evaluate", "model.fl", test, "--json", "--threads", 1, stdout="ours.json")
        (evaluating,) = in_turns(evaluate, tries=1)
        command(*peer, "test", test)()
        for k in RANKS:
            our, their = (json.loads(Path(f).read_text())[f"precision_at_{k}"] for f in ("ours.json", "theirs.json"))
            yield Row(f"`train` on {name}", "Omikuji", ours.scored(our), theirs.scored(their), f"precision at {k}")
        yield Row(f"`evaluate` on {name}", "", evaluating)


@race(SECTION, "The titles are 500,000 generated ones, learned on one thread and scored on 2,000 others.")
def classes() -> Rows:
    counts, rows = sized(quick=(2000, 200), full=(100_000, 10_000)), sized(quick=4000, full=500_000)
    runs = in_turns(*(call(fl.Model(threads=1).fit, *titles(rows, count)) for count in counts), tries=3)
    many, few = (run.scored(run.result.score(*titles(2000, n, seed=1))) for run, n in zip(runs, counts, strict=True))
    yield Row("`Model.fit` on titles in 100,000 classes", "in 10,000 classes", many, few, rival=False)


@race(SECTION, "A whole process on one thread, with no flags but `--multi-label`, scored on 2,000 other titles.")
def many_rows() -> Rows:
    rows, labels = sized(quick=(2000, 200), full=(600_000, 25_000))
    lines = (f"{','.join(tags)}\t{text}\n" for text, tags in zip(*tagged_titles(rows, labels), strict=True))
    Path("titles.tsv").write_text("label\ttext\n" + "".join(lines))
    (run,) = in_turns(
        command(*FASTLEARN, "train", "titles.tsv", "--multi-label", "--threads", 1, "-o", "m.fl"), tries=1
    )
    score = fl.load("m.fl").evaluate(*tagged_titles(2000, labels, seed=1))["precision_at_1"]
    yield Row("`train` on 600,000 generated titles with 25,000 labels", "", run.scored(score), score="precision at 1")
