"""What every estimator shares: its settings, locking, messages and the model file."""

from fastlearn._base._estimator import (
    Estimator,
    Lacking,
    clone,
    dump_estimator,
    read_only,
    restore_estimator,
    takes_other_keywords,
)
from fastlearn._base._locking import reads, writes
from fastlearn._base._model_file import ModelFile, PathOrFile, Pieces, Section, name_of, read_model_file
from fastlearn._base._monitor import Monitor, Silence, current_monitor, printing
from fastlearn._base._optional import only_if, without
from fastlearn._base._parameters import check_choice, check_flag, check_integer, check_number, draw_seed
