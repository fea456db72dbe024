"""`Model`: a classifier together with its features and its way of deciding."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastlearn import _inference as inference
from fastlearn._base import (
    Estimator,
    PathOrFile,
    Section,
    check_choice,
    check_flag,
    check_integer,
    clone,
    name_of,
    reads,
    takes_other_keywords,
    writes,
)
from fastlearn._catalog import __version__, estimator_class
from fastlearn._data import Batch
from fastlearn._features import Rules
from fastlearn._labels import as_batch
from fastlearn._learning import Classifier
from fastlearn._model._comparison import Candidate, summaries_of
from fastlearn._model._files import (
    check_destination,
    check_module_name,
    checkpoints,
    open_files,
    progress,
    restored,
    saved_size,
    take_cluster,
)
from fastlearn._model._frames import first_batch, later_inputs, one_row
from fastlearn._model._grading import refuse_new_stream
from fastlearn._model._stream import Stream
from fastlearn._system import Budget, FilePath, parse_size, write_atomically
from fastlearn.errors import ModelFileError, ParameterError
from fastlearn.metrics import Evaluation

if TYPE_CHECKING:
    from fastlearn._cluster import Cluster
    from fastlearn._read import Files
    from fastlearn._training import Settings


@takes_other_keywords
@dataclass(eq=False, repr=False)
class Model(Estimator):
    """A classifier of documents, or of the rows of a table or a matrix.

    `model` is auto, which lets a pilot choose; svm, logistic, pegasos, nb, nbsvm, tree, forest or boost; a mean such as
    "svm+boost"; or any fastlearn classifier. `params` are settings for it, and any other keyword is added to them.
    Whatever is None is chosen from the data or the machine. See docs/python.md for the rest.

    >>> model = Model().fit(["win a free prize", "lunch at noon?"], ["spam", "ham"])
    >>> model.predict(["a prize for you"]).tolist()
    ['spam']
    """

    _path = ""  # the file that it was loaded from, which a report or a compact copy must not replace

    model: str | Classifier = "auto"
    _: KW_ONLY
    ngrams: int = 2
    char_ngrams: int | tuple[int, int] | None = None
    bits: int = 22
    passes: int | None = None
    multi_label: bool | None = None
    words: bool = True
    seed: int = 0
    threads: int | None = None
    memory: str | int | None = None
    params: Mapping[str, Any] | None = None
    pairs: bool | None = None
    grades: bool = False

    if TYPE_CHECKING:

        def __init__(self, model: str | Classifier = "auto", **settings: Any) -> None: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings; with `deep`, also those in `params`, and an estimator's as `model__name`."""
        given = self.params if deep and isinstance(self.params, Mapping) else {}
        return {**given, **super().get_params(deep)}

    @classmethod
    def load(cls, path: PathOrFile) -> Model:
        """Like `fastlearn.load`, but a classifier that was saved alone becomes a `Model` of numeric rows."""
        return as_model(restored(path, Model)[0], path)

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return self._state.learner.classes

    @property
    def holdout_(self) -> dict[str, Any] | None:
        """What `evaluate` gave for the rows that `fastlearn.train` held out, if it did."""
        self._require_fitted()
        return self._holdout

    @property
    def validation_(self) -> dict[str, Any] | None:
        """A linear model's `log_loss` and `precision_at_1` on `rows` before it learned them, and a `baseline`."""
        return self._state.validation()

    @property
    def progressive_(self) -> dict[str, Any] | None:
        """A stream's `rows`, and their `accuracy`, `log_loss` and `recent_accuracy` before each was learned."""
        return (record := self._state.learner.progressive) and record.summary()

    @property
    def progressive_curve_(self) -> dict[str, NDArray[np.float64]] | None:
        """`progressive_` as it was at round numbers of rows."""
        return (record := self._state.learner.progressive) and record.curve()

    @property
    def drifts_(self) -> list[int]:
        """The rows of the stream at which the model has followed a drift."""
        return list(self._state.learner.drifts)

    @progress()
    def fit(self, inputs: Any, labels: Any, sample_weight: Any = None, **columns: Any) -> Model:
        """Learn afresh from documents, a matrix or a DataFrame. A row's label may be a list of labels.

        The keywords give a DataFrame's columns their roles, as for `train`.
        """
        from fastlearn._training import train_afresh

        settings = self._settings()
        batch, layout = first_batch(inputs, labels, sample_weight, columns, settings, self.grades)
        return self._become(replace(train_afresh(batch.parts(), settings)[0], layout=layout))

    @writes
    def partial_fit(self, inputs: Any, labels: Any, sample_weight: Any = None) -> Model:
        """Learn one more batch, which may bring new classes."""
        predictor, stream = self.__dict__.get("_predictor"), self.__dict__.get("_stream")
        if stream and sample_weight is None and stream.learn_message(predictor, inputs, labels):
            return self
        if self.grades and not predictor:
            refuse_new_stream()
        stream = stream or Stream(self._later_settings(), predictor)
        learned = stream.learn(predictor, inputs, lambda read: self._batch(read, labels, sample_weight, True))
        if learned is not predictor or self._holdout or self.tuning_:
            self._become(learned)
        self.__dict__["_stream"] = stream  # until anything is set
        return self

    @progress()
    def update(
        self,
        data: Any = None,
        *,
        replay: Any = None,
        rename_class: Mapping[Any, Any] | None = None,
        drop_class: Any = None,
        output: FilePath | None = None,
        checkpoint_every: int | str | None = None,
        in_place: bool = False,
        **reading: Any,
    ) -> Model:
        """Learn from more files, shuffled together with the rows in `replay` so that those are not forgotten.

        Data that would make the model forget is refused, unless `replay` is False. With `checkpoint_every`, a pipe is
        learned as it comes. Classes are renamed and dropped first, in the model and in the rows. `in_place` spares a
        copy of the model, which then must not be used meanwhile, or after a failure.
        """
        from fastlearn._training import Relabelling, train_more

        def files(given: Any) -> Files | None:
            if given is None or given is False:
                return None
            return replace(self._open(given, reading, output), like={**self._state.schema, "weighted": True})

        settings, new, old = self._later_settings(), files(data), files(replay)
        relabels = rename_class or drop_class is not None
        if not new and (old or checkpoint_every or reading or not relabels):
            raise ParameterError("There is no data to learn. Without it, update only renames and drops classes.")
        check_destination(output, None)
        saves = checkpoints(checkpoint_every, output, lambda state: copy.copy(self)._become(state)._saved(output))
        predictor = self._state if in_place else self._copy_of_state()
        relabel = Relabelling.apply(predictor, rename_class or {}, drop_class).of_rows if relabels else iter
        if new:
            train_more(predictor, new, old, settings, replay is False, saves, relabel)
        return self._become(predictor)._saved(output)

    @writes
    def rename_classes(self, names: Mapping[Any, Any]) -> Model:
        """Give some classes new names: a dict of old name: new name."""
        return self._relabel(names, None)

    @writes
    def drop_classes(self, labels: Any) -> Model:
        """Forget one class, or a list of them."""
        return self._relabel({}, labels)

    @reads
    def predict(self, inputs: Any) -> NDArray[Any]:
        """Each row's label, or None if the model abstains. A multi-label model gives lists, the most likely first,
        and a graded one numbers.
        """
        predictor = self._state
        is_message = type(inputs) is list and len(inputs) == 1 and type(inputs[0]) is str
        if is_message and (found := predictor.label_of_message(inputs[0])) is not None:
            return found
        inputs = later_inputs(predictor, inputs)
        return predictor.labels(inputs, self._threads if inputs.n_rows > 1 else 1)

    @reads
    def predict_proba(self, inputs: Any) -> NDArray[np.float64]:
        """Each row's probability of each class in `classes_`. They sum to 1, unless the model is multi-label."""
        predictor, inputs = self._state, later_inputs(self._state, inputs)
        return predictor.all_probabilities(inputs, self._threads if inputs.n_rows > 1 else 1)

    def predict_lines(
        self,
        data: Any,
        *,
        top_k: int | None = None,
        keep: str | int | Sequence[str | int] | None = None,
        output_format: str | None = None,
        target: Any = None,
        verbatim: bool = False,
        **options: Any,
    ) -> Iterator[str]:
        """What the `predict` command prints for some files, in pieces of whole lines. A pipe is answered as it comes.

        With columns to `keep` ("all" for all) or an `output_format` (tsv, csv or jsonl), it is a table. `target` is the
        class whose probability to give. `verbatim` leaves out the apostrophe that keeps a cell from being a formula.
        The options are the reading options, and `workers`, `scheduler` or `client`.
        """
        yield from self._predicted(data, None, top_k, keep, output_format, target, verbatim, **options)

    def predict_file(self, data: Any, output: FilePath, **options: Any) -> None:
        """Write `predict_lines` to a file, which appears only once it is whole. Its extensions may ask for a format,
        such as Parquet, and for compression.
        """
        from fastlearn._write import packaging_for, writing

        pieces = self._predicted(data, output, **options)
        with writing(output, packaging_for(output)[1]) as write:
            for piece in pieces:
                write(piece)

    @progress()
    @reads
    def filter(
        self,
        data: Any,
        output: FilePath,
        *,
        target: Any = None,
        min_score: float | None = None,
        top_share: float | None = None,
        score_column: str | None = None,
        label_column: str | None = None,
        rejects: FilePath | None = None,
        shard: str | tuple[int, int] | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Copy the rows of some files that score highest to the folder `output`, as the `filter` command does.

        The score is the grade, or the probability of `target`. Returns the `rows`, the `kept` rows and the `threshold`.
        If any file is damaged, it raises a `DataError` once the others are finished. See docs/filtering.md.
        """
        from fastlearn._write import Selection, filter_files, run_here

        selection = Selection.checked(self._state, target, min_score, top_share, score_column, label_column)
        runner = run_here(self._state, self._threads)
        if cluster := take_cluster(options, self.threads):
            from fastlearn._cluster import run_on_cluster

            runner = run_on_cluster(cluster, self._state)
        folders = [output] if rejects is None else [output, rejects]
        return filter_files(self._state, data, options, selection, folders, shard, runner)

    @reads
    def least_sure(self, data: Any, count: int, **reading: Any) -> list[dict[str, Any]]:
        """The `row` (from 0), `label`, `probability` and `text` of the `count` least sure rows of some files."""
        check_integer("count", count, 1)
        batches = self._open(data, reading, labelled=False).open(self._threads)
        return inference.least_sure(self._state, batches, count, self._threads)

    @reads
    def score(self, inputs: Any, labels: Any, sample_weight: Any = None) -> float:
        """Accuracy, or for a graded model R², as in scikit-learn."""
        batches = [self._batch(inputs, labels, sample_weight)]
        return float(
            inference.evaluate(self._state, batches, False, self._threads).summary()[
                "r2" if self._state.grades else "accuracy"
            ]
        )

    def evaluate(
        self,
        data: Any,
        labels: Any = None,
        *,
        report: FilePath | None = None,
        against: Model | Classifier | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Scores on labelled files, or on inputs and their `labels`. Those of another model come under "against",
        and whether the two differ beyond chance under "paired_test".

        `report` names an HTML page to write. The options are for reading, and `workers`, `scheduler` or `client`.
        """
        from fastlearn._report import for_notebook

        models = {"model": candidate(self)} | ({"other": candidate(against)} if against else {})
        first, *others = summaries_of(models, data, labels, report, options).values()
        return for_notebook(first | ({"against": others[0]} if others else {}))

    @reads
    def explain(self, text: Any = None, *, top: int = 15) -> dict[str, Any]:
        """The `top` words of each class or, given a document or a row, each word's share in its label."""
        check_integer("top", top, 1)
        if text is None:
            return inference.explain_model(self._state, top)
        result = inference.explain_prediction(self._state, one_row(self._state, text))
        cutoff = self._state.decision.cutoff
        return result if cutoff is None else {**result, "answered": result["probability"] >= cutoff}

    @writes
    def threshold(
        self,
        data: Any,
        labels: Any = None,
        *,
        target: Any = None,
        abstain: bool = False,
        min_precision: float | None = None,
        min_recall: float | None = None,
        min_coverage: float | None = None,
        f_beta: float | None = None,
        costs: tuple[float, float] | None = None,
        output: FilePath | None = None,
        **reading: Any,
    ) -> dict[str, float]:
        """From now on give the class `target` when its probability meets one goal on this data, not training data.

        `costs` are those of a miss and of a false alarm. Returns the threshold, and its precision and recall.
        With `abstain`, answer only from one probability up, whatever the class. Coverage then stands for recall.
        """
        goal = {"min_precision": min_precision, "min_recall": min_recall, "f_beta": f_beta, "costs": costs}
        search = inference.threshold_search(self._state, target, abstain, min_coverage=min_coverage, **goal)
        batches = (
            self._open(data, reading, output).open(self._threads) if labels is None else [self._batch(data, labels)]
        )
        self._state.decision, found = search(batches, self._threads)
        self._saved(output)
        return {name: float(value) for name, value in found._asdict().items()}

    @reads
    def compact(
        self, *, output: FilePath | None = None, size: str | int | None = None, validation: Any = None, **reading: Any
    ) -> Model:
        """A much smaller model that predicts nearly the same, and cannot learn further.

        With a `size`, such as "2MB", its file is no larger. Its `compaction_` says what that costs, also in accuracy
        if there are labelled `validation` files.
        """
        limit = None if size is None else parse_size("size", size, "1KB", "2MB")
        if validation is None and reading:
            raise ParameterError(f"{min(reading)} is an option for reading files, and there are none to validate on.")
        files = None if validation is None else self._open(validation, reading)
        check_destination(output, files, [self._path])
        small = copy.copy(self)
        small._compress = True
        compacted, cost = inference.compacted(self._state, limit, lambda state: saved_size(small._become(state)))
        small._become(compacted)
        if files:
            cost["scores"] = small.evaluate(files.sources, against=self, **reading)
        small.compaction_ = cost
        return small._saved(output)

    @reads
    def export(self, path: FilePath) -> None:
        """Write the compact model as one Python file that needs only NumPy."""
        check_module_name(path)
        check_destination(path, None, [self._path])
        source = inference.exported(self._state, self._name, __version__)
        with write_atomically(path) as stream:
            stream.write(source)

    @reads
    def info(self) -> dict[str, Any]:
        """What the model is, and what it was trained on."""
        return {"model": self._name, **self._state.info(), "compact": self._state.is_compact or self._compress}

    @property
    def _name(self) -> str:
        if self.model == "auto":
            return (self._predictor.chosen if "_predictor" in self.__dict__ else None) or "svm"
        return self.model if isinstance(self.model, str) else type(self.model).__name__

    @property
    def _state(self) -> inference.Predictor:
        if "_predictor" not in self.__dict__:
            self._require_fitted()
        return self._predictor

    @property
    def _threads(self) -> int:
        return Budget.of(self.memory, self.threads).threads

    @reads
    def _copy_of_state(self) -> inference.Predictor:
        return copy.deepcopy(self._state)

    @writes
    def _become(self, predictor: inference.Predictor, holdout: dict[str, Any] | None = None) -> Model:
        self._predictor: inference.Predictor = predictor
        self._holdout: dict[str, Any] | None = holdout
        #: What `fastlearn.tune` tried and chose, if it made this model.
        self.tuning_: dict[str, Any] | None = None
        #: What a `size` cost, if `compact` has just made this model.
        self.compaction_: dict[str, Any] | None = None
        self._fitted = True
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__.pop("_stream", None)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in self.__dict__.items() if name != "_stream"}

    def _relabel(self, renamed: Any, dropped: Any) -> Model:
        from fastlearn._training import Relabelling

        Relabelling.apply(self._state, renamed, dropped)
        return self._become(self._state)

    def _saved(self, output: FilePath | None) -> Model:
        if output is not None:
            self.save(output)
        return self

    def _open(self, data: Any, reading: dict[str, Any], output: FilePath | None = None, labelled: bool = True) -> Files:
        return open_files(self._state, data, reading, output, labelled)

    def _batch(self, inputs: Any, labels: Any, sample_weight: Any = None, any_width: bool = False) -> Batch:
        """For a model that gives each row one label, a printed list is a class."""
        several = self._predictor.decision.multi_label if "_predictor" in self.__dict__ else self.multi_label
        inputs = later_inputs(self._predictor, inputs, any_width) if "_predictor" in self.__dict__ else inputs
        grades = self._predictor.grades if "_predictor" in self.__dict__ else None
        return as_batch(inputs, labels, sample_weight, printed_lists=several is not False, grades=grades)

    def _predicted(
        self,
        data: Any,
        output: FilePath | None,
        top_k: int | None = None,
        keep: Any = None,
        output_format: str | None = None,
        target: Any = None,
        verbatim: bool = False,
        **options: Any,
    ) -> Iterator[Any]:
        from fastlearn._model._predicting import columns_to_keep, format_for, predicted_pieces

        columns = columns_to_keep(keep)
        format = format_for(output_format, bool(columns), output)
        answers = inference.Answers.checked(self._state, top_k, format, target, verbatim)
        cluster = take_cluster(options, self.threads)
        keep_as = "columns" if format == "parquet" else "cells"
        files = replace(self._open(data, options, labelled=False), keep=columns, keep_as=keep_as)
        check_destination(output, files, [self._path])
        if cluster:
            from fastlearn._cluster import predict_on_cluster

            return predict_on_cluster(cluster, self._state, files, answers)
        return predicted_pieces(self._state, files, answers, self._threads, self._piece)

    @reads
    def _piece(self, answers: inference.Answers, batch: Batch, warn: Callable[[str], None]) -> Any:
        return answers.piece(self._state, batch, warn)

    @reads
    def _evaluation(self, data: Files | Batch, detailed: bool, cluster: Cluster | None) -> Evaluation:
        if isinstance(data, Batch):
            return inference.evaluate(self._state, [data], detailed, self._threads)
        files = replace(data, like=self._state.schema)
        if cluster:
            from fastlearn._cluster import evaluate_on_cluster

            return evaluate_on_cluster(cluster, self._state, files, detailed)
        return inference.evaluate(self._state, files.open(self._threads), detailed, self._threads)

    def _repr_html_(self) -> str | None:
        from fastlearn._report import model_table

        return model_table(self.info(), self.validation_) if self.__sklearn_is_fitted__() else None

    def _set_other(self, name: str, value: Any) -> None:
        from fastlearn._training import recipe_for

        self._check_params()
        model = self.model
        learner = clone(model) if isinstance(model, Classifier) else estimator_class(recipe_for(model).estimator)()
        try:
            learner.set_params(**{name: value})
        except ParameterError as error:
            raise ParameterError(f"{error} Model itself has: {', '.join(self._defaults())}.") from None
        self.params = {**(self.params or {}), name: value}

    def _check_params(self) -> None:
        check_integer("passes", self.passes, 1, optional=True)
        check_integer("seed", self.seed, 0, (1 << 32) - 1)
        check_choice("multi_label", self.multi_label, (None, True, False))
        check_choice("pairs", self.pairs, (None, True, False))
        check_flag("words", self.words)
        check_flag("grades", self.grades)
        if self.grades and self.multi_label:
            raise ParameterError("A grade is one number, so --grades cannot go with --multi-label.")
        if not isinstance(self.params, Mapping | None):
            raise ParameterError(f"params must be a dict of the learner's settings; got {self.params!r}.")
        if self.memory is not None or self.threads is not None:
            Budget.of(self.memory, self.threads)

    def _settings(self) -> Settings:
        from fastlearn._training import Settings

        self._check_params()
        return Settings(
            self.model,
            self.params or {},
            Rules.checked(self.ngrams, self.char_ngrams or 0, self.bits),
            auto_char_ngrams=self.char_ngrams is None,
            keep_names=self.words,
            passes=self.passes,
            multi_label=self.multi_label,
            seed=int(self.seed),
            threads=self.threads,
            budget=Budget.of(self.memory, self.threads).for_training(),
            pairs=None if self.pairs is None else bool(self.pairs),
        )

    def _later_settings(self) -> Settings:
        """For going on with the model that was chosen."""
        return replace(self._settings(), model=self._name if self.model == "auto" else self.model)

    def _dump(self) -> dict[str, Any]:
        return {**self._predictor.dump(), "holdout": self._holdout, "compress": self._compress}

    def _restore(self, state: Section) -> None:
        self._compress, self._path = state.value("compress", bool), os.path.abspath(state.file.name)
        self._become(inference.Predictor.restore(state), state.value("holdout", dict | None))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.grades:
            from sklearn.utils import RegressorTags

            tags.estimator_type, tags.classifier_tags, tags.regressor_tags = "regressor", None, RegressorTags()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def settings_of(model: Model) -> Settings:
    """A model's checked settings, as training takes them."""
    return model._settings()


def fitted(
    model: Model, predictor: inference.Predictor, holdout: dict[str, Any] | None, output: FilePath | None
) -> Model:
    """Give a model what was trained for it, and save it if there is an `output`."""
    return model._become(predictor, holdout)._saved(output)


def candidate(model: Model | Classifier) -> Candidate:
    """A model, or a fitted classifier of numeric rows, as a comparison takes it."""
    if isinstance(model, Classifier):
        model = _model_of(model)
    if not isinstance(model, Model):
        raise ParameterError(f"Only fastlearn's models and classifiers can be compared; got a {type(model).__name__}.")
    return Candidate(model._state, model.threads, model._path, model._batch, model._evaluation)


def _model_of(classifier: Classifier) -> Model:
    """A `Model` of numeric rows, which shares the classifier's weights."""
    return Model(clone(classifier))._become(inference.Predictor.of(classifier))


def as_model(loaded: Any, path: PathOrFile) -> Model:
    """What was loaded from `path`, with a classifier that was saved alone made a `Model` of numeric rows."""
    if isinstance(loaded, Classifier):
        loaded = _model_of(loaded)
        loaded._path = os.path.abspath(name_of(path))
    if not isinstance(loaded, Model):
        raise ModelFileError(f"{name_of(path)}: this holds a {type(loaded).__name__}, which is not a classifier.")
    return loaded
