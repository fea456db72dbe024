"""The parser of each text format."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from fastlearn._system import map_ahead
from fastlearn.read._layout import Layout, ReadContext
from fastlearn.read.detect import detect_table
from fastlearn.read.formats import _csv, _fasttext, _jsonl, _svmlight, _text, _vw
from fastlearn.read.formats._base import ParsedBatch
from fastlearn.read.stream import LineBlock


class Parser(NamedTuple):
    """How a text format is read."""

    #: `parse(block, layout, labelled)` returns a block's rows, and may run on several threads.
    parse: Callable[..., Any]
    #: Finds the layout from the file's first lines. A format with no columns needs none.
    detect: Callable[[ReadContext, bytes], Layout] | None = None
    #: Whether `parse` takes an iterator of all the blocks instead, and `threads`, and yields the rows of each.
    sequential: bool = False


PARSERS = {
    "csv": Parser(_csv.parse_blocks, detect_table, sequential=True),
    "tsv": Parser(_csv.parse_blocks, detect_table, sequential=True),
    "jsonl": Parser(_jsonl.parse, _jsonl.detect_keys),
    "svmlight": Parser(_svmlight.parse),
    "fasttext": Parser(_fasttext.parse),
    "vw": Parser(_vw.parse),
    "text": Parser(_text.parse_blocks, sequential=True),
}


def parse_blocks(blocks: Iterator[LineBlock], layout: Layout, labelled: bool, threads: int) -> Iterator[ParsedBatch]:
    parser = PARSERS[layout.format]
    parse = functools.partial(parser.parse, layout=layout, labelled=labelled)
    return parse(blocks, threads=threads) if parser.sequential else map_ahead(parse, blocks, threads)
