"""Finding the extents of a text file, and reading some of them again."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from fastlearn._data import Batch, Extents, Ranges
from fastlearn._read._layout import Layout
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.formats._parsers import parse_blocks
from fastlearn._read.stream import LineBlock
from fastlearn._system import ScratchFile

_GAP = 1  # a line feed after each extent, which may end in the blanks before the next row. A blank line is no row


class _TextParser(NamedTuple):
    layout: Layout

    def read(self, ranges: Sequence[Ranges]) -> Batch | None:
        size = sum(sum(stops) - sum(starts) + _GAP * len(starts) for _, starts, stops in ranges)
        data, at = bytearray(size), 0
        room = memoryview(data)
        for place, starts, stops in ranges:
            with open(place, "rb", buffering=0) if isinstance(place, str) else contextlib.nullcontext(place) as file:
                for start, stop in zip(starts, stops, strict=True):
                    got, length = _read_into(file, room[at : at + stop - start], start), stop - start + _GAP
                    if got < stop - start - 1:  # only the line feed at a file's end may be missing
                        return None
                    room[at + got : at + length], at = b"\n" * (length - got), at + length
        parsed = next(parse_blocks(iter([LineBlock(cast(bytes, data), 1)]), self.layout, labelled=True, threads=1))
        return None if parsed.bad_rows else parsed.batch


def _read_into(file: Any, room: memoryview, position: int) -> int:
    if isinstance(file, ScratchFile):
        return file.read_into(room, position)
    file.seek(position)
    return int(file.readinto(room))


def text_extents(place: str | ScratchFile, layout: Layout, parsed: ParsedBatch, target: int) -> Extents | None:
    """Runs of good rows that end at multiples of `target` bytes, so a skipped row is never read again.

    The rows lie at a path, or are now copied to a scratch file.
    """
    if (block := parsed.block) is None or block.position is None:
        return None
    edges = np.append(parsed.locations, len(block.data) if parsed.end is None else parsed.end).astype(np.int64)
    good = np.ones(edges.size + 1, bool)  # with a place before the first row and one after the last
    good[0] = good[-1] = False
    for bad in parsed.bad_rows:
        good[bad.rows + 1] = False
        # A bad row is located at its fault.
        edges[bad.rows] = [block.data.rfind(b"\n", 0, at) + 1 for at in edges[bad.rows].tolist()]
    edges += block.position if isinstance(place, str) else place.append(memoryview(block.data)[: edges[-1]])
    is_cut = np.diff(edges // target, prepend=0) != 0
    firsts = np.flatnonzero(good[1:] & (is_cut | ~good[:-1]))
    stops = np.flatnonzero(good[:-1] & (is_cut | ~good[1:]))
    parser = _TextParser(replace(layout, warnings=()))
    return Extents(parser, place, edges[firsts], edges[stops], stops - firsts, edges[stops] - edges[firsts])
