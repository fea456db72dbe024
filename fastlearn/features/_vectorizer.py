"""Text to a TF-IDF matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Estimator, Section, check_choice, check_flag, reads, writes
from fastlearn._data import Rows, starts_of, texts_in_parts
from fastlearn._system import map_ahead, thread_count
from fastlearn.features._frequencies import Frequencies
from fastlearn.features._tokens import Rules, count_features
from fastlearn.features._weighting import BINARY, FREQUENCIES, L1, L2, LOGARITHMIC, NO_NORM, RAW, Weighting, weigh

_NORMS = {None: NO_NORM, "l1": L1, "l2": L2}
_PART_BYTES = 1 << 20


@dataclass(eq=False, repr=False, kw_only=True)
class TextVectorizer(Estimator):
    """Hashed word n-grams of any script, weighted as by scikit-learn's `TfidfVectorizer(sublinear_tf=True)`.

    The matrix has `2**bits` columns. `char_ngrams` adds character n-grams of one length, or of a range such as (2, 5),
    which helps on short texts. Without `use_idf` there is nothing to fit. See docs/features.md for the token rules.

    >>> X = TextVectorizer(ngrams=2).fit_transform(["Free prize!", "免费奖品"])
    >>> X.shape, X.getnnz(axis=1).tolist()
    ((2, 4194304), [5, 9])
    """

    _classifies = False

    ngrams: int = 2
    char_ngrams: int | tuple[int, int] = 0
    bits: int = 22
    binary: bool = False
    sublinear_tf: bool = True
    use_idf: bool = True
    norm: str | None = "l2"
    n_jobs: int | None = -1

    @writes
    def fit(self, X: Any, y: Any = None) -> "TextVectorizer":
        """Learn each feature's IDF from some documents."""
        self._learn(X, fresh=True, keep=False)
        return self

    @writes
    def partial_fit(self, X: Any, y: Any = None) -> "TextVectorizer":
        """Count more documents. The IDF is then what `fit` on all of them would give."""
        self._learn(X, fresh=not self.__dict__.get("_fitted"), keep=False)
        return self

    @writes
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform`, reading the documents once."""
        return self._weigh(self._learn(X, fresh=True, keep=True))

    @reads
    def transform(self, X: Any) -> Any:
        """A float32 `scipy.sparse.csr_matrix` with a row for each document."""
        self._require_fitted()
        if not self.__dict__.get("_fitted"):
            self._check_params()
        return self._weigh(list(self._counts(X, self.__dict__.get("_rules") or self._stated_rules())))

    @property
    def idf_(self) -> NDArray[np.float64]:
        """Each column's `1 + log((1 + documents) / (1 + documents that have it))`."""
        self._require_fitted()
        return self._frequencies.idf(slice(None))

    def _check_params(self) -> None:
        self._stated_rules()
        for name in ("binary", "sublinear_tf", "use_idf"):
            check_flag(name, getattr(self, name))
        check_choice("norm", self.norm, _NORMS)
        thread_count(self.n_jobs)

    def _stated_rules(self) -> Rules:
        return Rules.checked(self.ngrams, self.char_ngrams, self.bits)

    def _counts(self, X: Any, rules: Rules) -> Iterator[Rows]:
        n_parts, parts = texts_in_parts(X, _PART_BYTES)
        return map_ahead(lambda part: count_features(part, rules), parts, min(thread_count(self.n_jobs), n_parts))

    def _learn(self, X: Any, fresh: bool, keep: bool) -> list[Rows]:
        self._check_params()
        kept: list[Rows] = []
        rules, frequencies = (
            (self._stated_rules(), Frequencies(self.bits)) if fresh else (self._rules, self._frequencies)
        )
        for rows in self._counts(X, rules):
            frequencies.count(rows)
            kept += [rows] * keep
        self._rules: Rules = rules
        self._frequencies: Frequencies = frequencies
        self._fitted = True
        return kept

    def _weigh(self, parts: list[Rows]) -> Any:
        counts = BINARY if self.binary else LOGARITHMIC if self.sublinear_tf else RAW
        weighting = Weighting(counts, self.use_idf, _NORMS[self.norm])
        frequencies = self.__dict__.get("_frequencies") or Frequencies(0)
        ends = starts_of(np.array([part.nnz for part in parts]))
        columns, values = np.empty(ends[-1], np.uint32), np.empty(ends[-1], np.float32)

        def finish(number: int) -> None:
            rows, place = parts[number], slice(ends[number], ends[number + 1])
            weigh(rows, weighting, frequencies.documents, FREQUENCIES, frequencies.table)
            columns[place], values[place] = rows.columns, rows.values

        list(map_ahead(finish, range(len(parts)), min(thread_count(self.n_jobs), len(parts))))
        starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
        return Rows(starts, columns, values, parts[0].width).to_scipy()

    def _dump(self) -> dict[str, Any]:
        fitted = self if self.__dict__.get("_fitted") else TextVectorizer(**self.get_params()).fit([])
        return {"rules": fitted._rules._asdict(), "frequencies": fitted._frequencies.dump(fitted._frequencies.seen())}

    def _restore(self, state: Section) -> None:
        self._rules = Rules.restore(state.section("rules"))
        self._frequencies = Frequencies.restore(state.section("frequencies"), self._rules.bits)[0]

    def __sklearn_is_fitted__(self) -> bool:
        return super().__sklearn_is_fitted__() or not self.use_idf

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
