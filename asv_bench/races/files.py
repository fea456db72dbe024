"""The commands on large files, as whole processes, beside Vowpal Wabbit."""

import os
import random
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import numpy as np

import fastlearn as fl
from asv_bench._data import cached_file, gzipped, text_file
from asv_bench._measure import FASTLEARN, Run, Trial, command, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import corpus, corpus_file, documents, sized

SECTION, PEER = "Text files", "Vowpal Wabbit"
VW = (sys.executable, "-m", "vowpalwabbit", "--quiet")
TEST_SIZE = 2e7
NOTE = (
    "Whole processes with two threads each. Ours has no flags. Vowpal Wabbit reads the same "
    "documents in its own format, through its own driver and parser thread, with `--loss_function logistic --ngram 2 "
    "-b 22`; for 20 classes it has `--oaa 20 -b 25`, whose 537 MB table is about our memory. `predict` writes its "
    "answers for the training file to a file. Generated files hold 1.1 million documents a gigabyte, and the score is "
    "for 20 MB of other documents."
)


def in_page_cache(path: Path) -> Path:
    with path.open("rb") as stream:
        while stream.read(1 << 24):
            pass
    return path


def held_out(classes: int = 2, suffix: str = ".tsv") -> Path:
    return text_file(TEST_SIZE, classes=classes, suffix=suffix, test=True)


def accuracy(model: str, test: Path) -> float:
    return fl.load(model).score(*documents(test))


def split_words(text: str) -> str:
    """Text as the peers that have no tokeniser need it."""
    return " ".join(re.findall(r"\w+", text.lower()))


def _train(data: Path, *flags: str, output: str = "model.fl", env: Mapping[str, str] = {}) -> Trial:
    return command(*FASTLEARN, "train", in_page_cache(data), "--threads", 2, *flags, "-o", output, env=env)


def _predict_vw(data: Path) -> Trial:
    return command(*VW, "-t", "-i", "model.vw", "-d", data, "-p", "predictions")


def _train_both(data: Path, data_vw: Path, test: Path, test_vw: Path, classes: int = 2) -> tuple[Run, Run]:
    """Train and score `model.fl` and `model.vw`."""
    reduction, bits = (("--oaa", classes), 25) if classes > 2 else ((), 22)
    settings = (*reduction, "--loss_function=logistic", "--ngram=2", "-b", sized(quick=16, full=bits))
    ours, theirs = in_turns(_train(data), command(*VW, "-d", in_page_cache(data_vw), *settings, "-f", "model.vw"))
    _predict_vw(test_vw)()
    predicted = np.loadtxt("predictions")
    right = (predicted if classes > 2 else np.sign(predicted)) == np.loadtxt(test_vw, usecols=0, encoding="utf-8")
    return ours.scored(accuracy("model.fl", test)), theirs.scored(right.mean())


def _train_and_predict(classes: int) -> Rows:
    data, data_vw = text_file(classes=classes), text_file(classes=classes, suffix=".vw")
    runs = _train_both(data, data_vw, held_out(classes), held_out(classes, ".vw"), classes)
    yield Row(f"`train` on 1 GB, {classes} classes", PEER, *runs)
    predict = command(*FASTLEARN, "predict", "model.fl", data, "--threads", 2, stdout="predictions")
    ours, theirs = in_turns(predict, _predict_vw(data_vw))
    yield Row(f"`predict` on 1 GB, {classes} classes", PEER, ours, theirs)


def _beside_plain(workload: str, plain: str, trial: Trial) -> Row:
    """A trial that saves `other.fl`, beside `train` on the usual file."""
    ours, theirs = in_turns(trial, _train(text_file()))
    ours, theirs = ours.scored(accuracy("other.fl", held_out())), theirs.scored(accuracy("model.fl", held_out()))
    return Row(workload, plain, ours, theirs, rival=False)


@race(SECTION, NOTE)
def two_classes() -> Rows:
    return _train_and_predict(2)


@race(SECTION, NOTE)
def twenty_classes() -> Rows:
    return _train_and_predict(20)


@race(SECTION, NOTE)
def gzip() -> Rows:
    runs = _train_both(gzipped(text_file()), gzipped(text_file(suffix=".vw")), held_out(), held_out(suffix=".vw"))
    yield Row("`train` on 1 GB, gzipped", f"{PEER}, on its own gzip", *runs)


def sorted_file() -> Path:
    def fill(stream: BinaryIO) -> None:
        with text_file().open("rb") as lines:
            stream.write(next(lines))
            stream.writelines(sorted(lines, key=lambda line: line[: line.index(b"\t")]))

    return cached_file("train-1000MB-2-sorted.tsv", fill)


@race(SECTION, NOTE)
def sorted_by_label() -> Rows:
    yield _beside_plain("`train` on 1 GB, sorted by label", "in random order", _train(sorted_file(), output="other.fl"))


@race(SECTION, NOTE)
def no_words() -> Rows:
    trial = _train(text_file(), "--no-words", output="other.fl")
    yield _beside_plain("`train --no-words` on 1 GB", "keeping word names", trial)


@race(SECTION, NOTE)
def no_vectors() -> Rows:
    plainest = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": os.path.abspath("kernels")}
    trial = _train(text_file(), output="other.fl", env=plainest)
    trial()  # compiles
    yield _beside_plain("`train` on 1 GB, compiled without AVX", "with it", trial)


@race(SECTION, NOTE)
def scale() -> Rows:
    yield (row := _beside_plain("`train` on 10 GB", "`train` on 1 GB", _train(text_file(1e10), output="other.fl")))
    written, model = Run(memory=row.ours.result), Run(memory=os.path.getsize("other.fl"))
    yield Row("all that `train` on 10 GB writes to disk", "its model file", written, model, rival=False)


def real_files() -> tuple[Path, Path]:
    """The same documents, each of ten sentences from imdb's training reviews of one class, as TSV and for the peer."""

    def fill(stream: BinaryIO, for_vw: bool) -> None:
        data, chance, size = corpus("imdb"), random.Random(0), 0
        sentences: dict[str, list[tuple[str, str]]] = {label: [] for label in sorted(set(data.y))}
        for text, label in zip(data.X, data.y, strict=True):
            sentences[label] += [(part, split_words(part)) for part in re.split(r"(?<=[.!?]) ", text)]
        stream.write(b"" if for_vw else b"label\ttext\n")
        while size < sized(quick=1e6, full=1e9):
            sign, label = chance.choice(list(zip((-1, 1), sentences, strict=True)))
            raw, words = map(" ".join, zip(*chance.choices(sentences[label], k=10), strict=True))
            size += len(line := f"{label}\t{raw}\n".encode())
            stream.write(f"{sign} | {words}\n".encode() if for_vw else line)

    ours = cached_file("sentences.tsv", lambda stream: fill(stream, False))
    return ours, cached_file("sentences.vw", lambda stream: fill(stream, True))


@race(
    SECTION,
    "The same commands on real text. Each document is ten sentences drawn from imdb's training reviews of one class, "
    "so a sentence recurs about 30 times. The score is for imdb's test file. Ours reads the raw text; Vowpal Wabbit's "
    "is lower-cased and split beforehand, outside the timing.",
)
def real_text() -> Rows:
    texts, labels = documents(test := corpus_file("imdb", "test"))
    signs = dict(zip(sorted(set(labels)), (-1, 1), strict=True))
    lines = (f"{signs[label]} | {split_words(text)}\n" for text, label in zip(texts, labels, strict=True))
    Path("test.vw").write_text("".join(lines), encoding="utf-8")
    yield Row("`train` on 1 GB of real sentences", PEER, *_train_both(*real_files(), test, Path("test.vw")))
