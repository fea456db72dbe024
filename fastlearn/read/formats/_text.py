"""Plain text, one document a line. It needs no kernel, which keeps `predict` quick to start."""

import numpy as np

from fastlearn._data import Batch, Texts
from fastlearn.read._layout import Layout
from fastlearn.read.formats._parsed import Parsed
from fastlearn.read.stream._blocks import Block


def parse(block: Block, layout: Layout, labelled: bool) -> Parsed:
    data = block.array
    ends = np.flatnonzero(data == 10)
    places = np.append(0, ends[:-1] + 1)
    returns = data[ends - 1] == 13
    lines = block.data.replace(b"\r\n", b"\n") if returns.any() else block.data
    offsets = np.append(0, np.cumsum(ends - places - returns))
    return Parsed(Batch(Texts(np.frombuffer(lines.replace(b"\n", b""), np.uint8), offsets)), places, block)
