"""Rows of Python values, as JSON and workbooks give them. Each value keeps its type."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastlearn._data import Batch
from fastlearn._values import spelling
from fastlearn.read._layout import Layout
from fastlearn.read.formats._base import ParsedBatch
from fastlearn.read.formats._columns import add_columns, as_texts
from fastlearn.read.formats._labels import LabelCells, add_labels


def add_values(parsed: ParsedBatch, layout: Layout, labelled: bool, column: Callable[[int], list[Any]]) -> None:
    """Give the rows their inputs and labels. `column` gives the values at a position, with None for a null."""
    if not layout.features:
        rows = list(zip(*map(column, (*layout.text, *layout.overflow)), strict=True))
        parsed.batch = Batch(as_texts("\n".join(filter(None, map(spelling, row))) for row in rows))
        parsed.missing_texts = sum(all(value is None for value in row) for row in rows)
    add_columns(parsed, layout, lambda feature: column(feature.position))
    if labelled:
        codes = np.arange(parsed.batch.n_rows)
        add_labels(parsed, layout, [LabelCells(column(position), codes) for position in layout.label_columns])
