"""Whether two models' scores on the same rows differ by more than chance."""

import math
from typing import Any

import numpy as np

from fastlearn.metrics._ratios import Floats

#: The scores that are a mean over the rows.
ROW_MEANS = ("accuracy", "precision_at_1", "log_loss")
#: The scores of which less is better.
LOSSES = ("log_loss", "rmse", "mae")
SIGNIFICANCE = 0.05
_GROUPS = 1 << 15


class RowSums:
    """Each row's part in the `ROW_MEANS`. Rows whose numbers are equal modulo `_GROUPS` count as one."""

    def __init__(self) -> None:
        self.sums = np.zeros((len(ROW_MEANS), 0))

    def add(self, parts: Floats, first: int) -> None:
        """Take in a column for each row from number `first` on, or the `sums` of such rows."""
        count = parts.shape[1]
        if (held := self.sums.shape[1]) < min(first + count, _GROUPS):
            self.sums = np.pad(self.sums, ((0, 0), (0, min(2 * (first + count), _GROUPS) - held)))
        done = 0
        while done < count:
            place = (first + done) % _GROUPS
            step = min(count - done, _GROUPS - place)
            self.sums[:, place : place + step] += parts[:, done : done + step]
            done += step


def sign_test(gaps: Floats) -> float:
    """The two-sided p-value of the gaps' sum, if each gap were as likely to have had the other sign.

    For gaps of one size, such as rows that only one model has right, this is McNemar's exact test.
    """
    from scipy.special import bdtr

    gaps = gaps[gaps != 0]
    if gaps.size and np.ptp(np.abs(gaps)) == 0:
        return min(1.0, 2 * float(bdtr(min((gaps > 0).sum(), (gaps < 0).sum()), gaps.size, 0.5)))
    return normal_test(float(gaps.sum()), gaps)


def normal_test(difference: float, parts: Floats) -> float:
    """The two-sided p-value of a difference whose error is the sum of independent parts of these sizes."""
    variance = float(parts @ parts)
    return math.erfc(abs(difference) / math.sqrt(2 * variance)) if variance else float(not difference)


def verdict(metric: str, difference: float, p_value: float) -> dict[str, Any]:
    better = difference < 0 if metric in LOSSES else difference > 0
    result = "within chance" if p_value >= SIGNIFICANCE else "better" if better else "worse"
    return {"difference": difference, "p_value": p_value, "verdict": result}
