"""From labelled rows to a `Predictor`: `prepare` reads a `Corpus`, and `fit` trains a learner on it."""

from fastlearn._training._checkpoints import Checkpoints, train_with_checkpoints
from fastlearn._training._checks import warn_if_useless
from fastlearn._training._classes import Relabelling
from fastlearn._training._columns import with_useful_columns
from fastlearn._training._corpus import Corpus, Transform, choose_features, prepare
from fastlearn._training._first_reading import FirstReading
from fastlearn._training._fit import FeatureSpace, fit, settle_space
from fastlearn._training._indexed import LARGE_INPUT
from fastlearn._training._jobs import train_afresh
from fastlearn._training._members import fit_model, recorded
from fastlearn._training._pilot import is_open, settle
from fastlearn._training._racing import Lead, Predicted, predict_rows
from fastlearn._training._recipes import Settings, recipe_for
from fastlearn._training._sample import FairSample
from fastlearn._training._stats import CorpusStats
from fastlearn._training._stream import learn_message, take_drift_setting, train_step
from fastlearn._training._update import train_more
