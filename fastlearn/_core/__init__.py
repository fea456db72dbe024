"""What all estimators share: parameters, labels, the learner protocol, calibration and the model file."""

from fastlearn._core import _plan as plan
from fastlearn._core._best_scores import offer
from fastlearn._core._calibration import SAMPLE_ROWS, Calibration
from fastlearn._core._classifier import (
    Classifier,
    accuracy_of,
    check_rows,
    column_names,
    learner_of,
    new_learner,
    wrong_width,
)
from fastlearn._core._columns import ColumnIndex
from fastlearn._core._estimator import (
    Estimator,
    Lacking,
    clone,
    dump_estimator,
    read_only,
    restore_estimator,
    takes_other_keywords,
)
from fastlearn._core._folds import deal
from fastlearn._core._growing import Growing, capacity_for, keep_rows
from fastlearn._core._inputs import as_batch, as_inputs
from fastlearn._core._label_forms import (
    are_printed_lists,
    as_bit,
    indicated_labels,
    parse_list,
    unsplit_separator,
    vector_length,
)
from fastlearn._core._label_index import LabelIndex, class_key, spelling
from fastlearn._core._labels import (
    check_class_count,
    check_not_measured,
    check_weights,
    class_factors,
    encode_labels,
    unite_classes,
)
from fastlearn._core._learner import Learner, best_of
from fastlearn._core._linear_form import LinearForm, contrast, multiply
from fastlearn._core._link import Link, softmax
from fastlearn._core._link_fit import fit_link
from fastlearn._core._locking import reads, writes
from fastlearn._core._model_file import ModelFile, PathOrFile, Pieces, Section, name_of, read_model_file
from fastlearn._core._monitor import Monitor, current_monitor
from fastlearn._core._online import OnlineLearner
from fastlearn._core._optional import only_if, without
from fastlearn._core._parameters import check_choice, check_flag, check_integer, check_number, draw_seed
from fastlearn._core._passes import run_passes
from fastlearn._core._plan import (
    HELD_OUT,
    LEFT_OUT,
    PROGRESSIVE,
    Needs,
    Plan,
    make_plan,
    rows_to_leave_out,
    step_factor,
)
from fastlearn._core._schedule import Schedule
from fastlearn._core._shortlist import Shortlist
from fastlearn._core._sparse_form import Backoff, SparseForm, dump_pattern, restore_pattern
from fastlearn._core._sparse_product import FEWEST_TO_SHORTLIST, SparseProduct, Wanted, shorten
from fastlearn._core._streaming import StreamingClassifier
from fastlearn._core._validation import Sample, ValidationRows
