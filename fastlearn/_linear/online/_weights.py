"""An online linear model's weights and optimiser state: scoring, learning, growing, merging and saving."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import Examples, Rows, counting
from fastlearn._learning import capacity_for, keep_rows
from fastlearn._linear.online import _rules as rules
from fastlearn._linear.online._kernels import (
    BatchGradient,
    learn_batches,
    learn_rows,
    read_weights,
    score_by_weights,
    score_rows,
)
from fastlearn._linear.online._packing import pack_state, unpack_state
from fastlearn._linear.online._scaling import Centre
from fastlearn._linear.online._table import CACHED, LearningTask, WeightTable, buffers_for, spans_of
from fastlearn._scores import LinearForm
from fastlearn._system import keep_interrupts, memory_size, require_memory

_WORK = 1 << 27  # entries times outputs for one kernel call, which Ctrl-C waits for
_MOST_RECORDED, _STEPS = 1 << 19, 8  # scores at a time, and the steps of `learn_in_steps`
_NONE = np.zeros(0, np.float32)

Record = Callable[[Any, Examples], None]


def require_weight_memory(slots: int, outputs: int) -> None:
    require_memory(
        8.0 * slots * outputs,
        f"A linear model of {slots:,} features and {outputs:,} classes",
        "Use fewer features (bits or ngrams), or check that the label column is the right one.",
    )


class Weights:
    """Scores are `((x - centre) * scales) @ w + bias`, where `rule` derives w from the optimiser state in `cells`.

    If `scales` has no columns, every feature's scale is 1.
    """

    #: Its name in a model file.
    key, is_sparse = "weights", False
    #: The entries scored since the weights last changed, and what `_weights_alone` made.
    _scored = 0
    _alone: NDArray[np.float32] | None = None
    #: The latest `_table`, and the arrays that it was made of.
    _flat: tuple[Any, ...] = (None,) * 4

    def __init__(self, slots: int, outputs: int, rule: rules.Rule) -> None:
        require_weight_memory(slots, outputs)
        self.slots, self.outputs, self.rule = slots, outputs, rule
        self.state = np.zeros((slots, 2, outputs), np.float32)  # this and `scales` may have spare rows
        self.scales = np.zeros((slots, 0), np.float32)
        self.bias = np.zeros((2, outputs), np.float32)
        self.scalars = np.array(rules.INITIAL_SCALARS)
        self.centre = Centre.none()
        self._buffers = buffers_for(outputs)

    @property
    def capacity(self) -> int:
        return len(self.state)

    @property
    def rows_learned(self) -> float:
        return float(self.scalars[rules.ROWS])

    @property
    def dense_bytes(self) -> int:
        return 8 * self.slots * self.outputs

    def scores_to_record(self, rows: Rows) -> NDArray[np.float32]:
        return self.scores(rows)

    def clear(self) -> None:
        """Forget what was learned, but not the feature scales."""
        self._changed()
        self.state[: self.slots], self.bias[:], self.scalars[:] = 0, 0, rules.INITIAL_SCALARS

    def _table(self) -> WeightTable:
        table, state, scales, bias = self._flat
        if state is not self.state or scales is not self.scales or bias is not self.bias:
            flat = self.state.ravel(), self.bias.ravel(), self.scales.ravel()
            table = WeightTable(*flat, self.scalars, self.outputs, self.scales.shape[1])
            self._flat = table, self.state, self.scales, self.bias
        return table

    def _read_kind(self) -> int:
        return rules.AVERAGED if self.rule.average else self.rule.kind

    def scores(self, rows: Rows) -> NDArray[np.float32]:
        scores = np.empty((rows.starts.size - 1, self.outputs), np.float32)
        if self.state.size <= CACHED or (weights := self._weights_alone(rows.nnz)) is None:
            score_rows(self._table(), self.rule, self._read_kind(), self.centre.apply(rows), scores)
        else:
            score_by_weights(weights, self.bias[0, 0], self.centre.apply(rows), scores.ravel())
        return scores

    def _weights_alone(self, entries: int) -> NDArray[np.float32] | None:
        """A large table without its accumulators, which halves the wait for memory, once scoring has paid for it."""
        if self.outputs > 1 or self.rule.kind != rules.ADAGRAD or self.scales.shape[1]:
            return None
        self._scored += entries
        if self._alone is None and self._scored > 2 * self.slots:
            self._alone = self.state[: self.slots, 0, 0].copy()
        return self._alone

    def _changed(self) -> None:
        self._scored, self._alone = 0, None

    def expect(self, entries: int, short: bool) -> None:
        """Only lists need to know."""

    def learn_scored(self, examples: Examples, mean_weight: float, batch_size: int, record: Record) -> None:
        """Learn the rows as they come, and `record` the scores that each got before."""
        n_rows = len(examples.weights)
        if batch_size > 1:
            learn_in_steps(self, self.scores, examples, mean_weight, batch_size, record)
        elif n_rows * self.outputs > _MOST_RECORDED and n_rows > 1:
            self.learn_scored(examples.slice(0, n_rows // 2), mean_weight, 1, record)
            self.learn_scored(examples.slice(n_rows // 2, n_rows), mean_weight, 1, record)
        else:
            scores = np.empty((n_rows, self.outputs), np.float32)
            learn = self.learn if self.centre.slots.size else self.learn_centred
            learn(examples, counting(n_rows), mean_weight, 1, scores.ravel())
            record(scores, examples)

    def learn(
        self, examples: Examples, order: NDArray[np.int64], mean_weight: float, batch_size: int, recorded: Any = _NONE
    ) -> None:
        """Learn the rows in `order`. A row whose weight is `mean_weight` counts once."""
        for centred, part in self.centre.visits(examples, order, batch_size):
            self.learn_centred(centred, part, mean_weight, batch_size, recorded)
            recorded = recorded[len(part) * self.outputs :]

    def learn_centred(
        self, examples: Examples, order: NDArray[np.int64], mean_weight: float, batch_size: int, recorded: Any = _NONE
    ) -> None:
        """As `learn`, for rows to which the `centre` has been applied."""
        self._changed()
        rows, length = examples.rows, len(order)
        if (rows.columns.size + length) * self.outputs > _WORK:
            work = length * self.outputs * (1 + rows.nnz // max(rows.n_rows, 1))
            length = -(-length // (1 + work // _WORK) // batch_size) * batch_size
        run: Any = learn_rows if batch_size == 1 else self._batch_learner(rows, batch_size)
        while len(order):
            part = order[:length]
            done = run(LearningTask(self._table(), self.rule, examples, part, mean_weight, recorded, *self._buffers))
            order = order[done:]
            if self.rule.kind >= rules.SGD and rules.needs_rescaling(self.scalars):
                self._fold_scale()

    def _batch_learner(self, rows: Rows, batch_size: int) -> Callable[[LearningTask], int]:
        most = min(self.slots, batch_size * int(np.diff(rows.starts).max()))
        sums = np.zeros((most, self.outputs), np.float32)
        gradient = BatchGradient(np.zeros(self.slots, np.uint32), np.empty(most, np.uint32), sums)
        return lambda task: learn_batches(task, batch_size, gradient)

    def _fold_scale(self) -> None:
        """Multiply the lazy L2 scale into the state, before it becomes so small that float32 loses precision."""
        first, second, scalars = self.state[: self.slots, 0], self.state[: self.slots, 1], self.scalars
        second -= np.float32(scalars[rules.SUMMED_SCALE]) * first
        first *= np.float32(scalars[rules.SCALE])
        scalars[rules.PENALTY_DUE] *= scalars[rules.SCALE]
        scalars[rules.SCALE], scalars[rules.SUMMED_SCALE], scalars[rules.SQUARED_NORM] = 1, 0, self._squared_norm()

    def _squared_norm(self) -> float:
        spans = spans_of(self.slots, self.outputs)
        return sum(np.square(self.state[span, 0], dtype=np.float64).sum() for span in spans)

    def _part(self, slots: NDArray[np.integer] | slice) -> "Weights":
        """The model of these slots alone, without the centre. That of a slice shares its tables with ours."""
        part = Weights(0, self.outputs, self.rule)
        part.state, part.scales = self.state[slots], self.scales[slots]
        part.slots, part.bias, part.scalars = len(part.state), self.bias.copy(), self.scalars.copy()
        return part

    def pieces(self) -> Iterator["Weights"]:
        return map(self._part, spans_of(self.slots, self.outputs))

    def form(self) -> LinearForm:
        """The weights and intercepts for the raw features, with the centring and scaling folded in."""
        weights = np.empty((self.slots, self.outputs), np.float32)
        read_weights(self._table(), self.rule, self._read_kind(), weights)
        return LinearForm(weights, self.bias[0] - self._shift())

    def _shift(self) -> NDArray[np.float64]:
        if not self.centre.slots.size:
            return np.zeros(self.outputs)
        return self.centre.means.astype(np.float64) @ self._part(self.centre.slots).form().weights

    def confidence(self) -> NDArray[np.float32]:
        """How much evidence each weight rests on: AdaGrad's summed squared gradients, or else the number of rows."""
        if self.rule.kind < rules.SGD:
            return self.state[: self.slots, 1]
        return np.full((self.slots, self.outputs), self.scalars[rules.ROWS], np.float32)

    def assign(self, form: LinearForm, confidence: NDArray[np.float32]) -> None:
        """Set the state so that `self.form()` returns `form`."""
        self._changed()
        rule, scalars = self.rule, self.scalars
        scales = self.scales[: self.slots] if self.scales.shape[1] else np.ones((1, 1), np.float32)
        first = np.divide(form.weights, scales, out=np.zeros(form.weights.shape, np.float32), where=scales != 0)
        if rule.kind == rules.PROXIMAL:
            inverse_rate = np.sqrt(confidence + rule.floor) / rule.rate + rule.l2 * scalars[rules.ROWS] * scales**2
            first = -(first * inverse_rate + np.sign(first) * rule.l1 * scalars[rules.ROWS] * scales)
        elif rule.kind >= rules.SGD:
            scalars[rules.PENALTY_DUE] *= scalars[rules.SCALE]
            first += np.sign(first) * scalars[rules.PENALTY_DUE] * scales
            scalars[rules.SCALE], scalars[rules.SQUARED_NORM] = 1, np.square(first, dtype=np.float64).sum()
            scalars[rules.SUMMED_SCALE] = scalars[rules.STEPS] * (scalars[rules.STEPS] + 1) / 2 * rule.average
        self.state[: self.slots, 0], self.state[: self.slots, 1] = first, confidence if rule.kind < rules.SGD else 0
        self.bias[0] = form.bias + self.centre.means.astype(np.float64) @ form.weights[self.centre.slots]

    def add(self, weights: NDArray[np.float32]) -> None:
        """Add to the weights of a model that has feature scales and no penalty. It uses them up."""
        self._changed()
        weights /= self.scales[: len(weights)]
        self.state[: len(weights), 0] += weights

    def widen(self, slots: int, most_bytes: int, scale: float) -> None:
        """Add slots with this scale, and weights of 0. Capacity grows geometrically, so small batches stay cheap."""
        self._changed()
        if slots > len(self.state):
            require_weight_memory(max(slots, len(self.state) * 5 // 4), self.outputs)
            capacity = capacity_for(slots, len(self.state), min(most_bytes, memory_size() // 2) // (8 * self.outputs))
            self.state, self.scales = (with_rows(table[: self.slots], capacity) for table in (self.state, self.scales))
        if self.scales.shape[1] and slots > self.slots:
            self.scales[self.slots : slots] = scale
        self.slots = slots

    def keep(self, slots: NDArray[np.integer]) -> None:
        """Drop all but these rising slots, of which none may be centred."""
        self._changed()
        keep_rows(self.state, slots, self.slots)
        keep_rows(self.scales, slots, self.slots)
        self.slots = len(slots)
        if self.rule.kind >= rules.SGD:
            self.scalars[rules.SQUARED_NORM] = self._squared_norm()

    def with_outputs(self, outputs: int, places: NDArray[np.integer], factors: NDArray[np.floating]) -> "Weights":
        """A copy in which former output `k`, or the only one, times `factors[k]`, is output `places[k]`."""
        require_weight_memory(self.slots, outputs)
        new, capacity = Weights(0, outputs, self.rule), min(self.capacity, 2 * self.slots)  # spares `widen` a copy
        new.slots, new.scalars, new.centre = self.slots, self.scalars.copy(), self.centre
        new.state = np.zeros((capacity, 2, outputs), np.float32)
        if self.scales.shape[1] > 1:
            new.scales = np.zeros((capacity, outputs), np.float32)
            new.scales[: self.slots, places] = self.scales[: self.slots]
        else:
            new.scales = with_rows(self.scales[: self.slots], capacity)
        for span in spans_of(self.slots, outputs):
            new.state[span, 0, places] = self.state[span, 0] * factors
            new.state[span, 1, places] = self.state[span, 1] * (factors if self.rule.kind >= rules.SGD else 1)
        new.bias[0] = (self.bias[0] * factors).min()  # a new class starts as the least likely one
        new.bias[0, places], new.bias[1, places] = self.bias[0] * factors, self.bias[1]
        if self.rule.kind >= rules.SGD:
            new.scalars[rules.SQUARED_NORM] = new._squared_norm()
        return new

    enlarged = with_outputs

    def mixed(self, mixture: Any) -> "Weights":
        """A copy whose scores are ours times a sparse matrix. Weights that shrink get longer steps."""
        new, kind = Weights(self.slots, mixture.shape[1], self.rule), self.rule.kind
        new.scalars, new.centre, new.scales = self.scalars.copy(), self.centre, self.scales[: self.slots].copy()
        squared = mixture.multiply(mixture)
        first = mixture.multiply(abs(mixture)) if kind == rules.PROXIMAL else mixture  # its weights are z / sqrt(G)
        for span in spans_of(self.slots, self.outputs):
            new.state[span, 0] = self.state[span, 0] @ first
            new.state[span, 1] = self.state[span, 1] @ (mixture if kind >= rules.SGD else squared)
        new.bias[:] = self.bias[0] @ mixture, self.bias[1] @ squared
        if kind >= rules.SGD:
            new.scalars[rules.SQUARED_NORM] = new._squared_norm()
        return new

    @keep_interrupts(defer=True)  # a table that is merged in part would not match its scalars
    def merge(self, other: "Weights", slots: NDArray[np.integer] | slice) -> None:
        """Average in a model with the same outputs, whose slot `j` is our `slots[j]`.

        Each weight counts by its confidence, so a model that never saw a feature does not dilute it.
        """
        self._changed()
        bias, their_bias = self.bias[0] - self._shift(), other.bias[0] - other._shift()
        sources, norm = np.full(self.slots, -1, np.int32), 0.0
        sources[slots] = np.arange(other.slots, dtype=np.int32)
        for span in spans_of(self.slots, self.outputs):
            places = slice(None) if isinstance(slots, slice) else np.flatnonzero(sources[span] >= 0)
            ours, theirs = self._part(span), other._part(span if isinstance(slots, slice) else sources[span][places])
            ours.bias[0], theirs.bias[0] = bias, their_bias
            ours._merge_part(theirs, places)
            norm += ours.scalars[rules.SQUARED_NORM]
        self.bias[:], self.scalars[:], self.scalars[rules.SQUARED_NORM] = ours.bias, ours.scalars, norm
        self.bias[0] += self._shift()

    def _merge_part(self, other: "Weights", slots: NDArray[np.integer] | slice) -> None:
        (weights, bias), (their_weights, their_bias) = self.form(), other.form()
        mine, theirs = self.confidence().copy(), other.confidence()
        if self.scales.shape[1] and other.scales.shape[1] == self.scales.shape[1]:
            self.scales[slots] = np.where(self.scales[slots] != 0, self.scales[slots], other.scales[: other.slots])
            if self.rule.kind < rules.SGD:  # a sum of squared gradients grows with the square of the feature's scale
                ours, others = self.scales[slots], other.scales[: other.slots]
                theirs = theirs * np.divide(ours, others, out=np.ones_like(ours), where=others != 0) ** 2
        elif self.scales.shape[1]:
            self.scales[slots] = np.where(self.scales[slots] != 0, self.scales[slots], 1)
        share = theirs / np.maximum(mine[slots] + theirs, np.float32(1e-30))
        weights[slots] += share * (their_weights - weights[slots])
        mine[slots] += share * (theirs - mine[slots])
        part = other.scalars[rules.ROWS] / max(self.scalars[rules.ROWS] + other.scalars[rules.ROWS], 1)
        self.scalars[[rules.ROWS, rules.STEPS]] += part * (other.scalars - self.scalars)[[rules.ROWS, rules.STEPS]]
        self.bias[1] += part * (other.bias[1] - self.bias[1])
        self.assign(LinearForm(weights, bias + part * (their_bias - bias)), mine)

    def __getstate__(self) -> dict[str, Any]:
        state = {
            name: value for name, value in vars(self).items() if name not in ("_scored", "_alone", "_buffers", "_flat")
        }
        return state | {"state": self.state[: self.slots], "scales": self.scales[: self.slots]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib may map a pickle's arrays read-only, and kernels take these as writable.
        self.__dict__ = state | {
            name: np.require(state[name], requirements="W") for name in ("state", "scales", "bias", "scalars")
        }
        self._buffers = buffers_for(self.outputs)

    def dump(self) -> dict[str, Any]:
        return {
            "rule": self.rule._asdict(),
            "cells": pack_state(self.state[: self.slots]),
            "units": self.scales[: self.slots],
            "bias": self.bias,
            "clock": self.scalars,
            "centre": self.centre._asdict(),
        }

    @classmethod
    def restore(cls, state: Section, slots: int, outputs: int) -> "Weights":
        rule = restore_rule(state.section("rule"))
        require_weight_memory(slots, outputs)
        self = cls(0, outputs, rule)
        self.slots, self.state = slots, unpack_state(state.section("cells"), slots, outputs)
        self.scales = state.array("units", np.float32, (slots, None))
        if self.scales.shape[1] not in (0, 1, outputs):
            state.refuse("has feature scales of the wrong shape")
        self.bias = state.array("bias", np.float32, (2, outputs))
        self.scalars = state.array("clock", np.float64, (len(rules.INITIAL_SCALARS),))
        self.centre = Centre.restore(state.section("centre"), slots)
        return self


def learn_in_steps(
    weights: Any, score: Callable[[Rows], Any], examples: Examples, mean_weight: float, batch_size: int, record: Record
) -> None:
    """`learn_scored` for kernels that record nothing: in a few steps, so that the scores keep up with the model."""
    n_rows = len(examples.weights)
    step = -(-min(max(n_rows // _STEPS, 16), _MOST_RECORDED // weights.outputs + 16) // batch_size) * batch_size
    for first in range(0, n_rows, step):
        part = examples.slice(first, min(first + step, n_rows))
        record(score(part.rows), part)
        weights.learn(part, counting(len(part.weights)), mean_weight, batch_size)


def restore_rule(saved: Section) -> rules.Rule:
    numbers: dict[str, Any] = {name: saved.number(name, 0) for name in rules.Rule._fields[2:-1]}
    kind, loss = saved.integer("kind", 0, 3), saved.integer("loss", 0, 4)
    return rules.Rule(kind, loss, **numbers, average=saved.value("average", bool))


def with_rows(table: NDArray[Any], rows: int) -> NDArray[Any]:
    """The table, followed by rows of zeros."""
    longer = np.zeros((rows, *table.shape[1:]), table.dtype)
    longer[: len(table)] = table
    return longer
