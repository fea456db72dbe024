"""Which mark is the decimal one, and whether the day comes first. A cell that tells neither is never guessed at."""

from collections.abc import Mapping

import numpy as np

from fastlearn._system import printable
from fastlearn.errors import DataError
from fastlearn.read._layout import ReadContext
from fastlearn.read.detect._roles import ColumnContent

_RIVALS = {"number": ("point", "comma"), "date": ("day first", "month first")}
_UNTOLD = {"number": "plain", "date": "date"}


def notations(
    context: ReadContext, role: str, columns: Mapping[str, ColumnContent], delimiter: str | None
) -> dict[str, str]:
    """The notation of each column of numbers, or of dates.

    It is that of the options, of the column's cells, of the file's other columns, or of the column in training.
    """
    rivals, options, schema = _RIVALS[role], context.options, context.schema
    given = options.day_first if role == "date" else options.decimal and options.decimal == "."
    if given is not None:
        return dict.fromkeys(columns, rivals[not given])
    shown = {name: _shown(content, rivals) for name, content in columns.items()}
    of_file = set(filter(None, shown.values()))
    trained = {f.column.name: f.notation for f in schema.features if f.notation in rivals}
    if role == "number" and delimiter != schema.delimiter:  # another program has written it
        trained = {}
    return {
        name: shown[name]
        or (min(of_file) if len(of_file) == 1 else trained.get(name))
        or _customary(context, name, content, role, delimiter)
        for name, content in columns.items()
    }


def _shown(content: ColumnContent, rivals: tuple[str, str]) -> str | None:
    """The notation that more cells are in."""
    first, second = (np.isfinite(content.parsed(notation)).sum() for notation in rivals)
    return None if first == second else rivals[int(second > first)]


def _customary(context: ReadContext, name: str, content: ColumnContent, role: str, delimiter: str | None) -> str:
    """Where both fit, a point is decimal unless semicolons hint at another locale, and 1.2.2024 is in February."""
    first, second = map(content.parsed, _RIVALS[role])
    doubtful = [content.cells[k] for k in np.flatnonzero(np.isfinite(first) & (first != second)).tolist()]
    if not doubtful:
        return _UNTOLD[role]
    cell, has_whole = doubtful[0], any(cell.isdigit() for cell in content.cells)
    if role == "date" and cell.split()[0].count(".") == 2:
        return "day first"
    if role == "number" and "," not in cell and not (delimiter == ";" and has_whole):
        return "plain"
    if role == "number" and "," in cell and ((delimiter == "," and has_whole) or "$" in cell or "£" in cell):
        return "point"
    advice = "--day-first or --month-first" if role == "date" else "--decimal '.' or --decimal ','"
    raise DataError(
        f"{context.name}: the column '{printable(name, 40)}' has {role}s such as '{printable(cell, 40)}', which can be "
        f"read in two ways, and none of its first rows tells which. Pass {advice}."
    )
