"""Columns of text whose values recur, as the names of products do. Each is a category as well."""

from collections.abc import Iterator, Sequence

import numpy as np

from fastlearn._data import Table, TableColumn, Texts, spans_of

_MOST_ROWS, _MOST_BYTES = 10_000, 4_000_000  # that are looked at
_REPEATS = 0.02  # the least share of the cells that repeat an earlier one
_LONGEST = 200  # bytes, of the median cell; longer ones recur only as copies of a row


def recurring_texts(tables: Iterator[Table]) -> tuple[int, ...]:
    """Their numbers among the texts. The first rows tell, however they are cut into batches."""
    table = next(tables)
    while table.texts and table.n_rows < _MOST_ROWS and sum(texts.n_bytes for texts in table.texts) < _MOST_BYTES:
        if (more := next(tables, None)) is None:
            break
        table = table.joined([more])
    sizes = sum((texts.offsets - texts.offsets[0] for texts in table.texts), np.zeros(table.n_rows + 1))
    rows = min(int(sizes[:-1].searchsorted(_MOST_BYTES)), _MOST_ROWS)
    return tuple(k for k, texts in enumerate(table.texts) if _recurs(texts[:rows]))


def _recurs(texts: Texts) -> bool:
    lengths = np.diff(texts.offsets)
    if not lengths.any() or np.median(lengths[lengths > 0]) > _LONGEST:
        return False
    cells = list(filter(None, texts))
    return len(cells) - len(set(cells)) > _REPEATS * len(cells)


def widened(columns: tuple[TableColumn, ...], recurring: Sequence[int]) -> tuple[TableColumn, ...]:
    """The columns, and then those texts again as categories."""
    names = [column.name for column in columns if column.role == "text"]
    return (*columns, *(TableColumn(names[k], "category") for k in recurring))


def with_categories(table: Table, recurring: Sequence[int]) -> Table:
    """The table with `widened` columns."""
    if not recurring:
        return table
    cells = table.categories(table.spans).joined([table.texts[k] for k in recurring])
    own, added = np.split(spans_of(cells), [table.spans.size])
    spans = np.hstack([own.reshape(table.spans.shape), added.reshape(len(recurring), table.n_rows).T])
    return Table.of(
        widened(table.columns, recurring), table.texts, table.numbers, np.ascontiguousarray(spans), cells.data
    )
