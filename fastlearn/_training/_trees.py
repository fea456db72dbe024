"""What trees cost on a table, and how many of its rows they may therefore learn."""

from collections.abc import Mapping

from fastlearn._data import Inputs, Rows, Table
from fastlearn._system import Budget
from fastlearn._training._contest import SLIGHT, Score

_CATEGORY, _MOST_PAIRED = 6, 15  # a category costs as much as so many numbers; of so many, each pair has two more
_BYTES_A_WORD = 4  # of text, for each feature
_WORK = 1 << 23  # what boosting may do for a slight gain, or else a part of what svm does: a few seconds of one core
_PER_GAIN = 50  # a loss that is lower by a tenth is worth six times as much
_FOREST_ROWS, _FOREST_ENTRIES = 100_000, 1 << 22  # a forest grows with its rows, and so do its file and its answers
_BYTES_AN_ENTRY, _BYTES_A_SCORE, _BYTES_A_FOREST_ROW = 40, 40, 2000
_USUAL_ROOM = 700_000_000
_PRICES = {"svm": 0.002, "boost": 0.006, "forest": 0.008}  # the share of the loss that each must take away


class TreeCosts:
    """From a sample of the table."""

    def __init__(self, sample: Inputs, n_classes: int, budget: Budget, pairs: bool | None) -> None:
        if isinstance(sample, Table):
            words = sum(texts.n_bytes for texts in sample.texts) // (_BYTES_A_WORD * sample.n_rows)
            cells, categories = sample.numbers.shape[1], sample.spans.shape[1]
            is_paired = categories <= _MOST_PAIRED if pairs is None else pairs
            statistics = categories * max(_CATEGORY, (categories + 1) * is_paired)
            self._entries, self._cells = 1 + cells + statistics + words, cells + categories + words
        else:
            assert isinstance(sample, Rows)
            self._entries = self._cells = 1 + sample.nnz // sample.n_rows
        self._n_classes = n_classes
        self._room = budget.in_memory // 2 if budget.limit else min(budget.stated or _USUAL_ROOM, _USUAL_ROOM)
        #: What boosting does for a row.
        self.work = self._entries * (n_classes if n_classes > 2 else 1)

    def most_rows(self, gain: float, n_rows: int) -> dict[str, int]:
        """For each kind of trees, if their loss is lower than svm's by the share `gain`."""
        work = max(_WORK, n_rows * self._cells // 16) * (1 + _PER_GAIN * max(gain, 0))
        row = _BYTES_AN_ENTRY * self._entries + _BYTES_A_SCORE * self._n_classes
        return {
            "boost": min(int(work / self.work), self._room // row),
            "forest": min(_FOREST_ROWS, _FOREST_ENTRIES // self._entries, self._room // (row + _BYTES_A_FOREST_ROW)),
        }


def simplest(scores: Mapping[str, Score]) -> str:
    """The best model or mean, once each has paid for its members. So the cheaper one wins a tie.

    Where a few rows cannot tell some trees from a mean that has them, the mean is the safer.
    """
    members = {name: set(name.split("+")) for name in scores}
    prices = {name: sum(_PRICES[member] for member in members[name]) for name in scores}
    ranked = sorted(scores, key=lambda name: (scores[name].loss + SLIGHT) * (1 + prices[name]))
    best = ranked[0]
    wider = (name for name in ranked if members[name] > members[best] and best != "svm")
    close = (name for name in wider if not scores[best].lead(scores[name]).exceeds(1, prices[best] - prices[name]))
    return next(close, best)
