"""Inputs cut into parts that separate processes can read."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from fastlearn.errors import DataError, ParameterError
from fastlearn.read._options import ReadOptions
from fastlearn.read._reader import Reader
from fastlearn.read.formats._input import Input, TextInput
from fastlearn.read.stream._sources import Source


def shards(
    sources: Any,
    options: ReadOptions,
    target_bytes: int,
    *,
    labelled: bool = True,
    like: object = None,
    notify: Callable[[str], None] | None = None,
) -> list[Source]:
    """Picklable parts of about `target_bytes`, in order, which a `Reader` with the same settings takes as sources.

    Text files are cut at line ends, Parquet at row groups and folders between documents. A file that is compressed,
    transcoded or has quoted cells stays whole. Only each file's head is read here. Every part has its `size`, and in
    `saved_layout` what the `layout` of one reader over all the sources would be.
    """
    reader = Reader(sources, options, labelled=labelled, like=like, notify=notify)
    for source in reader.sources:
        if source.path is None or source.size is None:
            raise ParameterError(f"{source.name}: workers cannot share a pipe or an open file. Give them a path.")
    parts: list[Source] = []
    for source in reader.sources:
        with reader.open(source) as opened:
            if next(reader.read(source, opened), None) is not None:
                whole = replace(source, path=os.path.abspath(source.path or ""), layout=opened.layout, strays=0)
                parts += _cut(whole, opened, max(1, target_bytes))
    if labelled and not parts:
        raise DataError(f"{reader.sources[0].name}: there are no rows to read.")
    return [replace(part, saved_layout=reader.layout) for part in parts]


def _cut(source: Source, opened: Input, target: int) -> list[Source]:
    size = source.size or 0
    if source.documents is not None:
        count = len(source.documents)
        step = max(1, count * target // max(size, 1))
        groups = [source.documents[start : start + step] for start in range(0, count, step)]
        return [replace(source, documents=group, size=size * len(group) // count) for group in groups]
    if isinstance(opened, TextInput):
        if not opened.can_be_cut:
            return [source]
        edges = pairwise(_line_starts(source, target))
        return [replace(source, span=range(a, b), size=b - a, encoding=opened.encoding) for a, b in edges]
    sizes = [stored for _, stored in opened.groups]  # type: ignore[attr-defined]
    edges = pairwise(_group_starts(sizes, target))
    return [replace(source, span=range(a, b), size=size * sum(sizes[a:b]) // max(sum(sizes), 1)) for a, b in edges]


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


def _group_starts(sizes: list[int], target: int) -> Iterator[int]:
    held = target
    for group, size in enumerate(sizes):
        if held >= target:
            held = 0
            yield group
        held += size
    yield len(sizes)
