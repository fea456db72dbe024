"""From weights to scores, and from scores to calibrated probabilities."""

from fastlearn._scores._best_scores import offer
from fastlearn._scores._calibration import SAMPLE_ROWS, Calibration, listed_for
from fastlearn._scores._linear_form import LinearForm, contrast, multiply
from fastlearn._scores._link import Link, softmax
from fastlearn._scores._link_fit import fit_link
from fastlearn._scores._progressive import Progressive
from fastlearn._scores._shortlist import Shortlist
from fastlearn._scores._sparse_form import Backoff, SparseForm, dump_pattern, restore_pattern
from fastlearn._scores._sparse_product import FEWEST_TO_SHORTLIST, SparseProduct, Wanted, shorten
