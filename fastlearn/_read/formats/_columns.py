"""A layout's feature columns as a `Table`, and its column of weights, whatever the format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Batch, Table, Texts
from fastlearn._read._layout import Feature, Layout
from fastlearn._read.formats._base import ParsedBatch
from fastlearn._read.formats._labels import LabelCells, add_labels
from fastlearn._read.stream import scan
from fastlearn._read.values import Grid, read_cell, read_values
from fastlearn._system import printable
from fastlearn._values import LARGEST, plainly, spelling

#: Gives a column's cells: as `Texts`, as a list of values of any type, or as a matrix of its numbers.
Column = Callable[[Feature], Any]

_AS_WRITTEN = {
    "plain": ". If it has a decimal comma, pass --decimal ','. If commas separate thousands, pass --decimal '.'.",
    "point": " with a decimal point.",
    "comma": " with a decimal comma.",
    "date": ". If its year comes last, pass --day-first or --month-first.",
    "day first": " with the day first.",
    "month first": " with the month first.",
}


def add_columns(parsed: ParsedBatch, layout: Layout, column: Column, whole: Grid | None = None) -> None:
    """Give the rows their table and weights, if the layout has them, and flag the rows whose cells are bad.

    A format whose cells need no unquoting gives the `whole` grid of them, and is then asked only for the texts.
    """
    if not (layout.features or layout.weight):
        return
    n_rows, weights = parsed.batch.n_rows, [layout.weight] if layout.weight else []
    texts = [_as_cells(column(f), f) for f in layout.features if f.column.role == "text"]
    categories = [f for f in layout.features if f.column.role == "category"]
    numeric = [f for f in layout.features if f.column.size] + weights
    whole = None if any(f.notation == "respelled" for f in categories) else whole
    found = {} if whole else {f: column(f) for f in (*categories, *numeric)}
    given = {f: _as_cells(cells, f) for f, cells in found.items()}
    spelled = [f for f, cells in given.items() if isinstance(cells, Texts)]
    grid = whole or Grid.of([given[f] for f in spelled], n_rows)
    places = {f: f.position for f in (*categories, *numeric)} if whole else {f: k for k, f in enumerate(spelled)}
    numbers = _numbers(grid, places, numeric, given)

    def written(row: int, f: Feature) -> str:
        return grid.cell(row, places[f]) if f in places else spelling(found[f][row]) * isinstance(found[f], list)

    _flag_numbers(parsed, layout, numeric, numbers, written)
    if layout.weight:
        message = f"the weight, {layout.column(layout.weight.position)}, must be a number of 0 or more."
        parsed.flag(~((numbers[:, -1] >= 0) & (numbers[:, -1] < LARGEST)), "a bad weight", message)
        parsed.batch, numbers = replace(parsed.batch, weights=numbers[:, -1].copy()), numbers[:, :-1].copy()
    if layout.features:
        columns, spans = tuple(f.column for f in layout.features), grid.spans([places[f] for f in categories])
        parsed.batch = replace(parsed.batch, inputs=Table.of(columns, texts, numbers, spans, grid.data))


def add_values(parsed: ParsedBatch, layout: Layout, labelled: bool, column: Callable[[int], list[Any]]) -> None:
    """Give rows of Python values their inputs and labels. `column` gives those at a position, with None for a null."""
    if not layout.features:
        rows = list(zip(*map(column, (*layout.text, *layout.overflow)), strict=True))
        parsed.batch = Batch(as_texts("\n".join(filter(None, map(spelling, row))) for row in rows))
        parsed.missing_texts = sum(all(value is None for value in row) for row in rows)
    add_columns(parsed, layout, lambda feature: column(feature.position))
    if labelled:
        codes = np.arange(parsed.batch.n_rows)
        add_labels(parsed, layout, [LabelCells(column(position), codes) for position in layout.label_columns])


def as_texts(values: Iterable[Any]) -> Texts:
    return Texts.from_bytes([spelling(value).encode(errors="replace") for value in values])


def _as_cells(cells: Any, feature: Feature) -> Any:
    """`Texts`, or a matrix of numbers. A typed value never goes through its spelling."""
    if isinstance(cells, list):
        kinds = set(map(type, cells))
        if feature.column.role == "number" and kinds == {float}:
            return np.array(cells).clip(-LARGEST, LARGEST)[:, None]
        if feature.column.size and not kinds <= {str, type(None)}:
            return np.array([read_cell(cell, feature) for cell in cells]).reshape(len(cells), feature.column.size)
        cells = as_texts(cells)
    if feature.notation != "respelled":
        return cells
    edges = cells.offsets.astype(np.int32)
    distinct, codes = scan.distinct_spans(cells.data.tobytes(), edges[:-1], edges[1:])
    return as_texts(plainly(cell.strip()) for cell in distinct).take(codes)


def no_inputs(n_rows: int) -> Texts:
    """Stands in for a table's rows until `add_columns`."""
    return Texts(np.zeros(0, np.uint8), np.zeros(n_rows + 1, np.int64))


def _numbers(
    grid: Grid, places: dict[Feature, int], numeric: Sequence[Feature], given: dict[Feature, Any]
) -> NDArray[np.float64]:
    spelled = [f for f in numeric if f in places]
    sizes = [f.column.size for f in spelled]
    numbers = read_values(grid, [places[f] for f in spelled], spelled)
    if len(spelled) == len(numeric):
        return numbers
    parts = dict(zip(spelled, np.hsplit(numbers, np.cumsum(sizes, dtype=int)), strict=False))
    return np.ascontiguousarray(np.hstack([parts.get(f, given[f]) for f in numeric], dtype=np.float64))


def _flag_numbers(
    parsed: ParsedBatch,
    layout: Layout,
    numeric: Sequence[Feature],
    numbers: NDArray[np.float64],
    cell: Callable[[int, Feature], str],
) -> None:
    if not (bad := numbers == np.inf).any():
        return

    def explain(row: int) -> str:
        ends = np.cumsum([f.column.size for f in numeric])
        feature = numeric[int(np.searchsorted(ends, bad[row].argmax(), side="right"))]
        (_, role, size), written = feature.column, cell(row, feature)
        shown = f"'{printable(written, 40)}'" if written else "a value"
        problem = f"{layout.column(feature.position)} holds {shown}, which is not a"
        if role == "vector":
            return f"{problem} list of {size:,} numbers."
        may_be_misread = "," in written if feature.notation == "plain" else any(map(str.isdigit, written))
        advice = _AS_WRITTEN.get(feature.notation, f" in {feature.notation}.") if may_be_misread else "."
        other = " If the column is a category, train with it in --categorical." if layout.features and written else ""
        if role == "date" and written.isdigit():
            other = " If the column is a quantity, train with it in --numeric."
        return f"{problem} {role}{advice}{other}"

    parsed.flag(bad.any(axis=1), "a bad number or date", explain)
