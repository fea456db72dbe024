"""Feature extractors: a model's way from its inputs to the learner's rows. Each owns one kind of input."""

import copy
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import ColumnIndex, Section
from fastlearn._data import Examples, Inputs, Rows, Texts, any_in_row
from fastlearn.errors import DataError
from fastlearn.features._auto_rules import with_char_ngrams
from fastlearn.features._frequencies import Frequencies
from fastlearn.features._names import FeatureNames
from fastlearn.features._spans import find_spans
from fastlearn.features._tokens import Rules, count_features
from fastlearn.features._vocabulary import Vocabulary
from fastlearn.features._weighting import L2, Weighting

_MANY_DOCUMENTS = 1000
_ENOUGH_DOCUMENTS = 3  # a rarer feature's weight is mostly chance, unless classes are small
_COMMON = 0.001  # the share of the documents that a common feature is in
_HEAPS_EXPONENT = 0.7  # by Heaps' law, the number of distinct n-grams grows as a power of the text's length
_WORTH_ALL_SLOTS = 0.25  # the share of the buckets
_SHORT_ROW = 20  # non-zeros


class FeatureSettings(NamedTuple):
    rules: Rules
    weighting: Weighting
    #: Whether the input decides on character n-grams, in place of `rules`.
    auto_char_ngrams: bool
    keep_names: bool
    #: How a table's numbers and categories are encoded, and whether the categories are crossed.
    style: str = "scaled"
    pairs: bool | None = None


class FeatureExtractor(ABC):
    """`extract` is the costly step, and needs nothing learned. `observe` and `select` learn which features there are,
    and give each a *slot*, its column in the learner's rows. `transform` makes those rows of extracted ones."""

    kind: ClassVar[str]
    #: Whether rows have a length of at most 1, with each feature weighted on purpose.
    normalised = False
    #: Whether the inputs are a table with no text.
    tabular = False
    #: Whether `extract` costs more than reading, so that it pays to observe only a sample of a large input.
    costly = False
    #: The share of the usual variance that compacting may remove.
    prunable = 1.0
    #: The names of hashed features, where they are kept.
    names: FeatureNames | None = None
    names_type: ClassVar[type[FeatureNames]] = FeatureNames

    @classmethod
    @abstractmethod
    def start(cls, settings: FeatureSettings, inputs: Iterator[Any]) -> "FeatureExtractor":
        """An extractor that has observed nothing. It may look at the first few of the inputs."""

    @property
    def width(self) -> int:
        return self.ids.size

    @property
    @abstractmethod
    def ids(self) -> NDArray[np.uint32]:
        """The extracted column that each slot stands for."""

    @abstractmethod
    def extract(self, inputs: Inputs) -> Rows: ...

    @property
    def added_entries(self) -> int:
        """About how many non-zeros `transform` adds to a row."""
        return 0

    @abstractmethod
    def observe(self, rows: Rows, counted: bool = False) -> None:
        """Note some training rows. They may have been `counted` in earlier training."""

    @abstractmethod
    def merge(self, other: Any) -> None:
        """Note all that an extractor with the same settings has observed."""

    @abstractmethod
    def fresh(self, observed: bool) -> "FeatureExtractor":
        """An extractor with these settings and no slots. It shares what this one has `observed`, or starts empty."""

    def wanted_width(self, among: Rows | None) -> int:
        """About the `width` that `select` would leave without a limit."""
        return self.width

    def select(self, among: Rows | None, most: int | None, least_documents: int) -> int:
        """Give slots to the features observed, or those `among` some rows, up to `most`. Returns how many get none."""
        return 0

    def newcomers(self, among: Rows | None) -> int | None:
        """How many features lack a slot, of those observed since `select` or `among` some rows. None if no `keep`."""
        return None

    def keep(self, slots: NDArray[np.integer]) -> None:
        """Take the other slots away, and number these rising ones from 0. The features' counts stay."""
        raise NotImplementedError

    def fills(self, growth: float, most: int) -> bool:
        """Whether `growth` times the rows observed would have much of a fixed set of at most `most` features."""
        return False

    def select_all(self) -> None:
        """If it `fills`: give slots to all, in place of `select`, so that the remaining rows need not be observed."""
        raise NotImplementedError

    @abstractmethod
    def transform(self, rows: Rows) -> tuple[Rows, NDArray[np.float32] | None]:
        """The learner's rows, which use up the extracted ones, and the share of each that the model knows."""

    def transform_observed(self, rows: Rows) -> Rows:
        """The learner's rows of training rows."""
        return self.transform(rows)[0]

    def expect_classes(self, n_classes: int) -> None:  # noqa: B027
        """Before `select`: learn that the rows are on this machine, and how many classes they have, one each."""

    @property
    def learns_labels(self) -> bool:
        return False

    def learn_labels(self, examples: Examples) -> Rows:
        """If it `learns_labels`: the learner's rows of all the shuffled training rows, before any `transform`."""
        raise NotImplementedError

    @abstractmethod
    def subset(self, slots: NDArray[np.integer]) -> "FeatureExtractor":
        """A copy that knows only these slots."""

    def has_negative(self, rows: Rows) -> bool:
        return False

    def distinctive(self, rows: Rows) -> NDArray[np.bool_]:
        """Which extracted rows are unlikely to equal another by chance."""
        return np.diff(rows.starts) > 0

    def well_attested(self, n_classes: int) -> NDArray[np.bool_]:
        """Which slots are common enough for their weights to be shown."""
        return np.ones(self.width, bool)

    def usual_values(self) -> NDArray[np.float32] | None:
        """What each slot's weight is multiplied by before it is compared with the others', if they differ in that."""
        return None

    def pruning_guide(self) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """Each slot's summed squares up to a factor, and which must stay. None if weights may not be rounded."""
        return None

    def fixed_slots(self) -> NDArray[np.intp]:
        """The slots that every `subset` must have."""
        return np.zeros(0, np.intp)

    def stretch(self, slots: NDArray[np.integer]) -> float:
        """About how many times smaller the values of these slots are in their `subset`."""
        return 1.0

    def sample(self, inputs: Any) -> None:
        """Keep what `find_names` needs of some training inputs."""
        if self.names:
            self.names.sample(inputs)

    def weigh_columns(self, probabilities: Callable[[Any], NDArray[np.float64]], most_rows: int) -> None:  # noqa: B027
        """Before `find_names`: measure on at most so many of the inputs sampled how much each column matters."""

    def column_importances(self) -> dict[str, float]:
        """Each of a table's columns' share in the decisions, the largest first."""
        return {}

    def find_names(self, slots: NDArray[np.integer]) -> None:  # noqa: B027
        """Name these slots, from the inputs sampled."""

    def slot_names(self, slots: NDArray[np.integer]) -> list[Any] | None:
        """Each slot's name, or None for one that has none. None if no names are kept."""
        return [f"feature {column}" for column in self.ids[slots].tolist()]

    def attribute(self, inputs: Any, slots: NDArray[np.integer], amounts: NDArray[Any]) -> dict[str, float]:
        """The amounts of one row's slots, by the part of the input that they come from."""
        return dict(zip(self.slot_names(slots) or (), amounts.tolist(), strict=True))

    def info(self) -> dict[str, Any]:
        return {}

    @abstractmethod
    def dump(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def restore(cls, state: Section) -> "FeatureExtractor": ...


def would_fill(buckets: int, seen: int, growth: float, most: int) -> bool:
    return buckets <= most and seen * growth**_HEAPS_EXPONENT >= _WORTH_ALL_SLOTS * buckets


class TextFeatures(FeatureExtractor):
    """Hashed n-grams, weighted by their document frequencies."""

    kind = "text"
    costly = True

    def __init__(self, rules: Rules, weighting: Weighting, vocabulary: Vocabulary, names: FeatureNames | None) -> None:
        self._rules, self._weighting, self._vocabulary, self.names = rules, weighting, vocabulary, names
        self.normalised = weighting.norm == L2

    @classmethod
    def start(cls, settings: FeatureSettings, inputs: Iterator[Texts]) -> "TextFeatures":
        rules = with_char_ngrams(settings.rules, inputs) if settings.auto_char_ngrams else settings.rules
        names = FeatureNames() if settings.keep_names else None
        return cls(rules, settings.weighting, Vocabulary(Frequencies(rules.bits)), names)

    @property
    def width(self) -> int:
        return self._vocabulary.size

    @property
    def ids(self) -> NDArray[np.uint32]:
        return self._vocabulary.buckets

    @property
    def bits(self) -> int:
        return self._rules.bits

    @property
    def _frequencies(self) -> Frequencies:
        return self._vocabulary.frequencies

    def extract(self, inputs: Inputs) -> Rows:
        if not isinstance(inputs, Texts):
            raise DataError(
                f"This model was trained on text, but was given a {'table' if inputs.kind == 'table' else 'matrix'}."
            )
        return count_features(inputs, self._rules)

    def observe(self, rows: Rows, counted: bool = False) -> None:
        if counted:
            self._frequencies.count_unseen(rows)
        else:
            self._frequencies.count(rows)

    def merge(self, other: "TextFeatures") -> None:
        self._frequencies.add(slice(None), other._frequencies.table, other._frequencies.documents)
        if self.names and other.names:
            self.names.merge(other.names)

    def fresh(self, observed: bool) -> "TextFeatures":
        frequencies = self._frequencies if observed else Frequencies(self._rules.bits)
        return TextFeatures(self._rules, self._weighting, Vocabulary(frequencies), copy.copy(self.names))

    def wanted_width(self, among: Rows | None) -> int:
        return int(np.count_nonzero(self._frequencies.table)) if among is None else self.width + among.nnz // 2

    def select(self, among: Rows | None, most: int | None, least_documents: int) -> int:
        few = self._frequencies.documents < _MANY_DOCUMENTS
        return self._vocabulary.admit(among, most, min(least_documents, 1) if few else least_documents)

    def newcomers(self, among: Rows | None) -> int:
        return self._vocabulary.newcomers(among)

    def keep(self, slots: NDArray[np.integer]) -> None:
        self._vocabulary.keep(slots)

    def fills(self, growth: float, most: int) -> bool:
        return would_fill(1 << self.bits, self.wanted_width(None), growth, most)

    def select_all(self) -> None:
        self._vocabulary.admit_all()

    def transform(self, rows: Rows) -> tuple[Rows, NDArray[np.float32] | None]:
        return self._vocabulary.weigh(rows, self._weighting)

    def subset(self, slots: NDArray[np.integer]) -> "TextFeatures":
        return TextFeatures(self._rules, self._weighting, self._vocabulary.keeping(slots), self.names)

    def well_attested(self, n_classes: int) -> NDArray[np.bool_]:
        least = min(_ENOUGH_DOCUMENTS, 1 + self._frequencies.documents // n_classes // 25)
        return self._vocabulary.slot_frequencies >= least

    def pruning_guide(self) -> tuple[NDArray[Any], NDArray[Any]]:
        counts = self._vocabulary.slot_frequencies
        squares = counts * self._frequencies.idf(self.ids) ** 2 if self._weighting.idf else counts
        # A dropped feature gets the IDF of an unseen one, so a common one must stay, or rows would seem longer.
        return squares, counts > 2 + _COMMON * self._frequencies.documents

    def stretch(self, slots: NDArray[np.integer]) -> float:
        """The dropped features get the IDF of unseen ones, which makes each row longer before it is normalised."""
        if not (self._weighting.idf and self.normalised and self.width):
            return 1.0
        counts, idf = self._vocabulary.slot_frequencies, self._frequencies.idf(self.ids)
        after = np.full(len(idf), 1 + np.log(1 + self._frequencies.documents))
        after[slots] = idf[slots]
        return float(np.sqrt(counts @ after**2 / max(counts @ idf**2, 1)))

    def find_names(self, slots: NDArray[np.integer]) -> None:
        if self.names:
            self.names.find(np.unique(self._vocabulary.buckets_of(slots)), self._rules)

    def slot_names(self, slots: NDArray[np.integer]) -> list[Any] | None:
        return (
            None if self.names is None else list(map(self.names.names.get, self._vocabulary.buckets_of(slots).tolist()))
        )

    def attribute(self, inputs: Texts, slots: NDArray[np.integer], amounts: NDArray[Any]) -> dict[str, float]:
        buckets, sums = self._vocabulary.buckets_of(slots), defaultdict[str, float](float)
        by_bucket = dict(zip(buckets.tolist(), amounts.tolist(), strict=True))
        spans = find_spans(inputs, self._rules, buckets)
        occurrences = Counter(spans.buckets.tolist())
        for name, bucket in zip(spans.names(slice(None)), spans.buckets.tolist(), strict=True):
            sums[name] += by_bucket[bucket] / occurrences[bucket]
        return sums

    def info(self) -> dict[str, Any]:
        return self._rules.stated()

    def dump(self) -> dict[str, Any]:
        parts = {"rules": self._rules._asdict(), "weighting": self._weighting._asdict()}
        return {"kind": self.kind, **parts, "vocabulary": self._vocabulary.dump()}

    @classmethod
    def restore(cls, state: Section) -> "TextFeatures":
        rules, saved = Rules.restore(state.section("rules")), state.section("weighting")
        weighting = Weighting(saved.integer("counts", 0, 2), saved.value("idf", bool), saved.integer("norm", 0, 2))
        return cls(rules, weighting, Vocabulary.restore(state.section("vocabulary"), rules.bits), None)


class NumericFeatures(FeatureExtractor):
    """The columns of a matrix, as they are."""

    kind = "numeric"

    def __init__(self, columns: ColumnIndex) -> None:
        self._columns = columns

    @classmethod
    def start(cls, settings: FeatureSettings, inputs: Iterator[Rows]) -> "NumericFeatures":
        return cls(ColumnIndex())

    @property
    def width(self) -> int:
        return self._columns.size

    @property
    def ids(self) -> NDArray[np.uint32]:
        return self._columns.columns

    def extract(self, inputs: Inputs) -> Rows:
        if not isinstance(inputs, Rows):
            raise DataError("This model was trained on numeric rows, but was given text.")
        return inputs

    def observe(self, rows: Rows, counted: bool = False) -> None:
        self._columns.add(rows.trimmed().columns)

    def merge(self, other: "NumericFeatures") -> None:
        self._columns.add(other.ids)

    def fresh(self, observed: bool) -> "NumericFeatures":
        return NumericFeatures(copy.copy(self._columns) if observed else ColumnIndex())

    def transform(self, rows: Rows) -> tuple[Rows, NDArray[np.float32] | None]:
        return self._columns.translate(rows), None

    def subset(self, slots: NDArray[np.integer]) -> "NumericFeatures":
        return NumericFeatures(ColumnIndex(self.ids[slots]))

    def has_negative(self, rows: Rows) -> bool:
        return bool(rows.trimmed().values.min(initial=0) < 0)

    def distinctive(self, rows: Rows) -> NDArray[np.bool_]:
        """Short rows of whole numbers, such as categories, coincide often."""
        long, rows = np.diff(rows.starts) >= _SHORT_ROW, rows.trimmed()
        return long if long.all() else long | any_in_row(rows.values != np.rint(rows.values), rows.starts)

    def dump(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": self._columns.dump()}

    @classmethod
    def restore(cls, state: Section) -> "NumericFeatures":
        return cls(ColumnIndex.restore(state.section("columns")))
