"""The features of a table's row: its numbers and their bins, its hashed categories, and the n-grams of each text."""

import datetime
import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from fastlearn._inference.standalone._features import Row, Slots
from fastlearn._inference.standalone._records import cells_by_name
from fastlearn._inference.standalone._text import Vocabulary, rounded
from fastlearn._inference.standalone._tokeniser import Tokeniser, bucket_of, hash_word
from fastlearn._values import MISSING, TRUTHS, identity, spelling, values_in, without_zeros

RARITIES = 12


class Cells(NamedTuple):
    """A row's numbers, the hash of each category, and the counts of each text's hash buckets."""

    numbers: list[float]
    keys: list[int]
    counts: list[Mapping[int, int]]


class TableFeatures:
    """The slots are those of the numbers, label statistics, bins, rarities and categories, and then of each text."""

    def __init__(self, settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        self.settings, self.arrays, self.columns = settings, arrays, settings["columns"]
        self.categories, self.tokeniser = Slots(arrays["steps"]), Tokeniser.of(arrays) if settings["texts"] else None
        self.counts = rounded(arrays["frequencies"] + 1)
        self.rarities = np.minimum(np.frexp(self.counts)[1] - 1, RARITIES - 1)
        names, texts = ([own["name"] for own in self.columns if own["role"] == role] for role in ("category", "text"))
        names += [texts[k] for k in settings["recurring"]]  # these are categories as well
        self.seeds = [key_of(by_spelling(name)) for name in names]
        self.meaning = identity if settings["truths_are_bits"] else by_spelling
        self.with_statistics = Slots(arrays["statistics_steps"]) if "statistics" in arrays else None
        self.vocabularies = [
            Vocabulary(own, arrays[f"steps_{k}"], arrays[f"frequencies_{k}"]) for k, own in enumerate(settings["texts"])
        ]

    def read(self, table: Any) -> Iterator[Cells]:
        names = [column["name"] for column in self.columns]
        for number, cells in enumerate(cells_by_name(table, names, self.settings["order"])):
            found: dict[str, list[Any]] = {"text": [], "category": [], "number": []}
            for column, cell in zip(self.columns, cells, strict=True):
                try:
                    if column["size"]:
                        found["number"] += numbers_in(cell, column)
                    else:
                        found[column["role"]].append(spelled(cell))
                except (TypeError, ValueError, OverflowError) as error:
                    problem = f"{column['name']!r} holds {cell!r:.40}, which is no {column['role']} ({error})."
                    raise ValueError(f"Row {number}: {problem}") from None
            values = [
                *map(self.meaning, found["category"]),
                *(as_value(found["text"][k]) for k in self.settings["recurring"]),
            ]
            keys = list(map(key_of, values, self.seeds))
            yield Cells(found["number"], keys, list(map(self.count, found["text"], self.settings["texts"])))

    def count(self, text: str, settings: Mapping[str, Any]) -> Mapping[int, int]:
        assert self.tokeniser
        return self.tokeniser.count(text, **settings["rules"])

    def row(self, cells: Cells) -> Row:
        numbers = cells.numbers + self.statistics(cells.keys)
        parts = [*self.of_numbers(numbers), *self.of_categories(cells.keys), *self.of_texts(cells.counts)]
        firsts = itertools.accumulate([width for _, _, width in parts], initial=0)
        slots = [part[0] + first for part, first in zip(parts, firsts, strict=False)]
        return Row(np.concatenate(slots), np.concatenate([part[1] for part in parts]))

    def statistics(self, keys: list[int]) -> list[float]:
        """For trees: what the training rows with each category, and with any pairs of them, say of the label."""
        if not self.with_statistics:
            return []
        rows, found = self.with_statistics.find(fields(keys, self.settings["statistics_of_pairs"]) >> 1)
        values = np.zeros((len(found), self.arrays["statistics"].shape[1]))
        values[found] = self.arrays["statistics"][rows]
        return values.ravel().tolist()

    # Each of these gives parts of a row: their own slots, their values, and how many slots they have.

    def of_numbers(self, numbers: list[float]) -> Iterator[tuple[Any, Any, int]]:
        """Each number, centred, scaled and clipped; and its bin, of which the last is for a missing value."""
        x, arrays = np.array(numbers, np.float32), self.arrays
        scaled = ((x.astype(np.float64) - arrays["centres"]) * arrays["factors"]).clip(
            -arrays["limits"], arrays["limits"]
        )
        yield np.arange(len(x)), np.where(np.isnan(x), self.settings["missing"], scaled), len(x)
        starts, counts = arrays["bin_starts"], np.diff(arrays["bin_starts"])
        bins = np.where(np.isnan(x), counts - 1, np.minimum((arrays["edges"] <= x[:, None]).sum(axis=1), counts - 2))
        yield (starts[:-1] + bins)[counts > 0], np.full((counts > 0).sum(), self.settings["bin_value"]), starts[-1]

    def of_categories(self, categories: list[int]) -> Iterator[tuple[Any, Any, int]]:
        """Each category and any pairs of them: the log2 of its training rows, if the model has that, and itself."""
        keys = fields(categories, self.settings["pairs"])
        slots, found = self.categories.find(keys >> (32 - self.settings["bits"]))
        if len(values := self.arrays["rarity_values"]):
            rarities = RARITIES * np.arange(len(keys))
            rarities[found] += self.rarities[slots]
            yield rarities, values, RARITIES * len(keys)
        values = self.arrays["field_values"]
        if categories and self.settings["idf"]:
            counts = np.ones(len(keys))
            counts[found] = self.counts[slots]
            weighted = values * (1 + np.log(np.maximum((1 + self.settings["rows"]) / counts, 1)))
            values = weighted * (np.linalg.norm(values) / np.linalg.norm(weighted))
        slots, firsts = np.unique(slots, return_index=True)
        yield slots, values[found][firsts], len(self.rarities)

    def of_texts(self, texts: list[Mapping[int, int]]) -> Iterator[tuple[Any, Any, int]]:
        for counts, vocabulary in zip(texts, self.vocabularies, strict=True):
            row = vocabulary.weigh(counts)
            yield row.slots, row.values * self.settings["text_factor"], len(vocabulary.idf)


def fields(keys: list[int], with_pairs: bool) -> Any:
    pairs = itertools.combinations(keys, 2) if with_pairs else ()
    return np.array([*keys, *((first * 0x9E3779B1 + second) % 2**32 for first, second in pairs)], np.int64)


def numbers_in(cell: Any, column: Mapping[str, Any]) -> list[float]:
    """A number; a vector; or a date's days since 1970, month, day, weekday and hour. NaN is missing."""
    values = values_in(cell, column["role"], column["size"], column["notation"], column["utc"])
    if column["role"] != "date":
        return values
    if np.isnan(values[0]):
        return 5 * values
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=values[0])
    return [values[0] / 86400, moment.month, moment.day, moment.isoweekday(), moment.hour]


def spelled(cell: Any) -> str:
    """A text or a category. Each program has its own way to print a time or a record."""
    if isinstance(cell, Mapping | datetime.datetime | datetime.time | datetime.timedelta | np.datetime64):
        raise TypeError("pass it as a string")
    return spelling(cell)


def by_spelling(cell: str) -> str:
    """Stands in for `identity` in a column's name, and in the categories of a model of format 3."""
    cell = without_zeros(cell)
    return cell.lower() if cell in TRUTHS else cell


def as_value(text: str) -> str:
    """As `identity`, for a text, in which a comma or an exponent is kept."""
    cell = without_zeros(text)
    return TRUTHS.get(cell, cell)


def key_of(value: str, seed: int = 0x9E3779B97F4A7C15) -> int:
    return bucket_of(hash_word(b"" if value in MISSING else value.encode(errors="replace"), seed), 32)
