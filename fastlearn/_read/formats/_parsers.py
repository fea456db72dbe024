"""The parser of each text format. That of plain text needs no kernel, which keeps `predict` quick to start."""

from collections.abc import Iterator

import numpy as np

from fastlearn._data import Batch, Texts
from fastlearn._read._layout import Layout
from fastlearn._read.formats import _csv, _fasttext, _jsonl, _svmlight, _vw
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.stream import LineBlock
from fastlearn._system import map_ahead

#: Each `parse(block, layout, labelled)` returns a block's rows, and may run on several threads.
_PARSERS = {"jsonl": _jsonl.parse, "svmlight": _svmlight.parse, "fasttext": _fasttext.parse, "vw": _vw.parse}


def parse_blocks(blocks: Iterator[LineBlock], layout: Layout, labelled: bool, threads: int) -> Iterator[ParsedBatch]:
    if layout.format in ("csv", "tsv"):
        return _csv.parse_blocks(blocks, layout, labelled, threads)
    if layout.format == "text":  # a mere copy, which threads would not speed up
        return map(_documents, blocks)
    return map_ahead(lambda block: _PARSERS[layout.format](block, layout, labelled), blocks, threads)


def _documents(block: LineBlock) -> ParsedBatch:
    ends = np.flatnonzero(block.array == 10)
    locations, returns = np.append(0, ends[:-1] + 1), block.array[ends - 1] == 13
    lines = block.data.replace(b"\r\n", b"\n") if returns.any() else block.data
    offsets = np.append(0, np.cumsum(ends - locations - returns))
    return ParsedBatch(Batch(Texts(np.frombuffer(lines.replace(b"\n", b""), np.uint8), offsets)), locations, block)
