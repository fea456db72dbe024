"""Counting in a dense table or in lists, whichever suits the data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import SMALL_TABLE, Section, current_monitor, keep_rows, suits_lists
from fastlearn._data import DataStats, Examples
from fastlearn.bayes._count_lists import BYTES_A_SLOT, CountLists
from fastlearn.bayes._counting import CountingNB
from fastlearn.bayes._table import Floats, Slots, allocate


class SparseCountingNB(CountingNB):
    """With many classes, `_table` is a `CountLists`. A table that has become one stays one."""

    _table: Any
    #: Whether the table is to be lists, and the memory that they must keep to.
    _sparse = False
    _table_bytes: int | None = None

    @property
    def _lists(self) -> CountLists | None:
        table = self.__dict__.get("_table")
        return table if isinstance(table, CountLists) else None

    @property
    def _statistics(self) -> Floats:
        return self._lists.dense() if self._lists else super()._statistics

    def _choose_storage(self, data: DataStats, n_classes: int, table_bytes: int) -> int | None:
        """Half of the memory goes to a dense table's weights. Lists take only rows that have been checked."""
        earlier = self._n_entries if "_table" in self.__dict__ else 0
        suits = self._checked and suits_lists(data, n_classes, min(SMALL_TABLE, table_bytes // 2), earlier)
        self._sparse = bool(self._lists or suits)
        self._table_bytes = table_bytes if self._allotted else None  # an estimator alone keeps exact counts
        return 2 * BYTES_A_SLOT if self._sparse else None

    def _expect_merge(self, other: Any) -> None:
        self._sparse = bool(self._lists or other._lists)

    def _adopt(self, data: DataStats, classes: NDArray[Any], columns: Any = None, width: int = 0) -> None:
        self.__dict__.pop("_table", None)
        super()._adopt(data, classes, columns, width)

    def _new_table(self, slots: int) -> Any:
        return CountLists(slots, len(self.classes_)) if self._sparse else super()._new_table(slots)

    def _check_room(self, slots: int) -> None:
        if self._sparse:
            allocate((slots, 2))  # an empty list takes as much memory as two counts
        else:
            super()._check_room(slots)

    def _enlarged(self, positions: NDArray[np.integer]) -> Any:
        if self._lists:
            self._lists.grow(self._columns.size, len(self.classes_), positions)
            return self._lists
        if not self._sparse:
            return super()._enlarged(positions)
        lists = self._new_table(self._columns.size)
        lists.add_table(self._table[: lists.slots], np.arange(lists.slots), positions)
        return lists

    def _can_evict(self) -> bool:
        return True

    def _keep(self, slots: NDArray[np.integer]) -> None:
        """The classes' lengths still count what is dropped."""
        if self._lists:
            self._lists.keep(slots)
        else:
            keep_rows(self._table, slots, self._columns.size)
        self._seen = []
        self._forget()

    def _count(self, examples: Examples) -> None:
        if not (lists := self._lists):
            super()._count(examples)
            return
        lists.most_bytes, dropped = self._table_bytes, lists.dropped
        self._n_entries += lists.add_examples(examples, self._lengths)
        self._note_drops(dropped)

    def _add_table(self, other: Any, positions: NDArray[np.integer], slots: NDArray[np.integer]) -> None:
        if not (lists := self._lists):
            super()._add_table(other, positions, slots)
            return
        lists.most_bytes, dropped = self._table_bytes, lists.dropped
        lists.add_table(other._lists or other._table[: len(slots)], slots, positions)
        self._note_drops(dropped)

    def _note_drops(self, dropped_before: float) -> None:
        if self._table.dropped > dropped_before:
            self._seen = []
            if not dropped_before:
                current_monitor().warn(
                    "To bound memory, the least useful counts are dropped. Raise --memory to keep them."
                )

    def _is_seen(self, slots: Slots = slice(None)) -> NDArray[np.bool_]:
        return self._lists.is_seen(slots) if self._lists else super()._is_seen(slots)

    def _dump_table(self) -> dict[str, Any]:
        return {"lists": self._lists.dump()} if self._lists else super()._dump_table()

    def _restore_table(self, state: Section) -> Any:
        self._sparse = "lists" in state
        if self._sparse:
            return CountLists.restore(state.section("lists"), self._columns.size, len(self.classes_))
        return super()._restore_table(state)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_derived": {}} if self._lists else super().__getstate__()
