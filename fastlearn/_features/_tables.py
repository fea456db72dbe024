"""The feature extractor of whole tables. Each text column is a part, as are all the other columns together."""

import copy
import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import ROLES, Examples, Inputs, Rows, Table, TableColumn
from fastlearn._features._cell_names import bucket_names, column_names, slot_names
from fastlearn._features._cells import MOST_CROSSED, CellFeatures
from fastlearn._features._extractors import FeatureExtractor, FeatureSettings
from fastlearn._features._label_statistics import LabelStatistics
from fastlearn._features._parts import SharedSlots, apart, side_by_side
from fastlearn._features._recurring import recurring_texts, widened, with_categories
from fastlearn._features._table_names import TableNames
from fastlearn._features._text_features import TextFeatures
from fastlearn._features._watch import ColumnWatch
from fastlearn._learning import plan
from fastlearn._system import listed, printable
from fastlearn.errors import DataError, ParameterError

_MOST_TEXTS = 200
_TEXT_ENTRIES = 500  # a guess at a text's features

_USUAL_WORD = 0.2  # its value in a text of length 1


class TableFeatures(FeatureExtractor):
    """An extracted row has how many entries each text has, the entries of the other cells, and those of the texts."""

    kind = "table"
    costly = True
    names_type = TableNames
    names: TableNames | None

    def __init__(
        self, cells: CellFeatures, texts: list[TextFeatures], names: TableNames | None, recurring: tuple[int, ...]
    ) -> None:
        """The `cells` have the `recurring` texts as further categories."""
        self._cells, self._texts, self.names, self.recurring = cells, texts, names, recurring
        self._slots = SharedSlots(1 + len(texts))
        self.normalised, self.tabular = cells.style == "scaled", not texts

    @classmethod
    def start(cls, settings: FeatureSettings, inputs: Iterator[Table]) -> "TableFeatures":
        first = next(inputs)
        recurring = recurring_texts(itertools.chain([first], inputs))
        if settings.pairs:
            recurring = recurring[: max(MOST_CROSSED - first.spans.shape[1], 0)]
        cells = CellFeatures(widened(first.columns, recurring), settings.style, settings.pairs, settings.rules.bits)
        if settings.pairs and not 2 <= len(cells.categories) <= MOST_CROSSED:
            raise ParameterError(
                f"--pairs crosses from 2 to {MOST_CROSSED} categories, and this table has {len(cells.categories)}. "
                "Choose them with --categorical and --ignore."
            )
        bits = max(settings.rules.bits - max((len(first.texts) - 1).bit_length() - 1, 0), 8)  # to bound the memory
        own = settings._replace(rules=settings.rules._replace(bits=bits), keep_names=False)
        texts = [TextFeatures.start(own, iter([column])) for column in first.texts]
        return cls(cells, texts, TableNames() if settings.keep_names else None, recurring)

    @property
    def columns(self) -> tuple[TableColumn, ...]:
        return self._cells.columns[: len(self._cells.columns) - len(self.recurring)]

    @property
    def statistics(self) -> LabelStatistics | None:
        return self._cells.statistics

    @property
    def _parts(self) -> list[Any]:
        return [self._cells, *self._texts]

    @property
    def width(self) -> int:
        return self._slots.size

    @property
    def ids(self) -> NDArray[np.uint32]:
        words = (texts.ids + np.uint32(2 + k << 24) for k, texts in enumerate(self._texts))
        return self._slots.gathered([self._cells.ids, *words])

    def extract(self, inputs: Inputs) -> Rows:
        if not isinstance(inputs, Table) or inputs.columns != self.columns:
            names = listed((f"'{printable(column.name, 40)}'" for column in self.columns), 8)
            raise DataError(f"This model was trained on a table. Give it one with the columns {names}.")
        cells = self._cells.extract(with_categories(inputs, self.recurring))
        if not self._texts:
            return cells
        words = [part.extract(texts) for part, texts in zip(self._texts, inputs.texts, strict=True)]
        lengths = np.stack([np.diff(rows.starts) for rows in words], axis=1).astype(np.uint32).ravel()
        header = Rows(np.arange(inputs.n_rows + 1) * len(words), lengths, np.ones(lengths.size, np.float32), 0)
        return side_by_side([header, cells, *words], cells.width)

    @property
    def extraction(self) -> Hashable:
        return self._cells.columns, self._cells.truths_are_bits, *(part.rules for part in self._texts)

    def watch(self) -> ColumnWatch | None:
        usual, texts = self._cells.usual, [part.frequencies for part in self._texts]
        return ColumnWatch(self._cells, texts, usual, self.recurring) if usual else None

    def _apart(self, rows: Rows) -> list[Rows]:
        if not self._texts:
            return [rows]
        lengths = np.empty((rows.n_rows, 2 + len(self._texts)), np.int64)
        lengths[:, :2] = len(self._texts), self._cells.size
        lengths[:, 2:] = rows.columns[rows.starts[:-1, None] + np.arange(len(self._texts))]
        return apart(rows, lengths)[1:]

    def _together(self, parts: list[Rows]) -> Rows:
        factors = [1, *[self._cells.text_factor] * len(self._texts)]
        for k, (rows, factor) in enumerate(zip(map(Rows.trimmed, parts), factors, strict=True)):
            values = rows.values if factor == 1 else rows.values * np.float32(factor)
            parts[k] = Rows(rows.starts, self._slots.shared(k, rows.columns), values, 0)
        return side_by_side(parts, self.width)

    @property
    def added_entries(self) -> int:
        return self._cells.most_entries - self._cells.size - len(self._texts)

    def observe(self, rows: Rows, counted: bool = False) -> None:
        for part, own in zip(self._parts, self._apart(rows), strict=True):
            part.observe(own, counted)

    def merge(self, other: "TableFeatures") -> None:
        for mine, theirs in zip(self._parts, other._parts, strict=True):
            mine.merge(theirs)
        if self.names and other.names:
            self.names.merge(other.names)

    def fresh(self, observed: bool) -> "TableFeatures":
        texts = [part.fresh(observed) for part in self._texts]
        return TableFeatures(self._cells.fresh(observed), texts, copy.copy(self.names), self.recurring)

    def styled(self, settings: FeatureSettings) -> "TableFeatures":
        cells, texts = self._cells.fresh(observed=True), [part.styled(settings) for part in self._texts]
        cells.style = settings.style
        return TableFeatures(cells, texts, copy.copy(self.names), self.recurring)

    def _wanted(self, among: Rows | None) -> Iterator[tuple[Any, Rows | None, int]]:
        """Each part, with its share of the rows and the width that it wants."""
        shares = [None] * len(self._parts) if among is None else self._apart(among)
        return ((part, own, part.wanted_width(own)) for part, own in zip(self._parts, shares, strict=True))

    def wanted_width(self, among: Rows | None) -> int:
        return sum(wanted for _, _, wanted in self._wanted(among))

    def select(self, among: Rows | None, most: int | None, least_documents: int) -> int:
        """If there is not room for all, the parts that want least get all, and the others equal shares."""
        left_out, parts = 0, sorted(self._wanted(among), key=lambda part: part[2])
        for done, (part, own, _) in enumerate(parts):
            room = most and max((most - sum(other.width for other, _, _ in parts[:done])) // (len(parts) - done), 1)
            left_out += part.select(own, room, max(least_documents, len(parts) > 1))
        self._number_slots()
        return left_out

    def _number_slots(self) -> None:
        for k, part in enumerate(self._parts):
            self._slots.grow(k, part.width)

    def fills(self, growth: float, most: int) -> bool:
        bits = [part.bits for part in self._parts]
        buckets, seen = sum(1 << own for own in bits), self.wanted_width(None)
        return not self._cells.wants_rarities and plan.fills_buckets(buckets, seen, growth, most)

    def select_all(self) -> None:
        for part in self._parts:
            part.select_all()
        self._number_slots()

    def transform(self, rows: Rows) -> tuple[Rows, None]:
        return self._transformed(rows, lambda cells: self._cells.transform(cells, counted=False)), None

    def transform_observed(self, rows: Rows) -> Rows:
        return self._transformed(rows, lambda cells: self._cells.transform(cells, counted=True))

    def _transformed(self, rows: Rows, of_cells: Callable[[Rows], Rows]) -> Rows:
        cells, *words = self._apart(rows)
        words = [part.transform(own)[0] for part, own in zip(self._texts, words, strict=True)]
        return self._together([of_cells(cells), *words])

    def expect_classes(self, n_classes: int) -> None:
        self._cells.expect_classes(n_classes)

    @property
    def learns_labels(self) -> bool:
        return bool(self._cells.n_classes)

    def learn_labels(self, examples: Examples) -> Rows:
        return self._transformed(
            examples.rows, lambda cells: self._cells.learn_statistics(examples._replace(rows=cells))
        )

    def subset(self, slots: NDArray[np.integer]) -> "TableFeatures":
        """The `slots` are in the order of their ids."""
        cells, *words = (self._slots.of_part(k, slots)[1] for k in range(len(self._parts)))
        texts = [part.subset(own) for part, own in zip(self._texts, words, strict=True)]
        kept = TableFeatures(
            self._cells.keeping(cells), texts, self.names and self.names.without_rows(), self.recurring
        )
        if texts:
            kept._cells.text_factor *= float(
                np.mean([p.stretch(own) for p, own in zip(self._texts, words, strict=True)])
            )
        kept._number_slots()
        return kept

    def well_attested(self, least_rows: int) -> NDArray[np.bool_]:
        cells = np.append(np.ones(self._cells.fixed_slots, bool), self._cells.vocabulary.slot_frequencies >= least_rows)
        return self._slots.gathered([cells, *(part.well_attested(least_rows) for part in self._texts)])

    def are_numbers(self) -> NDArray[np.bool_]:
        cells = np.arange(self._cells.width) < self._cells.n_numbers
        return self._slots.gathered([cells, *(part.are_numbers() for part in self._texts)])

    def fixed_slots(self) -> NDArray[np.intp]:
        return self._slots.shared(0, np.flatnonzero(self._cells.pruning_guide()[1]).astype(np.uint32)).astype(np.intp)

    def usual_values(self) -> NDArray[np.float32]:
        words = (np.full(part.width, self._cells.text_factor * _USUAL_WORD, np.float32) for part in self._texts)
        return self._slots.gathered([self._cells.usual_values(), *words])

    def pruning_guide(self) -> tuple[NDArray[Any], NDArray[Any]]:
        guides = [part.pruning_guide() for part in self._texts]
        guides = [(own * (self._cells.text_factor**2 / (own.sum() or 1)), needed) for own, needed in guides]
        squares, needed = zip(self._cells.pruning_guide(), *guides, strict=True)
        return self._slots.gathered(squares), self._slots.gathered(needed)

    def sample(self, inputs: Table) -> None:
        if self.names:
            self.names.sample_table(inputs, self._cells.most_entries + _TEXT_ENTRIES * len(self._texts))

    def _named_texts(self) -> Iterator[tuple[int, str, TextFeatures]]:
        """Each text's part number, column name and features, with their names."""
        columns = (column.name for column in self.columns if column.role == "text")
        for k, (column, part) in enumerate(zip(columns, map(copy.copy, self._texts), strict=True)):
            part.names = self.names and self.names.words[k]
            yield k + 1, column, part

    def weigh_columns(self, probabilities: Callable[[Any], NDArray[np.float64]], most_rows: int) -> None:
        if self.names:
            self.names.weigh_columns(probabilities, most_rows)

    def column_importances(self) -> dict[str, float]:
        shares = zip(
            (column.name for column in self.columns), self.names.importances if self.names else (), strict=False
        )
        return dict(sorted(shares, key=lambda item: -item[1]))

    def find_names(self, slots: NDArray[np.integer], rows: Table | None) -> None:
        if self.names:
            for k, _, part in self._named_texts():
                part.find_names(self._slots.of_part(k, slots)[1], rows.texts[k - 1] if rows else None)
            wanted = self._cells.buckets_among(self._slots.of_part(0, slots)[1])
            rows = rows and with_categories(rows, self.recurring)
            self.names.renew(wanted, bucket_names(self._cells, rows, wanted, to_save=True) if rows else {})

    def slot_names(self, slots: NDArray[np.integer]) -> list[Any] | None:
        if not self.names:
            return None
        places, own = self._slots.of_part(0, slots)
        found = dict(zip(places.tolist(), slot_names(self._cells, own, self.names.names), strict=True))
        for k, column, part in self._named_texts():
            places, own = self._slots.of_part(k, slots)
            words = (word and f"{column}: {word}" for word in part.slot_names(own) or ())
            found.update(zip(places.tolist(), words, strict=True))
        return [found[place] for place in range(len(slots))]

    def attribute(self, inputs: Table, slots: NDArray[np.integer], amounts: NDArray[Any]) -> dict[str, float]:
        places, own = self._slots.of_part(0, slots)
        row = with_categories(inputs, self.recurring)
        known = bucket_names(self._cells, row, self._cells.buckets_among(own), to_save=False)
        names = slot_names(self._cells, own, known)
        found: dict[str, float] = {}
        for name, amount in zip(names, amounts[places].tolist(), strict=True):
            found[str(name)] = found.get(str(name), 0) + amount
        return found | self._by_word(inputs, slots, amounts)

    def attribute_to_columns(
        self, inputs: Table, slots: NDArray[np.integer], amounts: NDArray[Any]
    ) -> dict[str, float]:
        places, own = self._slots.of_part(0, slots)
        found: dict[str, float] = {}
        columns = column_names(self._cells, with_categories(inputs, self.recurring), own)
        for names, amount in zip(columns, amounts[places].tolist(), strict=True):
            for name in names:
                found[name] = found.get(name, 0) + amount / len(names)
        return found | self._by_word(inputs, slots, amounts)

    def _by_word(self, inputs: Table, slots: NDArray[np.integer], amounts: NDArray[Any]) -> dict[str, float]:
        found: dict[str, float] = {}
        for k, column, part in self._named_texts():
            places, own = self._slots.of_part(k, slots)
            words = part.attribute(inputs.texts[k - 1], own, amounts[places])
            found.update((f"{column}: {word}", amount) for word, amount in words.items())
        return found

    def info(self) -> dict[str, Any]:
        own = {"columns": {column.name: column.role for column in self.columns}, "pairs": self._cells.crosses}
        return (self._texts[0].info() if self._texts else {}) | own

    def dump(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "columns": [column._asdict() for column in self.columns],
            "cells": self._cells.dump(),
            "texts": [part.dump() for part in self._texts],
            "recurring": np.array(self.recurring, np.int64),
            "runs": self._slots.dump(),
        }

    @classmethod
    def restore(cls, state: Section) -> "TableFeatures":
        columns = tuple(_restore_column(saved, state.file.n_bytes) for saved in state.sections("columns"))
        texts = state.sections("texts")
        if not columns or not len(texts) == sum(column.role == "text" for column in columns) <= _MOST_TEXTS:
            state.refuse("has texts that do not fit its columns")
        recurring = (
            state.array("recurring", np.int64, (None,), 0, len(texts) - 1).tolist() if "recurring" in state else []
        )
        cells = CellFeatures.restore(state.section("cells"), widened(columns, recurring))
        self = cls(cells, list(map(TextFeatures.restore, texts)), None, tuple(recurring))
        self._slots = SharedSlots.restore(state, [part.width for part in self._parts])
        return self


def _restore_column(state: Section, file_bytes: int) -> TableColumn:
    if (role := state.value("role", str)) not in ROLES:
        state.refuse("has no known role")
    least = int(role not in ("text", "category"))
    size = state.integer("size", least, file_bytes if role == "vector" else least)
    return TableColumn(state.value("name", str), role, size)
