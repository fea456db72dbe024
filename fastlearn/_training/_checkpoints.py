"""Training that saves the model as it goes."""

import contextlib
import copy
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any

from fastlearn._base import current_monitor
from fastlearn._data import Batch, rebatch
from fastlearn._inference import Predictor
from fastlearn._system import HeldSignals, Pipe, Stopped
from fastlearn._training._checks import warn_if_useless
from fastlearn._training._columns import with_useful_columns
from fastlearn._training._first_reading import FirstReading
from fastlearn._training._members import fit_model
from fastlearn._training._recipes import Settings
from fastlearn._training._stream import require_streaming, train_step
from fastlearn.errors import DataError, FastlearnError, ParameterError

_HEAD = 1000  # lines

Relabel = Callable[[Iterable[Batch]], Iterable[Batch]]


class Checkpoints:
    """When to `save` a model: after `every` so many rows, or seconds such as "30s"."""

    def __init__(self, every: Any, save: Callable[[Predictor], object]) -> None:
        self.rows, self.seconds = 0, 0.0
        if isinstance(every, str) and re.fullmatch(r"[0-9]*\.?[0-9]+s", every):
            self.seconds = float(every[:-1])
        elif isinstance(every, Integral | str) and re.fullmatch(r"[0-9]{1,18}", str(every)):
            self.rows = int(every)
        if not (self.rows or self.seconds):
            raise ParameterError(f"--checkpoint-every takes rows or seconds, such as 200 or 30s; got {every!r}.")
        self._save = save
        #: The rows that this run had learned at the latest checkpoint, and its time.
        self.saved_rows, self._saved_at = 0, time.monotonic()

    def watch(self, predictor: Predictor, rows: int) -> None:
        """Save if that is due, now that this run has learned so many rows."""
        if self.rows:
            is_due = rows // self.rows > self.saved_rows // self.rows
        else:
            is_due = rows != self.saved_rows and time.monotonic() >= self._saved_at + self.seconds
        if is_due:
            self.save(predictor, rows)

    def save(self, predictor: Predictor, rows: int) -> None:
        features = copy.copy(predictor.features)
        features.names = copy.copy(features.names)  # the finished model has other top features
        self._save(replace(predictor, features=features))
        self.saved_rows, self._saved_at = rows, time.monotonic()
        current_monitor().notify(_summary(predictor, rows))


def _summary(predictor: Predictor, rows: int) -> str:
    learner = predictor.learner
    if not (learner.plan and learner.plan.stream):
        return f"Checkpoint after {rows:,} rows."
    line = f"Checkpoint: the model has {predictor.rows:,} rows."
    if not (scores := learner.progressive and learner.progressive.summary()):
        return line
    return (
        f"{line} Progressive {'precision at 1' if learner.multi_label else 'accuracy'} {scores['accuracy']:.1%} "
        f"(recent {scores['recent_accuracy']:.1%}), log loss {scores['log_loss']:.3f}."
    )


def train_with_checkpoints(files: Any, settings: Settings, checkpoints: Checkpoints) -> Predictor:
    """Files are shuffled as ever, and give the model that they would without checkpoints. A pipe is a stream."""
    for member in settings.members:
        require_streaming(member.new_learner())
    if files.has_pipe:
        predictor = learn_stream(None, files, settings, checkpoints)
    else:
        reader = with_useful_columns(files, settings).open(settings.budget.threads)
        with settings.budget.applied(), FirstReading(reader, settings, streams=True) as reading:
            predictor = fit_model(reading.corpus(), checkpoints.watch)
    warn_if_useless(predictor)
    return predictor


def learn_stream(
    previous: Predictor | None, files: Any, settings: Settings, checkpoints: Checkpoints, relabel: Relabel = iter
) -> Predictor:
    """Learn the rows of a pipe as they come. A signal or an error takes its course once those before it are saved."""
    if not previous and settings.passes not in (None, 1):
        raise ParameterError("With checkpoints, a pipe is learned as it comes, and so in one pass.")
    with settings.budget.applied(), HeldSignals() as signals:
        stream = _Stream(previous, settings, checkpoints)
        stream.run(files, relabel, signals)
        stream.save_the_rest()
        if stream.error or signals.received:
            stream.say_what_is_saved(signals.received.name if signals.received else "an error")
        if stream.error:
            raise stream.error
    if not stream.predictor:  # the program's own handler has let it go on
        raise DataError("The stream was stopped before its first row.")
    return stream.predictor


class _Stream:
    """One run over some pipes."""

    def __init__(self, previous: Predictor | None, settings: Settings, checkpoints: Checkpoints) -> None:
        self.predictor, self._settings, self._checkpoints = previous, settings, checkpoints
        #: The rows that this run has learned, and what has ended it early.
        self._rows = 0
        self.error: Exception | None = None

    def run(self, files: Any, relabel: Relabel, signals: HeldSignals) -> None:
        budget, every = self._settings.budget, self._checkpoints.rows
        # A new model's columns are judged by the first read, which can wait for as long as no checkpoint is due.
        head = (0, 0.0) if self.predictor else (min(every or _HEAD, _HEAD), self._checkpoints.seconds or math.inf)
        with contextlib.ExitStack() as stack:
            pipes = [stack.enter_context(Pipe(source.open, signals, self._wait, head)) for source in files.sources]
            sources = [
                replace(source, path=None, file=pipe) if source.size is None else source
                for source, pipe in zip(files.sources, pipes, strict=True)
            ]
            reader = replace(files, sources=sources).open(budget.threads, live=True)
            batches = self._read(
                relabel(reader), lambda: bool(signals.received) and not any(pipe.is_open for pipe in pipes)
            )
            for batch in rebatch(batches, every, budget.spool // 4) if every else batches:
                try:
                    self._learn(batch, reader.layout)
                except FastlearnError as error:
                    self.error = error
                    return
                self._watch()

    def _read(self, reader: Iterable[Batch], must_stop: Callable[[], bool]) -> Iterator[Batch]:
        """The batches up to a signal or an error. They end in the usual way, so that no rows stay held back."""
        try:
            for batch in reader:
                yield batch
                if must_stop():
                    return
        except Stopped:
            pass
        except Exception as error:
            self.error = error

    def _learn(self, batch: Batch, layout: dict[str, Any]) -> None:
        """A batch that is refused changes nothing, so its halves are tried, down to the row that is at fault."""
        try:
            self.predictor = train_step(self.predictor, batch, self._settings, layout)
            self._rows += batch.n_rows
        except DataError:
            if batch.n_rows == 1:
                raise
            self._learn(batch.slice(0, batch.n_rows // 2), layout)
            self._learn(batch.slice(batch.n_rows // 2, batch.n_rows), layout)

    def _watch(self) -> None:
        if self.predictor:
            self._checkpoints.watch(self.predictor, self._rows)

    def _wait(self) -> None:
        try:
            self._watch()
        except OSError as error:  # the reader would take it for one of its own
            self.error = error
            raise Stopped from None

    def save_the_rest(self) -> None:
        """An update that is stopped before its first row still writes its output, for the next run to go on from."""
        if self.predictor and (self._rows != self._checkpoints.saved_rows or not (self._rows or self.error)):
            self._checkpoints.save(self.predictor, self._rows)

    def say_what_is_saved(self, cause: str) -> None:
        if self.predictor and (self._rows or not self.error):
            rows = f"The saved model has {self.predictor.rows:,} rows, {self._rows:,} of them from this run."
            current_monitor().notify(f"Stopped by {cause}. {rows}")
        elif not self.error:
            current_monitor().notify(f"Stopped by {cause} before the first row, so there is no model to save.")
