"""Scores for classifiers, with scikit-learn's names and meanings where it has them."""

from typing import TYPE_CHECKING

from fastlearn._elsewhere import refusal
from fastlearn.metrics._curves import (
    interpolated_precision,
    lift_curve,
    precision_at_recall_levels,
    precision_recall_curve,
    roc_curve,
)
from fastlearn.metrics._decisions import (
    accuracy_score,
    confusion_matrix,
    f1_score,
    fbeta_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
    weighted_loss,
)
from fastlearn.metrics._details import ScoreHistogram, excerpt
from fastlearn.metrics._evaluation import HITS, PREDICTED, SUPPORT, Evaluation
from fastlearn.metrics._grades import GradeEvaluation
from fastlearn.metrics._inputs import check_sample_weight, check_scores
from fastlearn.metrics._paired import LOSSES
from fastlearn.metrics._probabilities import (
    calibration_curve,
    calibration_error,
    log_loss,
    one_class_bins,
    top_class_bins,
)
from fastlearn.metrics._ranking import (
    auc,
    average_precision_score,
    precision_area,
    precision_at_k,
    recall_at_k,
    roc_area,
    roc_auc_score,
)
from fastlearn.metrics._ratios import calibration_gap, ratio
from fastlearn.metrics._report import balanced_accuracy_score, classification_report, matthews_corrcoef
from fastlearn.metrics._targets import Target, read_pair, read_ranking
from fastlearn.metrics._threshold import check_cutoff_goal, check_goal, choose_cutoff, choose_threshold
from fastlearn.metrics._top import CUTS, top_columns

__all__ = [
    "accuracy_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "calibration_curve",
    "calibration_error",
    "classification_report",
    "confusion_matrix",
    "f1_score",
    "fbeta_score",
    "interpolated_precision",
    "lift_curve",
    "log_loss",
    "matthews_corrcoef",
    "precision_at_k",
    "precision_at_recall_levels",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_at_k",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "weighted_loss",
]

if not TYPE_CHECKING:
    __getattr__ = refusal(__name__)
