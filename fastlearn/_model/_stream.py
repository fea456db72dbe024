"""What a `Model` keeps from one `partial_fit` to the next."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastlearn._base import Silence
from fastlearn._data import Batch, as_arrow, is_frame, is_records
from fastlearn._inference import Predictor
from fastlearn._model._frames import FEW_ROWS, first_inputs
from fastlearn.errors import FastlearnError

if TYPE_CHECKING:
    from fastlearn._training import Settings

_MOST_ROWS = 1024  # a file's columns are judged by about as many


class Stream:
    """Importing the training code and checking the settings take longer than learning a row, so they are done once."""

    def __init__(self, settings: "Settings", predictor: Predictor | None) -> None:
        from fastlearn._training import learn_message, take_drift_setting, train_step

        if predictor:
            take_drift_setting(predictor, settings)
        self.learn_message, self._step = learn_message, functools.partial(train_step, settings=settings)
        self._first_rows = None if predictor else _FirstRows()

    def learn(self, predictor: Predictor | None, inputs: Any, batch_of: Callable[[Any], Batch]) -> Predictor:
        """The model that has learned these inputs too. `batch_of` gives them their labels, once they are read."""
        read, layout = (inputs, None) if predictor else first_inputs(inputs)
        learned = self._step(predictor, batch := batch_of(read), layout=layout)
        if first_rows := self._first_rows:
            learned = first_rows.revised(learned, inputs, batch, self._step)
            self._first_rows = None if first_rows.is_done else first_rows
        learned.layout.pop("matrix_width", None)
        return learned


class _FirstRows:
    """The frames so far, if they began with too few rows to tell the columns' roles. They are kept in memory only."""

    def __init__(self) -> None:
        self._tables: list[Any] = []
        self._batches: list[Batch] = []
        self._rows, self.is_done = 0, False

    def revised(self, predictor: Predictor, frame: Any, batch: Batch, learn: Callable[..., Predictor]) -> Predictor:
        """The model that has just learned this batch or, if its columns now get other roles, a new one of all rows."""
        before, self._rows = self._rows, self._rows + batch.n_rows
        self.is_done = not (is_frame(frame) or is_records(frame)) or (not before and self._rows >= FEW_ROWS)
        if self.is_done:
            return predictor
        self._tables.append(as_arrow(frame).take(np.arange(batch.n_rows)))  # a copy: the caller may reuse its arrays
        self._batches.append(batch)
        self.is_done = self._rows >= _MOST_ROWS
        has_doubled = before and self._rows.bit_length() > before.bit_length()
        return (has_doubled and self._relearned(predictor.layout, learn)) or predictor

    def _relearned(self, former: dict[str, Any], learn: Callable[..., Predictor]) -> Predictor | None:
        import pyarrow as pa

        with Silence(), contextlib.suppress(FastlearnError, pa.ArrowException):
            inputs, layout = first_inputs(pa.concat_tables(self._tables, promote_options="permissive").combine_chunks())
            if any(layout.get(key) != former.get(key) for key in ("features", "text")):
                first, *later = (replace(batch, inputs=inputs.slice(0, batch.n_rows)) for batch in self._batches)
                return learn(None, replace(first.joined(later), inputs=inputs), layout=layout)
        return None
