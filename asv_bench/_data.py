"""The workloads' data: generated once into a cache outside the checkout, or read from the public corpora."""

import dataclasses
import gzip
import itertools
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from asv_bench._profile import QUICK, Skip, sized
from data_gen import Corpus, count_matrix, tfidf, write
from fastlearn._system import write_atomically

Value = TypeVar("Value")

CACHE = Path(os.environ.get("FASTLEARN_BENCH_CACHE") or Path.home() / ".cache/fastlearn-bench").absolute()
DATA = Path(os.environ.get("FASTLEARN_DATA") or Path(__file__).resolve().parents[2] / "shared").absolute()
QUICK_ROWS = 400


class Split(NamedTuple):
    """Training and held-out inputs, with their labels."""

    X: Any
    y: Any
    X_test: Any
    y_test: Any


def cache_path(name: str) -> Path:
    """Where the cache keeps `name`, apart for the quick profile."""
    folder = CACHE / "quick" if QUICK else CACHE
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def cached(name: str, make: Callable[[], Value]) -> Value:
    """What `make` returns, made only once. For inputs, never for results."""
    path = cache_path(f"{name}.pickle")
    if not path.exists():
        with write_atomically(path) as stream:
            pickle.dump(make(), stream, protocol=5)
    with path.open("rb") as stream:
        return pickle.load(stream)


def matrix(classes: int = 2) -> Split:
    """A float32 CSR matrix of TF-IDF, 400,000 × 47,236 with about 85 non-zeros a row, and 100,000 held-out rows."""

    def make() -> Split:
        words, rows = Corpus(vocabulary=47_236, length=122, classes=classes), sized(quick=4000, full=400_000)
        (X, y), (X_test, y_test) = count_matrix(words, rows), count_matrix(words, rows // 4, test=True)
        return Split(tfidf(X, X), y, tfidf(X_test, X), y_test)

    return cached(f"matrix-{classes}", make)


def text_file(size: float = 1e9, *, classes: int = 2, suffix: str = ".tsv", test: bool = False) -> Path:
    """Generated documents that fill `size` bytes as TSV (a thousandth of it in the quick profile).

    `suffix` is one of data_gen's formats; each holds the same documents.
    """
    path = cache_path(f"{'test' if test else 'train'}-{size / 1e6:g}MB-{classes}{suffix}")
    if not path.exists():
        words = Corpus(classes=classes)
        words = sized(quick=dataclasses.replace(words, vocabulary=5000), full=words)
        write(words, [path], size=int(sized(quick=size / 1000, full=size)), test=test)
    return path


def data_file(name: str) -> Path:
    """A file of public data, such as `files/svmlight/a9a`. Without it the benchmark is skipped."""
    if not (DATA / name).exists():
        raise Skip(f"{DATA / name} is absent; set FASTLEARN_DATA")
    return DATA / name


def corpus_file(name: str, part: str) -> Path:
    """The `train` or `test` file of a public corpus (a few hundred rows from all over it in the quick profile)."""
    path = data_file(f"corpora/{name}.{part}.tsv.gz")
    if not QUICK:
        return path
    sample = cache_path(path.name)
    if not sample.exists():
        header, *lines = gzip.decompress(path.read_bytes()).rstrip(b"\n").split(b"\n")
        with write_atomically(sample) as stream:
            stream.write(gzip.compress(b"\n".join([header, *lines[:: len(lines) // QUICK_ROWS], b""])))
    return sample


def corpus(name: str) -> Split:
    """A public corpus, as lists of texts and of labels."""

    def read(part: str) -> tuple[list[str], list[str]]:
        with gzip.open(corpus_file(name, part), "rt", encoding="utf-8", newline="\n") as lines:
            rows = [line.rstrip("\n").split("\t", 1) for line in itertools.islice(lines, 1, None)]
        return [text for _, text in rows], [label for label, _ in rows]

    return Split(*read("train"), *read("test"))
