"""Fitting the model that the settings name, which may be a mean of several, or have trees on a sample of the rows."""

import copy
from dataclasses import replace

from fastlearn._base import current_monitor
from fastlearn._data import Examples
from fastlearn._inference import Predictor, mean_of
from fastlearn._learning import Plan
from fastlearn._training._contest import Entry, record_of, round_of, scores_of_means, validation_of
from fastlearn._training._corpus import Corpus
from fastlearn._training._fit import Watch, fit
from fastlearn._training._racing import predict_examples
from fastlearn._training._recipes import AUTO, Settings
from fastlearn._training._trees import simplest
from fastlearn.errors import ParameterError

_SPARED_ROWS, _FEWEST_SPARED = 20_000, 100
_MOST_SPARED = 0.04  # of the rows. A larger share is spared than is scored, so that a part of a pass finds enough


def fit_model(corpus: Corpus, watch: Watch | None = None) -> Predictor:
    """A new model, with the pilot's record in its plan."""
    settings, n_rows = corpus.settings, corpus.stats.n_rows
    members = settings.members
    is_capped = any(settings.most_rows.get(str(member.model), n_rows) < n_rows for member in members)
    if is_capped and _MOST_SPARED * n_rows >= _FEWEST_SPARED:
        return _best_on_spared_rows(corpus)
    if len(members) > 1 and corpus.stats.features.kind == "text":
        raise ParameterError(f"The mean {settings.model} is for tables. For text, name one model.")
    shown = watch and (lambda model, rows: watch(recorded(model, settings), rows))
    return recorded(mean_of([_fit_member(corpus, member, shown) for member in members]), settings)


def _fit_member(corpus: Corpus, settings: Settings, watch: Watch | None = None) -> Predictor:
    own, learner, n_rows = corpus.for_model(settings), settings.new_learner(), corpus.stats.n_rows
    most = settings.most_rows.get(str(settings.model), n_rows)
    if learner.streams or (most >= n_rows and not corpus.stats.sampled):
        return fit(own, learner, watch)
    if most < n_rows:
        current_monitor().notify(f"To bound time and memory, {settings.model} learns {most:,} of the rows.")
    with own.sample(most) as sample:
        return fit(sample, learner)


def _best_on_spared_rows(corpus: Corpus) -> Predictor:
    """The pilot gave svm no more rows than the trees. Here it gets all, and may then win after all."""
    settings, n_rows = corpus.settings, corpus.stats.n_rows
    rest, spared = corpus.sparing(min(_SPARED_ROWS / n_rows * 4, _MOST_SPARED), _SPARED_ROWS)
    names = dict.fromkeys(["svm", *(str(member.model) for member in settings.members)])
    models = {name: _fit_member(rest, replace(settings, model=name)) for name in names}
    scores = scores_of_means({name: _entry(model, spared, corpus) for name, model in models.items()})
    best, piloted = simplest(scores), "+".join(name for name in names if name in str(settings.model).split("+"))
    best = best if scores[best].lead(scores[piloted]).exceeds(1) else piloted
    tried = [*settings.pilot["tried"], round_of(scores, n_rows)]
    pilot = record_of(tried, best, validation_of(scores[best], n_rows))
    if best != settings.model:
        current_monitor().notify(f"With all the rows, {best} does better, and is chosen.")
    return recorded(mean_of([models[name] for name in best.split("+")]), replace(settings, model=best, pilot=pilot))


def _entry(model: Predictor, examples: Examples, corpus: Corpus) -> Entry:
    return Entry(list(predict_examples(model, copy.deepcopy(examples), corpus.stats.labels)), model.names, False)


def recorded(model: Predictor, settings: Settings) -> Predictor:
    """The model, which now knows how it was chosen."""
    model.chosen = settings.model if isinstance(settings.model, str) and settings.model != AUTO else None
    if settings.pilot:
        model.learner.plan = replace(model.learner.plan or Plan(), pilot=settings.pilot)
    return model
