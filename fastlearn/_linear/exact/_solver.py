"""Logistic regression solved to its optimum, on all the rows at once: where to start, and when to stop."""

import math
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastlearn._data import Examples, Progress
from fastlearn._linear.exact._descent import descend, descend_by
from fastlearn._linear.exact._design import Design, Floats
from fastlearn._linear.exact._newton import newton
from fastlearn._linear.exact._objective import Objective, Point, dot
from fastlearn._linear.exact._working_sets import by_working_sets
from fastlearn._scores import LinearForm
from fastlearn._system import require_memory
from fastlearn.errors import ConvergenceWarning, DataError

_TABLES = 12  # about how many arrays of the parameters' size, and of the scores', a solver holds at once
_ROUNDING = 1e-13  # below this fraction of its initial norm, a gradient is rounding error
_STALL = 1e-6  # below this fraction of its initial norm, a gradient may be too small for any step to show a gain


class Solution(NamedTuple):
    weights: Floats
    bias: Floats
    iterations: int


class _RunResult(NamedTuple):
    parameters: Floats
    value: float
    iterations: int
    #: Why this may not be a minimum, if it may not.
    warning: str | None


def minimise(
    examples: Examples,
    n_classes: int,
    *,
    solver: str,
    objective: str,
    l1: float,
    l2: float,
    fit_intercept: bool,
    step: float | None,
    max_iter: int,
    tol: float,
    restarts: int,
    threads: int,
    seed: int,
    start: LinearForm | None,
    report: Callable[[Progress], None],
) -> Solution:
    """The weights with the least mean loss plus penalties: one column for two classes, else one for each.

    A run stops when the gradient's norm falls below `tol` times its norm for an intercept-only model. The accuracy
    objective has local minima, so it is run from `start` or else the log loss's optimum, and from `restarts` random
    points. `step` fixes the step size of "gd"; None finds each one by backtracking.
    """
    rows, outputs = examples.rows, 1 if n_classes == 2 else n_classes
    require_memory(
        8.0 * (_TABLES * (rows.width + rows.n_rows) * outputs + rows.nnz),
        f"solver={solver!r} on {rows.n_rows:,} rows, {rows.width:,} features and {n_classes:,} classes",
        "Use solver='adagrad', which streams.",
    )
    if not examples.weights.any():
        raise DataError("Every row has weight zero, so there is nothing to learn. Check class_weight.")
    weights, step = examples.weights / examples.weights.sum(), step if solver == "gd" else None
    # A step that is too long overflows; the solvers see that in the value, and shorten or report it.
    with ThreadPoolExecutor(threads, thread_name_prefix="fastlearn") as pool, np.errstate(all="ignore"):
        design = Design(rows, weights, intercept=fit_intercept, centre=step is None, pool=pool, threads=threads)
        goal = Objective(design, examples.labels, weights, l1, l2)
        origin = design.parameters(np.zeros((0, outputs)), _log_odds(examples, n_classes))
        minimiser = Minimiser(goal, origin, solver, step, max_iter, tol)
        first = origin if start is None else design.parameters(*start)
        if objective == "accuracy":
            run = _most_accurate(minimiser, first, start is None, restarts, seed, report)
        else:
            run = minimiser.run(first, lambda done: report(Progress(done, rows.n_rows)))
    if run.warning:
        warnings.warn(f"solver={solver!r} {run.warning}", ConvergenceWarning, stacklevel=2)
    report(Progress(1.0, rows.n_rows))
    bias = design.bias(run.parameters)
    # A softmax ignores what all its scores share, so the intercepts are given with a mean of 0.
    return Solution(run.parameters[:-1], bias - (bias.mean() if outputs > 1 else 0), run.iterations)


def _log_odds(examples: Examples, n_classes: int) -> Floats:
    """The best intercept for weights of zero."""
    totals = examples.class_totals(n_classes)
    logs = np.log(np.maximum(totals / totals.sum(), 1e-12))
    return np.diff(logs) if n_classes == 2 else logs - logs.mean()


@dataclass(frozen=True)
class Minimiser:
    """A solver with its settings. Gradients are measured against the one at `origin`."""

    objective: Objective
    origin: Floats
    solver: str
    step: float | None
    max_iter: int
    tol: float

    def run(self, parameters: Floats, progress: Callable[[float], None]) -> _RunResult:
        point = self.objective.at(self.origin)
        diagonal, gradient = self.objective.diagonal(point), self.objective.gradient(point)
        initial_norm = max(math.sqrt(dot(gradient, gradient / diagonal)), 1e-6)
        if parameters is not self.origin:
            gradient = self.objective.gradient(point := self.objective.at(parameters))

        def size_of(gradient: Floats) -> float:
            return math.sqrt(dot(gradient, gradient / diagonal)) / initial_norm

        first = best = last = point
        done, rises = 0.0, 0
        for iterations, (point, subgradient) in enumerate(self._steps(first, gradient, diagonal, size_of)):
            norm = size_of(subgradient)
            if norm <= max(self.tol, _ROUNDING):
                return _RunResult(point.parameters, point.value, iterations, None)
            rises += not point.value <= last.value * (1 + 1e-12)
            best, last = point if point.value < best.value else best, point
            if iterations == self.max_iter or not math.isfinite(point.value):
                break
            done = max(done, iterations / self.max_iter, math.log(norm) / math.log(min(max(self.tol, _ROUNDING), 0.5)))
            progress(min(done, 1.0))
        warning = self._warning(iterations, norm, rises, diverged=not last.value <= 100 * first.value)
        return _RunResult(best.parameters, best.value, iterations, warning)

    def _steps(
        self, point: Point, gradient: Floats, diagonal: Floats, size_of: Callable[[Floats], float]
    ) -> Iterator[tuple[Point, Floats]]:
        if self.step is not None:
            return descend_by(self.objective, point, self.step)
        if self.solver == "gd":
            return descend(self.objective, point, diagonal)
        if self.objective.l1:
            return by_working_sets(self.objective, point, diagonal)
        return newton(self.objective, point, gradient, size_of, self.tol)

    def _warning(self, iterations: int, norm: float, rises: int, diverged: bool) -> str | None:
        if self.step is not None and rises:
            return (
                f"{'diverges' if diverged else 'oscillates'} with a step of {self.step:g}: the objective rose in "
                f"{rises} of {iterations} iterations. The best point is kept. Lower learning_rate, or leave it out "
                "to have each step found by backtracking."
            )
        if iterations < self.max_iter and norm <= _STALL:
            return None
        advice = "Raise max_iter or tol" if iterations == self.max_iter else "No step gains any more: raise l2 or tol"
        if self.solver == "gd":
            advice += ", or use the solver newton"
        return (
            f"did not converge: after {iterations} iterations the gradient is {norm:.2g} of its first size, and tol is "
            f"{self.tol:g}. {advice}."
        )


def _most_accurate(
    minimiser: Minimiser, first: Floats, cold: bool, restarts: int, seed: int, report: Callable[[Progress], None]
) -> _RunResult:
    """The best run on the accuracy objective. A `cold` start first minimises the log loss."""
    n_rows = len(minimiser.objective.labels)

    def progress(stage: int) -> Callable[[float], None]:
        return lambda done: report(Progress((stage + done) / (restarts + 2), n_rows))

    if cold:
        first = minimiser.run(first, progress(0)).parameters
    minimiser = replace(minimiser, objective=replace(minimiser.objective, accuracy=True))
    best, generator = minimiser.run(first, progress(1)), np.random.default_rng(seed)
    for stage in range(2, restarts + 2):
        start = minimiser.origin + _random_offset(minimiser.objective, first.shape, generator)
        run = minimiser.run(start, progress(stage))
        best = run if run.value < best.value else best
    return best


def _random_offset(objective: Objective, shape: tuple[int, ...], generator: np.random.Generator) -> Floats:
    """Random weights under which all columns count equally and scores are about ±3, where gradients do not vanish."""
    mean_squares = objective.design.mean_squares
    varies = mean_squares > 1e-11 * np.append(objective.design.means, 0)[:, None] ** 2
    offset = np.where(varies, 3 * generator.standard_normal(shape) / np.sqrt(mean_squares * varies.sum()), 0)
    offset[-1] *= objective.design.intercept
    return offset
