"""Features, a learner and label names, as one object."""

import contextlib
import copy
import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import (
    Classifier,
    Estimator,
    Monitor,
    Section,
    as_batch,
    as_inputs,
    check_choice,
    check_flag,
    check_integer,
    dump_estimator,
    in_parts,
    reads,
    write_model_file,
    writes,
)
from fastlearn._data import Batch
from fastlearn._system import Budget, FilePath, thread_count
from fastlearn.errors import DataError, ParameterError
from fastlearn.features import Rules, TextFeatures
from fastlearn.inference import _evaluate as _judging
from fastlearn.inference import _explain
from fastlearn.inference._compact import CompactLinear, compact
from fastlearn.inference._predictor import Predictor
from fastlearn.metrics import check_goal
from fastlearn.read import check_output, stored
from fastlearn.training._fit import Trainer, warn_of_threshold
from fastlearn.training._recipes import make_learner, recipe_for
from fastlearn.training._sources import Cluster, Files, reading_options

_REPORTED_WORDS = 15


class Model(Estimator):
    """A classifier of documents, or of a matrix's rows.

    `model` is svm, logistic, pegasos, nb, nbsvm, tree, forest or boost, or any fastlearn classifier; `params` are
    settings for it. Whatever is None is chosen from the data or the machine. See docs/python.md for the rest.

    >>> model = Model().fit(["win a free prize", "lunch at noon?"], ["spam", "ham"])
    >>> model.predict(["a prize for you"]).tolist()
    ['spam']
    """

    _monitor = Monitor()
    _compress = False  # whether to deflate the file, which makes it slower to save and load

    def __init__(
        self,
        model: str | Classifier = "svm",
        *,
        ngrams: int = 2,
        char_ngrams: int | None = None,
        bits: int = 22,
        passes: int | None = None,
        multi_label: bool | None = None,
        words: bool = True,
        seed: int = 0,
        threads: int | None = None,
        memory: str | int | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> None:
        self.model = model
        self.ngrams = ngrams
        self.char_ngrams = char_ngrams
        self.bits = bits
        self.passes = passes
        self.multi_label = multi_label
        self.words = words
        self.seed = seed
        self.threads = threads
        self.memory = memory
        self.params = params

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._state.learner.classes_

    @property
    def holdout_(self) -> dict[str, Any] | None:
        """What `evaluate` gave for the rows that `fastlearn.train` held out, if it did."""
        self._require_fitted()
        return self._holdout

    def fit(self, inputs: Any, labels: Any, sample_weight: Any = None) -> "Model":
        """Learn afresh from documents or a matrix. A row's label may be a list of labels."""
        trainer = self._trainer()
        return self._become(*trainer.fit(in_parts(as_batch(inputs, labels, sample_weight))))

    @writes
    def partial_fit(self, inputs: Any, labels: Any, sample_weight: Any = None) -> "Model":
        """Learn one more batch, which may bring new classes."""
        trainer = self._trainer()
        return self._become(trainer.step(self.__dict__.get("_trained"), as_batch(inputs, labels, sample_weight)))

    @writes
    def update(self, data: Any, *, replay: Any = None, **reading: Any) -> "Model":
        """Learn from more files, shuffled together with the rows in `replay` so that those are not forgotten."""
        trainer, threads = self._trainer(), self._threads()
        old = None if replay is None else self._files(replay, reading).batches(threads)
        return self._become(trainer.update(self._state, self._files(data, reading).batches(threads), old))

    @reads
    def predict(self, inputs: Any) -> NDArray[Any]:
        """Each row's label, or for a multi-label model a list of labels, the most likely first."""
        decision, classes = self._state.decision, self.classes_
        results = self._assess(inputs)
        if not decision.multi_label:
            return classes[np.concatenate([decision(probabilities) for probabilities in results])]
        ranked = (zip(*decision.ranked(probabilities, None), strict=True) for probabilities in results)
        return np.fromiter((classes[order[:count]].tolist() for part in ranked for order, count in part), object)

    @reads
    def predict_proba(self, inputs: Any) -> NDArray[np.float64]:
        """Each row's probability of each class in `classes_`. They sum to 1, unless the model is multi-label."""
        return np.concatenate(list(self._assess(inputs)))

    @reads
    def score(self, inputs: Any, labels: Any, sample_weight: Any = None) -> float:
        """Accuracy."""
        batches = [as_batch(inputs, labels, sample_weight)]
        return float(_judging.evaluate([self._state], batches, False, self._threads())[0].summary()["accuracy"])

    def evaluate(
        self,
        data: Any,
        labels: Any = None,
        *,
        report: FilePath | None = None,
        against: "Model | None" = None,
        workers: int | None = None,
        scheduler: str | None = None,
        client: Any = None,
        **reading: Any,
    ) -> dict[str, Any]:
        """Scores on labelled files, or on inputs and their `labels`. Those of another model come under "against".

        `report` names an HTML page to write.
        """
        models = {"model": self} | ({"other": against} if against else {})
        cluster = Cluster(workers, scheduler, client)
        first, *others = self._compare(models, data, labels, report, cluster, reading).values()
        return first | ({"against": others[0]} if others else {})

    @reads
    def explain(self, text: Any = None, *, top: int = 15) -> dict[str, Any]:
        """The `top` words of each class or, given a document or a one-row matrix, each word's share in its label."""
        check_integer("top", top, 1)
        if text is None:
            return _explain.explain_model(self._state, top)
        inputs = as_inputs([text] if isinstance(text, str) else text)
        if Batch(inputs).n_rows != 1:
            raise DataError("Only one document or row can be explained at a time.")
        return _explain.explain_prediction(self._state, inputs)

    @writes
    def threshold(
        self,
        data: Any,
        labels: Any = None,
        *,
        target: Any,
        min_precision: float | None = None,
        min_recall: float | None = None,
        f_beta: float | None = None,
        costs: tuple[float, float] | None = None,
        **reading: Any,
    ) -> dict[str, float]:
        """From now on give the class `target` when its probability meets one goal on this data, not training data.

        `costs` are those of a miss and of a false alarm. Returns the threshold, and its precision and recall.
        """
        goal = {"min_precision": min_precision, "min_recall": min_recall, "f_beta": f_beta, "costs": costs}
        check_goal(**goal)  # type: ignore[arg-type]
        predictor = self._state
        position = _judging.class_position(predictor, target)
        found = _judging.find_threshold(
            predictor, self._labelled(data, labels, reading), position, goal, self._threads()
        )
        others = predictor.decision.thresholds if predictor.decision.multi_label else {}
        predictor.decision = replace(predictor.decision, thresholds={**others, position: float(found.threshold)})
        return {name: float(value) for name, value in found._asdict().items()}

    @reads
    def compact(self) -> "Model":
        """A much smaller model that predicts nearly the same, and cannot learn further."""
        predictor = self._state
        predictor.settle_words()
        features, learner = compact(predictor.features, predictor.learner)
        if learner is not predictor.learner:
            warn_of_threshold(predictor, "compacting", self._monitor)
        small = copy.copy(self)
        small._compress = True
        return small._become(replace(predictor, features=features, learner=learner))

    @reads
    def info(self) -> dict[str, Any]:
        """What the model is, and what it was trained on."""
        predictor = self._state
        features, learner, names = predictor.features, predictor.learner, predictor.names
        settings = {name: value for name, value in learner.get_params(deep=False).items() if name != "n_jobs"}
        return {
            "model": self.model if isinstance(self.model, str) else type(self.model).__name__,
            "params": settings,
            "input": features.kind,
            **(features.rules._asdict() if isinstance(features, TextFeatures) else {}),
            "features": features.ids.size,
            "rows": predictor.rows,
            "multi_label": predictor.decision.multi_label,
            "classes": names,
            "class_rows": dict(zip(names, learner._class_totals.tolist(), strict=True)),
            "thresholds": {names[position]: value for position, value in predictor.decision.thresholds.items()},
            "words": predictor.words is not None,
            "compact": isinstance(learner, CompactLinear) or self._compress,
        }

    @reads
    def save(self, path: FilePath) -> None:
        """Write the model to a file that `fastlearn.load` reads. An earlier file is replaced atomically."""
        self._require_fitted()
        content = dump_estimator(self)
        content["params"]["threads"] = None  # a matter of this machine, not of the model
        write_model_file(path, content, compress=self._compress)

    @property
    def _state(self) -> Predictor:
        self._require_fitted()
        return self._trained

    @writes
    def _become(self, predictor: Predictor, holdout: dict[str, Any] | None = None) -> "Model":
        self._trained: Predictor = predictor
        self._holdout: dict[str, Any] | None = holdout
        self._fitted = True
        return self

    def _threads(self) -> int:
        return Budget.of(self.memory, self.threads).threads

    def _check_params(self) -> None:
        self._trainer()

    def _trainer(self) -> Trainer:
        check_integer("passes", self.passes, 1, optional=True)
        check_integer("seed", self.seed, 0, (1 << 32) - 1)
        check_choice("multi_label", self.multi_label, (None, True, False))
        check_flag("words", self.words)
        if not isinstance(self.params, Mapping | None):
            raise ParameterError(f"params must be a dict of the learner's settings; got {self.params!r}.")
        threads = -1 if self.threads is None else thread_count(self.threads)
        new_learner = functools.partial(
            make_learner, self.model, self.params or {}, self.passes, int(self.seed), threads
        )
        rules = Rules.checked(self.ngrams, self.char_ngrams or 0, self.bits)
        return Trainer(
            new_learner,
            recipe_for(self.model),
            rules,
            auto_pieces=self.char_ngrams is None,
            multi_label=self.multi_label,
            keep_words=self.words,
            passes=self.passes,
            seed=int(self.seed),
            budget=Budget.of(self.memory, self.threads),
            monitor=self._monitor,
        )

    def _assess(self, inputs: Any) -> Iterable[NDArray[np.float64]]:
        predictor, inputs = self._state, as_inputs(inputs)
        batch = Batch(inputs)
        if batch.n_rows <= 16:
            return [predictor.probabilities(inputs) if batch.n_rows else np.zeros((0, len(self.classes_)))]
        parts = list(predictor.parts([batch]))
        return (probabilities for _, probabilities in predictor.assess(parts, min(self._threads(), len(parts))))

    def _files(self, data: Any, reading: dict[str, Any], labelled: bool = True) -> Files:
        predictor = self._state
        like = {**predictor.layout, "kind": predictor.features.kind, "multi_label": predictor.decision.multi_label}
        return Files(data, reading_options(reading), self._monitor, like, labelled)

    def _labelled(self, data: Any, labels: Any, reading: dict[str, Any]) -> Iterable[Batch]:
        return self._files(data, reading).batches(self._threads()) if labels is None else [as_batch(data, labels)]

    @reads
    def _compare(
        self,
        models: dict[str, "Model"],
        data: Any,
        labels: Any,
        report: FilePath | None,
        cluster: Cluster,
        reading: dict[str, Any],
    ) -> dict[str, dict[str, Any]]:
        """Each named model's scores. Each reads the files as it read its own training file."""
        sources = [] if labels is not None else self._files(data, reading).data
        if report is not None:
            from fastlearn.report import _page

            _page.check_available()
            check_output(report, sources)
        states, detailed, results = [model._state for model in models.values()], report is not None, []
        rows = None if labels is None else [as_batch(data, labels)]
        with stored(sources) if len(models) > 1 and not cluster else contextlib.nullcontext(sources) as sources:
            for model in models.values():
                if cluster and not rows:
                    files = model._files(sources, reading)
                    results += cluster.engine().evaluate(cluster, [model._state], files, detailed, self.threads)
                else:
                    batches = rows or model._files(sources, reading).batches(self._threads())
                    results += _judging.evaluate([model._state], batches, detailed, self._threads())
        evaluations = dict(zip(models, results, strict=True))
        summaries = {name: evaluation.summary() for name, evaluation in evaluations.items()}
        supports = [{k: c["support"] for k, c in s["classes"].items() if c["support"]} for s in summaries.values()]
        if supports[0] != supports[-1]:
            self._monitor.warn("The models read different labels from this data. To compare them, pass --label.")
        if report is not None:
            paths = [] if labels is not None else data if isinstance(data, list | tuple) else [data]
            name = ", ".join(map(str, paths)) or "the given rows"
            words = _explain.top_words(states[0], _REPORTED_WORDS)
            curves = {title: state.curve for title, state in zip(models, states, strict=True)}
            _page.write_report(report, evaluations, data_name=name, top_words=words, learning_curves=curves)
        return summaries

    def _dump(self) -> dict[str, Any]:
        return {**self._trained.dump(), "holdout": self._holdout, "compress": self._compress}

    def _restore(self, state: Section) -> None:
        self._compress = state.value("compress", bool)
        self._become(Predictor.restore(state), state.value("holdout", dict | None))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags, tags.target_tags.required = "classifier", ClassifierTags(), True
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags
