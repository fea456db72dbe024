"""The search's rounds, on trials whose scores and times are made up."""

import contextlib
import math
import types

import numpy as np
import pytest

import fastlearn as fl
from fastlearn._model import settings_for
from fastlearn._selection import _search, _stopping
from fastlearn._selection._scoring import BLOCKS, FoldScore
from fastlearn._selection._space import Space
from fastlearn._selection._validator import Scored


class Scripted:
    """A validator. Each of `gains` adds to the score on the `lucky` folds, with a standard error of 1 on a fold."""

    metric, n_folds, at_once = "accuracy", 5, 1

    def __init__(self, gains, fold_seconds, lucky):
        default = fl.Model(bits=10, char_ngrams=0, passes=1).fit(["a", "b"], ["x", "y"])._state
        given = {"model": "svm", "char_ngrams": 0}
        self.space = Space(given, lambda changes: settings_for(given | changes), default, self.metric)
        self.gains, self.fold_seconds, self.lucky, self.now = gains, fold_seconds, lucky, 0.0

    def keep(self, changes):
        pass

    def scorer(self, changes):
        def score(fold):
            self.now += (seconds := self.fold_seconds * changes.get("passes", 1))
            gain = sum(self.gains.get(change, -1) for change in changes.items()) * (fold in self.lucky)
            noise = np.resize([1, -1], BLOCKS) * math.sqrt(BLOCKS - 1) * bool(changes)
            return Scored(FoldScore(gain, gain + noise), {}, seconds, 0.0)

        return contextlib.nullcontext(score)


@pytest.fixture
def search(monkeypatch):
    def run(gains, seconds=math.inf, fold_seconds=1.0, lucky=range(5)):
        validator = Scripted(gains, fold_seconds, lucky)
        for module in (_search, _stopping):
            monkeypatch.setattr(module, "time", types.SimpleNamespace(monotonic=lambda: validator.now))
        (done := _search.Search(validator, seconds, math.inf)).run()
        assert validator.now + done.winner.cost <= seconds
        return done

    return run


def test_gains_that_are_each_within_noise_win_together(search):
    gains = {("ngrams", 3): 0.6, ("emphasis", 0.6): 0.6, ("initial_accumulator", 1.0): 0.6}
    assert search({("ngrams", 3): 0.6}).settings == {}
    assert search(gains).settings == {"ngrams": 3, "emphasis": 0.6, "initial_accumulator": 1.0}


def test_a_move_is_made_again_for_as_long_as_it_gains(search):
    assert search({("passes", 2): 3, ("passes", 4): 5, ("passes", 8): 4}).settings == {"passes": 4}


@pytest.mark.parametrize(("lucky", "settings"), [(range(5), {"emphasis": 0.6}), (range(1), {})])
def test_a_doubtful_lead_on_one_fold_is_settled_on_the_others(search, lucky, settings):
    done = search({("emphasis", 0.6): 1.8}, seconds=35, lucky=lucky)
    assert (done.n_folds, len(done.default.folds), done.settings) == (1, 5, settings)


def test_a_trial_that_could_not_be_trained_in_time_is_not_begun(search):
    done = search({("passes", 2): 9, ("initial_accumulator", 0.01): 5}, seconds=42, fold_seconds=8)
    assert done.settings == {"initial_accumulator": 0.01} and not any(
        "passes" in trial.changes for trial in done.trials
    )
