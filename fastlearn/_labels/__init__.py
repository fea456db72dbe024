"""Labels, classes and weights as programs and files give them."""

from fastlearn._labels._folds import deal
from fastlearn._labels._grades import LARGEST_GRADE, GradeCounts, Grades, fit_stretch
from fastlearn._labels._inputs import as_batch, as_inputs
from fastlearn._labels._label_forms import (
    are_printed_lists,
    as_bit,
    indicated_labels,
    parse_list,
    unsplit_separator,
    vector_length,
)
from fastlearn._labels._label_index import LabelIndex, class_key, spelling
from fastlearn._labels._labels import (
    check_class_count,
    check_class_weight,
    check_not_measured,
    check_weights,
    class_factors,
    dump_classes,
    encode_labels,
    restore_classes,
    unite_classes,
)
