"""Writing a file piece by piece, compressed or as Parquet. The same pieces always give the same bytes."""

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from fastlearn._read import Packaging
from fastlearn._system import FilePath, write_atomically

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".zstd": "zstd"}

#: Text, bytes, or for Parquet an Arrow table.
Piece = Any


def packaging_for(path: FilePath) -> tuple[str, Packaging]:
    """A name's extension under any for compression, and the packaging that they ask for."""
    stem, extension = os.path.splitext(os.fspath(path).lower())
    if compression := _COMPRESSIONS.get(extension):
        extension = os.path.splitext(stem)[1]
    codec = "zstd" if extension in (".parquet", ".pq") else None
    return extension, Packaging((compression,) if compression else (), parquet_codec=codec)


@contextlib.contextmanager
def writing(path: FilePath, packaging: Packaging) -> Iterator[Callable[[Piece], object]]:
    """A function that takes the pieces of a file, which appears only if the block ends well."""
    with contextlib.ExitStack() as stack:
        stream: Any = stack.enter_context(write_atomically(path))
        for kind in reversed(packaging.compressions):
            stream = stack.enter_context(_compressing(stream, kind, packaging.member))
        if packaging.parquet_codec:
            from fastlearn._write._parquet import writing_parquet

            yield stack.enter_context(writing_parquet(stream, os.fspath(path), packaging))
        else:
            yield lambda piece: stream.write(piece.encode(errors="backslashreplace") if type(piece) is str else piece)


@contextlib.contextmanager
def _compressing(stream: Any, kind: str, member: str) -> Iterator[Any]:
    """A stream into `stream`, which stays open. No time or file name is stored."""
    import bz2
    import lzma
    import zipfile

    from isal import igzip

    if kind == "zip":
        with (
            zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open(member, "w", force_zip64=True) as packed,
        ):
            yield packed
        return
    openers: dict[str, Callable[[], Any]] = {
        "gzip": lambda: igzip.IGzipFile("", "wb", fileobj=stream, mtime=0),
        "bz2": lambda: bz2.BZ2File(stream, "wb"),
        "xz": lambda: lzma.LZMAFile(stream, "wb", preset=1),  # noqa: SIM115 - the usual 6 takes far longer than scoring
        "zstd": lambda: _zstd(stream),
    }
    with openers[kind]() as packed:
        yield packed


class _LeftOpen:
    """Arrow closes the stream that it compresses into."""

    closed = False

    def __init__(self, stream: Any) -> None:
        self.write, self.flush, self.close = stream.write, stream.flush, stream.flush


def _zstd(stream: Any) -> Any:
    import pyarrow as pa

    return pa.CompressedOutputStream(pa.PythonFile(_LeftOpen(stream), "w"), "zstd")
