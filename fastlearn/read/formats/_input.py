"""One input, opened: its layout is detected, and its rows are parsed as they are asked for."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from importlib import import_module

import numpy as np

from fastlearn._system import map_ahead
from fastlearn.errors import DataError
from fastlearn.read._layout import Layout, Request
from fastlearn.read.detect._format import detect, refuse_binary, take_head
from fastlearn.read.formats._parsed import Parsed
from fastlearn.read.stream._blocks import Block, Decoder, from_line
from fastlearn.read.stream._compression import CHUNK_BYTES, ByteStream
from fastlearn.read.stream._sources import Source

# The module whose `parse` takes a block of each format that has one row a line. Each is imported only when needed.
_LINE_PARSERS = {"text": "_text", "fasttext": "_fasttext", "jsonl": "_jsonl", "svmlight": "_numeric", "vw": "_numeric"}


class Input:
    """What the reader needs of a text file, a Parquet file or a folder."""

    #: None if there are no rows.
    layout: Layout | None = None
    #: Bytes on disk that have been read.
    consumed = 0

    @property
    def encoding(self) -> str | None:
        """The text's encoding, once it is more than ASCII."""
        return None

    def describe(self) -> str:
        return self.layout.describe(None) if self.layout else "empty"

    def parse(self, threads: int) -> Iterator[Parsed]:
        raise NotImplementedError

    def place(self, parsed: Parsed, row: int) -> str:
        """Where a row is, as a message starts."""
        raise NotImplementedError


def open_file(source: Source, request: Request, live: bool, stack: contextlib.ExitStack) -> Input:
    """Open a text or Parquet file. `stack` closes it."""
    format = source.layout.format if source.layout else request.options.format
    if format == "folder":
        raise DataError(f"{source.name}: this is a file, not a folder. Leave out --format folder.")
    file, limit = stack.enter_context(source.open()), None
    if source.span is not None and format != "parquet":
        file.seek(source.span.start)
        limit = len(source.span)
    stream = ByteStream(file, source.name, live=live, limit=limit)
    if format == "parquet" or (format is None and stream.is_parquet):
        from fastlearn.read.formats._parquet import ParquetInput

        return ParquetInput(source, stream, request, stack)
    return TextInput(source, stream, request, live)


class TextInput(Input):
    def __init__(self, source: Source, stream: ByteStream, request: Request, live: bool) -> None:
        self._source, self._stream, self._request, self._live = source, stream, request, live
        self._offset = source.span.start if source.span else 0
        self.decoder = Decoder(source.name, request.options.encoding, request.like.encoding)
        if source.span is not None:
            self.decoder.continue_from(source.encoding)
        if not self._offset:
            refuse_binary(source.name, stream.start)
        self._blocks = self.decoder.blocks(b"" if self._offset else stream.start, stream.chunks)
        self.layout = source.layout
        if self.layout is None:
            head: list[Block] = []
            while self.layout is None and (more := take_head(self._blocks, request, live)):
                head = more  # any blocks before these are blank
                padding = b"\n" * min(head[0].line - 1, 1 << 24)
                self.layout = detect(request, padding + b"".join(block.data for block in head))
            self._blocks = itertools.chain(iter(head), self._blocks)

    @property
    def consumed(self) -> int:  # type: ignore[override]
        return self._stream.consumed

    @property
    def encoding(self) -> str | None:
        return self.decoder.encoding

    @property
    def can_be_cut(self) -> bool:
        """Whether each line feed on disk ends a row."""
        plain = not (self._stream.compression or self.decoder.transcoded or self.decoder.lone_returns)
        return plain and self.layout is not None and not self.layout.quotes

    def describe(self) -> str:
        storage = ", ".join(filter(None, [self.encoding or "utf-8", self._stream.compression]))
        return self.layout.describe(storage) if self.layout else "empty"

    def blocks(self) -> Iterator[Block]:
        """The blocks that hold rows."""
        return from_line(self._blocks, self.layout.first_line if self.layout and not self._offset else 1)

    def parse(self, threads: int) -> Iterator[Parsed]:
        if self.layout is None:
            return iter(())
        if self.layout.format in ("csv", "tsv"):
            from fastlearn.read.formats._csv import parse_blocks

            return parse_blocks(self.blocks(), self.layout, self._request.labelled)
        module = import_module(f"fastlearn.read.formats.{_LINE_PARSERS[self.layout.format]}")
        parse = functools.partial(module.parse, layout=self.layout, labelled=self._request.labelled)
        # Working ahead would hold back the rows of a live pipe, and gains nothing where parsing is a mere copy.
        return map_ahead(parse, self.blocks(), 1 if self._live or self.layout.format == "text" else threads)

    def place(self, parsed: Parsed, row: int) -> str:
        assert parsed.block is not None
        return f"{self._source.name}:{self._lines_before + parsed.block.line_at(int(parsed.places[row]))}"

    @functools.cached_property
    def _lines_before(self) -> int:
        """The lines above a shard, which are counted only once a message needs them."""
        if not self._offset:
            return 0
        with self._source.open() as file:
            sizes = np.diff([*range(0, self._offset, CHUNK_BYTES), self._offset])
            return sum(file.read(size).count(b"\n") for size in sizes)
