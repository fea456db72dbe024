"""Gradient boosting with histograms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section, check_integer, check_number, draw_seed, takes_other_keywords
from fastlearn._data import Dataset, Examples, Progress, Rows
from fastlearn._scores import softmax
from fastlearn._system import map_ahead, require_memory, thread_count
from fastlearn._trees._bins import Binned, bin_columns
from fastlearn._trees._form import TreeForm
from fastlearn._trees._greedy import (
    TreeClassifier,
    TreeLearner,
    candidate_count,
    check_count_or_share,
    check_max_features,
    row_count,
)
from fastlearn._trees._grow import Nodes
from fastlearn._trees._grow_forest import scale_weights
from fastlearn._trees._lacking import OF_BOOSTING
from fastlearn._trees._newton_tree import BoostingParams, Loss, Workspace, grow_newton_tree
from fastlearn._trees._sorted import sort_columns
from fastlearn._trees._stages import Staged
from fastlearn._trees._threads import run_interruptibly, threads_for
from fastlearn._trees._trees import Trees, empty_nodes
from fastlearn.errors import DataError

_BYTES_PER_ENTRY = 8 + 8 + 4  # the rows, the sorted columns, the bins
_MIN_HESSIAN = 1e-3  # times the lightest row's weight: a flatter leaf would take a wild step
_MOST_LOG_ODDS = 690.0  # keeps a row's loss finite
_MOST_HALVINGS = 10  # a round that still raises the loss takes no step


class BoostingLearner(TreeLearner):
    probabilities_of = staticmethod(softmax)

    def fit(self, data: Dataset) -> None:
        settings = self.settings
        random = np.random.default_rng(draw_seed(settings.random_state))
        n_classes = len(self.classes)
        require_memory(
            40.0 * data.n_rows * n_classes,
            f"Boosting's scores for {data.n_rows:,} rows and {n_classes:,} classes",
            "Use a forest or a linear model, or train on a sample.",
        )
        examples, _ = scale_weights(data.gather(_BYTES_PER_ENTRY))
        if not examples.weights.all():  # such rows must not move the thresholds
            examples = examples.take(np.flatnonzero(examples.weights))
        held_out = self._hold_out(examples, random)
        examples = examples._replace(weights=examples.weights - held_out)
        params = self._tree_params(examples)
        columns = sort_columns(examples.rows, threads_for(settings.n_jobs, data.width))
        binned = bin_columns(columns, held_out.size, settings.max_bins, params.min_leaf)
        booster = _Booster(binned, examples, n_classes, params, settings.max_features)
        booster.allocate(threads_for(settings.n_jobs, len(booster.baseline)))
        losses: list[float] = []
        grow_newton_tree.compile()  # type: ignore[attr-defined]  # on this thread, which receives Ctrl-C
        run_interruptibly(
            lambda: self._boost(booster, held_out, random, losses.append),
            booster.halt,
            lambda: data.report(Progress(len(losses) / settings.n_estimators)),
        )
        trees, counts = zip(*booster.trees, strict=True)
        self._baseline, self.trees = booster.baseline, Trees.of(trees, np.concatenate(counts))
        self.losses = np.array(losses[: len(self.trees) // len(self._baseline)])
        data.report(Progress(1.0))

    def _tree_params(self, examples: Examples) -> BoostingParams:
        settings = self.settings
        weights = examples.weights[examples.weights > 0]
        min_leaf = row_count(settings.min_samples_leaf or 0, weights.size) or min(max(weights.size // 200, 1), 20)
        max_depth = min(settings.max_depth or weights.size, weights.size)
        return BoostingParams(
            max_leaves=min(
                settings.max_leaf_nodes or weights.size, max(weights.size // min_leaf, 1), 1 << min(max_depth, 40)
            ),
            max_depth=max_depth,
            min_leaf=min_leaf,
            min_split=max(row_count(settings.min_samples_split, weights.size), 2 * min_leaf),
            candidates=0,
            min_hessian=_MIN_HESSIAN * max(weights.min(), 1e-6 * weights.max()),
            l2=min(settings.l2_regularization * weights.mean(), 1e100),
            rate=settings.learning_rate,
        )

    def _hold_out(self, examples: Examples, random: np.random.Generator) -> NDArray[np.float64]:
        """The weights of the validation rows, and 0 for the others."""
        held_out, share = np.zeros_like(examples.weights), self.settings.validation_fraction
        if self.settings.n_iter_no_change is None:
            return held_out
        rows = random.permutation(held_out.size)
        rows = rows[np.argsort(examples.labels[rows], kind="stable")]
        for of_class in np.split(rows, np.flatnonzero(np.diff(examples.labels[rows])) + 1):
            chosen = of_class[: min(round(share * of_class.size), of_class.size - 1)]
            held_out[chosen] = examples.weights[chosen]
        if not held_out.any():
            raise DataError(
                f"validation_fraction={share} of {rows.size:,} rows holds out none. Raise it, or "
                "set n_iter_no_change=None."
            )
        return held_out

    def _boost(
        self,
        booster: "_Booster",
        held_out: NDArray[np.float64],
        random: np.random.Generator,
        record: Callable[[float], None],
    ) -> None:
        """Add rounds to the booster, and `record` the training loss after each."""
        settings = self.settings
        weights = booster.examples.weights
        rows = np.flatnonzero(weights)
        best_loss, best_round = np.inf, 0
        for done in range(1, settings.n_estimators + 1):
            drawn = weights
            if settings.subsample < 1:
                chosen = random.choice(
                    rows, max(round(settings.subsample * rows.size), 1), replace=False, shuffle=False
                )
                drawn = np.zeros_like(weights)
                drawn[chosen] = weights[chosen]
            losses = booster.add_round(drawn, 0 if settings.max_features is None else int(random.integers(1 << 62)))
            record(float(np.average(losses, weights=weights)))
            if settings.n_iter_no_change is None:
                best_round = done
            elif (loss := np.average(losses, weights=held_out)) < best_loss - settings.tol:
                best_loss, best_round = loss, done
            if booster.halt[0] or done - best_round == settings.n_iter_no_change:
                break
        del booster.trees[best_round * len(booster.baseline) :]

    def scores(self, rows: Rows) -> NDArray[np.float64]:
        return self.trees.sums(rows, len(self._baseline), self.settings.n_jobs) + self._baseline

    def tree_form(self) -> TreeForm:
        return TreeForm(self.trees, self._baseline, are_log_odds=True)

    def stages(self, rows: Rows) -> Iterator[NDArray[np.float64]]:
        size = len(self._baseline)
        sums = np.zeros((rows.n_rows, size))
        for first in range(0, len(self.trees), size):
            sums += self.trees.sums(rows, size, self.settings.n_jobs, trees=slice(first, first + size))
            yield sums + self._baseline

    def importances(self) -> NDArray[np.float64]:
        return self.trees.importances(self.columns.size, each_tree_alike=False)

    def dump(self) -> dict[str, Any]:
        return {**super().dump(), "baseline": self._baseline, "train_score": self.losses}

    def restore(self, state: Section) -> None:
        super().restore(state)
        n_scores = len(self.classes) if len(self.classes) > 2 else 1
        self._baseline = state.array("baseline", np.float64, (n_scores,))
        self.trees = Trees.restore(state.section("trees"), self.columns.size, n_scores, -np.inf)
        self.losses = state.array("train_score", np.float64, (None,))


@takes_other_keywords
@dataclass(eq=False, repr=False, kw_only=True)
class GradientBoostingClassifier(Staged, TreeClassifier):
    """A sum of small trees, each a Newton step on the log loss of those before it. Sparse input stays sparse.

    A round adds one tree for two classes, and otherwise one for each class. A leaf's step is bounded, and a round's
    steps are halved until they do not raise the training loss, so the fit cannot diverge.

    Args:
        n_estimators: The maximum number of boosting rounds.
        learning_rate: The factor that multiplies each tree's values.
        max_leaf_nodes: The maximum number of leaves in a tree, or None. The leaf with the highest gain is split first.
        max_depth: The maximum depth of a tree.
        min_samples_leaf: The minimum number of rows in a leaf. None means rows / 200, clipped to between 1 and 20.
        min_samples_split: The minimum number of rows in a node that is split. A float is a fraction of the rows.
        max_features: How many features to try at a node: a number, a fraction, "sqrt", "log2", or None for all.
        l2_regularization: Added to a leaf's summed second derivatives, which shrinks its value. It is in units of
            the mean sample weight.
        max_bins: The approximate maximum number of thresholds tried for one feature.
        subsample: The fraction of the rows that each round draws, without replacement.
        n_iter_no_change: Stop when this many rounds have not lowered the validation loss by `tol`, and keep the rounds
            up to the last that did. None turns early stopping off.
        validation_fraction: The fraction of each class that is held out for early stopping.
        tol: See `n_iter_no_change`.
        class_weight: None, "balanced", or a dict of label: weight.
        n_jobs: Threads, for the classes' trees and for predicting; -1 is every core.
        random_state: Decides the subsamples, the features to try and the held-out rows.

    Attributes:
        n_estimators_: The rounds kept.
        train_score_: The mean log loss on the training rows after each round. As in scikit-learn, it is doubled for
            two classes.

    >>> X, y = [[0, 1], [0, 2], [1, 1], [4, 7], [5, 9], [6, 8]], ["a", "a", "a", "b", "b", "b"]
    >>> GradientBoostingClassifier().fit(X, y).predict([[5, 8]]).tolist()
    ['b']
    """

    _learner_type = BoostingLearner
    _lacking: ClassVar = OF_BOOSTING

    n_estimators: int = 100
    learning_rate: float = 0.1
    max_leaf_nodes: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: float | None = None
    l2_regularization: float = 1.0
    max_bins: int = 255
    subsample: float = 1.0
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1
    tol: float = 1e-4
    class_weight: Any = None
    n_jobs: int | None = -1
    random_state: Any = None
    min_samples_split: float = 2
    max_features: float | str | None = None
    verbose: int = 0

    @property
    def n_estimators_(self) -> int:
        return len(self._learner.losses)

    @property
    def train_score_(self) -> NDArray[np.float64]:
        return self._learner.losses * (2 if len(self.classes_) == 2 else 1)

    def _check_params(self) -> None:
        super()._check_params()
        check_integer("n_estimators", self.n_estimators, 1)
        check_number("learning_rate", self.learning_rate, 0, 1000, above=True)
        check_integer("max_leaf_nodes", self.max_leaf_nodes, 2, optional=True)
        check_integer("max_depth", self.max_depth, 1, optional=True)
        if self.min_samples_leaf is not None:
            check_count_or_share("min_samples_leaf", self.min_samples_leaf, 1)
        check_count_or_share("min_samples_split", self.min_samples_split, 2)
        check_max_features(self.max_features)
        check_number("l2_regularization", self.l2_regularization, 0)
        check_integer("max_bins", self.max_bins, 2)
        check_number("subsample", self.subsample, 0, 1, above=True)
        check_integer("n_iter_no_change", self.n_iter_no_change, 1, optional=True)
        check_number("validation_fraction", self.validation_fraction, 0, 0.9, above=True)
        check_number("tol", self.tol, 0)
        thread_count(self.n_jobs)

    def _idle_settings(self) -> dict[str, str]:
        why = "has no effect unless n_iter_no_change turns on early stopping."
        return dict.fromkeys(("validation_fraction", "tol"), why) if self.n_iter_no_change is None else {}


class _Booster:
    """The trees so far, and the scores that they give the training rows: one for two classes, else one for each."""

    def __init__(
        self, binned: Binned, examples: Examples, n_classes: int, params: BoostingParams, max_features: Any
    ) -> None:
        self.examples, self._binned, self._features = examples, binned, np.unique(binned.features)
        candidates = candidate_count(max_features, self._features.size)
        self._params = params._replace(candidates=candidates if candidates < self._features.size else 0)
        totals = examples.class_totals(n_classes)
        priors = np.log(np.maximum(totals / totals.sum(), 1e-15))
        self.baseline = priors if n_classes > 2 else priors[1:] - priors[0]
        #: Each has the count of rows in its leaves beside it.
        self.trees: list[tuple[Nodes, NDArray[np.float64]]] = []
        self.halt = np.zeros(1, np.int64)
        self._scores = np.repeat(self.baseline[:, None], examples.rows.n_rows, axis=1)
        self._loss = np.average(self._row_losses(), weights=examples.weights)
        self._idle: SimpleQueue[Workspace] = SimpleQueue()

    def allocate(self, threads: int) -> None:
        """Allocate the histograms for growing one tree on each thread."""
        n_bins, max_leaves = self._binned.features.size, self._params.max_leaves
        require_memory(
            32.0 * n_bins * max_leaves * threads,
            "Boosting's histograms",
            "Lower max_leaf_nodes, max_bins or the threads, or raise min_samples_leaf.",
        )
        for _ in range(threads):
            self._idle.put(Workspace.make(self._binned, max_leaves, self._features))

    def add_round(self, weights: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
        """Fit a tree for each score to the rows that have weight. Returns every row's log loss afterwards."""
        columns, before = range(len(self.baseline)), self._scores.copy()
        trees = list(map_ahead(lambda column: self._grow(column, weights, seed + column), columns, self._idle.qsize()))
        self.trees += trees
        for factor in (*[0.5] * _MOST_HALVINGS, 0.0):
            losses = self._row_losses()
            if (loss := np.average(losses, weights=self.examples.weights)) <= self._loss:
                self._loss = loss
                return losses
            self._scores -= before
            self._scores *= factor
            self._scores += before
            for tree, _ in trees:
                tree.values[:] *= factor
        return self._row_losses()

    def _row_losses(self) -> NDArray[np.float64]:
        """Brings the errors up to date with the scores."""
        scores, labels = self._scores, self.examples.labels
        if len(scores) == 1:
            signs = 1.0 - 2 * labels
            odds = np.exp((signs * scores[0]).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))  # against the row's class
            self._errors = (signs * odds / (1 + odds))[None]
            return np.log(1 + odds)
        self._errors = chances = scores - scores.max(axis=0)
        chances /= np.exp(chances, out=chances).sum(axis=0)
        own = chances[labels, np.arange(labels.size)]
        chances[labels, np.arange(labels.size)] = own - 1
        return -np.log(np.maximum(own, np.exp(-_MOST_LOG_ODDS)))

    def _grow(self, column: int, weights: NDArray[np.float64], seed: int) -> tuple[Nodes, NDArray[np.float64]]:
        n_scores, scores = len(self.baseline), self._scores[column]
        # All the classes' trees step at once, which Friedman's factor K / (K - 1) allows for.
        loss = Loss(self._errors[column], weights, n_scores / max(n_scores - 1, 1))
        out, work = empty_nodes(2 * self._params.max_leaves, 2 * self._params.max_leaves), self._idle.get()
        try:
            if self._params.candidates:  # the tree must not depend on which workspace it gets
                work.features[:], work.tried[:], work.random[0] = self._features, 0, seed
            size = grow_newton_tree(self._binned, loss, self._params, work, out, scores, self.halt)
            counts = work.leaf_counts(size)
        finally:
            self._idle.put(work)
        tree = Nodes._make(array[:size] for array in out)
        values = tree.values[tree.features < 0]
        return tree._replace(classes=np.full(values.size, column, np.int32), values=values), counts
