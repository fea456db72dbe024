"""Plain text, one document a line. It needs no kernel, which keeps `predict` quick to start."""

from collections.abc import Iterator

import numpy as np

from fastlearn._data import Batch, Texts
from fastlearn.read._layout import Layout
from fastlearn.read.formats._base import ParsedBatch
from fastlearn.read.stream import LineBlock


def parse_blocks(blocks: Iterator[LineBlock], layout: Layout, labelled: bool, threads: int) -> Iterator[ParsedBatch]:
    """Parsing is a mere copy, which threads would not speed up."""
    for block in blocks:
        data = block.array
        ends = np.flatnonzero(data == 10)
        locations = np.append(0, ends[:-1] + 1)
        returns = data[ends - 1] == 13
        lines = block.data.replace(b"\r\n", b"\n") if returns.any() else block.data
        offsets = np.append(0, np.cumsum(ends - locations - returns))
        yield ParsedBatch(Batch(Texts(np.frombuffer(lines.replace(b"\n", b""), np.uint8), offsets)), locations, block)
