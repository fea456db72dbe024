"""Where the data is, and how large the workloads are. The races share this."""

import gzip
import itertools
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")

ROOT = Path(__file__).resolve().parents[2]
#: Tiny workloads, which only show that every benchmark runs.
QUICK = bool(os.environ.get("FASTLEARN_BENCH_QUICK"))
DATA = Path(os.environ.get("FASTLEARN_DATA") or ROOT.parent / "shared").absolute()
_CACHE = Path(os.environ.get("FASTLEARN_BENCH_CACHE") or Path.home() / ".cache/fastlearn-bench").absolute()
_QUICK_ROWS = 400


class Skip(NotImplementedError):
    """A benchmark cannot run here. asv skips one whose `setup` raises this."""


class Split(NamedTuple):
    """Training and held-out inputs, with their labels."""

    X: Any
    y: Any
    X_test: Any
    y_test: Any


def sized(*, quick: Value, full: Value) -> Value:
    """The value for this kind of run."""
    return quick if QUICK else full


def cache_path(name: str) -> Path:
    """Where the cache keeps `name`, apart for quick runs."""
    path = _CACHE / sized(quick="quick", full="") / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def generated(name: str) -> Path:
    """A file that `asv_bench._data` writes. That runs from the checkout, so every commit gets the same data."""
    path = cache_path(f"suites/{name}")
    if not path.exists():
        subprocess.run([sys.executable, "-m", "asv_bench._data"], cwd=ROOT, check=True)
    return path


def generated_matrix(classes: int = 2) -> Split:
    """100,000 rows of float32 TF-IDF with 47,236 columns, and 25,000 held-out rows."""
    with generated(f"matrix-{classes}.pickle").open("rb") as stream:
        return Split(*pickle.load(stream))


def data_file(name: str) -> Path:
    """A file of public data, such as `files/svmlight/a9a`. Without it the benchmark is skipped."""
    if not (DATA / name).exists():
        raise Skip(f"{DATA / name} is absent; set FASTLEARN_DATA")
    return DATA / name


def corpus_file(name: str, part: str) -> Path:
    """The `train` or `test` file of a public corpus (a few hundred rows from all over it in a quick run)."""
    path = data_file(f"corpora/{name}.{part}.tsv.gz")
    if not QUICK:
        return path
    sample = cache_path(path.name)
    if not sample.exists():
        header, *lines = gzip.decompress(path.read_bytes()).rstrip(b"\n").split(b"\n")
        sample.write_bytes(gzip.compress(b"\n".join([header, *lines[:: len(lines) // _QUICK_ROWS], b""])))
    return sample


def documents(path: Path) -> tuple[list[str], list[str]]:
    """The texts and the labels of a TSV file, which may be gzipped."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="\n") as lines:
        rows = [str(line).rstrip("\n").split("\t", 1) for line in itertools.islice(lines, 1, None)]
    return [text for _, text in rows], [label for label, _ in rows]


def corpus(name: str) -> Split:
    """A public corpus, as lists of texts and of labels."""
    return Split(*documents(corpus_file(name, "train")), *documents(corpus_file(name, "test")))
