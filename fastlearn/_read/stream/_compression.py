"""A file's bytes, as a stream of chunks, decompressed. An empty chunk says that a live pipe has paused."""

import contextlib
import io
import itertools
import re
import select
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from fastlearn._system import block_size
from fastlearn.errors import DataError

CHUNK_BYTES = 1 << 22
_USUAL_LINE = 1 << 14  # bytes, at most
PAUSE = b""
_QUIET_SECONDS = 0.001  # a writer that is silent for this long has paused
_PATIENCE_SECONDS = 0.2  # one that trickles on is treated as pausing this often

_COMPRESSIONS = {
    "gzip": rb"\x1f\x8b\x08",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}


class ByteStream:
    """The chunks of an open binary file, up to `limit` bytes of it. With `live`, they include `PAUSE`."""

    def __init__(self, file: Any, name: str, *, live: bool = False, limit: int | None = None) -> None:
        self._name, self._size = name, block_size(CHUNK_BYTES)
        #: Bytes taken from the file so far.
        self.consumed = 0
        #: What the bytes were packed in, the innermost first.
        self.compressions: tuple[str, ...] = ()
        #: The first bytes, after decompression.
        self.start, self.chunks = _peek(self._read(file, live, limit))
        self._unpack_compressed()

    def unpack(self, kind: str, chunks: Iterator[bytes]) -> None:
        """Go on with the `chunks` that the bytes so far hold as a container of this `kind`."""
        self.compressions = kind, *self.compressions
        self.start, self.chunks = _peek(chunks)
        if kind not in _COMPRESSIONS:
            self._unpack_compressed()

    def _unpack_compressed(self) -> None:
        if kind := next((kind for kind, magic in _COMPRESSIONS.items() if re.match(magic, self.start)), None):
            self.unpack(kind, self._decompress(kind, self.chunks))

    def _read(self, file: Any, live: bool, limit: int | None) -> Iterator[bytes]:
        # `read1` returns what a pipe holds and leaves Python's buffer empty, so that `select` tells the truth.
        read = getattr(file, "read1", file.read)
        last_pause = time.monotonic()
        while limit is None or self.consumed < limit:
            # Small chunks of an archive keep the progress smooth, and the decompressor's leftovers cheap to copy.
            size = self._size if self.consumed and not self.compressions else min(self._size, 1 << 18)
            try:
                size = _to_line_end(file, size) if size == self._size and isinstance(file, io.FileIO) else size
                chunk = read(size if limit is None else min(size, limit - self.consumed))
            except (OSError, EOFError, zlib.error) as error:
                raise DataError(f"{self._name}: cannot be read to its end: {error}.") from None
            if not chunk:
                return
            self.consumed += len(chunk)
            yield chunk
            if live and (time.monotonic() - last_pause > _PATIENCE_SECONDS or not _has_more(file)):
                yield PAUSE
                last_pause = time.monotonic()

    def _decompress(self, kind: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
        import bz2
        import lzma

        from isal import isal_zlib  # it inflates three times as fast as zlib

        makers: dict[str, Callable[[], Any]] = {
            "gzip": lambda: isal_zlib.decompressobj(zlib.MAX_WBITS | 16),
            "bz2": bz2.BZ2Decompressor,
            "xz": lzma.LZMADecompressor,
        }
        damaged: tuple[Any, ...] = OSError, EOFError, isal_zlib.error, lzma.LZMAError
        try:
            yield from _unzstd(chunks, self._size) if kind == "zstd" else _inflate(chunks, makers[kind], self._size)
        except damaged as error:
            if kind == "zstd" and "too much memory" in str(error):
                raise DataError(
                    f"{self._name}: this was compressed with `zstd --long`, which is not read directly. Unpack it "
                    "with `zstd -dc --long=31 FILE`, into a file or a pipe."
                ) from None
            raise DataError(
                f"{self._name}: this {kind} file is truncated or damaged ({error}). Copy or make it again."
            ) from None


def _to_line_end(file: io.FileIO, size: int) -> int:
    """A little more than `size`, if a line ends there. A chunk of whole lines need not be copied to make a block."""
    if not file.seekable():
        return size
    here = file.tell()
    file.seek(here + size)
    rest = file.read(_USUAL_LINE).find(b"\n") + 1
    file.seek(here)
    return size + rest


def _has_more(file: Any) -> bool:
    with contextlib.suppress(OSError, ValueError, TypeError):  # not every file, on every system, can be asked
        return bool(select.select([file], [], [], _QUIET_SECONDS)[0])
    return False


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first bytes, for recognising the file, and all the chunks. It waits for no more than one line."""
    start = b""
    for chunk in chunks:
        start += chunk
        if len(start) >= 10 or b"\n" in start or b"\r" in start:
            break
    return start[:1024], itertools.chain(iter([start] if start else []), chunks)


def _inflate(chunks: Iterator[bytes], make: Callable[[], Any], size: int) -> Iterator[bytes]:
    """Decompress streams that follow one another, a bounded piece at a time.

    `gzip.open` and the like would block on a live pipe, and `bz2` and `lzma` silently drop a damaged later stream.
    """
    engine = None
    for data in chunks:
        if data == PAUSE:
            yield PAUSE
        full = False
        while data or full:
            if engine is None:
                if not (data := data.lstrip(b"\0")):  # padding between streams
                    break
                engine = make()
            if piece := engine.decompress(data, size):
                yield piece
            if engine.eof:
                data, full, engine = engine.unused_data, False, None
            else:
                data, full = getattr(engine, "unconsumed_tail", b""), len(piece) == size
    if engine is not None:
        raise EOFError("it ends too early")


class _ChunkFile(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._held = filter(None, chunks), io.BytesIO()

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        if data := self._held.read(size):
            return data
        self._held = io.BytesIO(next(self._chunks, b""))
        return self._held.read(size)


def _unzstd(chunks: Iterator[bytes], size: int) -> Iterator[bytes]:
    import pyarrow as pa

    with pa.CompressedInputStream(pa.PythonFile(_ChunkFile(chunks), "r"), "zstd") as stream:
        yield from iter(lambda: stream.read(size), b"")
