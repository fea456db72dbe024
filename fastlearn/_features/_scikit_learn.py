"""scikit-learn's vectorisers, with its parameters and defaults, on fastlearn's tokeniser and hash."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_choice, check_integer, read_only, reads, takes_other_keywords, writes
from fastlearn._data import Rows, Texts
from fastlearn._features._frequencies import inverse_document_frequency
from fastlearn._features._terms import find_terms
from fastlearn._features._tokens import Rules
from fastlearn._features._vectorizer_base import Tokeniser, Vectorizer, rules_for_range
from fastlearn._learning import ColumnIndex
from fastlearn._system import require_memory
from fastlearn.errors import ParameterError

_BITS = 31  # of a million terms, about 230 pairs then share a hash
_MOST_HASHED = 1 << 24


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class CountVectorizer(Vectorizer):
    """Counts of words and phrases, with a column for each term of the training text.

    Terms are told apart by a hash of 31 bits, and the columns are in its order. See docs/features.md.

    >>> vectorizer = CountVectorizer(min_df=2)
    >>> vectorizer.fit_transform(["A prize, a free prize", "The prize"]).toarray().tolist(), vectorizer.vocabulary_
    ([[2], [1]], {'prize': 0})
    """

    stop_words: Any = None
    ngram_range: tuple[int, int] = (1, 1)
    max_df: float = 1.0
    min_df: float = 1
    max_features: int | None = None
    binary: bool = False
    dtype: Any = np.int64
    n_jobs: int | None = -1

    @writes
    def fit(self, X: Any, y: Any = None) -> "CountVectorizer":
        """Learn the terms of some documents."""
        self._learn(X)
        return self

    @writes
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform`, reading the documents once."""
        return self._matrix(self._learn(X), X)

    @reads
    def transform(self, X: Any) -> Any:
        """A `scipy.sparse.csr_matrix` with a row for each document, or the frame that `set_output` asked for."""
        self._require_fitted()
        return self._matrix((self._kept.translate(rows) for _, rows in self._tokeniser.counts(X, self.n_jobs)), X)

    @reads
    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each column's term."""
        return np.array(self._named(), object)

    @functools.cached_property
    def vocabulary_(self) -> dict[str, int]:
        """Each term's column."""
        return {name: column for column, name in enumerate(self.get_feature_names_out().tolist())}

    def set_output(self, *, transform: str | None = None) -> "CountVectorizer":
        """Have `transform` return a dense "pandas" or "polars" frame, or by "default" a sparse matrix."""
        check_choice("transform", transform, (None, "default", "pandas", "polars"))
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # scikit-learn's `clone` copies it
        return self

    def _check_params(self) -> None:
        super()._check_params()
        check_integer("max_features", self.max_features, 1, optional=True)

    def _stated_rules(self) -> Rules:
        return rules_for_range(self.ngram_range, 0, 8)._replace(bits=_BITS)

    def _learn(self, X: Any) -> Iterable[Rows]:
        """Returns the counts of the documents."""
        tokeniser, seen, texts, parts = self._stated_tokeniser(), ColumnIndex(), [], []
        for documents, rows in tokeniser.counts(X, self.n_jobs):
            texts.append(documents.copy())
            parts.append(seen.admit(rows))
        n_documents, frequencies = sum(rows.n_rows for rows in parts), _sums(parts, seen.size, binary=True)
        slots = self._within_limits(frequencies, n_documents, required=True)
        if self.max_features and slots.size > self.max_features:
            totals = _sums(parts, seen.size, self.binary)[slots]
            slots = slots[np.lexsort((seen.columns[slots], totals))[-self.max_features :]]
        slots = slots[np.argsort(seen.columns[slots])]
        self._tokeniser, self._kept = tokeniser, ColumnIndex(seen.columns[slots])
        self._documents, self._frequencies = n_documents, frequencies[slots].astype(np.uint32)
        #: Each column's term or, until a program asks for those, the text to find them in.
        self._terms: tuple[list[str], list[Texts]] = [], texts
        self.__dict__.pop("vocabulary_", None)
        self._fitted = True
        self._warn_of_idle_settings()
        return map(ColumnIndex(slots).translate, parts)

    def _matrix(self, counts: Iterable[Rows], documents: Any) -> Any:
        matrix = self._weigh(counts, self._documents, self._frequencies)
        container = self.__dict__.get("_sklearn_output_config", {}).get("transform", "default")
        if container == "default":
            return matrix
        advice = "Set max_features, or set_output(transform='default')."
        require_memory(16.0 * matrix.shape[0] * matrix.shape[1], "A dense frame of the terms", advice)
        names = self._named()
        if container == "polars":
            return import_module("polars").DataFrame(matrix.toarray(), names, orient="row")
        pandas = import_module("pandas")
        return pandas.DataFrame(
            matrix.toarray(), documents.index if isinstance(documents, pandas.Series) else None, names
        )

    def _named(self) -> list[str]:
        self._require_fitted()
        if texts := self._terms[1]:
            self._terms = find_terms(texts, self._kept, self._tokeniser.rules), []
        return self._terms[0]

    def __getstate__(self) -> dict[str, Any]:
        if self.__sklearn_is_fitted__():
            self._named()  # so that no pickle holds training text
        return {name: value for name, value in self.__dict__.items() if name != "vocabulary_"}

    def _dump(self) -> dict[str, Any]:
        return {
            **self._tokeniser.dump(),
            "kept": self._kept.columns,
            "documents": self._documents,
            "frequencies": self._frequencies,
            "terms": self._named(),
        }

    def _restore(self, state: Section) -> None:
        self._tokeniser = Tokeniser.restore(state, self._drops_short_tokens, bits=(_BITS, _BITS))
        self._kept = ColumnIndex(state.array("kept", np.uint32, (None,), high=(1 << _BITS) - 1))
        self._documents = state.integer("documents")
        self._frequencies = state.array("frequencies", np.uint32, (self._kept.size,), high=self._documents)
        self._terms = list(map(str, state.value("terms", list))), []
        if len(self._terms[0]) != self._kept.size:
            state.refuse("does not have a term for each column")


def _sums(parts: list[Rows], width: int, binary: bool) -> NDArray[np.float64]:
    """Each column's sum, or with `binary` its number of entries."""
    sums = np.zeros(width)
    for rows in map(Rows.trimmed, parts):
        np.add.at(sums, rows.columns, 1.0 if binary else rows.values.astype(np.float64))
    return sums


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class TfidfVectorizer(CountVectorizer):
    """`CountVectorizer`'s counts, weighted by TF-IDF. The values are worked out in single precision.

    >>> TfidfVectorizer(stop_words=["the"]).fit_transform(["The prize", "the lunch"]).sum(axis=1).tolist()
    [[1.0], [1.0]]
    """

    dtype: Any = np.float64
    norm: str | None = "l2"
    use_idf: bool = True
    sublinear_tf: bool = False

    @property
    @read_only
    def idf_(self) -> NDArray[np.float64]:
        """Each column's `1 + log((1 + documents) / (1 + documents that have it))`."""
        self._require_fitted()
        return inverse_document_frequency(self._frequencies, self._documents)

    def _idle_settings(self) -> dict[str, str]:
        return {"sublinear_tf": "has no effect with binary=True."} if self.binary else {}


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class HashingVectorizer(Vectorizer):
    """Hashed counts of words and phrases, with nothing to fit. Unlike scikit-learn's, they are never negated.

    >>> HashingVectorizer(n_features=2**10).transform(["A free prize"]).shape
    (1, 1024)
    """

    stop_words: Any = None
    ngram_range: tuple[int, int] = (1, 1)
    n_features: int = 1 << 20
    binary: bool = False
    norm: str | None = "l2"
    dtype: Any = np.float64
    n_jobs: int | None = -1

    def fit(self, X: Any = None, y: Any = None) -> "HashingVectorizer":
        """Only check the settings."""
        self._check_params()
        return self

    partial_fit = fit

    def transform(self, X: Any) -> Any:
        """A `scipy.sparse.csr_matrix` with a row for each document."""
        counts = self._stated_tokeniser().counts(X, self.n_jobs)
        return self._weigh((rows for _, rows in counts), 0, np.zeros(1, np.uint32))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The same as `transform`."""
        return self.transform(X)

    def _stated_rules(self) -> Rules:
        check_integer("n_features", self.n_features, 1 << 8, _MOST_HASHED)
        bits = (int(self.n_features) - 1).bit_length()
        if self.n_features != 1 << bits:
            raise ParameterError(f"n_features must be a power of 2, such as 2**{bits}; got {self.n_features}.")
        return rules_for_range(self.ngram_range, 0, bits)

    def _dump(self) -> dict[str, Any]:
        return {}

    def _restore(self, state: Section) -> None:
        """There is nothing but the settings."""

    def __sklearn_is_fitted__(self) -> bool:
        return True
