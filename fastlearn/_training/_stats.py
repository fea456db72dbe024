"""What is counted in the training rows as they are read."""

import copy
from dataclasses import dataclass, field
from typing import Any

from fastlearn._data import Census, Examples, Keyed, Rows
from fastlearn._features import FeatureExtractor
from fastlearn._labels import LabelIndex
from fastlearn.errors import DataError


@dataclass
class CorpusStats:
    """What has been counted in the training rows. Those of a cluster's workers merge into those of one machine."""

    features: FeatureExtractor
    labels: LabelIndex
    #: How the first file was read.
    layout: dict[str, Any] = field(default_factory=dict)
    census: Census = field(init=False)
    n_rows: int = 0
    nnz: int = 0
    total_weight: float = 0.0
    has_negative: bool = False
    #: Rows that were read but kept out of training. They add only to the list of classes.
    held_out: int = 0
    #: Whether the features of only a sample have been observed, and `nnz` is estimated.
    sampled: bool = False

    def __post_init__(self) -> None:
        self.census = Census(has_texts=self.features.kind != "numeric" and not self.features.tabular)

    def emptied(self) -> "CorpusStats":
        """The statistics of none of these rows. They keep the list of classes."""
        labels = copy.deepcopy(self.labels)
        labels.totals[:] = 0
        return CorpusStats(self.features.fresh(observed=False), labels, self.layout)

    def add(self, keyed: Keyed, counted: bool = False) -> None:
        self.add_labels(keyed.examples)
        self.observe(keyed, counted)

    def observe(self, keyed: Keyed, counted: bool = False) -> None:
        self.census.add(keyed)
        self.add_features(keyed.examples.rows, counted)

    def add_labels(self, examples: Examples) -> None:
        self.labels.count(examples.class_totals(0, multi_label=True))
        self.census.count(examples)
        self.n_rows += examples.rows.n_rows
        self.total_weight += float(examples.weights.sum())

    def add_features(self, rows: Rows, counted: bool = False) -> None:
        self.features.observe(rows, counted)
        self.nnz += rows.nnz
        self.has_negative |= self.features.has_negative(rows)

    def merged(self, other: "CorpusStats") -> "CorpusStats":
        layout = self.layout or other.layout
        both = CorpusStats(self.features.fresh(observed=False), LabelIndex(), dict(layout))
        both.features.names = both.features.names and both.features.names_type()
        for part in (self, other):
            both.features.merge(part.features)
            both.labels.merge(part.labels)
            both.census.merge(part.census, both.labels.codes_of(part.labels))
            both.n_rows, both.nnz = both.n_rows + part.n_rows, both.nnz + part.nnz
            both.total_weight += part.total_weight
            both.has_negative |= part.has_negative
            if part.layout.get("multi_label"):
                both.layout["multi_label"] = True
        return both

    def is_multi_label(self, asked: bool | None) -> bool:
        if asked is None:
            return self.labels.several or self.labels.none or bool(self.layout.get("multi_label"))
        return asked

    def check_labels(self, multi_label: bool) -> None:
        if (self.labels.several or self.labels.none) and not multi_label:
            raise DataError(
                f"Some rows have {'several labels' if self.labels.several else 'no label'}, but this model gives each "
                "row one. Train with --multi-label."
            )
