"""The features of a table's numbers, dates, vectors and categories: all but its texts."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Examples, Rows, RowSample, Table, TableColumn
from fastlearn._features._early import EarlyNumbers
from fastlearn._features._encode import RARITIES, Encoding, encode
from fastlearn._features._frequencies import Frequencies
from fastlearn._features._keys import category_keys, count_fields, crossed, missing_keys, number_names, table_numbers
from fastlearn._features._label_statistics import BITS, LabelStatistics
from fastlearn._features._scales import DEVIATIONS, Scales
from fastlearn._features._usual import FEWEST_ROWS, Usual
from fastlearn._features._vocabulary import Vocabulary
from fastlearn._learning import plan
from fastlearn._system import sampled_rows

#: What a learner wants: "scaled" values of either sign, "counts" of 1, or "raw" numbers for trees.
STYLES = ("scaled", "counts", "raw")
MOST_CROSSED = 64  # categories
MISSING_FOR_TREES = -1e30

_SAMPLED_ROWS, _SAMPLED_CELLS = 1 << 14, 1 << 21
_COMMON = 0.02  # beside label statistics, only a value that this share of the rows have is a feature too
_KEPT_FOR_IDF = 0.001  # without its slot, a value in this share of the rows would seem far too rare
_COUNTED_AT_ONCE = 1 << 20
# Each kind of feature's share in a row's squared length, up to a factor.
_NUMBER, _BIN, _CATEGORY, _PAIR, _RARITY = 0.75, 0.25, 1.0, 0.25, 0.25
_LEAST_TEXT, _TEXT = 4.0, 3.0  # that of a text or a vector: at least this, or so many times that of all the above


class CellFeatures:
    """An extracted row has an entry for each number, whose value it is, and one for each category, whose key it is."""

    def __init__(self, columns: tuple[TableColumn, ...], style: str, pairs: bool | None, bits: int) -> None:
        """With `pairs=None`, only label statistics cross the categories, if they are few."""
        self.columns, self.style, self.pairs = columns, style, pairs
        self._numbers = number_names(columns)
        self.categories = [column.name for column in columns if column.role == "category"]
        #: Whether true and 1 are one category, which they are not in a model of format 3.
        self.truths_are_bits = True
        self.bits = bits if self.categories else 8
        #: The entries of an extracted row.
        self.size = len(self._numbers) + len(self.categories)
        self.vocabulary = Vocabulary(Frequencies(self.bits))
        rows = min(_SAMPLED_ROWS, max(_SAMPLED_CELLS // (self.size + 1), 1000))
        self._sample = RowSample(sampled_rows(rows, self.size))
        #: These are settled by the first `select`.
        self.encoding: Encoding | None = None
        self.usual: Usual | None = None
        #: While a stream's scales and bins still settle.
        self._early: EarlyNumbers | None = None
        self.text_factor = 1.0
        #: Which numbers are all whole.
        self.whole: Any = np.zeros(len(self._numbers), bool)
        #: The classes that label statistics are kept for, or 0, and whether they have pairs.
        self.n_classes, self._statistics_of_pairs = 0, False
        self.statistics: LabelStatistics | None = None

    @property
    def width(self) -> int:
        return self.fixed_slots + self.vocabulary.size

    @property
    def fixed_slots(self) -> int:
        return self.encoding.fixed_slots if self.encoding else 0

    @property
    def ids(self) -> NDArray[np.uint32]:
        return np.append(np.arange(self.fixed_slots, dtype=np.uint32), self.vocabulary.buckets + self.fixed_slots)

    @property
    def _n_fields(self) -> int:
        return count_fields(len(self.categories), self.has_pairs)

    @property
    def has_pairs(self) -> bool:
        return bool(self.pairs) and not self.n_classes

    @property
    def wants_rarities(self) -> bool:
        """They need every row to be counted."""
        return self.has_pairs and self._n_fields <= plan.FEW_FIELDS

    @property
    def crosses(self) -> bool:
        return self.has_pairs or self._statistics_of_pairs

    @property
    def _n_statistics(self) -> int:
        return self.n_classes * count_fields(len(self.categories), self._statistics_of_pairs)

    @property
    def n_numbers(self) -> int:
        """The first slots: the table's own numbers, and the label statistics."""
        return len(self._numbers) + self._n_statistics

    @property
    def most_entries(self) -> int:
        """About how many entries a learner's row has."""
        numbers = len(self._numbers) * (1 + (self.style == "scaled"))
        return (
            numbers + self._n_fields + self._n_statistics + (self.encoding.rarity_values.size if self.encoding else 0)
        )

    def keys(self, table: Table) -> NDArray[np.uint32]:
        return category_keys(table, self.truths_are_bits)

    def extract(self, table: Table) -> Rows:
        count, shape = len(self._numbers), (table.n_rows, self.size)
        columns, values = np.empty(shape, np.uint32), np.empty(shape, np.float32)
        columns[:, :count], columns[:, count:] = np.arange(count), self.keys(table)
        values[:, :count], values[:, count:] = table_numbers(table) + np.float32(0), 1  # -0 becomes 0
        return Rows(np.arange(table.n_rows + 1) * self.size, columns.ravel(), values.ravel(), 1 << 31)

    def numbers_of(self, rows: Rows) -> NDArray[np.float32]:
        return rows.trimmed().values.reshape(rows.n_rows, self.size)[:, : len(self._numbers)].copy()

    def _keys_of(self, rows: Rows) -> NDArray[np.uint32]:
        return rows.trimmed().columns.reshape(rows.n_rows, self.size)[:, len(self._numbers) :].copy()

    def familiarity(self, rows: Rows) -> tuple[NDArray[np.float32], NDArray[np.bool_], NDArray[np.uint32]]:
        """Each column's first number; and whether each category is missing, and how many training rows have it."""
        firsts, keys = [k for k, (_, part) in enumerate(self._numbers) if part in ("", "0")], self._keys_of(rows)
        frequencies = self.vocabulary.frequencies.table[keys >> np.uint32(32 - self.bits)]
        return self.numbers_of(rows)[:, firsts], keys == missing_keys(self.columns), frequencies

    def _buckets_of(self, rows: Rows) -> Rows:
        buckets = crossed(self._keys_of(rows), self.has_pairs, self.bits)
        starts, values = np.arange(rows.n_rows + 1) * buckets.shape[1], np.broadcast_to(np.float32(1), buckets.size)
        return Rows(starts, buckets.ravel(), values, 1 << self.bits)

    def observe(self, rows: Rows, counted: bool) -> None:
        if self.encoding is None:
            self._sample.add(rows)
        elif self._early and not counted:
            self._early.add(self.numbers_of(rows))
        frequencies, step = self.vocabulary.frequencies, _COUNTED_AT_ONCE // (self._n_fields + 1) + 1
        for first in range(0, rows.n_rows, step):
            buckets = self._buckets_of(rows.slice(first, min(first + step, rows.n_rows)))
            (frequencies.count_unseen if counted else frequencies.count)(buckets)

    def merge(self, other: "CellFeatures") -> None:
        counts = other.vocabulary.frequencies
        self.vocabulary.frequencies.add(slice(None), counts.table, counts.documents)
        self._sample.merge(other._sample)

    def fresh(self, observed: bool) -> "CellFeatures":
        new = CellFeatures(self.columns, self.style, self.pairs, self.bits)
        new.truths_are_bits = self.truths_are_bits
        if observed:
            new.vocabulary, new._sample = Vocabulary(self.vocabulary.frequencies), copy.copy(self._sample)
        return new

    def wanted_width(self, among: Rows | None) -> int:
        if among is None:
            return max(self.fixed_slots, 16 * len(self._numbers)) + int(
                np.count_nonzero(self.vocabulary.frequencies.table)
            )
        return self.width + among.n_rows * self._n_fields // 2

    def expect_classes(self, n_classes: int) -> None:
        """Have trees take label statistics in place of the rarer values, unless they would be too many."""
        count = len(self.categories)
        are_few = count_fields(count, True) * n_classes <= plan.MOST_STATISTICS
        if (
            self.style == "raw"
            and count
            and n_classes > 1
            and (n_classes == 2 or count * n_classes <= plan.MOST_STATISTICS)
        ):
            self.n_classes, self._statistics_of_pairs = n_classes, are_few if self.pairs is None else self.pairs

    def select(self, among: Rows | None, most: int | None, least_documents: int) -> int:
        documents = self.vocabulary.frequencies.documents
        if among is not None and self._numbers and not self.encoding:
            self._early = EarlyNumbers.of_first(self.numbers_of(among))
        self._settle(idf=True, rarities=among is None and self.wants_rarities)
        if self._early and self._early.is_due:
            self._ripen(self._early)
        least = int(_COMMON * documents) if self.n_classes else least_documents if documents >= 1000 else 1
        buckets = None if among is None else self._buckets_of(among)
        return self.vocabulary.admit(buckets, most and max(most - self.fixed_slots, 1), max(least, 1))

    def select_all(self) -> None:
        self._settle(idf=False, rarities=False)
        self.vocabulary.admit_all()

    def _settle(self, idf: bool, rarities: bool) -> None:
        """Fix the scales, the bins and the values, unless that has been done."""
        if self.encoding:
            return
        sample, documents = self.numbers_of(self._sample.rows), self.vocabulary.frequencies.documents
        if len(sample) >= FEWEST_ROWS:
            numbers, missing, frequencies = self.familiarity(self._sample.rows)
            self.usual = Usual.measure(numbers, missing, frequencies < 2)
        self._sample, self.whole = RowSample(0), _are_whole(sample)
        count, none = len(self._numbers), np.zeros(0, np.float32)
        if self.style != "scaled":
            is_raw = self.style == "raw"
            scales = (
                Scales.unchanged(self.n_numbers, MISSING_FOR_TREES)
                if is_raw
                else Scales.measure(sample, documents, np.zeros(count), [True] * count)
            )
            self.encoding = Encoding(scales, 1.0, np.ones(self._n_fields, np.float32), none, self.bits)
            return
        binned = [column.role != "vector" for column, _ in self._numbers]
        fields = np.where(np.arange(self._n_fields) < len(self.categories), _CATEGORY, _PAIR)
        rarity = fields * _RARITY if rarities else none
        cells = (_NUMBER + _BIN) * sum(binned) + fields.sum() + rarity.sum()
        text = max(_LEAST_TEXT, _TEXT * cells)
        total = cells + text * sum(column.role in ("text", "vector") for column in self.columns)
        numbers = np.array([text / column.size if column.role == "vector" else _NUMBER for column, _ in self._numbers])
        scales = Scales.measure(sample, documents, np.sqrt(numbers / total), binned)
        fields, rarity = (np.sqrt(shares / total).astype(np.float32) for shares in (fields, rarity))
        self.encoding = Encoding(scales, float((_BIN / total) ** 0.5), fields, rarity, self.bits, idf)
        self.text_factor = float((text / total) ** 0.5)

    def _ripen(self, early: EarlyNumbers) -> None:
        assert self.encoding
        self.encoding = self.encoding._replace(scales=early.measure(self.encoding.scales))
        self._early, self.whole = None if early.is_ripe else early, _are_whole(early.values)

    def transform(self, rows: Rows, counted: bool) -> Rows:
        """`counted` says that these are training rows, which the frequencies include."""
        keys = self._keys_of(rows)
        statistics = self.statistics and self.statistics.of(crossed(keys, self._statistics_of_pairs, BITS))
        return self._encoded(self.numbers_of(rows), statistics, keys, counted)

    def learn_statistics(self, examples: Examples) -> Rows:
        """The learner's rows of all the shuffled training rows."""
        keys = self._keys_of(examples.rows)
        buckets = crossed(keys, self._statistics_of_pairs, BITS)
        self.statistics, statistics = LabelStatistics.learn(buckets, examples.labels, examples.weights, self.n_classes)
        return self._encoded(self.numbers_of(examples.rows), statistics, keys, True)

    def _encoded(self, numbers: NDArray[np.float32], statistics: Any, keys: NDArray[np.uint32], counted: bool) -> Rows:
        assert self.encoding
        numbers = numbers if statistics is None else np.hstack([numbers, statistics])
        assert numbers.shape[1] == self.encoding.scales.centres.size
        cells = self.vocabulary.slot_cells(even_if_own=self.encoding.idf)
        return encode(self.encoding, numbers, keys, cells, self.vocabulary.frequencies.documents, counted, self.width)

    def keeping(self, slots: NDArray[np.integer]) -> "CellFeatures":
        """A copy that knows only these slots, which start with all the fixed ones."""
        assert np.array_equal(slots[: self.fixed_slots], np.arange(self.fixed_slots))
        kept = copy.copy(self)
        kept._early = None
        kept.vocabulary = self.vocabulary.keeping(slots[self.fixed_slots :] - self.fixed_slots)
        if self.usual:  # a value that is dropped seems new, whichever column it was in
            before, after = self.vocabulary.frequencies, kept.vocabulary.frequencies
            odd = self.usual.odd.copy()
            odd[self.usual.low.size :] += (before.table.sum() - after.table.sum()) / max(before.documents, 1)
            kept.usual = self.usual._replace(odd=odd)
        return kept

    def usual_values(self) -> NDArray[np.float32]:
        """Each slot's value in a row that has it; for a number, at one deviation from its mean."""
        assert self.encoding
        scales, bin_value, fields, rarities, *_ = self.encoding
        numbers = scales.limits / DEVIATIONS if self.style == "scaled" else np.ones(scales.limits.size)
        bins, buckets = np.full(scales.bin_starts[-1], bin_value), np.full(self.vocabulary.size, fields[:1].sum())
        return np.concatenate([numbers, bins, np.repeat(rarities, RARITIES), buckets], dtype=np.float32)

    def pruning_guide(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each slot's mean square, roughly, and which slots must stay. Rarities and IDFs need the buckets' counts."""
        assert self.encoding
        shares = self.vocabulary.slot_frequencies / max(self.vocabulary.frequencies.documents, 1)
        bins = np.diff(self.encoding.scales.bin_starts)
        rarities = np.full(RARITIES * self.encoding.rarity_values.size, 1 / RARITIES)
        shares = np.concatenate([np.ones(bins.size), np.repeat(1 / bins.clip(1), bins), rarities, shares])
        squares = shares * self.usual_values() ** 2
        is_fixed = (np.arange(self.width) < self.fixed_slots) | bool(self.encoding.rarity_values.size)
        return squares, is_fixed | (self.encoding.idf & (shares > _KEPT_FOR_IDF))

    def buckets_among(self, slots: NDArray[np.integer]) -> NDArray[np.uint32]:
        return self.vocabulary.buckets_of(slots[slots >= self.fixed_slots] - self.fixed_slots)

    def dump(self) -> dict[str, Any]:
        assert self.encoding
        own = {"style": self.style, "pairs": self.pairs, "text_factor": self.text_factor, "whole": self.whole}
        statistics = self.statistics and {"classes": self.n_classes, "pairs": self._statistics_of_pairs}
        return own | {
            **self.encoding._asdict(),
            "truths_are_bits": self.truths_are_bits,
            "usual": self.usual and self.usual._asdict(),
            "scales": self.encoding.scales.dump(),
            "early": self._early and self._early.dump(),
            "vocabulary": self.vocabulary.dump(),
            "statistics": self.statistics and statistics and statistics | self.statistics.dump(),
        }

    @classmethod
    def restore(cls, state: Section, columns: tuple[TableColumn, ...]) -> "CellFeatures":
        if (style := state.value("style", str)) not in STYLES:
            state.refuse("is of no known style")
        self = cls(columns, style, state.value("pairs", bool | None), state.integer("bits", 8, 24))
        self.truths_are_bits = "truths_are_bits" in state and state.value("truths_are_bits", bool)
        if "usual" in state:
            self.usual = Usual.restore(state.section("usual"), sum(c.size > 0 for c in columns), len(self.categories))
        if "statistics" in state:
            saved = state.section("statistics")
            self.n_classes, self._statistics_of_pairs = saved.integer("classes", 2), saved.value("pairs", bool)
            self.statistics = LabelStatistics.restore(saved, self.n_classes)
        scales = Scales.restore(state.section("scales"), self.n_numbers)
        fields, rarities = (
            state.array("field_values", np.float32, (self._n_fields,)),
            state.array("rarity_values", np.float32, (None,)),
        )
        idf = state.value("idf", bool)
        if rarities.size not in (0, fields.size * idf):
            state.refuse("has rarities for other fields")
        self.encoding = Encoding(scales, state.number("bin_value", 0, 1), fields, rarities, self.bits, idf)
        self.text_factor, self.whole = state.number("text_factor", 0), state.array("whole", bool, self.whole.shape)
        if "early" in state:
            self._early = EarlyNumbers.restore(state.section("early"), scales)
        self.vocabulary = Vocabulary.restore(state.section("vocabulary"), self.bits)
        return self


def _are_whole(numbers: NDArray[np.float32]) -> Any:
    return ~(np.abs(numbers - np.rint(numbers)) > 0).any(axis=0)
