"""Costs that must not grow with the vocabulary, or faster than the rows."""

import functools
import timeit
from collections.abc import Callable

import fastlearn as fl
from asv_bench._measure import Run, Trial, call, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.suites._inputs import sized
from asv_bench.suites.scaling import MODELS, VOCABULARIES, WIDE_ROWS, one_row_learner, write_wide_ids


def per_call(work: Callable[..., object], *args: object) -> Trial:
    """The mean time of a call that is too short to time alone."""
    calls = sized(quick=2, full=100)
    return lambda: Run(timeit.timeit(functools.partial(work, *args), number=calls) / calls)


@race(
    "Scaling",
    "One document of 20 known words through `Model.partial_fit`, on one thread, after the model has seen a million "
    "words and bigrams. A try is the mean of 100 calls.",
)
def one_row() -> Rows:
    for name in MODELS:
        learners = [one_row_learner(name, features) for features in reversed(VOCABULARIES)]
        for predict, job in ((False, "learn"), (True, "predict, then learn")):
            large, small = in_turns(*(per_call(learn, predict) for learn in learners))
            yield Row(f"`{name}`: {job}", "24,000 features", large, small, rival=False)


@race("Scaling", "An svmlight file with 20 features a row, each with an id of its own between 2²⁴ and 2³¹; one pass.")
def wide_ids() -> Rows:
    many, few = in_turns(*(call(fl.train, write_wide_ids(rows), passes=1) for rows in reversed(WIDE_ROWS)))
    yield Row("`fl.train` on 200,000 rows with wide ids", "20,000 rows", many, few, rival=False)
