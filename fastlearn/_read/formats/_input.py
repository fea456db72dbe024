"""Opening a source, and the input that runs a parser on a text file."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

from fastlearn._data import ExtentIndex, Extents
from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read.detect import (
    SAMPLE_BYTES,
    detect_format,
    detect_table,
    layout_without_columns,
    read_windows,
    refuse_binary,
    take_head,
)
from fastlearn._read.formats._base import Input, Packaging, ParsedBatch
from fastlearn._read.formats._containers import JSON_ARRAY, OFFICE, ZIP, array_as_lines, seekable, unzip
from fastlearn._read.formats._extents import text_extents
from fastlearn._read.formats._folder import FolderInput
from fastlearn._read.formats._jsonl import detect_keys
from fastlearn._read.formats._parsers import parse_blocks
from fastlearn._read.formats._workbook import WorkbookInput
from fastlearn._read.stream import CHUNK_BYTES, ByteStream, Decoder, LineBlock, Source
from fastlearn._system import run_ahead
from fastlearn.errors import DataError

_ARRAY = "JSON array"


def open_input(source: Source, context: ReadContext, live: bool, stack: contextlib.ExitStack) -> Input:
    """Open a folder, a DataFrame, a Parquet file, a workbook or a text file. `stack` closes it."""
    if source.documents is not None:
        return FolderInput(source, context)
    if source.frame is not None:
        from fastlearn._read.formats._frame import FrameInput

        return FrameInput(source, context)
    format = source.layout.format if source.layout else context.options.format
    if format == "folder":
        raise DataError(f"{source.name}: this is a file, not a folder. Leave out --format folder.")
    file, limit = stack.enter_context(source.open()), None
    if source.span is not None and format != "parquet":
        file.seek(source.span.start)
        limit = len(source.span)
    stream = ByteStream(file, source.name, live=live, limit=limit)
    for _ in range(2):  # a workbook may be inside a zip archive
        if limit is None and stream.start.startswith((ZIP, OFFICE)):
            file = seekable(source, stream, stack)
            if not (member := stream.start.startswith(ZIP) and unzip(source.name, file, stream)):
                return WorkbookInput(source, file, context)
            context = replace(context, member=member)
    if format == "parquet" or (format is None and stream.start.startswith((b"PAR1\x15", b"PAR1\0"))):
        from fastlearn._read.formats._parquet import ParquetInput

        return ParquetInput(source, stream, context, stack)
    return TextInput(source, stream, context, live, stack)


class TextInput(Input):
    def __init__(
        self, source: Source, stream: ByteStream, context: ReadContext, live: bool, stack: contextlib.ExitStack
    ) -> None:
        self._source, self._stream, self._context, self._live, self._stack = source, stream, context, live, stack
        self._offset = source.span.start if source.span else 0
        self._decoder = Decoder(source.name, context.options.encoding, context.schema.encoding)
        if source.span is not None:
            self._decoder.continue_from(source.encoding)
        if not self._offset:
            refuse_binary(source.name, stream.start)
        self._blocks = self._decoder.blocks(b"" if self._offset else stream.start, stream.chunks)
        #: What follows the file's name in a message about one of its lines.
        self._place: Callable[[int], str] = ":{}".format
        self.layout = source.layout or self._detect_from_head()
        if source.layout and source.layout.container == _ARRAY:
            self._unpack_array()

    def _detect_from_head(self) -> Layout | None:
        while head := take_head(self._blocks, self._context, self._live):
            data = b"\n" * min(head[0].line - 1, 1 << 24) + b"".join(block.data for block in head)
            if (format := detect_format(self._context, data)) is None:
                continue  # these blocks are blank
            self._blocks = itertools.chain(iter(head), self._blocks)
            if format == "jsonl" and JSON_ARRAY.match(data):
                self._unpack_array()
                head = take_head(self._blocks, self._context, self._live)
                self._blocks = itertools.chain(iter(head), self._blocks)
                return replace(self._detect(b"".join(block.data for block in head), format), container=_ARRAY)
            return self._detect(data, format)
        return None

    def _unpack_array(self) -> None:
        self._blocks, self._place = array_as_lines(self._source.name, self._blocks), ", item {}".format

    def _detect(self, head: bytes, format: str) -> Layout:
        source, context = self._source, self._context
        if format not in ("csv", "tsv", "jsonl"):
            return layout_without_columns(context, head, format)
        is_first = not context.schema.kind and not JSON_ARRAY.match(self._stream.start)
        if is_first and self._is_raw and source.path and (size := source.size or 0) > SAMPLE_BYTES:
            with source.open() as file:
                context = replace(context, windows=tuple(read_windows(file, size, self.encoding or "utf-8")))
        return detect_keys(context, head) if format == "jsonl" else detect_table(context, head)

    @property
    def _is_raw(self) -> bool:
        """Whether the lines lie on disk as they are read."""
        return not (self._stream.compressions or self._decoder.transcoded or self._decoder.lone_returns)

    @property
    def consumed(self) -> int:  # type: ignore[override]
        return self._stream.consumed

    @property
    def encoding(self) -> str | None:  # type: ignore[override]
        return self._decoder.encoding

    @property
    def guessed_encoding(self) -> str | None:  # type: ignore[override]
        return self.encoding if self._decoder.guessed else None

    @property
    def storage(self) -> str:  # type: ignore[override]
        return ", ".join([self.encoding or "utf-8", *self._stream.compressions])

    @property
    def packaging(self) -> Packaging:  # type: ignore[override]
        return Packaging(self._stream.compressions, self._context.member or "", self._decoder.mark)

    def as_stored(self, lines: bytes) -> bytes:
        return self._decoder.encoded(lines)

    def blocks(self) -> Iterator[LineBlock]:
        """The blocks, without the title and the header."""
        first_line = self.layout.first_line if self.layout and not self._offset else 1
        for block in self._blocks:
            offset = 0
            for _ in range(first_line - block.line):
                offset = block.data.find(b"\n", offset) + 1 or len(block.data)
            self.heading += block.data[:offset]
            if offset < len(block.data):
                yield block.tail(offset) if offset else block

    def parse(self, threads: int) -> Iterator[ParsedBatch]:
        assert self.layout is not None
        blocks = self.blocks()
        if threads > 1 and self._source.size is not None:  # reading and decompressing get a thread of their own
            blocks = self._stack.enter_context(contextlib.closing(run_ahead(blocks)))
        # Working ahead would hold back the rows of a live pipe.
        return parse_blocks(blocks, self.layout, self._context.labelled, 1 if self._live else threads)

    def extents(self, parsed: ParsedBatch, index: ExtentIndex) -> Extents | None:
        assert self.layout is not None
        if self._source.path is None or self._source.span or self.layout.container:
            return None
        place = index.copy if self._stream.compressions else self._source.path
        return text_extents(place, parsed.layout or self.layout, parsed, index.extent_bytes)

    def cut(self, source: Source, target: int) -> list[Source]:
        layout = self.layout
        # In these, a line feed on disk may not end a row.
        if not self._is_raw or layout is None or layout.quotes or layout.quoting.escapes or layout.container:
            return [source]
        edges = itertools.pairwise(_line_starts(source, target))
        return [replace(source, span=range(a, b), size=b - a, encoding=self.encoding) for a, b in edges]

    def locate(self, parsed: ParsedBatch, row: int) -> str:
        assert parsed.block is not None
        return self._source.name + self._place(self._lines_before + parsed.block.line_at(int(parsed.locations[row])))

    @functools.cached_property
    def _lines_before(self) -> int:
        """The lines above a shard, which are counted only once a message needs them."""
        if not self._offset:
            return 0
        with self._source.open() as file:
            sizes = (min(CHUNK_BYTES, self._offset - at) for at in range(0, self._offset, CHUNK_BYTES))
            return sum(file.read(size).count(b"\n") for size in sizes)


def _line_starts(source: Source, target: int) -> Iterator[int]:
    """Offsets of lines that cut the file evenly, from 0 to its size. The header stays in the first part."""
    size = source.size or 0
    parts = -(-size // target)
    yield 0
    with open(source.path or "", "rb") as file:
        for _ in range(source.layout.first_line - 1 if source.layout else 0):
            file.readline()
        for part in range(1, parts):
            if file.tell() <= size * part // parts:
                file.seek(size * part // parts)
                file.readline()
                if file.tell() < size:
                    yield file.tell()
    yield size
