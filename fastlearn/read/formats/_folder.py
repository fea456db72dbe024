"""A folder with one subfolder for each class and one file for each document."""

import os
from collections.abc import Iterator

import numpy as np

from fastlearn._data import Batch, Texts
from fastlearn._system import printable
from fastlearn.errors import DataError, ParameterError
from fastlearn.read._layout import Layout, Request
from fastlearn.read.formats._input import Input
from fastlearn.read.formats._parsed import Parsed, make_labels
from fastlearn.read.stream import _blocks
from fastlearn.read.stream._compression import ByteStream
from fastlearn.read.stream._sources import Source


class FolderInput(Input):
    layout: Layout

    def __init__(self, source: Source, request: Request) -> None:
        self._root, self._documents, self._request = source.path or "", source.documents or (), request
        self.layout = request.layout("folder")
        if request.labelled and (request.options.label is not None or request.options.text is not None):
            raise ParameterError(
                f"{source.name} is read as one subfolder for each class, which has no columns for --label or --text "
                "to name. Leave them out, or pass --format with the format of its files."
            )
        if request.labelled and os.sep not in self._documents[0]:
            raise DataError(f"{source.name}: there are no subfolders. Put each class's documents in one of its name.")

    def parse(self, threads: int) -> Iterator[Parsed]:
        held: list[tuple[str, bytes, str]] = []
        size = 0
        for name in self._documents:
            held.append((name, *self._read(name)))
            size += len(held[-1][1]) + 100
            if size >= _blocks.BLOCK_BYTES or name is self._documents[-1]:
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
                if len(data) > _blocks.MAX_ROW_BYTES:
                    return b"", f"this document is over {_blocks.MAX_ROW_BYTES >> 20} MB, which is the limit."
        self.consumed += stream.consumed
        decoder = _blocks.Decoder(source.name, self._request.options.encoding, self._request.like.encoding)
        try:
            block = decoder.document(bytes(data))
        except DataError:
            return b"", "this is neither UTF-8 nor Western European text. If it is text, pass --encoding."
        if block.damage or _blocks.looks_binary(block.data):
            return b"", f"this is not {decoder.encoding or 'utf-8'} text. If it has another encoding, pass --encoding."
        return block.data, ""

    def _parsed(self, names: tuple[str, ...], documents: tuple[bytes, ...], problems: tuple[str, ...]) -> Parsed:
        labels = None
        if self._request.labelled:
            separator = self.layout.label_separator if self.layout.multi_label else None
            labels = make_labels([name.partition(os.sep)[0] for name in names], np.arange(len(names)), None, separator)
        parsed = Parsed(Batch(Texts.from_bytes(documents), labels), names)
        parsed.flag(np.array(list(map(bool, problems))), "no readable text", problems.__getitem__)
        if labels is not None:
            parsed.flag(np.diff(labels.starts) == 0, "no label", "its folder's name is blank.")
        return parsed

    def place(self, parsed: Parsed, row: int) -> str:
        return printable(os.path.join(self._root, parsed.places[row]))
