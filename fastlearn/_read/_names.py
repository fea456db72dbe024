"""Finding the columns that a user or a model names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from fastlearn._reading import Column
from fastlearn._system import printable
from fastlearn._values import columns_named
from fastlearn.errors import DataError

_MOST_SHOWN = 40


class ColumnFinder:
    """The columns of the input called `source`. `names` is empty if it has no header."""

    def __init__(self, source: str, names: Sequence[str], width: int) -> None:
        self._source, self._names, self._all = source, names, range(width)
        self._exact: dict[str, list[int]] = defaultdict(list)
        for column, name in enumerate(names):
            self._exact[name].append(column)

    def _named(self, name: str) -> list[int]:
        return self._exact.get(name) or columns_named(self._names, name)

    def _given_as(self, given: Iterable[Column], flag: str, required: bool = True) -> tuple[int, ...]:
        """The columns of these names, or else at these positions from 1. "a,b" is two, unless one has that name."""
        found = []
        for name in (part for own in map(str, given) for part in ([own] if self._named(own) else own.split(","))):
            position = re.fullmatch(r"(?:column )?(\d{1,9})", name.strip())  # as messages name it
            if named := self._named(name)[:1]:
                self._refuse_duplicates(named, flag)
                found += named
            elif position and int(position[1]) - 1 in self._all:
                found.append(int(position[1]) - 1)
            elif required:
                raise self._error(f"there is no column '{printable(name, 40)}', which {flag} asks for.")
        return tuple(dict.fromkeys(found))

    def _refuse_duplicates(self, columns: Iterable[int], flag: str | None) -> None:
        for name in (self._names[column] for column in columns):
            if len(self._exact[name]) > 1:
                advice = f"Pass {flag} with a position." if flag else "Rename all but one."
                raise self._error(f"several columns are named '{printable(name, 40)}'. {advice}")

    def _heading(self) -> tuple[str, Sequence[str]]:
        """How an error introduces the columns, and what it shows of each."""
        return "The columns are", self._names

    def _error(self, problem: str) -> DataError:
        heading, names = self._heading()
        shown = abridged([f"{c + 1} '{printable(name, 30)}'" for c, name in enumerate(names)])
        return DataError(f"{self._source}: {problem} {heading}: {shown}.")


def abridged(items: list[str]) -> str:
    """A long list loses its middle, since a label is as often last as first."""
    half = _MOST_SHOWN // 2
    return ", ".join(items if len(items) <= _MOST_SHOWN else [*items[:half], "...", *items[-half:]])
