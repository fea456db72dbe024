"""Searching for better settings than the default ones."""

import contextlib
import math
from collections.abc import Mapping
from time import monotonic
from typing import Any

from fastlearn._base import check_choice, check_integer, check_number, current_monitor
from fastlearn._data import Batch
from fastlearn._labels import Grades, as_batch
from fastlearn._model import Model
from fastlearn._read import Files
from fastlearn._report import notebook_progress
from fastlearn._selection._folds import check_folds
from fastlearn._selection._input import Input
from fastlearn._selection._scoring import METRICS, check_metric, mean_score
from fastlearn._selection._search import Search, Trial
from fastlearn._selection._validator import Validator
from fastlearn._system import FilePath
from fastlearn.errors import ParameterError

_USUAL_TIME = 60  # seconds
_SPARE_SECONDS, _SPARE_SHARE = 1.5, 0.04  # of the time, to start the program, notice the deadline and save


@notebook_progress()
def tune(
    data: Any,
    labels: Any = None,
    *,
    output: FilePath | None = None,
    time: float | None = None,
    trials: int | None = None,
    metric: str | None = None,
    validation: Any = None,
    group: Any = None,
    order_by: Any = None,
    set: Mapping[str, Any] | None = None,
    **options: Any,
) -> Model:
    """The best model that a search finds within `time` seconds or so many `trials`, trained on all the rows.

    It is the default one unless another wins beyond noise. Its `tuning_` has the winning `settings` and the `trials`.
    They are scored by `metric` on folds of the rows, or on `validation`: files, or for rows in memory a pair of inputs
    and labels. The other arguments are `cross_validate`'s, and a setting that is given is not searched.

    >>> texts = [f"{word} number {n}" for n in range(10) for word in ("prize", "lunch")]
    >>> model = tune(texts, ["spam", "ham"] * 10, trials=3)
    >>> model.tuning_["settings"], len(model.tuning_["trials"])
    ({}, 3)
    """
    check_number("time", time, 0, above=True, optional=True)
    check_integer("trials", trials, 1, optional=True)
    check_choice("metric", metric or METRICS[0], METRICS)
    if validation is not None and not (group is None and order_by is None):
        raise ParameterError("--group and --order-by are for folds, and with validation rows there are none.")
    check_folds(2, group, order_by)
    seconds = time or (math.inf if trials else _USUAL_TIME)
    deadline = monotonic() + seconds * (1 - _SPARE_SHARE) - min(_SPARE_SECONDS, seconds / 4)
    source = Input(data, labels, options, set)
    files = Files.of(validation, source.reading) if validation is not None and labels is None else None
    source.check_output(output, *(files.sources if files else ()))
    with source:
        batches = source.batches_like(files) if files else _in_memory(validation, source.grades)
        model = source.train({})  # first, so that there is a model however little time is left
        multi_label = model.info()["multi_label"]
        metric = metric or ("spearman" if model.grades else "micro_f1" if multi_label else "accuracy")
        check_metric(metric, len(model.classes_), multi_label, model.grades)
        with contextlib.closing(Validator(source, metric, group, order_by, batches)) as validator:
            search = Search(validator, deadline, trials or math.inf)
            search.run()
        if search.interrupted:
            current_monitor().notify("Stopping with the best settings so far. Press Ctrl-C again to save nothing.")
        elif not any(trial.status != "stopped" for trial in search.trials[1:]) and trials != 1:
            current_monitor().warn("No other settings could be tried, so this is the default model. Allow more time.")
        if search.settings:
            del model  # so that two are never in memory
            model = source.train(search.settings)
    table = [_row(trial, search) for trial in search.trials]
    settings = source.stated(search.settings) if search.settings else {}
    model.tuning_ = {"metric": metric, "settings": settings, "folds": search.n_folds, "trials": table}
    if output is not None:
        model.save(output)
    return model


def _in_memory(validation: Any, grades: Grades | None) -> list[Batch] | None:
    if validation is None:
        return None
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise ParameterError("For rows in memory, validation is a pair of inputs and their labels.")
    return [as_batch(*validation, grades=grades)]


def _row(trial: Trial, search: Search) -> dict[str, Any]:
    """`gain` is over the default on the same folds, and `error` is its standard error."""
    gain, error = search.lead(trial, search.default) if trial.folds else (math.nan, math.nan)
    numbers = {"score": mean_score(trial.folds), "gain": gain, "error": error}
    return {
        "settings": trial.changes,
        **{name: value if math.isfinite(value) else None for name, value in numbers.items()},
        "folds": len(trial.folds),
        "seconds": trial.seconds,
        "status": "winner" if trial is search.winner else trial.status,
    }
