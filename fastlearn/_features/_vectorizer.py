"""Text to a TF-IDF matrix of hashed features."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Lacking, Section, check_flag, read_only, reads, takes_other_keywords, writes
from fastlearn._data import Rows
from fastlearn._features._frequencies import Frequencies
from fastlearn._features._names import FeatureNames
from fastlearn._features._naming import LEAST_ROWS, phrase_names
from fastlearn._features._tokens import Rules
from fastlearn._features._vectorizer_base import Tokeniser, Vectorizer, rules_for_range
from fastlearn._learning import ColumnIndex
from fastlearn.errors import ParameterError

_SAMPLED_MB = 5
_SAVED_NAMES = 1 << 16


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class TextVectorizer(Vectorizer):
    """Hashed word n-grams of any script, weighted as by scikit-learn's `TfidfVectorizer(sublinear_tf=True)`.

    The matrix has `2**bits` columns. `char_ngrams` adds character n-grams of one length, or of a range such as (2, 5),
    which helps on short texts. `ngram_range`, `stop_words`, `min_df` and `max_df` are scikit-learn's. Without `use_idf`
    and those limits there is nothing to fit. See docs/features.md for the token rules.

    >>> X = TextVectorizer(ngrams=2).fit_transform(["Free prize!", "免费奖品"])
    >>> X.shape, X.getnnz(axis=1).tolist()
    ((2, 4194304), [5, 9])
    """

    _drops_short_tokens = False
    _lacking: ClassVar = {
        **Vectorizer._lacking,
        "max_features": Lacking("TfidfVectorizer has it. This class has min_df and bits.", (None,)),
        "n_features": Lacking("The matrix has 2**bits columns."),
        "token_pattern": Lacking("TfidfVectorizer has scikit-learn's usual pattern."),
        "dtype": Lacking("TfidfVectorizer has it. This class gives float32."),
    }

    ngrams: int = 2
    char_ngrams: int | tuple[int, int] = 0
    bits: int = 22
    binary: bool = False
    sublinear_tf: bool = True
    use_idf: bool = True
    norm: str | None = "l2"
    n_jobs: int | None = -1
    ngram_range: tuple[int, int] | None = None
    stop_words: Any = None
    min_df: float = 1
    max_df: float = 1.0
    words: bool = True

    @writes
    def fit(self, X: Any, y: Any = None) -> "TextVectorizer":
        """Learn each feature's IDF from some documents."""
        self._learn(X, fresh=True, keep=False)
        return self

    @writes
    def partial_fit(self, X: Any, y: Any = None) -> "TextVectorizer":
        """Count more documents. The IDF is then what `fit` on all of them would give."""
        self._learn(X, fresh=not self.__dict__.get("_fitted"), keep=False, whole=False)
        return self

    @writes
    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform`, reading the documents once."""
        return self._matrix(self._learn(X, fresh=True, keep=True))

    @reads
    def transform(self, X: Any) -> Any:
        """A float32 `scipy.sparse.csr_matrix` with a row for each document."""
        self._require_fitted()
        tokeniser = self.__dict__.get("_tokeniser") or self._stated_tokeniser()
        return self._matrix(rows for _, rows in tokeniser.counts(X, self.n_jobs))

    @reads
    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each column's word or phrase, as far as 6 MB of the training text show it, and otherwise an empty string."""
        self._require_fitted()
        if (kept := self.__dict__.get("_names")) is None:
            raise ParameterError("This TextVectorizer has kept no words. Fit it with words=True.")
        rules, rows = self._tokeniser.rules, kept.rows()
        # Naming takes longer than fitting, and most programs never ask, so it waits until they do.
        known = kept.names | ({} if rows is None else phrase_names(rows, self._buckets(), rules, to_save=False))
        names = np.full(1 << rules.bits, "", object)
        names[list(known)] = list(known.values())
        return names

    @property
    @read_only
    def idf_(self) -> NDArray[np.float64]:
        """Each column's `1 + log((1 + documents) / (1 + documents that have it))`."""
        self._require_fitted()
        return self._frequencies.idf(slice(None))

    def _check_params(self) -> None:
        super()._check_params()
        check_flag("words", self.words)

    def _stated_rules(self) -> Rules:
        if self.ngram_range is None:
            return Rules.checked(self.ngrams, self.char_ngrams, self.bits)
        if self.ngrams != 2:
            raise ParameterError("Give ngrams or ngram_range, not both: ngrams=n stands for ngram_range=(1, n).")
        return rules_for_range(self.ngram_range, self.char_ngrams, self.bits)

    def _has_limits(self) -> bool:
        """Whole numbers count documents, and floats are fractions of them."""
        no_least = self.min_df == 0 or (isinstance(self.min_df, Integral) and self.min_df == 1)
        return not no_least or isinstance(self.max_df, Integral) or self.max_df != 1

    def _learn(self, X: Any, fresh: bool, keep: bool, whole: bool = True) -> list[Rows]:
        self._check_params()
        tokeniser = self._stated_tokeniser() if fresh else self._tokeniser
        frequencies = Frequencies(self.bits) if fresh else self._frequencies
        names = ((not fresh and self._names) or FeatureNames()) if self.words else None
        parts: list[Rows] = []
        for texts, rows in tokeniser.counts(X, self.n_jobs, _SAMPLED_MB):
            frequencies.count(rows)
            if names:
                names.sample(texts)
            parts += [rows] * keep
        kept = None
        if self._has_limits():
            seen = frequencies.seen()
            kept = ColumnIndex(
                seen[self._within_limits(frequencies.table[seen], frequencies.documents, required=whole)]
            )
        self._tokeniser: Tokeniser = tokeniser
        self._frequencies: Frequencies = frequencies
        self._names: FeatureNames | None = names
        #: The buckets within `min_df` and `max_df`, if those are set.
        self._kept: ColumnIndex | None = kept
        self._fitted = True
        return parts

    def _matrix(self, counts: Iterable[Rows]) -> Any:
        def without_others(rows: Rows, kept: ColumnIndex) -> Rows:
            slots = kept.translate(rows)
            return slots._replace(columns=kept.columns[slots.columns], width=rows.width)

        if kept := self.__dict__.get("_kept"):
            counts = (without_others(rows, kept) for rows in counts)
        frequencies = self.__dict__.get("_frequencies") or Frequencies(0)
        return self._weigh(counts, frequencies.documents, frequencies.table)

    def _buckets(self) -> NDArray[np.uint32]:
        """Those of the training documents that the limits keep."""
        return self._kept.columns if self._kept else self._frequencies.seen()

    def _saved_names(self) -> FeatureNames | None:
        """No file or pickle holds training text, so the commonest features are named first."""
        if not self._names:
            return None
        counts, buckets = self._frequencies.table, self._buckets()
        buckets = buckets[counts[buckets] >= LEAST_ROWS]
        wanted = buckets[np.argsort(counts[buckets], kind="stable")[-_SAVED_NAMES:]]
        saved, rows = self._names.without_rows(), self._names.different_rows()
        saved.renew(wanted, {} if rows is None else phrase_names(rows, wanted, self._tokeniser.rules, to_save=True))
        return saved

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_names": self._saved_names()} if "_names" in self.__dict__ else self.__dict__

    def _dump(self) -> dict[str, Any]:
        fitted = self if self.__dict__.get("_fitted") else TextVectorizer(**self.get_params()).fit([])
        names = fitted._saved_names()
        return {
            **fitted._tokeniser.dump(),
            "frequencies": fitted._frequencies.dump(fitted._frequencies.seen()),
            "kept": fitted._kept.columns if fitted._kept else None,
            "names": names.dump() if names else None,
        }

    def _restore(self, state: Section) -> None:
        self._tokeniser = Tokeniser.restore(state, self._drops_short_tokens)
        bits, self._kept = self._tokeniser.rules.bits, None
        self._frequencies = Frequencies.restore(state.section("frequencies"), bits)[0]
        self._names = FeatureNames.restore(state.section("names")) if "names" in state else None
        if self._names and max(self._names.names, default=0) >> bits:
            state.refuse("names a bucket out of range")
        if "kept" in state:
            self._kept = ColumnIndex(state.array("kept", np.uint32, (None,), high=(1 << bits) - 1))

    def __sklearn_is_fitted__(self) -> bool:
        return super().__sklearn_is_fitted__() or not (self.use_idf or self._has_limits())
