"""Learning a linear model row by row."""

from fastlearn._linear.online._base import OnlineLinear
from fastlearn._linear.online._class_counts import add_counts, log_count_ratios
from fastlearn._linear.online._learner import LinearLearner, Run
from fastlearn._linear.online._losses import CRAMMER_SINGER, HINGE, LOG, SOFTMAX, SQUARED_HINGE
from fastlearn._linear.online._mixing import mixed_counts
from fastlearn._linear.online._rules import ADAGRAD, PEGASOS, PROXIMAL, SGD, Rule
from fastlearn._linear.online._weights import require_weight_memory, with_rows
