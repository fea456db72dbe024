"""The parser of each text format. That of plain text needs no kernel, which keeps `predict` quick to start."""

from collections.abc import Iterator

import numpy as np

from fastlearn._data import Batch, Texts
from fastlearn._read._layout import Layout
from fastlearn._read.formats import _csv, _fasttext, _jsonl, _svmlight, _vw
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.formats._labels import add_labels
from fastlearn._read.stream import LineBlock
from fastlearn._system import map_ahead

#: Each `parse(block, layout, labelled)` returns a block's rows, and may run on several threads.
_PARSERS = {"jsonl": _jsonl.parse, "svmlight": _svmlight.parse, "fasttext": _fasttext.parse, "vw": _vw.parse}


def parse_blocks(blocks: Iterator[LineBlock], layout: Layout, labelled: bool, threads: int) -> Iterator[ParsedBatch]:
    if layout.format in ("csv", "tsv"):
        return _csv.parse_blocks(blocks, layout, labelled, threads)
    parse = _PARSERS.get(layout.format, _documents)

    def parse_block(block: LineBlock) -> ParsedBatch:
        if not (labelled and layout.label_by) or layout.format == "jsonl":
            return parse(block, layout, labelled)
        parsed = parse(block, layout, False)
        add_labels(parsed, layout, [])
        return parsed

    # Plain text is a mere copy, which threads would not speed up.
    return map_ahead(parse_block, blocks, 1 if layout.format == "text" else threads)


def _documents(block: LineBlock, layout: Layout, labelled: bool) -> ParsedBatch:
    """Each line. A blank one gets a prediction, but is nothing to learn from."""
    ends = np.flatnonzero(block.array == 10)
    locations, returns = np.append(0, ends[:-1] + 1), block.array[ends - 1] == 13
    lines = block.data.replace(b"\r\n", b"\n") if returns.any() else block.data
    offsets = np.append(0, np.cumsum(ends - locations - returns))
    texts = Texts(np.frombuffer(lines.replace(b"\n", b""), np.uint8), offsets)
    if layout.label_by:
        filled = block.array[locations] > 32
        for row in np.flatnonzero(~filled & (np.diff(offsets) > 0)).tolist():
            filled[row] = bool(texts[row].strip())
        texts, locations = texts if filled.all() else texts.take(np.flatnonzero(filled)), locations[filled]
    return ParsedBatch(Batch(texts), locations, block, line_ends=ends)
