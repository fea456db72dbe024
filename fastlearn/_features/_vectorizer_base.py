"""What the vectorisers share: counting features on all cores, choosing those to keep, and weighting them."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Estimator, Lacking, Section, check_choice, check_flag, check_integer, check_number
from fastlearn._data import Rows, Texts, starts_of, texts_in_parts
from fastlearn._features._counting import count_features
from fastlearn._features._stop_words import StopWords, check_stop_words
from fastlearn._features._tokens import Rules
from fastlearn._features._weighting import BINARY, FREQUENCIES, L1, L2, LOGARITHMIC, NO_NORM, RAW, Weighting, weigh
from fastlearn._system import map_ahead, thread_count
from fastlearn.errors import DataError, ParameterError, ParameterWarning

VectorizerT = TypeVar("VectorizerT", bound="Vectorizer")

_NORMS = {None: NO_NORM, "l1": L1, "l2": L2}
_PART_BYTES = 1 << 20
_THEIRS = "For other token rules, keep scikit-learn's vectoriser: fastlearn's classifiers take its matrix."


class Tokeniser(NamedTuple):
    rules: Rules
    stop_words: StopWords

    def counts(self, X: Any, n_jobs: int | None, sampled_parts: float = math.inf) -> Iterator[tuple[Texts, Rows]]:
        """The documents in parts of 1 MB: without their stop words, and as counts.

        Of the text, each part gives only its share of `sampled_parts`.
        """

        def count(part: Texts) -> tuple[Texts, Rows]:
            part = self.stop_words.remove(part)
            return part[: math.ceil(len(part) * min(sampled_parts / n_parts, 1))], count_features(part, self.rules)

        n_parts, parts = texts_in_parts(X, _PART_BYTES)
        return map_ahead(count, parts, min(thread_count(n_jobs), n_parts))

    def dump(self) -> dict[str, Any]:
        return {"rules": self.rules._asdict(), "stop_words": self.stop_words.words}

    @classmethod
    def restore(cls, state: Section, drops_short: bool, **ranges: tuple[int, int]) -> "Tokeniser":
        saved, words = state.section("rules"), state.value("stop_words", list) if "stop_words" in state else []
        rules = Rules.restore(saved, **ranges)
        if "skipped_ngrams" in saved:
            rules = rules._replace(skipped_ngrams=saved.integer("skipped_ngrams", 0, rules.ngrams - 1))
        return cls(rules, StopWords(list(map(str, words)), drops_short))


class Vectorizer(Estimator):
    """A subclass has some of these settings as its fields. The others keep the values here."""

    _classifies = False
    _drops_short_tokens: ClassVar[bool] = True
    _lacking: ClassVar = {
        "input": Lacking("Read the files first, for example with fastlearn.read_batches.", ("content",)),
        "encoding": Lacking("Decode the documents first.", ("utf-8",)),
        "decode_error": Lacking("Decode the documents first. Strings need no decode_error.", ("strict",)),
        "analyzer": Lacking(f"TextVectorizer(char_ngrams=(2, 5)) adds character n-grams. {_THEIRS}", ("word",)),
        "lowercase": Lacking(f"Case is always folded. {_THEIRS}", (True,)),
        "strip_accents": Lacking(f"Accents are always kept. {_THEIRS}", (None,)),
        "preprocessor": Lacking("Apply it to the documents first.", (None,)),
        "tokenizer": Lacking(_THEIRS, (None,)),
        "token_pattern": Lacking(_THEIRS, (r"(?u)\b\w\w+\b",)),
        "vocabulary": Lacking(f"Reuse the fitted vectoriser. {_THEIRS}", (None,)),
        "smooth_idf": Lacking("The IDF is always smoothed. Leave it out.", (True,)),
        "alternate_sign": Lacking("Counts are never negated. Leave it out.", (False,)),
    }

    stop_words: Any = None
    min_df: float = 1
    max_df: float = 1.0
    binary: bool = False
    sublinear_tf: bool = False
    use_idf: bool = False
    norm: str | None = None
    dtype: Any = np.float32
    n_jobs: int | None = -1

    def set_output(self: VectorizerT, *, transform: str | None = None) -> VectorizerT:
        """scikit-learn's choice of container. A matrix of hashed features is too wide for a frame, and stays sparse."""
        check_choice("transform", transform, (None, "default", "pandas", "polars"))
        if transform not in (None, "default"):
            message = f"{type(self).__name__} gives a sparse matrix, not a {transform} frame. TfidfVectorizer can."
            warnings.warn(message, ParameterWarning, stacklevel=2)
        return self

    @abstractmethod
    def _stated_rules(self) -> Rules: ...

    def _stated_tokeniser(self) -> Tokeniser:
        self._check_params()
        return Tokeniser(self._stated_rules(), StopWords.stated(self.stop_words, self._drops_short_tokens))

    def _check_params(self) -> None:
        self._stated_rules()
        check_stop_words(self.stop_words)
        for name, limit in (("min_df", self.min_df), ("max_df", self.max_df)):
            check_integer(name, limit, 0) if isinstance(limit, Integral) else check_number(name, limit, 0, 1)
        for name in ("binary", "sublinear_tf", "use_idf"):
            check_flag(name, getattr(self, name))
        check_choice("norm", self.norm, _NORMS)
        kinds = ("float32", "float64", *(() if self.norm or self.use_idf or self.sublinear_tf else ("int32", "int64")))
        if not any(np.dtype(kind) == self.dtype for kind in kinds):
            raise ParameterError(f"dtype must be one of {', '.join(kinds)}; got {self.dtype!r}.")
        thread_count(self.n_jobs)

    def _within_limits(self, frequencies: NDArray[Any], documents: int, required: bool) -> NDArray[np.intp]:
        """The positions of the terms that `min_df` and `max_df` keep, of which one may be `required`."""
        low, high = (n if isinstance(n, Integral) else n * documents for n in (self.min_df, self.max_df))
        kept = np.flatnonzero((low <= frequencies) & (frequencies <= high))
        if required and not kept.size:
            cause = "Lower min_df or raise max_df." if frequencies.size else "All are stop words or single characters."
            raise DataError(f"No terms remain in the {documents:,} documents. {cause}")
        return kept

    def _weigh(self, counts: Iterable[Rows], documents: int, frequencies: NDArray[np.uint32]) -> Any:
        """One CSR matrix of values, given the `frequencies` of the columns."""
        parts = list(counts)
        kind = BINARY if self.binary else LOGARITHMIC if self.sublinear_tf else RAW
        weighting = Weighting(kind, self.use_idf, _NORMS[self.norm])
        ends = starts_of(np.array([part.nnz for part in parts]))
        columns, values = np.empty(ends[-1], np.uint32), np.empty(ends[-1], self.dtype)

        def finish(number: int) -> None:
            rows, place = parts[number], slice(ends[number], ends[number + 1])
            weigh(rows, weighting, documents, FREQUENCIES, frequencies)
            columns[place], values[place] = rows.columns, rows.values

        list(map_ahead(finish, range(len(parts)), min(thread_count(self.n_jobs), len(parts))))
        starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
        return Rows(starts, columns, values, parts[0].width).to_scipy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def rules_for_range(ngram_range: Any, char_ngrams: Any, bits: int) -> Rules:
    """The rules for scikit-learn's `ngram_range`."""
    if not isinstance(ngram_range, list | tuple) or len(ngram_range) != 2:
        raise ParameterError(f"ngram_range must be the shortest and the longest length; got {ngram_range!r}.")
    check_integer("The shortest of ngram_range", ngram_range[0], 1, 8)
    check_integer("The longest of ngram_range", ngram_range[1], ngram_range[0], 8)
    return Rules.checked(ngram_range[1], char_ngrams, bits)._replace(skipped_ngrams=int(ngram_range[0]) - 1)
