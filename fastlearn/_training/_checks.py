"""Two ways in which training can give a model that nobody wants."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import current_monitor
from fastlearn._inference import Predictor
from fastlearn._learning import Learner
from fastlearn._system import listed, printable
from fastlearn.errors import DataError

_STARVED = 0.1  # of its former share of the rows; a class with less is forgotten
_MOST_STARVED = 0.03  # of the former rows may be of such classes, which bounds the accuracy that can be lost
_USEFUL_AUC = 0.6


def warn_if_useless(predictor: Predictor, holdout: dict[str, Any] | None = None) -> None:
    """Warn if the model did no better on its validation rows, or else on its holdout, than the classes' shares."""
    if calibration := predictor.learner.calibration:
        is_useless = bool(calibration.n_rows) and not calibration.beats(predictor.validated_priors)
    elif predictor.grades:
        is_useless = holdout is not None and holdout["r2"] <= 0
    else:
        beats = not holdout or holdout["accuracy"] > holdout["baseline"]["accuracy"]
        is_useless = not beats and ((holdout or {}).get("roc_auc") or 0) < _USEFUL_AUC
    if not is_useless:
        return
    layout, advice = predictor.layout, "Check that the labels belong to their rows."
    if position := layout.get("label"):
        names = layout.get("names") or []
        column = repr(printable(names[position - 1], 60)) if position <= len(names) else position
        advice = f"The labels were taken from column {column}. If that is the wrong one, name another with --label."
    current_monitor().warn(f"On rows that it had not learned, the model does no better than the baseline. {advice}")


def check_nothing_is_forgotten(learner: Learner, totals: NDArray[np.float64], n_rows: int, has_replay: bool) -> None:
    """Refuse an update that lacks many of the model's classes, beyond what chance does to a fair sample of its size.

    `totals` are the update's, first for the model's classes and then for new ones.
    """
    former, shares = learner.class_totals / learner.class_totals.sum(), totals / (totals.sum() or 1)
    starved = shares[: len(former)] < _STARVED * former
    missed = np.exp(-n_rows * former) * (shares[len(former) :].sum() < 0.5)
    by_chance = former @ missed + 3 * np.sqrt(former**2 @ (missed * (1 - missed)))
    if former[starved].sum() > _MOST_STARVED + by_chance:
        names = listed(map(repr, learner.classes[starved].tolist()), 5)
        advice = "Add rows of these to the --replay" if has_replay else "Mix in old rows with --replay"
        raise DataError(
            f"The new data has few or no rows of {np.count_nonzero(starved):,} of the model's classes ({names}), which "
            f"it would forget. {advice}, or pass --no-replay to learn the new data alone."
        )
