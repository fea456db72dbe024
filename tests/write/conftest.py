"""A small model, and files of every format for it."""

import bz2
import gzip
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlearn as fl

CODECS = {
    ".gz": (gzip.compress, gzip.decompress),
    ".bz2": (bz2.compress, bz2.decompress),
    ".xz": (lambda data: lzma.compress(data, preset=0), lzma.decompress),
    ".zst": (
        lambda data: pa.compress(data, "zstd", asbytes=True),
        lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(),
    ),
}


@pytest.fixture(scope="session")
def model(topics, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.fl"
    fl.Model("svm", char_ngrams=0, bits=18).fit(*topics(1000)).save(path)
    return fl.load(path)


@pytest.fixture(scope="session")
def unpacked():
    return lambda path: CODECS.get(path.suffix, (bytes, bytes))[1](path.read_bytes())


@pytest.fixture(scope="session")
def save():
    """`save(path, content)` writes bytes, or texts with ids in the format of the name, compressed as the name says."""

    def save(path, content):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, bytes):
            rows = [{"id": number, "text": text} for number, text in enumerate(content)]
            if path.suffix == ".parquet":
                pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=1000)
                return path
            lines = content
            if ".jsonl" in path.name:
                lines = map(json.dumps, rows)
            elif ".csv" in path.name:
                lines = ["id,text", *(f'{n},"' + text.replace('"', '""') + '"' for n, text in enumerate(content))]
            content = "".join(f"{line}\n" for line in lines).encode()
        path.write_bytes(CODECS.get(path.suffix, (bytes, bytes))[0](content))
        return path

    return save


@pytest.fixture(scope="session")
def contents():
    """Every file under a folder, hidden ones too, with its bytes."""
    return lambda folder: {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
