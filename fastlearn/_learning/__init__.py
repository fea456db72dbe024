"""The plan, the learner protocol, the training loop, and the classifiers' public methods."""

from fastlearn._learning import _plan as plan
from fastlearn._learning._classifier import Classifier, accuracy_of, check_rows, learner_of, new_learner, wrong_width
from fastlearn._learning._columns import ColumnIndex
from fastlearn._learning._growing import Growing, capacity_for, keep_rows
from fastlearn._learning._learner import Learner, best_of
from fastlearn._learning._online import OnlineLearner
from fastlearn._learning._passes import run_passes
from fastlearn._learning._plan import (
    HELD_OUT,
    LEFT_OUT,
    PROGRESSIVE,
    Needs,
    Plan,
    make_plan,
    rows_to_leave_out,
    step_factor,
)
from fastlearn._learning._relabel import relabelled
from fastlearn._learning._schedule import Schedule
from fastlearn._learning._streaming import StreamingClassifier
from fastlearn._learning._validation import Sample, ValidationRows
