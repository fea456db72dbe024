"""Real data for the tests: read in place, from the folder that FASTLEARN_DATA names or from `../shared`."""

import functools
import gzip
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from fastlearn._compile import Kernel

Kernel.may_trust = False

DATA = Path(os.environ.get("FASTLEARN_DATA") or Path(__file__).parents[2] / "shared")

# A job that a script starts in the background ignores SIGINT, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_file():
    """`data_file("corpora/imdb.train.tsv.gz")` is that file's path. Without it a test is skipped, or fails in CI."""

    def find(name):
        if not (DATA / name).exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{DATA / name} is absent; set FASTLEARN_DATA")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def corpus(data_file):
    """`corpus("imdb", "train")` is that corpus's texts and labels, as two lists."""

    @functools.cache
    def read(name, part):
        with gzip.open(data_file(f"corpora/{name}.{part}.tsv.gz"), "rt", encoding="utf-8", newline="\n") as lines:
            rows = [line.rstrip("\n").split("\t", 1) for line in lines][1:]
        return [text for _, text in rows], [label for label, _ in rows]

    return read


@pytest.fixture(scope="session")
def command():
    """`command("info", "m.fl")` runs the command, and checks its exit `status` and that it printed no traceback."""

    def run(*arguments, stdin="", status=0, **options):
        line = [sys.executable, "-m", "fastlearn", *map(str, arguments)]
        done = subprocess.run(line, input=stdin, capture_output=True, encoding="utf-8", **options)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def topics():
    """`topics(rows, labels)` is texts of common words with a few of each label's own, and their labels."""

    def make(rows, labels=("ham", "spam"), seed=0, shares=None):
        random = np.random.default_rng(seed)
        chosen = [labels[k] for k in random.choice(len(labels), rows, p=shares)]
        words = [[f"w{n}" for n in random.zipf(1.5, 12) % 500] for _ in chosen]
        for row, label in zip(words, chosen, strict=True):
            row[:3] = (f"{label}{n}" if random.random() < 0.6 else "filler" for n in random.integers(0, 20, 3))
        return [" ".join(random.permutation(row)) for row in words], chosen

    return make


@pytest.fixture
def tsv(tmp_path):
    def write(texts, labels, name="data.tsv"):
        lines = (f"{label}\t{text}\n" for label, text in zip(labels, texts, strict=True))
        (tmp_path / name).write_text("label\ttext\n" + "".join(lines), encoding="utf-8")
        return tmp_path / name

    return write
