"""Scoring a model batch by batch, in memory that does not grow with the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._data import Labels
from fastlearn._labels import check_class_count, check_weights
from fastlearn._scores import Shortlist
from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics._details import MAX_MISTAKES, Confusions, Mistake, ScoreHistogram, excerpt, worst
from fastlearn.metrics._paired import ROW_MEANS, RowSums, normal_test, sign_test, verdict
from fastlearn.metrics._ratios import EPSILON, Floats, calibration_gap, calibration_sums, f_score, negative_log, ratio
from fastlearn.metrics._top import CUTS, ranking_scores, ranking_sums
from fastlearn.metrics._two_classes import TwoClassRanking

EDGES = np.linspace(0, 1, 11)
MAX_UNKNOWN = 100  # labels that a summary names
MAX_CONFUSIONS = 10

# The rows of `Evaluation.counts`. For each label, the weight of the rows that truly have it, that are predicted to have
# it, that are both (true positives), that have it as their only label, and that have it and get an answer.
SUPPORT, PREDICTED, HITS, ALONE, ANSWERED = range(5)


class Evaluation:
    """Running sums from which `summary` works out a model's scores. `detailed` also keeps what a report shows.

    A model with a `cutoff` leaves some rows unanswered. Such a row is not right, and is no prediction of any class.
    """

    def __init__(
        self, classes: list[str], *, multi_label: bool, detailed: bool = False, cutoff: float | None = None
    ) -> None:
        self.classes = [str(name) for name in classes]
        self.multi_label, self.detailed, self.cutoff = multi_label, detailed, cutoff
        self.rows = 0
        #: Each label's column in `counts`: the model's classes, then the labels that it does not know.
        self.positions = {name: position for position, name in enumerate(self.classes)}
        self.counts = np.zeros((5, len(self.classes)))
        self.calibration = np.zeros((3, len(EDGES) - 1))
        self._right = self._loss = self._answered = 0.0
        self._ranking = np.zeros((2, len(CUTS)))
        self._by_row, self._two_classes = RowSums(), TwoClassRanking()
        self.confusions = Confusions()
        self.mistakes: list[Mistake] = []
        #: One for each of two classes; otherwise one that pools every pair of a row and a class.
        self.histograms = [ScoreHistogram() for _ in range(2 if self.binary else 1) if detailed]

    @property
    def abstains(self) -> bool:
        return self.cutoff is not None

    @property
    def binary(self) -> bool:
        return len(self.classes) == 2 and not self.multi_label

    @property
    def positive(self) -> int:
        """Of two classes, the first if it is clearly the rarer in these rows, and otherwise the second."""
        return 0 if self.counts[SUPPORT, 0] < 0.9 * self.counts[SUPPORT, 1] else 1

    def add(
        self,
        probabilities: Floats | Shortlist,
        predicted: NDArray[Any],
        truth: Labels,
        texts: Sequence[str] | None = None,
        weights: Any = None,
        answered: NDArray[np.bool_] | None = None,
    ) -> None:
        """Count a batch. `predicted` holds class positions or, with several labels a row, one boolean a column.

        A shortlist must have the true labels, the predicted ones, and the five best.
        """
        listed, n_labels = Shortlist.of(probabilities), np.diff(truth.starts)
        n_rows, probabilities = len(listed.values), listed.values
        self._check_batch(listed, n_labels)
        if not n_rows:
            return
        weights = check_weights(weights, n_rows)
        labels = self._place([str(name) for name in truth.names])[truth.codes]
        owners = np.repeat(np.arange(n_rows), n_labels)
        known = labels < len(self.classes)
        actual = np.zeros(probabilities.shape, bool)
        actual[owners[known], listed.columns_of(owners[known], labels[known])] = True
        n_unknown = np.bincount(owners[~known], minlength=n_rows)

        self._count(SUPPORT, labels, weights[owners])
        self._count(ALONE, labels, (weights * (n_labels == 1))[owners])
        add_predictions = self._add_multi_label if self.multi_label else self._add_single_label
        answers = weights if answered is None else weights * answered
        self._count(ANSWERED, labels, answers[owners])
        right, losses = add_predictions(listed, predicted, actual, answers)
        right &= n_unknown == 0
        self._right += float(answers[right].sum())
        self._answered += float(answers.sum())
        losses = weights * (losses + n_unknown * negative_log(0.0))
        self._loss += float(losses.sum())
        top = np.arange(n_rows), probabilities.argmax(axis=1)
        self.calibration += calibration_sums(probabilities[top], actual[top], weights, EDGES)
        self._by_row.add(np.array([answers * right, weights * actual[top], losses]), self.rows)
        if self.binary:
            self._two_classes.add(probabilities, actual, weights)

        wrong = np.flatnonzero(~right & (answers > 0))
        if self.multi_label:
            self._ranking += ranking_sums(probabilities, actual, n_labels, weights)
        else:
            self.confusions.add(labels[wrong], predicted[wrong], weights[wrong])
        if self.detailed:
            self._add_curves(listed, actual, weights, float((weights * n_unknown).sum()))
            self._add_mistakes(wrong, listed, predicted, actual, truth, texts)
        self.rows += n_rows

    def merge(self, other: "Evaluation") -> "Evaluation":
        """Take in the same model's evaluation on other rows, which are numbered after these."""
        if any(getattr(other, key) != getattr(self, key) for key in ("classes", "multi_label", "detailed", "cutoff")):
            raise ParameterError("Only evaluations of the same classes, with the same settings, can be merged.")
        places = self._place(list(other.positions))
        self.counts[:, places] += other.counts
        self.calibration += other.calibration
        self._right += other._right
        self._answered += other._answered
        self._loss += other._loss
        self._ranking += other._ranking
        self._by_row.add(other._by_row.sums[:, : other.rows], self.rows)
        self._two_classes.merge(other._two_classes)
        true, predicted, weights = other.confusions.pairs()
        self.confusions.add(places[true], predicted, weights)
        for ours, theirs in zip(self.histograms, other.histograms, strict=True):
            ours.weights += theirs.weights
        self.mistakes = worst(self.mistakes + [m._replace(row=m.row + self.rows) for m in other.mistakes])
        self.rows += other.rows
        return self

    def summary(self) -> dict[str, Any]:
        """The scores, ready for JSON. A class that no row has or is given is left out, also of the macro average.

        Only the `MAX_UNKNOWN` commonest unknown labels are named. The others still count in every score.
        """
        total = float(self.calibration[0].sum())
        if not total:
            raise DataError("Every row has a weight of 0." if self.rows else "There are no labelled rows to evaluate.")
        names = list(self.positions)
        present = sorted(np.flatnonzero(self.counts[SUPPORT] + self.counts[PREDICTED]).tolist(), key=names.__getitem__)
        support, predicted, hits, alone, answered = self.counts[:, present]
        precision, recall, f1 = ratio(hits, predicted), ratio(hits, support), f_score(hits, predicted, support)
        by_class = zip(present, precision.tolist(), recall.tolist(), f1.tolist(), support.tolist(), strict=True)
        coverage = dict(zip(present, ratio(answered, support).tolist(), strict=True)) if self.abstains else {}
        unknown = np.array([k for k in present if k >= len(self.classes)], np.intp)
        unnamed = set(unknown[np.argsort(-self.counts[SUPPORT, unknown], kind="stable")[MAX_UNKNOWN:]].tolist())
        return {
            "rows": self.rows,
            "multi_label": self.multi_label,
            "accuracy": min(self._right / total, 1.0),
            **(self._abstaining(total) if self.abstains else {}),
            "macro_f1": float(ratio(f1.sum(), len(f1))),
            "micro_f1": float(f_score(hits.sum(), predicted.sum(), support.sum())),
            "precision_at_1": float(self.calibration[2].sum()) / total,
            **(ranking_scores(self._ranking, total, float(support.sum())) if self.multi_label else {}),
            **self._two_class_scores(),
            "log_loss": self._loss / total,
            "calibration_error": calibration_gap(self.calibration),
            "baseline": self._baseline([names[k] for k in present], support, alone, total),
            "unknown_labels": [names[k] for k in unknown.tolist() if k not in unnamed],
            "unknown_label_count": len(unknown),
            **({} if self.multi_label else {"confusions": self._commonest_confusions(names, present)}),
            "classes": {
                names[k]: {"precision": p, "recall": r, "f1": f, "support": _whole(n)}
                | ({"coverage": coverage[k]} if coverage else {})
                for k, p, r, f, n in by_class
                if k not in unnamed
            },
        }

    def paired_test(self, other: "Evaluation") -> dict[str, dict[str, Any]]:
        """For each score that can be tested: this model's less that of another on the same rows, and its p-value."""
        ours, theirs = (evaluation._by_row.sums[:, : self.rows] for evaluation in (self, other))
        total, gaps = float(self.calibration[0].sum()), dict(zip(ROW_MEANS, ours - theirs, strict=True))
        tests = {metric: verdict(metric, float(own.sum()) / total, sign_test(own)) for metric, own in gaps.items()}
        if self.classes == other.classes and (own := self._two_class_scores()) and other.binary:
            first, second = (evaluation._two_classes.influences(self.positive) for evaluation in (self, other))
            if first is not None and second is not None:
                difference = own["roc_auc"] - other._two_class_scores()["roc_auc"]
                tests["roc_auc"] = verdict("roc_auc", difference, normal_test(difference, first - second))
        return tests

    def _two_class_scores(self) -> dict[str, Any]:
        if not self.binary or not self.counts[SUPPORT, :2].all():
            return {}
        return {**self._two_classes.scores(self.positive), "positive_class": self.classes[self.positive]}

    def supports(self) -> dict[str, float]:
        """The weight of the rows of every true label."""
        pairs = zip(self.positions, self.counts[SUPPORT].tolist(), strict=True)
        return {name: support for name, support in pairs if support}

    def _commonest_confusions(self, names: list[str], by_name: list[int]) -> list[dict[str, Any]]:
        """Equals go by name, since the positions of unknown labels depend on how the rows were batched."""
        true, predicted, weights = self.confusions.pairs()
        ranks = np.zeros(len(names), np.intp)
        ranks[by_name] = np.arange(len(by_name))
        return [
            {"true": names[true[i]], "predicted": names[predicted[i]], "rows": _whole(float(weights[i]))}
            for i in np.lexsort((ranks[predicted], ranks[true], -weights))[:MAX_CONFUSIONS]
        ]

    def _abstaining(self, total: float) -> dict[str, Any]:
        accuracy, coverage = min(float(ratio(self._right, self._answered)), 1.0), min(self._answered / total, 1.0)
        return {"coverage": coverage, "answered_accuracy": accuracy, "abstain_below": self.cutoff}

    def _baseline(self, names: list[str], support: Floats, alone: Floats, total: float) -> dict[str, Any]:
        """The scores of always giving the commonest label, with each label's share of the rows as its probability."""
        if not support.any():  # no row has any label, so giving none is always right
            scores = dict.fromkeys(("macro_f1", "micro_f1", "precision_at_1", "log_loss"), 0.0)
            return {"label": None, "accuracy": 1.0, **scores}
        best, shares = int(support.argmax()), np.minimum(support / total, 1)
        losses = shares * negative_log(shares)
        if self.multi_label:
            losses += (1 - shares) * negative_log(1 - shares)
        return {
            "label": names[best],
            "accuracy": float(alone[best]) / total,
            "macro_f1": float(f_score(support[best], total, support[best]) / np.count_nonzero(support)),
            "micro_f1": float(f_score(support[best], total, support.sum())),
            "precision_at_1": float(shares[best]),
            "log_loss": float(losses.sum()),
        }

    def _check_batch(self, listed: Shortlist, n_labels: NDArray[np.integer]) -> None:
        probabilities = listed.values
        if (*probabilities.shape[:-1], listed.n_classes) != (len(n_labels), len(self.classes)):
            raise DataError(
                f"Expected probabilities for {len(n_labels):,} rows and {len(self.classes):,} classes, "
                f"got shape {probabilities.shape}."
            )
        if not np.isfinite(probabilities.sum()):
            raise DataError("The model gives NaN or infinity as a probability. Are the feature values extreme?")
        if not self.multi_label and (n_labels != 1).any():
            row = int(np.argmax(n_labels != 1))
            raise DataError(
                f"Row {self.rows + row + 1:,} has {n_labels[row]} labels, but the model gives exactly one to each row. "
                "For such data, train with --multi-label."
            )

    def _place(self, names: list[str]) -> NDArray[np.intp]:
        """Each label's column in `counts`, which grows to hold the new ones."""
        new = [name for name in dict.fromkeys(names) if name not in self.positions]
        if new:
            check_class_count(len(self.positions) + len(new) - len(self.classes))
            self.positions.update({name: position for position, name in enumerate(new, len(self.positions))})
            self.counts = np.pad(self.counts, ((0, 0), (0, len(new))))
        return np.array([self.positions[name] for name in names], np.intp)

    def _count(self, kind: int, labels: NDArray[np.integer], weights: Floats) -> None:
        self.counts[kind] += np.bincount(labels, weights, self.counts.shape[1])

    def _add_single_label(
        self, listed: Shortlist, predicted: NDArray[Any], actual: NDArray[np.bool_], weights: Floats
    ) -> tuple[NDArray[np.bool_], Floats]:
        """Count the predictions. Returns which rows are right, and their log loss, as far as known labels go."""
        rows = np.arange(len(predicted))
        right, true = actual[rows, listed.columns_of(rows, predicted)], (rows, actual.argmax(axis=1))
        self._count(PREDICTED, predicted, weights)
        self._count(HITS, predicted, weights * right)
        return right, negative_log(listed.values[true]) * actual[true]

    def _add_multi_label(
        self, listed: Shortlist, predicted: NDArray[Any], actual: NDArray[np.bool_], weights: Floats
    ) -> tuple[NDArray[np.bool_], Floats]:
        """As `_add_single_label`, for several labels a row: each class is a yes or a no, and their losses add up."""
        rows, columns = np.divmod(np.flatnonzero(predicted), predicted.shape[1])
        labels = listed.classes_at(rows, columns)
        self._count(PREDICTED, labels, weights[rows])
        self._count(HITS, labels, weights[rows] * actual[rows, columns])
        chances = 1 - listed.values  # changed in place from here, since the table is large
        np.copyto(chances, listed.values, where=actual)
        losses = -np.log(chances.clip(EPSILON, 1 - EPSILON, out=chances), out=chances).sum(axis=1)
        losses += (listed.counts * negative_log(1 - listed.rest)).sum(axis=1)
        return (predicted == actual).all(axis=1), losses

    def _add_curves(self, listed: Shortlist, actual: NDArray[np.bool_], weights: Floats, unknown: float) -> None:
        if self.binary:
            for k, histogram in enumerate(self.histograms):
                histogram.add(listed.values[:, k], actual[:, k], weights)
        else:
            self.histograms[0].add(listed.values, actual, weights[:, None])
            self.histograms[0].add(listed.rest, np.zeros(1, bool), listed.counts * weights[:, None])
            self.histograms[0].add(np.zeros(1), np.ones(1, bool), np.array([unknown]))

    def _add_mistakes(
        self,
        wrong: NDArray[np.intp],
        listed: Shortlist,
        predicted: NDArray[Any],
        actual: NDArray[np.bool_],
        truth: Labels,
        texts: Sequence[str] | None,
    ) -> None:
        if self.multi_label:
            errors = predicted[wrong] != actual[wrong]
            confidence = (np.abs(listed.values[wrong] - actual[wrong]) * errors).max(axis=1)
            confidence[~errors.any(axis=1)] = 1.0  # the row's only fault is a label that the model cannot give
        else:
            confidence = listed.value_of(predicted)[wrong]
        for place in np.argsort(-confidence, kind="stable")[:MAX_MISTAKES]:
            row = int(wrong[place])
            given = listed.classes_at(row, np.flatnonzero(predicted[row])) if self.multi_label else [predicted[row]]
            true = sorted(str(truth.names[code]) for code in truth.codes[truth.starts[row] : truth.starts[row + 1]])
            text = None if texts is None else excerpt(texts[row])
            self.mistakes.append(
                Mistake(float(confidence[place]), self.rows + row + 1, true, [self.classes[k] for k in given], text)
            )
        self.mistakes = worst(self.mistakes)


def _whole(weight: float) -> float:
    return int(weight) if weight.is_integer() else weight
