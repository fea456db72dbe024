"""Ways to read bytes or files, and see the result as plain lists."""

import io
import re
import shlex
from dataclasses import dataclass, field

import numpy as np
import pytest

from fastlearn import Monitor
from fastlearn._data import Texts
from fastlearn._read._reader import Reader
from fastlearn._reading import READING_OPTIONS, ReadOptions
from fastlearn.cli._commands import app


class Lines(Monitor, list):
    notify = warn = list.append


@dataclass
class Result:
    reader: Reader = None
    #: For each row its text, or a dict of column: value.
    inputs: list = field(default_factory=list)
    #: For each row, the list of its labels.
    labels: list = field(default_factory=list)
    weights: list = field(default_factory=list)
    notes: Lines = field(default_factory=Lines)

    @property
    def pairs(self):
        return [("+".join(labels), row) for labels, row in zip(self.labels, self.inputs, strict=True)]

    @property
    def said(self):
        return "\n".join(self.notes)

    def add(self, batch):
        """Unpack a batch, and check what every batch promises."""
        assert batch.n_rows > 0
        inputs, labels = batch.inputs, batch.labels
        if isinstance(inputs, Texts):
            self.inputs += [piece.tobytes().decode() for piece in np.split(inputs.data, inputs.offsets)[1:-1]]
        else:
            for i in range(batch.n_rows):
                row = inputs.slice(i, i + 1).trimmed()
                assert (np.diff(row.columns.astype(np.int64)) > 0).all() and (row.columns < row.width).all()
                assert row.values.dtype == np.float32 and row.values.all() and np.isfinite(row.values).all()
                self.inputs.append(dict(zip(row.columns.tolist(), row.values.tolist(), strict=True)))
        if labels is not None:
            assert labels.starts[0] == 0 and labels.starts.size == batch.n_rows + 1
            assert (labels.codes.dtype, labels.starts.dtype) == (np.int32, np.int64)
            assert len(set(labels.names)) == len(labels.names) == np.unique(labels.codes).size
            rows = [[labels.names[code] for code in row] for row in np.split(labels.codes, labels.starts[1:-1])]
            assert all(len(set(row)) == len(row) for row in rows)
            self.labels += rows
        self.weights += [1.0] * batch.n_rows if batch.weights is None else batch.weights.tolist()


@pytest.fixture(scope="session")
def read():
    """`read(data, **options)` reads a string or bytes as a file called `name`, or else any source."""

    def read(data, *, name="data", labelled=True, like=None, threads=1, **options):
        if isinstance(data, str | bytes):
            data = io.BytesIO(data.encode() if isinstance(data, str) else data)
            data.name = name
        result = Result()
        with result.notes:
            result.reader = Reader(data, ReadOptions(**options), labelled, like, threads)
        for batch in result.reader:
            result.add(batch)
        assert result.reader.rows == len(result.inputs)
        return result

    return read


@pytest.fixture(scope="session")
def advised():
    """The reading options that the last `pass --flag ...` of a message stands for, as the command parses them."""

    def advised(message):
        message = message if isinstance(message, str) else message.args[0]
        flags = re.findall(r"[Pp]ass (--.*?)\.(?: |$)", message.partition(" To leave such rows")[0], re.MULTILINE)
        given = app.commands["train"].make_context("train", ["data", "-o", "model", *shlex.split(flags[-1])]).params
        return {name: given[name] for name in READING_OPTIONS if given[name] is not None}

    return advised


@pytest.fixture(scope="session")
def rows():
    """Forty labelled documents, with what makes writers quote and encodings differ."""
    texts = ["a fine, moving film", '"Dull" is the word; avoid', "café crème at 10:30 a|b", "simply not worth it"]
    return [(("pos", "neg")[i % 3 == 1], f"{texts[i % 4]} {i}") for i in range(40)]


@pytest.fixture
def small_blocks(monkeypatch):
    for module in ("stream._blocks", "formats._folder", "formats._parquet"):
        monkeypatch.setattr(f"fastlearn._read.{module}.BLOCK_BYTES", 200)
    monkeypatch.setattr("fastlearn._read.stream._blocks._KERNEL_BYTES", 400)
    monkeypatch.setattr("fastlearn._read.stream._compression.CHUNK_BYTES", 100)
    monkeypatch.setattr("fastlearn._read.detect._format._HEAD_BYTES", 400)
