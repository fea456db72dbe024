import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastlearn.errors import DataError, ParameterError
from fastlearn.metrics import choose_threshold


def sample(seed):
    random = np.random.default_rng(seed)
    probabilities = random.integers(11, size=30) / 10
    positive = np.append(True, random.random(29) < probabilities[1:])
    return probabilities, positive, random.integers(1, 4, size=30) if seed % 2 else np.ones(30)


def outcome(threshold, probabilities, positive, weights):
    """Precision, recall, false negatives and false positives, counted directly."""
    given_class = probabilities >= threshold
    hits, fn, fp = (
        weights[rows].sum() for rows in (given_class & positive, ~given_class & positive, given_class & ~positive)
    )
    return hits / (hits + fp or 1), hits / (hits + fn), fn, fp


GOALS = {
    "min_precision": (0.75, lambda p, r, fn, fp: (p >= 0.75, r, p)),
    "min_recall": (0.8, lambda p, r, fn, fp: (r >= 0.8, p, r)),
    "f_beta": (2, lambda p, r, fn, fp: (round(5 * p * r / (4 * p + r or 1), 12),)),
    "costs": ((1, 4), lambda p, r, fn, fp: (-fn - 4 * fp,)),
}


@given(st.integers(0, 2**32), st.sampled_from(list(GOALS)))
def test_no_other_threshold_serves_the_goal_better(seed, goal):
    rows, (setting, merit) = sample(seed), GOALS[goal]
    best = max(merit(*outcome(threshold, *rows)) for threshold in [*rows[0], 2])
    if goal == "min_precision" and not best[0]:
        with pytest.raises(DataError, match="No threshold reaches"):
            choose_threshold(*rows[:2], weights=rows[2], min_precision=setting)
        return
    choice = choose_threshold(*rows[:2], weights=rows[2], **{goal: setting})
    achieved = outcome(choice.threshold, *rows)
    assert merit(*achieved) == best
    assert choice[1:] == achieved[:2]


def test_an_unreachable_precision_names_one_that_is_reachable():
    rows = [0.9, 0.8, 0.7, 0.1], [False, True, True, False]
    with pytest.raises(DataError, match=r"best is 0\.6666, with a recall of 1, at the threshold 0\.4") as refusal:
        choose_threshold(*rows, min_precision=0.99)
    offered = float(re.search(r"best is ([\d.]+),", str(refusal.value))[1])
    assert choose_threshold(*rows, min_precision=offered).precision == 2 / 3


def test_neighbouring_floats_stay_apart():
    low = np.nextafter(1, 0)
    assert low < choose_threshold([1.0, low], [True, False], min_precision=1).threshold <= 1


def test_the_cheapest_rule_may_never_give_the_class():
    assert choose_threshold([1.0, 0.5], [False, True], costs=(1, 10)).threshold > 1


@pytest.mark.parametrize(
    "goal",
    [
        {},
        {"min_precision": 0.9, "min_recall": 0.9},
        {"min_precision": 95},
        {"f_beta": 0},
        {"costs": 3},
        {"costs": (0, 0)},
        {"costs": (-1, 1)},
    ],
)
def test_a_bad_goal_is_refused(goal):
    with pytest.raises(ParameterError):
        choose_threshold([0.5], [True], **goal)


def test_data_without_the_class_is_refused():
    with pytest.raises(DataError, match="No row has this class"):
        choose_threshold([0.5, 0.2], [False, False], f_beta=1)
