"""Click logs: a table of counts and hashed ids, in the shape of Criteo's."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastlearn._data import Texts
from fastlearn._system import FilePath, write_atomically
from fastlearn.errors import ParameterError

NUMBERS, CATEGORIES = 13, 26
NAMES = ("click", *(f"I{k + 1}" for k in range(NUMBERS)), *(f"C{k + 1}" for k in range(CATEGORIES)))
#: The pairs of categories, counted from 0, whose combination has an effect that neither has alone.
INTERACTIONS = ((0, 3), (1, 6), (2, 4), (3, 9), (5, 7), (2, 12))

_BLOCK_ROWS = 1 << 15
_SIZES = np.geomspace(4, 4e6, CATEGORIES).round()  # how many values each category has
_EXPONENT = 1.2
_NUMBER_EFFECT, _CATEGORY_EFFECT, _PAIR_EFFECT, _BIAS = 0.2, 0.2, 0.35, -1.4  # in log-odds
_HEX = np.frombuffer(bytes(range(256)).hex().encode(), np.uint16)


class Clicks(NamedTuple):
    """Some rows. A missing count is -1, and a missing id is 0."""

    clicked: NDArray[np.bool_]
    counts: NDArray[np.int64]
    ids: NDArray[np.uint32]


def click_blocks(seed: int = 0, test: bool = False) -> Iterator[Clicks]:
    """Rows without end. The `seed` fixes the effects, and `test` draws other rows with the same ones.

    Counts are log-normal, and ids follow a power law. Every third column is sometimes missing. The log-odds of a click
    add up a curve of each log count, an effect for each id, and one for each pair of ids in `INTERACTIONS`.
    """
    world = np.random.default_rng([seed, 0])
    centres, slopes, phases = world.uniform(0, 5, NUMBERS), world.normal(size=NUMBERS), world.uniform(0, 6, NUMBERS)
    salts = world.integers(1 << 63, size=CATEGORIES).astype(np.uint64)
    for block in itertools.count():
        random = np.random.default_rng([seed, 1 + test, block])
        counts = np.exp(centres + 1.5 * random.standard_normal((_BLOCK_ROWS, NUMBERS))).astype(np.int64)
        logs = (np.log1p(counts) - centres) / 1.5
        shares = random.random((_BLOCK_ROWS, CATEGORIES)) * ((_SIZES + 1) ** (1 - _EXPONENT) - 1) + 1
        ids = (_mixed((shares ** (1 / (1 - _EXPONENT))).astype(np.uint64) + salts) >> np.uint64(32)).astype(np.uint32)
        for table, missing in ((counts, -1), (ids, 0)):
            table[:, 2::3][random.random(table[:, 2::3].shape) < 0.2] = missing
        wide = ids.astype(np.uint64)
        pairs = np.stack([(wide[:, a] + salts[a]) << np.uint64(32) | wide[:, b] for a, b in INTERACTIONS], axis=1)
        odds = _BIAS + _NUMBER_EFFECT * ((slopes * logs + np.sin(2 * logs + phases)) * (counts >= 0)).sum(axis=1)
        odds += _CATEGORY_EFFECT * _effects(wide + salts) + _PAIR_EFFECT * _effects(pairs)
        yield Clicks(random.logistic(size=_BLOCK_ROWS) < odds, counts, ids)


def _mixed(keys: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ keys >> np.uint64(shift)) * np.uint64(factor)
    return keys


def _effects(keys: NDArray[np.uint64]) -> NDArray[np.float64]:
    """Each row's sum of the random effects, of variance 1, that its keys have."""
    return ((_mixed(keys) >> np.uint64(40)).astype(np.int32) / (1 << 24) - 0.5).sum(axis=1) * 12**0.5


def write_clicks(
    paths: Sequence[FilePath], *, rows: int | None = None, size: int | None = None, seed: int = 0, test: bool = False
) -> int:
    """Write the same rows to each .csv, .tsv or .vw path, and return how many they are.

    Give either `rows` or `size`: the bytes that the rows fill as CSV. Vowpal Wabbit gets each count as log(2 + count)
    in the namespace `i`, since it has no bins, and the ids in the namespace `c`.
    """
    if (rows is None) == (size is None) or (rows or size or 0) < 1:
        raise ParameterError("Give either a number of rows or a size in bytes, above 0.")
    delimiters = [{".csv": ",", ".tsv": "\t", ".vw": ""}.get(Path(path).suffix) for path in paths]
    if None in delimiters:
        raise ParameterError(f"{paths[delimiters.index(None)]}: the name must end in one of .csv, .tsv, .vw.")
    written = filled = 0
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(write_atomically(path)) for path in paths]
        for file, delimiter in zip(files, delimiters, strict=True):
            file.write(f"{delimiter.join(NAMES)}\n".encode() if delimiter else b"")
        for block in click_blocks(seed, test):
            csv = _lines(block, ",")
            count = min(rows - written if rows else int(np.searchsorted(csv.offsets, (size or 0) - filled)), len(csv))
            for file, delimiter in zip(files, delimiters, strict=True):
                lines = csv if delimiter == "," else _lines(block, delimiter or "")
                file.write(lines.data[: lines.offsets[count]].data)
            written, filled = written + count, filled + int(csv.offsets[count])
            if written == rows or (size and filled >= size):
                break
    return written


def _lines(block: Clicks, delimiter: str) -> Texts:
    """With no delimiter, in Vowpal Wabbit's format."""
    ids = [_strings(_HEX[column.copy().view(np.uint8)].view("S8"), column == 0) for column in block.ids.T]
    if delimiter:
        counts = [_strings(column, column < 0) for column in block.counts.T]
        cells = [cell.fill_null("") for cell in (_strings(block.clicked.view(np.uint8), None), *counts, *ids)]
    else:
        logs = [_strings(np.log(2 + column).round(2), column < 0) for column in block.counts.T]
        counts = [pc.binary_join_element_wise(name, log, ":") for name, log in zip(NAMES[1:], logs, strict=False)]
        cells = [pc.if_else(block.clicked, "1", "-1"), "|i", *counts, "|c", *ids]
    lines = pc.binary_join_element_wise(*cells, delimiter or " ", null_handling="skip")
    return Texts.from_arrow(pc.binary_join_element_wise(lines, "", "\n"))


def _strings(values: NDArray[Any], missing: NDArray[np.bool_] | None) -> Any:
    return pa.array(values, mask=missing).cast(pa.string())
