"""Which rows `filter` keeps, and the threshold for a share of them."""

import hashlib
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import check_number
from fastlearn._inference import Predictor, Scored
from fastlearn._system import listed
from fastlearn.errors import ParameterError

#: With so many rows, a tenth is missed by 0.13 points at one standard error. A small share gets more, up to the most.
_SAMPLED_ROWS, _SAMPLED_ABOVE, _MOST_SAMPLED = 50_000, 1000, 2_000_000
_TOLERATED = 0.005  # rows that tie are all kept if they add no more than this to the kept rows, relatively
# Multiples of these irrational parts of 2⁶⁴ spread evenly, so any range of them takes rows from all over a file.
_SAMPLING, _TIE_BREAKING = 0x9E3779B97F4A7C15, 0x6A09E667F3BCC909

#: Rows of one file or more that may be in the sample.
Drawn = NDArray[np.void]
NONE_DRAWN = np.zeros(0, [("row", np.int64), ("key", float), ("score", float), ("tie breaker", float)])


@dataclass(frozen=True)
class Selection:
    """What the user asks of `filter`."""

    #: The position of the class whose probability is the score, or None for that of each row's own label, or its grade.
    target: int | None
    min_score: float | None
    top_share: float | None
    score_column: str | None
    label_column: str | None

    @classmethod
    def checked(
        cls, predictor: Predictor, target: Any, min_score: Any, top_share: Any, score_column: Any, label_column: Any
    ) -> "Selection":
        check_number("min_score", min_score, *((-math.inf, math.inf) if predictor.grades else (0, 1)), optional=True)
        check_number("top_share", top_share, 0, 1, above=True, optional=True)
        if min_score is not None and top_share is not None:
            raise ParameterError("Give --min-score or --top-share, not both.")
        for option, name in {"score_column": score_column, "label_column": label_column}.items():
            if name is not None and not (isinstance(name, str) and name.strip() and name.isprintable()):
                raise ParameterError(f"{option} must be a column's name; got {name!r}.")
        if score_column is not None and score_column == label_column:
            raise ParameterError("The score's column and the label's need different names.")
        if target is not None or label_column is not None:
            predictor.refuse_grades("class or label. The grade is the score")
        elif not predictor.grades:
            classes = listed(map(repr, predictor.names), 10)
            raise ParameterError(f"Pass --class with the class that is to score high. The model has {classes}.")
        least, share = (None if number is None else float(number) for number in (min_score, top_share))
        return cls(None if target is None else predictor.position_of(target), least, share, score_column, label_column)

    @property
    def columns(self) -> list[str]:
        """The names of the columns to add."""
        return [name for name in (self.label_column, self.score_column) if name is not None]


def _spread_evenly(shard: str, first: int, count: int, step: int) -> NDArray[np.float64]:
    """A number from 0 up to 1 for each of some rows, which depends on nothing but the row's file and its number."""
    start = int.from_bytes(hashlib.blake2b(f"{step} {shard}".encode(errors="replace"), digest_size=8).digest(), "big")
    words = np.arange(first, first + count, dtype=np.uint64) * np.uint64(step) + np.uint64(start)
    return (words >> np.uint64(11)) / float(1 << 53)


def draw(shard: str, first: int, count: int, bound: float) -> Drawn:
    """Of some rows, those whose keys are at most `bound`. Their scores are still to be filled in."""
    keys, tie_breakers = (_spread_evenly(shard, first, count, step) for step in (_SAMPLING, _TIE_BREAKING))
    drawn = np.zeros((rows := np.flatnonzero(keys <= bound)).size, NONE_DRAWN.dtype)
    drawn["row"], drawn["key"], drawn["tie breaker"] = first + rows, keys[rows], tie_breakers[rows]
    return drawn


class Threshold(NamedTuple):
    """A row is kept if its score is above `score`, or equal to it with a tie-breaker of at most `ties`."""

    score: float = -math.inf
    ties: float = 1.0

    def keeps(self, scores: NDArray[np.float64], shard: str, first: int) -> NDArray[np.bool_]:
        wins_tie = self.ties == 1 or _spread_evenly(shard, first, len(scores), _TIE_BREAKING) <= self.ties
        return (scores > self.score) | ((scores == self.score) & wins_tie)

    def __str__(self) -> str:
        if self.ties == 1:
            return f"a score of {self.score!r} or more"
        return f"a score above {self.score!r}, and {self.ties:.1%} of those with just that score"


class Sample:
    """The rows with the smallest keys: a fair sample, which is the same however the files are divided or ordered."""

    def __init__(self, share: float, bound: float = 1.0) -> None:
        self._share, self._size = share, min(max(_SAMPLED_ROWS, math.ceil(_SAMPLED_ABOVE / share)), _MOST_SAMPLED)
        #: No row with a key above this will be in the sample.
        self.bound = bound
        self._parts, self._count = [NONE_DRAWN], 0

    def add(self, drawn: Drawn) -> None:
        self._parts.append(drawn)
        self._count += drawn.size
        if self._count > 1.05 * self._size:
            self._trimmed()

    def _trimmed(self) -> Drawn:
        rows = np.concatenate(self._parts)
        if rows.size > self._size:
            self.bound = float(np.partition(rows["key"], self._size - 1)[self._size - 1])
            rows = rows[rows["key"] <= self.bound]
        self._parts, self._count = [rows], rows.size
        return rows

    def threshold(self) -> Threshold | None:
        """None if no row can be kept."""
        scores, tie_breakers = (rows := self._trimmed())["score"], rows["tie breaker"]
        wanted = min(max(round(self._share * scores.size), 1), int(np.count_nonzero(scores > -math.inf)))
        if not wanted:
            return None
        last = np.lexsort((tie_breakers, -scores))[wanted - 1]
        is_clear = np.count_nonzero(scores >= scores[last]) <= (1 + _TOLERATED) * wanted
        return Threshold(float(scores[last]), 1.0 if is_clear else float(tie_breakers[last]))


def ranked(scored: Scored) -> NDArray[np.float64]:
    """The scores as a top share goes by them: a row with no known word is in none."""
    return np.where(scored.is_blank, -math.inf, scored.scores)
