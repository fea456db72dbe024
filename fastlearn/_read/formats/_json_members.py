"""The members of JSON objects, as they are written. A parser would turn `1.10` into 1.1, and round a long id."""

import json

import numpy as np

from fastlearn._compile import I32, I64In, U8In, kernel
from fastlearn._data import Texts
from fastlearn._read.stream import QUOTE, byte_at, is_blank, scan

_BACKSLASH, _COLON, _COMMA, _OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b"\\:,{}[]"


class Members:
    """The members of valid JSON values. A value that is no object has none."""

    def __init__(self, objects: Texts) -> None:
        self._data, self._count = objects.data, len(objects)
        spans = np.empty((5, np.count_nonzero(objects.data == _COLON)), np.int32)
        found = _find_members(objects.data, objects.offsets, *spans)
        self._rows, key_starts, key_stops, self._starts, self._stops = spans[:, :found]
        spellings, codes = scan.distinct_spans(objects.data.tobytes(), key_starts, key_stops)
        #: The number of each key, in the order in which they first come.
        self.keys: dict[str, int] = {}
        numbers = [self.keys.setdefault(json.loads(key, strict=False), len(self.keys)) for key in spellings]
        self._codes = np.array(numbers, np.int32)[codes]

    def values(self, key: str) -> Texts:
        """Each object's value for the key, or nothing where it has none."""
        own, edges = np.flatnonzero(self._codes == self.keys.get(key, -1)), np.zeros((2, self._count), np.int64)
        edges[:, self._rows[own]] = self._starts[own], self._stops[own]
        return Texts.from_spans(self._data, *edges)


@kernel
def _find_members(
    data: U8In, offsets: I64In, rows: I32, key_starts: I32, key_stops: I32, starts: I32, stops: I32
) -> int:
    """Fill the arrays with each member's object, key and value, and return how many there are: one a colon at most."""
    count = 0
    for row in range(offsets.size - 1):
        at, end, depth, key, colon = offsets[row], offsets[row + 1], 0, 0, -1
        while at < end:
            byte = byte_at(data, at)
            if byte == QUOTE:
                at = scan.find(data, at + 1, end, QUOTE, _BACKSLASH)
                while at < end and byte_at(data, at) == _BACKSLASH:
                    at = scan.find(data, at + 2, end, QUOTE, _BACKSLASH)
            elif (byte == _OPEN) | (byte == _OPEN_LIST):
                depth += 1
                key = at + 1 if depth == 1 else key
            elif depth == 1 and byte == _COLON:
                colon = at
            elif depth == 1 and colon >= 0 and (byte == _COMMA) | (byte == _CLOSE):
                start, stop = colon + 1, at
                while start < stop and is_blank(byte_at(data, start)):
                    start += 1
                while start < stop and is_blank(byte_at(data, stop - 1)):
                    stop -= 1
                rows[count], key_starts[count], key_stops[count] = row, key, colon
                starts[count], stops[count] = start, stop
                count, key, colon = count + 1, at + 1, -1
            depth -= (byte == _CLOSE) | (byte == _CLOSE_LIST)
            at += 1
    return count
