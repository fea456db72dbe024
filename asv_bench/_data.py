"""Generated data, made once into a cache outside the checkout. As a program, this writes the asv suites' files."""

import dataclasses
import gzip
import pickle
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from asv_bench.suites._inputs import Split, Value, cache_path, sized
from data_gen import Corpus, count_matrix, tfidf, write
from fastlearn._system import write_atomically


def cached_file(name: str, fill: Callable[[BinaryIO], object]) -> Path:
    """The file that `fill` writes, made only once. For inputs, never for results."""
    path = cache_path(name)
    if not path.exists():
        with write_atomically(path) as stream:
            fill(stream)
    return path


def cached(name: str, make: Callable[[], Value]) -> Value:
    """What `make` returns, made only once."""
    with cached_file(f"{name}.pickle", lambda stream: pickle.dump(make(), stream, protocol=5)).open("rb") as stream:
        return pickle.load(stream)


def gzipped(path: Path, folder: str = ".") -> Path:
    """A copy in the cache, compressed as `gzip` does by default."""

    def fill(stream: BinaryIO) -> None:
        with path.open("rb") as plain, gzip.open(stream, "wb", compresslevel=6) as packed:
            shutil.copyfileobj(plain, packed)

    return cached_file(f"{folder}/{path.name}.gz", fill)


def _matrix(classes: int, rows: int) -> tuple[Any, ...]:
    words, rows = Corpus(vocabulary=47_236, length=122, classes=classes), sized(quick=4000, full=rows)
    (X, y), (X_test, y_test) = count_matrix(words, rows), count_matrix(words, rows // 4, test=True)
    return tfidf(X, X), y, tfidf(X_test, X), y_test


def matrix(classes: int = 2) -> Split:
    """A float32 CSR matrix of TF-IDF, 400,000 × 47,236 with about 85 non-zeros a row, and 100,000 held-out rows."""
    return Split(*cached(f"tfidf-{classes}", lambda: _matrix(classes, 400_000)))


def text_file(size: float = 1e9, *, classes: int = 2, suffix: str = ".tsv", test: bool = False, name: str = "") -> Path:
    """Generated documents that fill `size` bytes as TSV (a thousandth of it in a quick run).

    `suffix` is one of data_gen's formats; each holds the same documents.
    """
    path = cache_path(name or f"{'test' if test else 'train'}-{size / 1e6:g}MB-{classes}{suffix}")
    if not path.exists():
        words = Corpus(classes=classes)
        words = sized(quick=dataclasses.replace(words, vocabulary=5000), full=words)
        write(words, [path], size=int(sized(quick=size / 1000, full=size)), test=test)
    return path


if __name__ == "__main__":
    gzipped(text_file(1e8, name="suites/train.tsv"), "suites")
    text_file(1e8, name="suites/train.vw")
    text_file(2e7, test=True, name="suites/test.tsv")
    text_file(sized(quick=2e7, full=5e5), name="suites/small.tsv")
    cached("suites/matrix-2", lambda: _matrix(2, 100_000))
    cached("suites/matrix-20", lambda: _matrix(20, 100_000))
