"""How each column is written: its decimal mark, whether the day comes first, and whether its times have zones.

A cell that can be read in two ways is never guessed at.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fastlearn._data import TableColumn
from fastlearn._read._layout import Feature, ReadContext
from fastlearn._read.detect._roles import ColumnContent
from fastlearn._system import printable
from fastlearn._values import OTHER_NOTATION, date_format
from fastlearn.errors import DataError

_RIVALS = {"number": ("point", "comma"), "date": ("day first", "month first")}
_UNTOLD = {"number": "plain", "date": "date"}


def as_written(
    context: ReadContext,
    columns: Mapping[int, TableColumn],
    contents: Sequence[ColumnContent],
    delimiter: str | None,
    warn: Callable[[str], None],
) -> tuple[Feature, ...]:
    """A notation is that of the options, of the column's cells, of the file's other columns, or of training."""
    options, schema = context.options, context.schema
    trained = {feature.column.name: feature for feature in schema.features}
    firsts = {"number": options.decimal and options.decimal == ".", "date": options.day_first}
    shown = {c: _shown(contents[c], _RIVALS[role]) for c, (_, role, _) in columns.items() if role in _RIVALS}
    of_file = {role: set(rivals).intersection(shown.values()) for role, rivals in _RIVALS.items()}

    def notation(c: int, role: str, old: str | None) -> str:
        if role == "category" and old == "vector":  # so format 3 marks one, and it hashed every spelling apart
            return "as Arrow prints" * (schema.format == "parquet")
        if role == "category":
            return "respelled" * (old == "respelled" or any(map(OTHER_NOTATION.fullmatch, contents[c].written)))
        if role not in _RIVALS:
            return role
        if role == "date" and contents[c].whole_dates:
            return str(contents[c].whole_dates)
        if firsts[role] is not None:
            return _RIVALS[role][not firsts[role]]
        if shown[c] or len(of_file[role]) == 1:
            return shown[c] or min(of_file[role])
        if old in _RIVALS[role] and (role == "date" or delimiter == schema.delimiter):  # the same program wrote it
            return str(old)
        return _customary(context, contents[c], role, delimiter)

    def feature(c: int, column: TableColumn) -> Feature:
        old = trained.get(column.name)
        utc = _takes_utc(contents[c], old, warn) if column.role == "date" else None
        return Feature(c, column, notation(c, column.role, old.notation if old else None), utc)

    return tuple(feature(c, column) for c, column in columns.items())


def _takes_utc(content: ColumnContent, trained: Feature | None, warn: Callable[[str], None]) -> bool | None:
    some = content.cells[:: len(content.cells) // 50 + 1]
    formats = [format for cell in some if (format := date_format(cell, "date"))]
    zoned = any(format.zone_sign for format in formats)
    if trained is None:
        return zoned or bool(content.whole_dates and content.whole_dates.endswith("seconds"))
    if trained.utc not in (None, zoned) and any("hour" in format.runs for format in formats):
        had, have, taken = ("no zone", "one", "their clocks show them") if zoned else ("a zone", "none", "UTC")
        name = printable(content.name, 40)
        warn(f"the times in '{name}' had {had} in training, and have {have} here. They are taken as {taken}.")
    return trained.utc


def _shown(content: ColumnContent, rivals: tuple[str, str]) -> str | None:
    """The notation that more cells are in. A typed value is in none."""
    first, second = (np.isfinite(content.parsed(notation, written=True)).sum() for notation in rivals)
    return None if first == second else rivals[int(second > first)]


def _customary(context: ReadContext, content: ColumnContent, role: str, delimiter: str | None) -> str:
    """Where both fit, a point is decimal unless semicolons hint at another locale, and 1.2.2024 is in February."""
    first, second = (content.parsed(notation, written=True) for notation in _RIVALS[role])
    doubtful = np.flatnonzero(np.isfinite(first) & (first != second))
    if not doubtful.size:
        return _UNTOLD[role]
    cell, has_whole = content.written[doubtful[0]], any(cell.isdigit() for cell in content.written)
    if role == "date" and cell.split()[0].count(".") == 2:
        return "day first"
    if role == "number" and "," not in cell and not (delimiter == ";" and has_whole):
        return "plain"
    if role == "number" and "," in cell and ((delimiter == "," and has_whole) or "$" in cell or "£" in cell):
        return "point"
    advice = "--day-first or --month-first" if role == "date" else "--decimal '.' or --decimal ','"
    raise DataError(
        f"{context.name}: the column '{printable(content.name, 40)}' has {role}s such as '{printable(cell, 40)}', "
        f"which can be read in two ways, and no row of the sample tells which. Pass {advice}."
    )
