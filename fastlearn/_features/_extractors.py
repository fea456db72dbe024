"""Feature extractors: a model's way from its inputs to the learner's rows. Each owns one kind of input."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Examples, Inputs, Rows
from fastlearn._features._names import FeatureNames
from fastlearn._features._naming import LEAST_ROWS
from fastlearn._features._tokens import Rules
from fastlearn._features._weighting import Weighting


class FeatureSettings(NamedTuple):
    rules: Rules
    weighting: Weighting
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
    def extraction(self) -> Hashable:
        """Equal for extractors that can share their extracted rows. None if `transform` changes those."""
        return None

    def watch(self) -> Callable[[Any], Iterator[str]] | None:
        """What is called with each batch of a later input, and gives warnings if it is unlike the training data."""
        return None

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

    def styled(self, settings: FeatureSettings) -> "FeatureExtractor":
        """A `fresh` one that shares what was observed, with the weighting and the style of other settings."""
        return self.fresh(observed=True)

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

    def of_message(self, text: str, most: int = 0) -> tuple[Rows, float] | None:
        """`extract` and `transform` for one document. Given the `most` slots, also `observe`, `sample` and `select`.

        The row lasts until the next call. None, with nothing changed, unless all that can be done in one quick step.
        """
        return None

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

    def well_attested(self, least_rows: int) -> NDArray[np.bool_]:
        """Which slots are in so many rows, or have a name that does not come from the rows."""
        return np.ones(self.width, bool)

    def are_numbers(self) -> NDArray[np.bool_]:
        """Which slots are numbers that every row has, as opposed to words or values that a row may lack."""
        return np.zeros(self.width, bool)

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

    def find_names(self, slots: NDArray[np.integer], rows: Any) -> None:  # noqa: B027
        """Name these slots alone, from the names known and from the sample's `different_rows`, if there are any."""

    def for_saving(self) -> "FeatureExtractor":
        """A copy with no training row in it, nor a name that an older file has from too few rows."""
        saved = copy.copy(self)
        saved.names = self.names and self.names.without_rows()
        if saved.names and saved.names.least_rows < LEAST_ROWS:
            saved.find_names(np.flatnonzero(self.well_attested(LEAST_ROWS)), None)
        return saved

    def slot_names(self, slots: NDArray[np.integer]) -> list[Any] | None:
        """Each slot's name, or None for one that has none. None if no names are kept."""
        return [f"feature {column}" for column in self.ids[slots].tolist()]

    def attribute(self, inputs: Any, slots: NDArray[np.integer], amounts: NDArray[Any]) -> dict[str, float]:
        """The amounts of one row's slots, by the part of the input that they come from."""
        return dict(zip(self.slot_names(slots) or (), amounts.tolist(), strict=True))

    def attribute_to_columns(self, inputs: Any, slots: NDArray[np.integer], amounts: NDArray[Any]) -> dict[str, float]:
        """As `attribute`, with one sum for each of a table's columns that is no text."""
        return self.attribute(inputs, slots, amounts)

    def info(self) -> dict[str, Any]:
        return {}

    @abstractmethod
    def dump(self) -> dict[str, Any]: ...

    @classmethod
    @abstractmethod
    def restore(cls, state: Section) -> "FeatureExtractor": ...
