"""A table's label cells as labels, whatever the format: one label, a list, a 0/1 vector, or a column for each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Labels, any_in_row, starts_of, take_spans
from fastlearn._labels import as_bit, indicated_labels, parse_list
from fastlearn._read._layout import Layout
from fastlearn._read.detect import as_name
from fastlearn._read.formats._base import ParsedBatch, make_labels
from fastlearn._system import printable


class LabelCells(NamedTuple):
    """A column in which row `i` has `values[codes[i]]`, or the list of `codes[starts[i]:starts[i + 1]]`.

    A value may itself be a list, and None is a null.
    """

    values: Sequence[Any]
    codes: NDArray[np.integer]
    starts: NDArray[np.int64] | None = None


def add_labels(parsed: ParsedBatch, layout: Layout, columns: list[LabelCells]) -> None:
    """Give the rows their labels, from the cells of `layout.label_columns`, and flag the rows whose cells are bad."""
    if layout.label_by or layout.label_key is not None:
        columns = [LabelCells([layout.path_label], np.zeros(parsed.batch.n_rows, np.int32))]
    labels = _from_columns(parsed, layout, columns) if len(columns) > 1 else _from_cells(parsed, layout, columns[0])
    parsed.batch = replace(parsed.batch, labels=labels)


def _from_columns(parsed: ParsedBatch, layout: Layout, columns: list[LabelCells]) -> Labels:
    indicator = np.zeros((parsed.batch.n_rows, len(columns)), bool)
    for k, (values, codes, starts) in enumerate(columns):
        bits = np.array([as_bit(value) for value in values], np.int8)[codes]
        bits = bits if starts is None else np.full(len(indicator), -1)
        message = f"{layout.column(layout.label_columns[k])} is one of several label columns, and must hold 0 or 1."
        parsed.flag(bits < 0, "a label column that is not 0 or 1", message)
        indicator[:, k] = bits > 0
    return indicated_labels(layout.label_names, indicator)


def _from_cells(parsed: ParsedBatch, layout: Layout, cells: LabelCells) -> Labels:
    values, codes, starts = cells
    renamed = dict(layout.renamed)
    missing, lists = np.zeros(parsed.batch.n_rows, bool), np.ones(parsed.batch.n_rows, bool)
    if starts is None:
        nulls = [value is None or (bool(renamed) and renamed.get(as_name(value)) == "") for value in values]
        missing = np.array(nulls, bool)[codes]
        lists = np.array([isinstance(value, list) for value in values], bool)[codes]
        if layout.multi_label or layout.printed_lists or lists.any():
            values, codes, starts = _split(parsed, layout, cells)
    if layout.vector_length and starts is not None:
        _flag_missing(parsed, layout, missing)
        return _from_vectors(parsed, layout.vector_length, LabelCells(values, codes, starts))
    names = ["" if value is None else value for value in values]
    labels = make_labels([renamed.get(as_name(name), name) for name in names] if renamed else names, codes, starts)
    if not layout.multi_label:
        missing = missing | ((np.diff(labels.starts) == 0) & ~lists)
    _flag_missing(parsed, layout, missing)
    return labels


def _flag_missing(parsed: ParsedBatch, layout: Layout, missing: NDArray[np.bool_]) -> None:
    if layout.class_names:
        what = "null or -1, which means that the row has no label"
    else:
        what = "empty or null" if layout.delimiter else "missing, null or empty"
        what += ", or among numbers a word such as NA" * bool(layout.renamed)
    parsed.flag(missing, "no label", f"the label, {layout.label_title}, is {what}.")


def _split(parsed: ParsedBatch, layout: Layout, cells: LabelCells) -> LabelCells:
    """Cells that may each hold several labels, as lists of one label a value."""
    lists, broken = [], np.zeros(len(cells.values), bool)
    for code, value in enumerate(cells.values):
        if isinstance(value, str) and (layout.multi_label or layout.printed_lists):
            items = parse_list(value) if layout.printed_lists else None
            broken[code] = layout.printed_lists and items is None and value.lstrip().startswith(("[", "{"))
            value = value.split(layout.label_separator) if items is None else items
        lists.append(value if isinstance(value, list) else [value])
    message = "the labels '{}' start as a list, but do not read as one."
    parsed.flag(
        broken[cells.codes], "a broken list", lambda row: message.format(printable(cells.values[cells.codes[row]], 60))
    )
    items = [item for own in lists for item in own]
    starts = starts_of(np.fromiter(map(len, lists), np.int64, len(lists)))
    return LabelCells(items, *take_spans(starts, np.arange(len(items)), cells.codes))


def _from_vectors(parsed: ParsedBatch, length: int, cells: LabelCells) -> Labels:
    assert cells.starts is not None
    bits, lengths = np.array([as_bit(value) for value in cells.values], np.int8)[cells.codes], np.diff(cells.starts)
    bad = (lengths != length) | any_in_row(bits < 0, cells.starts)
    parsed.flag(bad, "a bad label vector", f"the labels are not a vector of {length} zeros and ones, as elsewhere.")
    indicator = np.zeros((len(lengths), length), bool)
    indicator[~bad] = bits[np.repeat(~bad, lengths)].reshape(-1, length) > 0
    return indicated_labels([str(position) for position in range(length)], indicator)
