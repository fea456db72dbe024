"""The features of several models of one table or matrix, side by side."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Inputs, Rows, starts_of
from fastlearn._features._extractors import FeatureExtractor
from fastlearn._features._parts import side_by_side
from fastlearn._features._table_names import TableNames


class JoinedFeatures(FeatureExtractor):
    """The members have finished learning, and `extract` alike. The slots are the first one's, then the next one's...

    Names go by hash bucket, so one set of them and one sample of rows serve all. The members keep none.
    """

    names_type = TableNames
    names: TableNames | None

    def __init__(self, members: Sequence[FeatureExtractor]) -> None:
        first, *others = (member.names for member in members)
        self.names = copy.copy(first) if isinstance(first, TableNames) else None
        if self.names:
            self.names.unite(filter(None, others))
            self.names.is_stale = self.names.rows() is not None
        self.members = [_with_names(member, None) for member in members]
        self.firsts = starts_of(np.array([member.width for member in members]))
        vars(self).update(kind=members[0].kind, tabular=members[0].tabular)

    @property
    def width(self) -> int:
        return int(self.firsts[-1])

    @property
    def ids(self) -> NDArray[np.uint32]:
        return np.concatenate([member.ids for member in self.members])

    def extract(self, inputs: Inputs) -> Rows:
        return self.members[0].extract(inputs)

    def watch(self) -> Callable[[Any], Iterator[str]] | None:
        return self.members[0].watch()

    def transform(self, rows: Rows) -> tuple[Rows, None]:
        parts = [member.transform(rows)[0].trimmed() for member in self.members]
        shifted = [
            part._replace(columns=part.columns + np.uint32(first))
            for part, first in zip(parts, self.firsts, strict=False)
        ]
        return side_by_side(shifted, self.width), None

    def apart(self, rows: Rows) -> Iterator[Rows]:
        """Each member's own rows."""
        rows = rows.trimmed()
        for member, first in zip(self.members, self.firsts, strict=False):
            slots = rows.columns - np.uint32(first)  # the earlier members' wrap round
            own = np.flatnonzero(slots < member.width)
            yield Rows(own.searchsorted(rows.starts), slots[own], rows.values[own], member.width)

    def _named(self, slots: NDArray[np.integer]) -> Iterator[tuple[Any, NDArray[np.intp], NDArray[np.int64]]]:
        """Each member with the names, which of these slots are its own, and what it calls them."""
        for member, first in zip(self.members, self.firsts, strict=False):
            places = np.flatnonzero((slots >= first) & (slots < first + member.width))
            yield _with_names(member, self.names), places, slots[places].astype(np.int64) - first

    def well_attested(self, least_rows: int) -> NDArray[np.bool_]:
        return np.concatenate([member.well_attested(least_rows) for member in self.members])

    def weigh_columns(self, probabilities: Callable[[Any], NDArray[np.float64]], most_rows: int) -> None:
        _with_names(self.members[0], self.names).weigh_columns(probabilities, most_rows)

    def column_importances(self) -> dict[str, float]:
        return _with_names(self.members[0], self.names).column_importances()

    def find_names(self, slots: NDArray[np.integer], rows: Any) -> None:
        if self.names:
            found = []
            for member, _, own in self._named(slots):
                member.names = self.names.without_rows()
                member.find_names(own, rows)
                found.append(member.names)
            member.names = self.names
            member.find_names(slots[:0], None)
            self.names.unite(found)

    def slot_names(self, slots: NDArray[np.integer]) -> list[Any] | None:
        found: dict[int, Any] = {}
        for member, places, own in self._named(slots):
            if (names := member.slot_names(own)) is None:
                return None
            found.update(zip(places.tolist(), names, strict=True))
        return [found[place] for place in range(len(slots))]

    def attribute_to_columns(self, inputs: Any, slots: NDArray[np.integer], amounts: NDArray[Any]) -> dict[str, float]:
        found: dict[str, float] = {}
        for member, places, own in self._named(slots):
            for name, amount in member.attribute_to_columns(inputs, own, amounts[places]).items():
                found[name] = found.get(name, 0) + amount
        return found

    def info(self) -> dict[str, Any]:
        return self.members[0].info()

    def dump(self) -> dict[str, Any]:
        return {"members": [member.dump() for member in self.members]}

    def _refuse(*arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError("Only the members are trained or restored.")

    start = restore = observe = merge = fresh = subset = _refuse  # type: ignore[assignment]


def _with_names(features: FeatureExtractor, names: TableNames | None) -> FeatureExtractor:
    twin = copy.copy(features)
    twin.names = names
    return twin
