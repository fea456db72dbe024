"""The forms in which several labels are written: lists printed into a cell, and 0/1 vectors.

Files of every format and a program's own `labels` are all read by these rules.
"""

import ast
import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Labels, starts_of

_QUOTED = r"""u?'(?:[^'\\]|\\.)*'|u?"(?:[^"\\]|\\.)*\""""
_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?|True|False"
_LITERAL = re.compile(rf"(?:np\.\w+\()?({_QUOTED}|{_NUMBER})\)?")
_LITERALS = re.compile(rf"\s*(?:{_LITERAL.pattern}(?:\s*,\s*|\s+|$))*")
_WORD = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|[^,\[\]{}"]+)\s*(?:,|$)""")
# What Python, JSON, NumPy, PostgreSQL, R and Spark put around a list. Only the last group takes no bare words.
_BRACKETS = re.compile(
    r"(?:array\(|frozenset\()?[\[{](.*)[\]}](?:, dtype=\S+\)|\))?|(?:WrappedArray|List|ArraySeq)\((.*)\)"
    r"|(?:c|list|set|frozenset|)\((.*)\)|character\(0\)",
    re.DOTALL,
)
_BITS = {"0": 0, "0.": 0, "0.0": 0, "false": 0, "no": 0, "1": 1, "1.": 1, "1.0": 1, "true": 1, "yes": 1}


def parse_list(cell: str) -> list[str] | None:
    """The items of a printed list, or None if the cell is not one.

    >>> parse_list("['a', 'b c']"), parse_list("{a,b}"), parse_list("[1 0]"), parse_list("(none)")
    (['a', 'b c'], ['a', 'b'], ['1', '0'], None)
    """
    if not (found := _BRACKETS.fullmatch(cell.strip())):
        return None
    inside = (found[found.lastindex] if found.lastindex else "").strip()
    if _LITERALS.fullmatch(inside):
        return [_unquoted(item) for item in _LITERAL.findall(inside)]
    words = _WORD.findall(inside)
    if found.lastindex == 3 or _WORD.sub("", inside) or any(word.startswith("'") for word in words):
        return None
    return [_unquoted(word.strip()) for word in words]


def _unquoted(item: str) -> str:
    if not re.fullmatch(_QUOTED, item):
        return item
    if "\\" in item:
        for parse in (json.loads, ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError):
                return str(parse(item))
    return item.removeprefix("u")[1:-1]


def are_printed_lists(cells: Iterable[str], expected: bool = False) -> bool:
    """Whether a column's cells are printed lists. Unless lists are `expected`, `[bug]` and `[0, 10]` are classes."""
    filled = {cell.strip() for cell in cells} - {""}
    lists = {cell: items for cell in filled if cell[-1] in ")]}" and (items := parse_list(cell)) is not None}
    if any(cell.startswith('c("') for cell in lists):  # R prints a list of one as its item
        return True
    if 2 * len(lists) <= len(filled):
        return False
    if expected or any("'" in cell or '"' in cell for cell in lists):
        return True
    intervals = all(map(_is_interval, lists.values()))
    return not intervals and any(len(items) != 1 or items[0].isdigit() for items in lists.values())


def _is_interval(items: list[str]) -> bool:
    try:
        low, high = map(float, items)
    except ValueError:
        return False
    return low < high


def unsplit_separator(names: list[str], usual: str, are_split: bool) -> str | None:
    """The separator by which some of these labels seem to be lists. They may be split at the `usual` one."""
    for separator in () if are_split else dict.fromkeys([usual, *",;|"]):
        lists = [[part.strip() for part in name.split(separator)] for name in names]
        uses = Counter(part for parts in lists for part in parts)
        joined = [parts for parts in lists if len(parts) > 1]
        shared = any(all(uses[part] > 1 for part in parts) for parts in joined)
        short = sum(len(part.split()) <= 3 for part in uses) >= 0.9 * len(uses)
        if joined and short and (shared or separator == usual):
            return separator
    runs = Counter(run.strip() or " " for name in names for run in re.findall(r"[^\w.()'-]+", name))
    others = (own for own, _ in runs.most_common(3) if not (are_split and own == usual))
    return next((separator for separator in others if _joins_labels(separator, names)), None)


def _joins_labels(separator: str, names: list[str]) -> bool:
    """Whether a separator that is also common inside names, such as a space or a slash, joins labels."""
    lists = [[part.strip() for part in name.split(separator)] for name in names if separator in name]
    alone, parts = set(names), {part for own in lists for part in own}
    if 2 * sum(alone.issuperset(own) for own in lists) > len(lists):
        return True
    # The words of a name keep their places, as in "credit card" and "sports/golf". Labels in a list do not.
    later = {part for own in lists for part in own[1:]}
    moving = later & {own[0] for own in lists}
    if separator != " " and 2 * len(later & (moving | alone)) > len(later):
        return True
    return len(lists) >= len(parts) and 3 * len(moving) >= len(parts) > 0


def as_bit(value: object) -> int:
    """1 or 0 for a value that says yes or no, and otherwise -1."""
    return _BITS.get(str(value).strip().lower(), -1)


def vector_length(rows: Sequence[Sequence[Any]]) -> int:
    """The length of these lists if they are 0/1 vectors, and 0 if they are lists of labels.

    `[0, 1]` alone may be either, and is taken for two labels.
    """
    length, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    if length < 2 or 2 * count <= len(rows) or (length == 2 and count < len(rows)):
        return 0
    items = {item for row in rows for item in row}
    if any(as_bit(item) < 0 or str(item).lower() in ("yes", "no") for item in items):
        return 0
    return 0 if length == 2 and all(as_bit(a) < as_bit(b) for a, b in rows) else length


def indicated_labels(names: Sequence[Any], indicator: NDArray[np.bool_]) -> Labels:
    """Row `i` has the label `names[j]` where `indicator[i, j]` is true."""
    return Labels.of(names, np.nonzero(indicator)[1], starts_of(indicator.sum(axis=1)))
