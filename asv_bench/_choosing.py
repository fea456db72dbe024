"""Measure again the table and the picture of docs/choosing.md: `python -m asv_bench._choosing`."""

import time
from pathlib import Path
from typing import Any

import numpy as np

import fastlearn as fl
from asv_bench import _page
from asv_bench._race import hardware
from asv_bench.suites._inputs import corpus, corpus_file, data_file

DOCS = Path(__file__).resolve().parents[1] / "docs"
MODELS = ("auto", "svm", "logistic", "pegasos", "nbsvm", "nb", "tree", "forest", "boost")
#: With bigrams, these would take several times as long as all the rest of the run.
SINGLE_WORDS = ("tree", "forest", "boost")
CORPORA = ("imdb", "20news", "banking77", "sms_spam", "zh_shopping")
CURVES = ("imdb", "20news", "banking77", "sms_spam")
TABLES = {"titanic": "Survived", "wine": "quality", "letters": "letter", "churn": "Churn", "amazon_access": "ACTION"}
_TEST_ROWS = 3000
_SAMPLES = 3


def table() -> str:
    """Test accuracy and training time for each model and corpus."""
    rows = []
    for model in MODELS:
        fl.train(corpus_file("sms_spam", "train"), model=model)  # loads the kernels
        flags = f"`{model}{' --ngrams 1' * (model in SINGLE_WORDS)}`"
        rows.append([flags, *(_cell(model, name) for name in CORPORA)])
        print(*rows[-1], sep="  ", flush=True)
    of_tables = [[f"`{model}`", *(_table_cell(model, name) for name in TABLES)] for model in ("auto", "svm")]
    tables = _page.table(["`--model`", *CORPORA], rows), _page.table(["`--model`", *TABLES], of_tables)
    return "\n\n".join([*tables, _page.wrap(f"Machine: {hardware()}.")])


def _table_cell(model: str, name: str) -> str:
    started = time.process_time()
    trained = fl.train(data_file(f"tables/{name}.train.csv.gz"), label=TABLES[name], model=model, threads=1)
    seconds, scores = time.process_time() - started, trained.evaluate(data_file(f"tables/{name}.test.csv.gz"))
    score = scores["roc_auc" if len(trained.classes_) == 2 else "accuracy"]
    chosen = f" ({trained.info()['model']})" if model == "auto" else ""
    return f"{100 * score:.1f} in {_page.duration(seconds)}{chosen}"


def _cell(model: str, name: str) -> str:
    options: dict[str, Any] = {"ngrams": 1} if model in SINGLE_WORDS else {}
    started = time.process_time()
    trained = fl.train(corpus_file(name, "train"), model=model, threads=1, **options)
    seconds = time.process_time() - started
    return f"{100 * trained.evaluate(corpus_file(name, 'test'))['accuracy']:.1f} in {_page.duration(seconds)}"


def curves(name: str) -> tuple[list[int], dict[str, list[list[float]]]]:
    """Numbers of training rows, and for each model and number the accuracy from each of a few random samples."""
    data, generator = corpus(name), np.random.default_rng(0)
    X, y, X_test, y_test = (np.array(part, object) for part in data)
    tested = generator.permutation(len(y_test))[:_TEST_ROWS]
    sizes = np.geomspace(max(50, 2 * len(set(y))), len(y), 6).round().astype(int).tolist()
    samples = [generator.permutation(len(y)) for _ in range(_SAMPLES)]

    def accuracy(model: str, rows: np.ndarray) -> float:
        return 100 * fl.Model(model).fit(X[rows], y[rows]).score(X_test[tested], y_test[tested])

    return sizes, {
        model: [[accuracy(model, sample[:size]) for sample in samples] for size in sizes]
        for model in ("nb", "logistic")
    }


def draw(path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 6), dpi=90, layout="constrained")
    for name, ax in zip(CURVES, figure.subplots(2, 2).flat, strict=True):
        fl.plots.learning_curve(*curves(name), ax=ax).set(title=name, xscale="log", ylabel="Test accuracy, %")
    figure.savefig(path)


def main() -> None:
    draw(DOCS / "choosing.png")
    _page.write_measured(DOCS / "choosing.md", table())


if __name__ == "__main__":
    main()
