"""Training on a cluster: read and count, agree on the features, learn, and bring back the model."""

from dataclasses import replace
from typing import Any

from fastlearn._core import Classifier, Monitor
from fastlearn.bayes import NaiveBayes
from fastlearn.cluster import _forest
from fastlearn.cluster import _partitions as _census
from fastlearn.cluster import _rounds as _linear
from fastlearn.cluster import _sampling as _bayes
from fastlearn.cluster._pool import connect
from fastlearn.cluster._shards import Share
from fastlearn.errors import ParameterError
from fastlearn.inference._predictor import Predictor
from fastlearn.linear import OnlineLinear
from fastlearn.training._fit import Trainer
from fastlearn.training._recipes import RECIPES
from fastlearn.training._sources import Cluster, Files
from fastlearn.trees import RandomForestClassifier

_METHODS = {OnlineLinear: _linear, NaiveBayes: _bayes, RandomForestClassifier: _forest}


def train(cluster: Cluster, trainer: Trainer, files: Files, threads: int | None) -> Predictor:
    method = _method_for(trainer.new_learner())
    whole = Share.of(files)
    with connect(cluster, files.monitor, threads) as pool:
        whole = whole.cut(pool)
        job = _census.Job(replace(trainer, monitor=Monitor()), whole, method.deal(whole, pool.lanes))
        sent = pool.share(job)
        counted = pool.each(_census.count_lane, [(sent, lane) for lane in range(len(job.shares))], whole.size)
        census = pool.reduce(_census.join, counted)
        space, words = pool.run(0, _census.settle, sent, census), pool.run(0, _census.words_of, census)
        del counted, census
        outline = pool.result(pool.submit(0, _census.outline_of, space))
        pool.tell(outline.lines)
        learner = method.learn(pool, job, space, outline)
        return pool.result(pool.submit(0, _census.finish, space, words, learner))


def _method_for(learner: Classifier) -> Any:
    """The module that scales this learner out. It says how to `deal` the shards, and how to `learn`."""
    name = type(learner).__name__
    found = [method for kind, method in _METHODS.items() if isinstance(learner, kind)]
    if not found:
        name = next((f"{model} ({name})" for model, recipe in RECIPES.items() if recipe.estimator == name), name)
        raise ParameterError(
            f"The model {name} cannot scale out, as parts of it cannot be merged. Train it on one machine, or use "
            "svm, logistic, pegasos, nbsvm, nb or forest."
        )
    if getattr(learner, "_is_exact", bool)():
        raise ParameterError(
            f"{name} cannot scale out with an exact solver, which needs all rows at once. Use solver='adagrad'."
        )
    if getattr(learner, "oob_score", False):
        raise ParameterError(f"{name} has no oob_score on a cluster, where no worker has all the trees.")
    return found[0]
