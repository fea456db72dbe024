"""What a table's features are called: `Department = Dresses`, `Age 30-39`, `Shop & Item is new`."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Table, TableColumn
from fastlearn._features._cells import CellFeatures
from fastlearn._features._encode import RARITIES
from fastlearn._features._keys import crossed, number_names
from fastlearn._features._naming import LEAST_ROWS, commonest, masked
from fastlearn._features._scales import LARGEST, Scales

_LONGEST_VALUE = 100
_MOST_FIELDS = 2_000_000  # that are searched, over all the rows


def slot_names(cells: CellFeatures, slots: NDArray[np.integer], known: dict[int, str]) -> list[str | None]:
    """`known` has the names of some buckets."""
    fixed, buckets = _fixed_names(cells), iter(cells.buckets_among(slots).tolist())
    return [fixed[slot] if slot < len(fixed) else known.get(next(buckets)) for slot in slots.tolist()]


def bucket_names(cells: CellFeatures, table: Table, wanted: NDArray[np.uint32], to_save: bool) -> dict[int, str]:
    """The names of those of the `wanted` buckets that these rows have.

    Names that are `to_save` must be in `LEAST_ROWS` of the rows, and have their long numbers masked.
    """
    names = cells.categories
    fields = _fields(list(range(len(names))), cells.has_pairs)
    table = table.slice(0, min(table.n_rows, _MOST_FIELDS // (len(fields) + 1) + LEAST_ROWS))
    values, keys = table.categories(table.spans), crossed(cells.keys(table), cells.has_pairs, 32).T.ravel()
    buckets = keys >> np.uint32(32 - cells.bits)
    found = np.flatnonzero(np.isin(buckets, wanted, kind="table")) if wanted.size else np.zeros(0, np.intp)
    rests = keys[found].astype(np.uint64) << np.uint64(32 + cells.bits)
    firsts = found[commonest(buckets[found], rests, found % table.n_rows, LEAST_ROWS if to_save else 1)[0]]

    def name(place: int) -> str:
        field, row = divmod(place, table.n_rows)
        own = ((names[k], values[row * len(names) + k]) for k in fields[field])
        return " & ".join(_value_name(column, masked(value) if to_save else value) for column, value in own)

    return dict(zip(buckets[firsts].tolist(), map(name, firsts.tolist()), strict=True))


def column_names(cells: CellFeatures, row: Table, slots: NDArray[np.integer]) -> list[tuple[str, ...]]:
    """The column, or the pair of them, that each of one row's slots comes from. A category is named with its value."""
    assert cells.encoding
    numbers = [(column.name,) for column, _ in number_names(cells.columns)]
    values = list(map(_value_name, cells.categories, row.categories(row.spans)))
    fields, own = _fields(values, cells.crosses), crossed(cells.keys(row), cells.has_pairs, cells.bits)[0].tolist()
    statistics = [field for field in fields for _ in range(cells.n_classes)]
    counts = np.diff(cells.encoding.scales.bin_starts).tolist()
    bins = [number for number, count in zip(numbers, counts, strict=False) for _ in range(count)]
    rarities = [field for field in fields[: cells.encoding.rarity_values.size] for _ in range(RARITIES)]
    fixed, buckets = [*numbers, *statistics, *bins, *rarities], iter(cells.buckets_among(slots).tolist())
    return [fixed[slot] if slot < len(fixed) else fields[own.index(next(buckets))] for slot in slots.tolist()]


def _value_name(column: str, value: str) -> str:
    return f"{column} = {value.strip()[:_LONGEST_VALUE]}" if value.strip() else f"{column} is missing"


def _fields(categories: list[Any], pairs: bool) -> list[tuple[Any, ...]]:
    return [*zip(categories, strict=True), *(itertools.combinations(categories, 2) if pairs else ())]


def _fixed_names(cells: CellFeatures) -> list[str]:
    assert cells.encoding
    numbers = number_names(cells.columns)
    bins = [
        f"{_title(column, part)} {name}"
        for j, (column, part) in enumerate(numbers)
        for name in _bin_names(cells.encoding.scales, j, column.role == "date" and not part, cells.whole[j])
    ]
    fields = [" & ".join(names) for names in _fields(cells.categories, cells.crosses)]
    kinds = [*["its rows' labels"] * (cells.n_classes - 1), "how common it is"] if cells.n_classes else []
    counts = ["new", *(f"in {2**k - 1:,}-{2 ** (k + 1) - 2:,} rows" for k in range(1, RARITIES - 1))]
    counts.append(f"in {2 ** (RARITIES - 1) - 1:,} rows or more")
    rarities = [f"{field} is {count}" for field in fields[: cells.encoding.rarity_values.size] for count in counts]
    statistics = [f"{field}: {kind}" for field in fields for kind in kinds]
    return [*itertools.starmap(_title, numbers), *statistics, *bins, *rarities]


def _title(column: TableColumn, part: str) -> str:
    return f"{column.name}[{part}]" if column.role == "vector" else f"{column.name} {part}".rstrip()


def _bin_names(scales: Scales, number: int, is_date: bool, is_whole: bool) -> list[str]:
    """What follows a number's name in each of its bins."""
    count = scales.bin_starts[number + 1] - scales.bin_starts[number]
    if not (edges := scales.edges[number, : max(count - 2, 0)].tolist()):
        return ["is given", "is missing"][:count]

    def show(value: float) -> str:
        return str(np.datetime64(int(value), "D")) if is_date and abs(value) < 1e15 else f"{value:.7g}"

    def between(low: float, high: float) -> str:
        if is_date or not is_whole:
            return f"{show(low)} to {show(high)}"
        return f"= {show(low)}" if high == low + 1 else f"{show(low)}{'-' if low >= 0 else ' to '}{show(high - 1)}"

    def name(low: float, high: float) -> str:
        """A stream's last bin, and its unused ones, end at the largest number."""
        if low == -LARGEST:
            return f"< {show(high)}" if high < LARGEST else "is given"
        return between(low, high) if high < LARGEST else f">= {show(low)}"

    return [*itertools.starmap(name, itertools.pairwise([-LARGEST, *edges, LARGEST])), "is missing"]
