"""The commands on large files of generated text, as whole processes."""

import sys
from pathlib import Path

import numpy as np

import fastlearn as fl
from asv_bench._data import text_file
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import FASTLEARN, Run, measure_process
from asv_bench._profile import PROFILE, QUICK, Skip, sized

SECTION = "Text files"
VW = (sys.executable, "-m", "vowpalwabbit", "--quiet")
TEST_SIZE = 2e7
NOTE = (
    "Whole processes, from start to exit. The generated files hold 1.1 million documents a gigabyte, and ours is "
    "`fastlearn train --ngrams 2`. Vowpal Wabbit reads the same documents in its own format, through its own driver "
    "and parser thread, with `--loss_function logistic --ngram 2 -b 22`, and `--oaa 20` for 20 classes. Both predict "
    "the training file into a file, and are scored on 20 MB of other documents. With 2 classes, each side has its "
    "fastest of three turns."
)


def in_page_cache(path: Path) -> Path:
    with path.open("rb") as stream:
        while stream.read(1 << 24):
            pass
    return path


def accuracy(model: str, classes: int) -> float:
    """A saved model's score on generated documents that it has not seen."""
    lines = text_file(TEST_SIZE, classes=classes, test=True).read_text().splitlines()[1:]
    labels, texts = zip(*(line.split("\t") for line in lines), strict=True)
    return float(np.mean(fl.load(model).predict(list(texts)) == np.array(labels)))


def _train(size: float, classes: int, *flags: str) -> Run:
    """Train and score `model.fl`."""
    command = (*FASTLEARN, "train", "--ngrams", 2, *flags, "-o", "model.fl")
    test = text_file(TEST_SIZE, classes=classes, test=True)
    if not QUICK:
        measure_process(*command, test)  # compiles the kernels
    run = measure_process(*command, in_page_cache(text_file(size, classes=classes)))
    return run.scored(accuracy("model.fl", classes))


def _train_vw(classes: int) -> Run:
    """Train and score `model.vw`."""
    data = in_page_cache(text_file(classes=classes, suffix=".vw"))
    reduction = ("--oaa", classes) if classes > 2 else ()
    bits = 16 if QUICK else 22
    run = measure_process(
        *VW, "-d", data, *reduction, "--loss_function=logistic", "--ngram=2", "-b", bits, "-f", "model.vw"
    )
    test = text_file(TEST_SIZE, classes=classes, suffix=".vw", test=True)
    _predict_vw(test)
    predicted = np.loadtxt("predictions")
    return run.scored(np.mean((predicted if classes > 2 else np.sign(predicted)) == np.loadtxt(test, usecols=0)))


def _predict_vw(data: Path) -> Run:
    return measure_process(*VW, "-t", "-i", "model.vw", "-d", data, "-p", "predictions")


def _train_and_predict(classes: int) -> list[tuple[Run, Run]]:
    training = _train(1e9, classes), _train_vw(classes)
    command = (*FASTLEARN, "predict", "model.fl")
    if not QUICK:
        measure_process(*command, text_file(TEST_SIZE, classes=classes, test=True))  # compiles the kernels
    ours = measure_process(*command, text_file(classes=classes), stdout="predictions")
    return [training, (ours, _predict_vw(text_file(classes=classes, suffix=".vw")))]


@benchmark(
    SECTION,
    Row("`train` on 1 GB, 2 classes", "Vowpal Wabbit"),
    Row("`predict` on 1 GB, 2 classes", "Vowpal Wabbit"),
    Row("`train` on 1 GB, keeping word names", "`train --no-words`", rival=False),
    note=NOTE,
)
def track_two_classes() -> Comparisons:
    turns = []
    for _ in range(sized(quick=1, full=3)):
        training, predicting = _train_and_predict(2)
        turns.append((*training, *predicting, _train(1e9, 2, "--no-words")))
    train, their_train, predict, their_predict, no_words = map(min, zip(*turns, strict=True))
    yield from ((train, their_train), (predict, their_predict), (train, no_words))


@benchmark(
    SECTION,
    Row("`train` on 1 GB, 20 classes", "Vowpal Wabbit"),
    Row("`predict` on 1 GB, 20 classes", "Vowpal Wabbit"),
    note=NOTE,
)
def track_twenty_classes() -> Comparisons:
    yield from _train_and_predict(20)


@benchmark(SECTION, Row("`train` on 10 GB", "`train` on 1 GB", rival=False), note=NOTE)
def track_scale() -> Comparisons:
    if PROFILE != "large":
        raise Skip("10 GB runs only in the large profile")
    yield _train(1e10, 2), _train(1e9, 2)
