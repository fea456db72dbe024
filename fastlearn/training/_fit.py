"""Training: afresh or further, on a whole input or on one batch of a stream."""

import copy
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Classifier, LabelIndex, Monitor, StreamingClassifier, in_parts, spelling
from fastlearn._data import Batch, Dataset, Labels, MemoryDataset, Progress, Rows, Texts, check_matrix, stack_rows
from fastlearn._system import Budget, map_ahead
from fastlearn.errors import DataError, ParameterError
from fastlearn.features import Features, NumericFeatures, Rules, TextFeatures
from fastlearn.inference._compact import CompactLinear
from fastlearn.inference._decision import Decision
from fastlearn.inference._predictor import Predictor
from fastlearn.inference._words import Words
from fastlearn.metrics import Evaluation
from fastlearn.training._corpus import Corpus, examples_of
from fastlearn.training._recipes import Recipe

# Pieces of words double the work. They pay where words alone are too few: in a small input of short documents.
_PIECE_LENGTH = 4
SMALL_INPUT = 16_000_000
_SHORT_DOCUMENT = 1000
_MANY_DUPLICATES, _DUPLICATE_SHARE = 50, 0.05  # fewer move a validation score by about a point at most


@dataclass
class Trainer:
    """A `Model`'s checked settings. `rules.char_ngrams` holds unless `auto_pieces`."""

    new_learner: Callable[[], Classifier]
    recipe: Recipe
    rules: Rules
    auto_pieces: bool
    multi_label: bool | None
    keep_words: bool
    passes: int | None
    seed: int
    budget: Budget
    monitor: Monitor

    def fit(
        self,
        batches: Iterable[Batch],
        layout: Callable[[], dict[str, Any]] = dict,
        holdout: float = 0.0,
        watch: Callable[[Predictor, int], None] | None = None,
    ) -> tuple[Predictor, dict[str, Any] | None]:
        """A new model, and its scores on the rows held out. `watch` is shown the model and its rows as it learns."""
        learner = self.new_learner()
        features, batches = self.new_features(iter(batches))
        with Corpus(features, LabelIndex(), self.new_words(features), self.budget, self.seed, holdout) as corpus:
            corpus.read(batches)
            predictor = Predictor(features, learner, words=corpus.words, layout=layout())
            classes, data = self._finish_reading(predictor, corpus, self.is_multi_label(corpus.book, predictor.layout))
            data.listener = self._listener(predictor, watch)
            learner._train(data, classes)
            return predictor, _evaluate_held_out(predictor, corpus) if holdout else None

    def update(self, old: Predictor, batches: Iterable[Batch], replay: Iterable[Batch] | None) -> Predictor:
        """A copy of the model that has also learned these rows, mixed with some that it has learned before."""
        require_streaming(old.learner)
        predictor = copy.deepcopy(old)
        learner = require_streaming(predictor.learner)
        if "passes" in learner.get_params() and self.passes is not None:
            learner.set_params(passes=self.passes)
        known, forgets = old.learner.classes_, "passes" in learner.get_params()
        with Corpus(predictor.features, LabelIndex(known), predictor.words, self.budget, self.seed) as corpus:
            corpus.read(batches)
            if replay is not None and forgets:
                corpus.read(replay, counted=True)
            elif replay is not None:
                self.monitor.notify("This model keeps exact counts and forgets nothing, so the replay is not read.")
            self._check_labels(corpus.book, learner._multi_label)
            classes, data = self._finish_reading(predictor, corpus, learner._multi_label)
            if forgets:
                self._warn_of_absent(known, corpus.book.totals[: len(known)], replay is not None)
            warn_of_threshold(old, "this update", self.monitor)
            predictor.decision = _renumbered(predictor.decision, known, classes)
            data.listener = self._listener(predictor, None)
            learner._continue(data, classes, whole=True)
        return predictor

    def step(self, predictor: Predictor | None, batch: Batch, layout: dict[str, Any] | None = None) -> Predictor:
        """Learn one batch at once, with the IDF so far. A model that exists is changed in place."""
        learner = require_streaming(predictor.learner if predictor else self.new_learner())
        features = predictor.features if predictor else self.features_for(batch.inputs, pieces=False)
        book = LabelIndex(learner.classes_ if predictor else None)
        assert batch.labels is not None
        codes = book.encode(batch.labels)
        multi_label = learner._multi_label if predictor else self.is_multi_label(book, layout or {})
        self._check_labels(book, multi_label)
        classes, positions, _ = book.sorted()
        parts = [part.inputs for part in in_parts(Batch(batch.inputs))]
        rows = stack_rows(list(map_ahead(features.extract, parts, min(self.budget.threads, len(parts)))))
        if learner._needs_counts:
            check_matrix(rows, type(learner).__name__)
        if predictor:
            warn_of_threshold(predictor, "this batch", self.monitor)
        else:
            learner._begin(classes, multi_label)
            predictor = Predictor(features, learner, Decision(multi_label), self.new_words(features), layout or {})
        features.observe(rows)
        self.admit(features, rows, len(classes), multi_label)
        examples = examples_of(batch, features.prepare(rows)[0], positions[codes])
        data = MemoryDataset(examples, len(classes), multi_label)
        data.normalised, known = features.normalised, learner.classes_
        learner._continue(data, classes, whole=False)
        decision = _renumbered(predictor.decision, known, classes)
        predictor.decision = replace(decision, at_least_one=decision.at_least_one and not book.none)
        predictor.rows += batch.n_rows
        predictor.total_weight += float(examples.weights.sum())
        if predictor.words and isinstance(batch.inputs, Texts):
            predictor.words.sample(batch.inputs)
        return predictor

    def new_features(self, batches: Iterator[Batch]) -> tuple[Features, Iterator[Batch]]:
        """Features that suit the start of the input, and all of the input again."""
        start, size = [], 0
        for batch in batches:
            start.append(batch)
            size += batch.inputs.n_bytes + batch.n_rows if isinstance(batch.inputs, Texts) else SMALL_INPUT
            if size >= SMALL_INPUT or not (self.auto_pieces and self.recipe.pieces):
                break
        pieces = size < min(SMALL_INPUT, _SHORT_DOCUMENT * sum(batch.n_rows for batch in start))
        features = self.features_for(start[0].inputs, pieces)
        return features, itertools.chain((start.pop(0) for _ in range(len(start))), batches)

    def features_for(self, inputs: Texts | Rows, pieces: bool) -> Features:
        if not isinstance(inputs, Texts):
            return NumericFeatures()
        wanted = pieces and self.auto_pieces and self.recipe.pieces
        return TextFeatures(
            self.rules._replace(char_ngrams=_PIECE_LENGTH) if wanted else self.rules, self.recipe.weighting
        )

    def new_words(self, features: Features) -> Words | None:
        return Words() if self.keep_words and features.kind == "text" else None

    def is_multi_label(self, book: LabelIndex, layout: dict[str, Any]) -> bool:
        found = book.several or book.none or bool(layout.get("multi_label"))
        multi_label = found if self.multi_label is None else self.multi_label
        self._check_labels(book, multi_label)
        return multi_label

    def admit(self, features: Features, among: Rows | None, n_classes: int, multi_label: bool) -> None:
        """Give the features their slots, as far as memory allows."""
        outputs = n_classes if n_classes > 2 or multi_label else 1
        most = self.budget.most_features(self.recipe.cell_bytes * outputs)
        left_out = features.admit(among, most, self.recipe.least_documents)
        if left_out and among is None:
            self.monitor.notify(
                f"To bound memory, the {features.ids.size:,} commonest features are learned and {left_out:,} rarer "
                "ones are not. Raise --memory to keep more."
            )

    def _check_labels(self, book: LabelIndex, multi_label: bool) -> None:
        if (book.several or book.none) and not multi_label:
            raise DataError(
                f"Some rows have {'several labels' if book.several else 'no label'}, but this model gives each row "
                "one. Train with --multi-label (multi_label=True)."
            )

    def _finish_reading(self, predictor: Predictor, corpus: Corpus, multi_label: bool) -> tuple[NDArray[Any], Dataset]:
        if not corpus.spool.n_rows:
            raise DataError("The holdout leaves no rows to learn from.")
        if corpus.negative and predictor.learner._needs_counts:
            name = type(predictor.learner).__name__
            raise DataError(f"The data has negative values, and {name} needs counts. Use another model, such as svm.")
        self.admit(corpus.features, None, len(corpus.book.names), multi_label)
        classes, data = corpus.dataset(multi_label)
        at_least_one = predictor.decision.at_least_one and not corpus.book.none
        predictor.decision = replace(predictor.decision, multi_label=multi_label, at_least_one=at_least_one)
        predictor.rows += data.n_rows
        predictor.total_weight += corpus.total_weight
        kind = "labels, several to a row" if multi_label else "classes"
        self.monitor.notify(f"{corpus.rows:,} rows, {len(classes):,} {kind}, {data.width:,} features")
        self._warn_of_duplicates(corpus, predictor.learner)
        return classes, data

    def _warn_of_duplicates(self, corpus: Corpus, learner: Classifier) -> None:
        count, validates = corpus.duplicates.count, corpus.held_out.n_rows or learner._validates()
        if validates and count >= max(_MANY_DUPLICATES, _DUPLICATE_SHARE * corpus.rows):
            self.monitor.warn(
                f"{'' if corpus.duplicates.is_exact else 'About '}{count:,} of the {corpus.rows:,} rows are duplicates "
                "of an earlier row. Validation rows can then have copies among the training rows, which makes their "
                "scores too good and the probabilities too confident. Unless new data repeats too, remove the copies."
            )

    def _listener(
        self, predictor: Predictor, watch: Callable[[Predictor, int], None] | None
    ) -> Callable[[Progress], None]:
        predictor.curve = []

        def listen(status: Progress) -> None:
            self.monitor.learning(status)
            if predictor.curve and status.rows < predictor.curve[-1][0]:  # the learner has started again
                predictor.curve.clear()
            if status.accuracy is not None:
                predictor.curve.append((status.rows, status.accuracy))
            if watch:
                watch(predictor, status.rows)

        return listen

    def _warn_of_absent(self, known: NDArray[Any], totals: NDArray[np.float64], replayed: bool) -> None:
        absent = [repr(label) for label in known[totals == 0].tolist()]
        if absent:
            listed = ", ".join(absent[:5]) + ", ..." * (len(absent) > 5)
            self.monitor.warn(
                f"The new data has no rows of {len(absent):,} of the model's classes ({listed}), which it may now "
                f"forget. {'Add them to the replay.' if replayed else 'Mix in old rows with --replay OLD_DATA.'}"
            )


def require_streaming(learner: Classifier) -> StreamingClassifier:
    if isinstance(learner, CompactLinear):
        raise ParameterError("A compact model is for serving only. Go on from the model that it was made from.")
    if not isinstance(learner, StreamingClassifier):
        raise ParameterError(
            f"{type(learner).__name__} learns from all its rows at once, so it cannot go on learning or save as it "
            "goes. Train it again on all the data, or use svm, logistic or nb."
        )
    return learner


def warn_of_threshold(predictor: Predictor, change: str, monitor: Monitor) -> None:
    if predictor.decision.thresholds:
        monitor.warn(f"The model's threshold was chosen before {change}, and may miss its goal now. Choose it again.")


def _renumbered(decision: Decision, known: NDArray[Any], classes: NDArray[Any]) -> Decision:
    places = np.searchsorted(classes, known)
    return replace(decision, thresholds={int(places[k]): value for k, value in decision.thresholds.items()})


def _evaluate_held_out(predictor: Predictor, corpus: Corpus) -> dict[str, Any]:
    if not corpus.held_out.n_rows:
        raise DataError(f"The holdout takes none of the {corpus.rows:,} rows. Make it larger.")
    evaluation = Evaluation(predictor.names, multi_label=predictor.decision.multi_label)
    step = (1 << 21) // len(predictor.names) + 1
    for drawn in map(corpus.held_out.read, corpus.held_out.draws()):
        for first in range(0, drawn.rows.n_rows, step):
            examples = drawn.slice(first, min(first + step, drawn.rows.n_rows))
            used, codes = np.unique(examples.labels, return_inverse=True)
            truth = Labels(
                [spelling(corpus.book.names[code]) for code in used], codes.astype(np.int32), examples.label_starts
            )
            probabilities = predictor.probabilities_of(examples.rows)
            evaluation.add(probabilities, predictor.decision(probabilities), truth, weights=examples.weights)
    return evaluation.summary()
