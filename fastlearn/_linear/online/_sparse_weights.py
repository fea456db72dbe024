"""Weights for many classes, of which only those that were learned are stored."""

import copy
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Pieces, Section
from fastlearn._data import Examples, Rows, starts_of
from fastlearn._learning import capacity_for, keep_rows
from fastlearn._linear.online import _rules as rules
from fastlearn._linear.online._list_steps import Scratch, Table, learn_rows, score_rows
from fastlearn._linear.online._lists import (
    HEADER,
    LENGTH,
    LONGEST,
    OWNER,
    ROOM,
    STORED,
    USED,
    Lists,
    absorb,
    absorb_table,
    close_gaps,
    read_part,
    renumber,
)
from fastlearn._linear.online._losses import LOG, SOFTMAX
from fastlearn._linear.online._scaling import Centre
from fastlearn._linear.online._weights import Record, Weights, learn_in_steps, restore_rule, with_rows
from fastlearn._scores import FEWEST_TO_SHORTLIST, SparseForm, SparseProduct, dump_pattern, restore_pattern

BYTES_A_SLOT = 24
_BYTES_A_WEIGHT = 18  # 12, and spare room
_USUAL_LENGTH = 128  # of a list; on text, longer ones cost time and gain nothing
_EVICTED = 0.2  # the share of a full table that goes at once
_ENTRIES_A_CALL = 1 << 19  # Ctrl-C waits for the running kernel
_AT_ONCE = 1 << 18  # weights
_TINY = 1e-38
_FEWEST_TO_SORT = 50  # rows; a table of fewer costs less than sorting the intercepts for a shortlist
_SAMPLED_CELLS = 1 << 20
_OUTPUTS, _WEIGHTS, _SQUARES = range(3)


class SparseWeights:
    """Like `Weights` under unpenalised AdaGrad, in about `most_bytes`. When that is full, the smallest weights go."""

    key, is_sparse, dense_bytes = "sparse", True, 0

    def __init__(self, slots: int, outputs: int, rule: rules.Rule, most_bytes: int) -> None:
        self.slots, self.rule, self.most_bytes = slots, rule, most_bytes
        self.scales = np.zeros((slots, 0), np.float32)  # this and `_places` may have spare rows
        self.bias = np.zeros((2, outputs), np.float32)
        self.centre = Centre.none()
        self._places = np.zeros(slots, np.int64)
        self._counts = np.array([HEADER, 0, min(_USUAL_LENGTH, outputs)], np.int64)
        self.clear()

    @classmethod
    def of(cls, dense: Weights, most_bytes: int, lost: float = 0.0) -> "SparseWeights":
        """The largest weights of each feature in a dense table.

        With `lost`, those go that have this share of the salience, and more if both tables would not fit together.
        """
        self = cls(dense.slots, dense.outputs, dense.rule, most_bytes)
        self.scales, self.centre = dense.scales[: dense.slots].copy(), dense.centre
        if dense.rows_learned:
            self.bias, self.rows_learned = dense.bias.copy(), dense.rows_learned
            state, done, least = dense.state[: dense.slots], 0, -1.0
            if lost:
                room = (most_bytes - state.nbytes - BYTES_A_SLOT * dense.slots) / 12
                least, stored = _least_salience(state, lost, room)
                self._lengthen(HEADER * dense.slots + int(3.3 * stored) + self._words.size)
            flat = state.reshape(dense.slots, 2 * dense.outputs)
            while (done := absorb_table(self._lists(), flat, done, least)) < dense.slots:
                self._make_room(grow=True)
        return self

    @property
    def outputs(self) -> int:
        return self.bias.shape[1]

    @property
    def capacity(self) -> int:
        return len(self._places)

    @property
    def _start_score(self) -> float:
        """The score of a class that has learned nothing."""
        return {LOG: -math.log(max(self.outputs, 100)), SOFTMAX: 0.0}.get(self.rule.loss, -1.0)

    @property
    def _most_weights(self) -> int:
        return max(self.most_bytes - BYTES_A_SLOT * self.slots, self.most_bytes // 2) // _BYTES_A_WEIGHT

    @property
    def _most_words(self) -> int:
        return _BYTES_A_WEIGHT * self._most_weights // 4 + HEADER * min(self.slots, self._most_weights)

    def clear(self) -> None:
        """Forget what was learned, but not the feature scales."""
        #: The words in use are the start of a reserve, which takes no memory until it is written.
        self._words = self._reserve = np.zeros(1 << 12, np.uint32)
        self._places[:], self._counts[USED], self._counts[STORED] = 0, HEADER, 0
        self.bias[0], self.bias[1] = self._start_score, 0
        self.rows_learned = 0.0

    def expect(self, entries: int, short: bool) -> None:
        """Let lists be long enough for data of so many entries: a feature can be of use to a class for each.

        A new model may start with `short` ones, which leave time for another pass.
        """
        if short and not self.rows_learned:
            self._counts[LONGEST] = _USUAL_LENGTH // 2
        self._counts[LONGEST] = min(max(self._counts[LONGEST], 2 * entries // max(self.slots, 1)), self.outputs)

    def _lists(self) -> Lists:
        """For one kernel call: `_make_room` may move the words."""
        return Lists(self._places, self._words, self._words.view(np.float32), self._counts)

    def _table(self) -> Table:
        return Table(self._lists(), self.bias.ravel(), self.scales.ravel(), self.outputs)

    def scores(self, rows: Rows) -> NDArray[np.float32]:
        scores = np.empty((rows.n_rows, self.outputs), np.float32)
        score_rows(self._table(), self.centre.apply(rows), scores)
        return scores

    def product(self, rows: Rows) -> SparseProduct:
        rows, words = self.centre.apply(rows).trimmed(), self._words
        places, values = self._places[rows.columns], rows.values.astype(np.float64) * self._scale_of(rows.columns)
        spans = words[places + LENGTH].astype(np.int64), places + HEADER, places + HEADER + words[places + ROOM]
        return SparseProduct(
            rows.starts, values, *spans, words, words.view(np.float32), self.bias[0].astype(np.float64)
        )

    def scores_to_record(self, rows: Rows) -> SparseProduct | NDArray[np.float32]:
        """In the form from which a `Calibration` takes them fastest. They hold until the weights change."""
        is_large = rows.n_rows >= _FEWEST_TO_SORT and self.outputs >= FEWEST_TO_SHORTLIST
        return self.product(rows) if is_large else self.scores(rows)

    def learn_scored(self, examples: Examples, mean_weight: float, batch_size: int, record: Record) -> None:
        learn_in_steps(self, self.scores_to_record, examples, mean_weight, batch_size, record)

    def learn(self, examples: Examples, order: NDArray[np.int64], mean_weight: float, batch_size: int) -> None:
        """Learn the rows in `order`, one by one. A row whose weight is `mean_weight` counts once."""
        scratch, length = (
            Scratch.of(self.outputs),
            _ENTRIES_A_CALL * examples.rows.n_rows // (examples.rows.nnz + 1) + 1,
        )
        for centred, left in self.centre.visits(examples, order, 1):
            while len(left):
                part, most = left[:length], self._most_weights
                done = learn_rows(
                    self._table(), self.rule, centred, part, mean_weight, self._start_score, most, scratch
                )
                left, self.rows_learned = left[done:], self.rows_learned + done
                if done < len(part):
                    self._make_room(grow=not done)

    def _make_room(self, grow: bool) -> None:
        """Evict if the table is full, reclaim the gaps, and lengthen the array if little of it is then free.

        With `grow`, the caller could not take a single step, so the free part must get longer.
        """
        least, before = 0.0, int(self._counts[USED])
        if self._counts[STORED] > self._most_weights:
            sizes = np.abs(self._part(_WEIGHTS, np.arange(0, self.slots, self._counts[STORED] // (1 << 20) + 1)))
            share = 1 - (1 - _EVICTED) * self._most_weights / self._counts[STORED]
            least = max(float(np.quantile(sizes, share)) if sizes.size else np.inf, _TINY)
        close_gaps(self._lists(), least)
        if 9 * self._counts[USED] > 8 * self._most_words:
            close_gaps(self._lists(), _TINY)  # takes away the lists' spare room
        used, size = int(self._counts[USED]), self._words.size
        wanted = max(used * 9 // 8, min(2 * used, self._most_words))
        if wanted > size or (grow and used == before):
            self._lengthen(wanted if wanted > size else size * 5 // 4)

    def _lengthen(self, size: int) -> None:
        if size > self._reserve.size:
            used, most = self._words[: self._counts[USED]], self.most_bytes // 4
            self._reserve = with_rows(used, capacity_for(size, self._reserve.size, most))
        self._words = self._reserve[:size]

    def _lengths(self, slots: Any) -> NDArray[np.uint32]:
        return self._words[self._places[slots] + LENGTH]

    def _part(self, part: int, slots: NDArray[np.int64]) -> NDArray[Any]:
        out = np.empty(int(self._lengths(slots).sum(dtype=np.int64)), np.uint32)
        read_part(self._lists(), slots, part, out)
        return out if part == _OUTPUTS else out.view(np.float32)

    def _rows(self, slots: NDArray[np.int64]) -> Rows:
        outputs, weights = self._part(_OUTPUTS, slots), self._part(_WEIGHTS, slots)
        return Rows(starts_of(self._lengths(slots)), outputs, weights, self.outputs)

    def _runs(self) -> Iterator[NDArray[np.int64]]:
        """All the slots, in runs whose lists take little memory."""
        ends = self._lengths(slice(self.slots)).cumsum(dtype=np.int64)
        cuts = [0, *np.unique(ends.searchsorted(np.arange(_AT_ONCE, self._counts[STORED], _AT_ONCE))), self.slots]
        return (np.arange(*run) for run in itertools.pairwise(cuts))

    def pieces(self) -> Iterator["SparseWeights"]:
        """The model of one run of slots after another, without the centre. They share our lists, to read them."""
        for run in self._runs():
            piece = object.__new__(SparseWeights)
            own = {"slots": len(run), "_places": self._places[run], "scales": self.scales[run], "centre": Centre.none()}
            piece.__dict__ = self.__dict__ | own
            yield piece

    def _absorb(self, weights: Rows, squares: NDArray[np.float32], slots: NDArray[np.integer]) -> None:
        found, slots = np.zeros(self.outputs, np.int32), np.ascontiguousarray(slots, np.int64)
        while (done := absorb(self._lists(), weights, squares, slots, found)) < len(slots):
            weights, slots = weights.slice(done, len(slots)), slots[done:]
            self._make_room(grow=not done)

    def form(self) -> SparseForm:
        """The weights and intercepts for the raw features, with the centring and scaling folded in."""
        weights = self._rows(np.arange(self.slots))
        if self.scales.shape[1]:
            np.multiply(
                weights.values, np.repeat(self.scales[: self.slots, 0], np.diff(weights.starts)), weights.values
            )
        return SparseForm(weights, self.bias[0] - self._shift())

    def widen(self, slots: int, most_bytes: int, scale: float) -> None:
        """Add slots with this scale, and no weights."""
        if slots > self.capacity:
            capacity = max(slots, self.capacity * 5 // 4)
            self._places, self.scales = (with_rows(t[: self.slots], capacity) for t in (self._places, self.scales))
        if self.scales.shape[1] and slots > self.slots:
            self.scales[self.slots : slots] = scale
        self.slots, self.most_bytes = slots, most_bytes

    def keep(self, slots: NDArray[np.integer]) -> None:
        """As `Weights.keep`. The lists that are dropped become gaps."""
        keep_rows(self._places, slots, self.slots)
        keep_rows(self.scales, slots, self.slots)
        self.slots, owners = len(slots), np.flatnonzero(self._places)
        self._words[self._places[owners] + OWNER] = owners
        self._counts[STORED] = self._lengths(owners).sum(dtype=np.int64)
        close_gaps(self._lists(), 0.0)

    def with_outputs(self, outputs: int, places: NDArray[np.integer], factors: NDArray[np.floating]) -> "SparseWeights":
        """A copy in which former output `k` is output `places[k]`. There are several, so `factors` are 1."""
        return copy.deepcopy(self).enlarged(outputs, places, factors)

    def enlarged(self, outputs: int, places: NDArray[np.integer], factors: NDArray[np.floating]) -> "SparseWeights":
        """As `with_outputs`, but it uses these weights up."""
        former, self.bias = self.bias, np.zeros((2, outputs), np.float32)
        self.bias[0] = min(self._start_score, np.median(former[0]))
        self.bias[:, places] = former
        self._counts[LONGEST] = max(self._counts[LONGEST], min(_USUAL_LENGTH, outputs))
        renumber(self._lists(), np.ascontiguousarray(places, np.int64))
        return self

    def mixed(self, mixture: Any) -> "SparseWeights | Weights":
        """As `Weights.mixed`. One output is dense."""
        outputs, squared = mixture.shape[1], mixture.multiply(mixture)
        new: Any = Weights(self.slots, 1, self.rule)
        if outputs > 1:
            new = SparseWeights(self.slots, outputs, self.rule, self.most_bytes)
            new._counts[LONGEST], new.rows_learned = min(self._counts[LONGEST], outputs), self.rows_learned
        else:
            new.scalars[[rules.ROWS, rules.STEPS]] = self.rows_learned
        new.scales, new.centre = self.scales[: self.slots].copy(), self.centre
        new.bias[:] = self.bias[0] @ mixture, self.bias[1] @ squared
        for run in self._runs():
            own = self._rows(run)
            # As the two parts of complex numbers, the weights and their sums of squares keep one pattern.
            both = own.to_scipy() @ mixture + 1j * (own._replace(values=self._part(_SQUARES, run)).to_scipy() @ squared)
            weights, squares = both.data.real.astype(np.float32), both.data.imag.astype(np.float32)
            if outputs > 1:
                rows = Rows(both.indptr.astype(np.int64), both.indices.astype(np.uint32), weights, outputs)
                new._absorb(rows, squares, run)
            else:
                new.state[run[np.diff(both.indptr) > 0], :, 0] = np.column_stack([weights, squares])
        return new

    def merge(self, other: "SparseWeights | Weights", slots: NDArray[np.integer] | slice) -> None:
        """Average in a model with the same outputs, whose slot `j` is our `slots[j]`, as `Weights.merge` does."""
        other = other if isinstance(other, SparseWeights) else SparseWeights.of(other, self.most_bytes)
        slots, their_bias = np.arange(self.slots)[slots], other.bias[0] - other._shift()
        bias, theirs = self.bias[0] - self._shift(), other._scale_of(np.arange(other.slots))
        if self.scales.shape[1]:
            self.scales[slots, 0] = np.where(self.scales[slots, 0] != 0, self.scales[slots, 0], theirs)
        ours = self._scale_of(slots)
        ratios = np.divide(theirs, ours, out=np.ones_like(ours), where=(ours != 0) & (theirs != 0))
        self._counts[LONGEST] = max(self._counts[LONGEST], other._counts[LONGEST])
        for piece in other._runs():
            weights, squares = other._rows(piece), other._part(_SQUARES, piece)
            ratio = np.repeat(ratios[piece], np.diff(weights.starts))
            self._absorb(weights._replace(values=weights.values * ratio), squares / ratio**2, slots[piece])
        share = other.bias[1] / np.maximum(self.bias[1] + other.bias[1], np.float32(1e-30))
        self.bias[0] = bias + share * (their_bias - bias) + self._shift()
        self.bias[1] += share * (other.bias[1] - self.bias[1])
        part = other.rows_learned / max(self.rows_learned + other.rows_learned, 1)
        self.rows_learned += part * (other.rows_learned - self.rows_learned)

    def _scale_of(self, slots: NDArray[np.integer]) -> NDArray[np.float32]:
        return self.scales[slots, 0] if self.scales.shape[1] else np.ones(len(slots), np.float32)

    def _shift(self) -> NDArray[np.float64]:
        slots = self.centre.slots.astype(np.int64)
        weights = SparseForm(self._rows(slots), self.bias[0]).take(np.arange(len(slots)))
        return (self.centre.means * self._scale_of(slots)).astype(np.float64) @ weights

    def __deepcopy__(self, memo: Any) -> "SparseWeights":
        new = object.__new__(SparseWeights)
        new.__dict__ = copy.deepcopy(self.__dict__ | {"_words": None, "_reserve": np.zeros(0, np.uint32)}, memo)
        new._words = self._words
        new._lengthen(self._words.size)
        return new

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_words": self._words[: self._counts[USED]], "_reserve": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib may map a pickle's arrays read-only, and kernels take these as writable.
        writable = ("_words", "_places", "_counts", "scales", "bias")
        self.__dict__ = state | {name: np.require(state[name], requirements="W") for name in writable}
        self._reserve = self._words

    def dump(self) -> dict[str, Any]:
        def part(kind: int) -> Iterator[NDArray[Any]]:
            yield from (self._part(kind, run) for run in self._runs())

        return {
            "rule": self.rule._asdict(),
            "lists": dump_pattern(self._lengths(slice(self.slots)), part(_OUTPUTS), self.outputs),
            "weights": Pieces(np.float32, self._counts[STORED], part(_WEIGHTS)),
            "squares": Pieces(np.float32, self._counts[STORED], part(_SQUARES)),
            "longest": self._counts[LONGEST],
            "units": self.scales[: self.slots],
            "bias": self.bias,
            "rows": self.rows_learned,
            "most_bytes": self.most_bytes,
            "centre": self.centre._asdict(),
        }

    @classmethod
    def restore(cls, state: Section, slots: int, outputs: int) -> "SparseWeights":
        self = cls(slots, outputs, restore_rule(state.section("rule")), state.integer("most_bytes", 1 << 10))
        starts, columns = restore_pattern(state.section("lists"), slots, outputs)
        self._counts[LONGEST] = state.integer("longest", 1, outputs)
        self._lengthen(HEADER * (slots + 2) + 3 * (columns.size + outputs))
        weights = Rows(starts, columns, state.array("weights", np.float32, columns.shape), outputs)
        self._absorb(weights, state.array("squares", np.float32, columns.shape, low=0), np.arange(slots))
        self.scales = state.array("units", np.float32, (slots, None))
        if self.scales.shape[1] > 1 or outputs < 2 or self.rule.kind != rules.ADAGRAD:
            state.refuse("has settings that sparse weights cannot have")
        self.bias, self.rows_learned = state.array("bias", np.float32, (2, outputs)), state.number("rows", 0)
        self.centre = Centre.restore(state.section("centre"), slots)
        return self


def _least_salience(state: NDArray[np.float32], lost: float, most: float) -> tuple[float, float]:
    """The salience up to which a dense table's weights have the `lost` share of it, or leave no more than `most`.

    Also returns about how many weights are above it.
    """
    sample = state[:: state.size // _SAMPLED_CELLS + 1]
    saliences = np.sort(np.square(sample[:, 0], dtype=np.float64) * sample[:, 1], axis=None)
    sums, share = saliences.cumsum(), len(sample) / len(state)
    dropped = max(int(np.searchsorted(sums, lost * sums[-1], side="right")), saliences.size - int(max(most, 0) * share))
    return float(saliences[dropped - 1]) if dropped else 0.0, (saliences.size - dropped) / share
