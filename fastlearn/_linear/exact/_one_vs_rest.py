"""Linear SVMs solved to their optimum, for each class against the rest."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fastlearn._data import Examples, Progress
from fastlearn._linear.exact._design import Design, Floats
from fastlearn._linear.exact._dual import descend_dual, squared_lengths
from fastlearn._linear.exact._objective import SquaredHingeObjective
from fastlearn._linear.exact._solver import Minimiser, Solution
from fastlearn._system import map_ahead, require_memory
from fastlearn.errors import ConvergenceWarning


def minimise_hinge(
    examples: Examples,
    class_factors: Floats,
    *,
    squared: bool,
    lasso: bool,
    dual: bool,
    max_iter: int,
    tol: float,
    threads: int,
    seed: int,
    report: Callable[[Progress], None],
) -> Solution:
    """For each class, the weights with the least Σ row's weight × loss + ½|w|², or + |w|₁. There is no intercept.

    As in LIBLINEAR, with more than two classes a class's factor applies only in that class's own problem.
    """
    rows, labels, two = examples.rows, examples.labels, len(class_factors) == 2
    classes = [1] if two else range(len(class_factors))
    require_memory(
        8.0 * (rows.width * len(classes) + rows.nnz),
        f"LinearSVC on {rows.width:,} features and {len(class_factors):,} classes",
        "Use LinearSVM, which streams and stores only the weights that it learns.",
    )

    def costs_for(label: int) -> Floats:
        return examples.weights * (class_factors[labels] if two else np.where(labels == label, class_factors[label], 1))

    def by_dual(label: int) -> tuple[Floats, int, bool]:
        signs, costs = np.where(labels == label, 1.0, -1.0), costs_for(label)
        return descend_dual(rows, lengths, signs, costs, squared=squared, max_iter=max_iter, tol=tol, seed=seed + label)

    def by_newton(label: int) -> tuple[Floats, int, bool]:
        costs = costs_for(label)
        share = 1 / (costs.sum() or 1.0)
        own = (labels == label).astype(np.int32)
        goal = SquaredHingeObjective(design, own, costs * share, l1=share * lasso, l2=share * (not lasso))
        origin = np.zeros((rows.width + 1, 1))
        # A rare class's rows are a small part of the first gradient, which the tolerance refers to.
        rarity = max(min(own.mean(), 1 - own.mean()), 1 / own.size)
        with np.errstate(all="ignore"):
            run = Minimiser(goal, origin, "newton", None, max_iter, tol * rarity).run(origin, lambda _: None)
        return run.parameters[:-1, 0], run.iterations, run.warning is None

    weights, iterations, unconverged = np.empty((rows.width, len(classes))), 0, 0
    with ThreadPoolExecutor(threads, thread_name_prefix="fastlearn") as pool:
        if dual:
            lengths = squared_lengths(rows)
        else:
            shares = examples.weights / examples.weights.sum()
            design = Design(rows, shares, intercept=False, centre=False, pool=pool, threads=threads if two else 1)
        solved = map_ahead(by_dual if dual else by_newton, classes, min(threads, len(classes)))
        for column, (weights[:, column], steps, converged) in enumerate(solved):
            iterations, unconverged = max(iterations, steps), unconverged + (not converged)
            report(Progress((column + 1) / len(classes), rows.n_rows))
    if unconverged:
        message = f"LinearSVC did not converge in {iterations:,} iterations. Scale the features, or raise max_iter."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Solution(weights, np.zeros(len(classes)), iterations)
