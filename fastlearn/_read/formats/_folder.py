"""A folder with one subfolder for each class and one file for each document."""

import os
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fastlearn._data import Batch, Texts, starts_of
from fastlearn._read._layout import Layout, ReadContext
from fastlearn._read._path_labels import path_label
from fastlearn._read.formats._base import Input, ParsedBatch, make_labels
from fastlearn._read.stream import BLOCK_BYTES, MAX_ROW_BYTES, ByteStream, Decoder, Source, looks_binary
from fastlearn._system import printable
from fastlearn.errors import DataError, ParameterError

_FEW_FILES, _MANY_LINES = 5, 50  # in a class, and in a file


class FolderInput(Input):
    layout: Layout

    def __init__(self, source: Source, context: ReadContext) -> None:
        self._root, self._documents, self._context = source.path or "", source.documents or (), context
        self.layout = context.layout("folder")
        self._guesses: set[str] = set()
        if context.labelled and (context.options.label is not None or context.options.text is not None):
            raise ParameterError(
                f"{source.name} is read as one subfolder for each class, which has no columns for --label or --text "
                "to name. Leave them out, or pass --format with the format of its files."
            )
        if context.holds_labels and os.sep not in self._documents[0]:
            raise DataError(f"{source.name}: there are no subfolders. Put each class's documents in one of its name.")
        if context.labelled and not (context.options.format or context.schema.kind):
            self._refuse_long_files(source.name)

    def _refuse_long_files(self, name: str) -> None:
        """A class of a few long files has a document on each line, more likely than in each file."""
        if len(self._documents) >= _FEW_FILES * len({path.partition(os.sep)[0] for path in self._documents}):
            return
        lines = sorted(self._read(path)[0].count(b"\n") for path in self._documents[:: len(self._documents) // 5 + 1])
        self.consumed = 0
        if (usual := lines[len(lines) // 2]) >= _MANY_LINES:
            raise DataError(
                f"{name}: each file in a class's folder is one document, and there are only {len(self._documents):,}, "
                f"of about {usual:,} lines. If each line is a document, pass --label-by folder. If each file is one, "
                "pass --format folder."
            )

    def parse(self, threads: int) -> Iterator[ParsedBatch]:
        held: list[tuple[str, bytes, str]] = []
        size = 0
        for name in self._documents:
            held.append((name, *self._read(name)))
            size += len(held[-1][1]) + 100
            if size >= BLOCK_BYTES or name is self._documents[-1]:
                yield self._parsed(*zip(*held, strict=True))
                held, size = [], 0

    def _read(self, name: str) -> tuple[bytes, str]:
        """A document in UTF-8, and what is wrong with it, if anything."""
        path = os.path.join(self._root, name)
        source, data = Source(printable(path), path), bytearray()
        if not os.path.isfile(path):
            return b"", "this is not an ordinary file."
        with source.open() as file:
            stream = ByteStream(file, source.name)
            for chunk in stream.chunks:
                data += chunk
                if len(data) > MAX_ROW_BYTES:
                    return b"", f"this document is over {MAX_ROW_BYTES >> 20} MB, which is the limit."
        self.consumed += stream.consumed
        decoder = Decoder(source.name, self._context.options.encoding, self._context.schema.encoding)
        block = decoder.document(bytes(data))
        if block.invalid_at or looks_binary(block.data):
            return b"", f"this is not {decoder.encoding or 'utf-8'} text. If it has another encoding, pass --encoding."
        if decoder.guessed:
            self._guesses.add(str(decoder.encoding))
            self.guessed_encoding = " or ".join(sorted(self._guesses))
        return block.data, ""

    def _parsed(self, names: tuple[str, ...], documents: tuple[bytes, ...], problems: tuple[str, ...]) -> ParsedBatch:
        labels = None
        if self._context.labelled:
            by, root = self._context.label_by, self._root
            folders = [path_label(os.path.join(root, name), by) if by else name.partition(os.sep)[0] for name in names]
            lists = [name.split(self.layout.label_separator) if self.layout.multi_label else [name] for name in folders]
            classes = [name for own in lists for name in own]
            labels = make_labels(classes, np.arange(len(classes)), starts_of(np.array(list(map(len, lists)))))
        parsed = ParsedBatch(Batch(Texts.from_bytes(documents), labels), names)
        parsed.flag(np.array(list(map(bool, problems))), "no readable text", problems.__getitem__)
        if labels is not None:
            parsed.flag(np.diff(labels.starts) == 0, "no label", "its folder's name is blank.")
        return parsed

    def locate(self, parsed: ParsedBatch, row: int) -> str:
        return printable(os.path.join(self._root, parsed.locations[row]))

    def cut(self, source: Source, target: int) -> list[Source]:
        size, count = source.size or 0, len(self._documents)
        step = max(1, count * target // max(size, 1))
        groups = [self._documents[start : start + step] for start in range(0, count, step)]
        return [replace(source, documents=group, size=size * len(group) // count) for group in groups]
