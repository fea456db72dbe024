"""What a training run will do, settled once from the data's statistics and the settings.

Every threshold at which the data changes how a model learns stands here, with its reason. The pilot chooses the model.
"""

import copy
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Section
from fastlearn._data import DataStats, Split
from fastlearn._scores import SAMPLE_ROWS
from fastlearn._system import Budget

# Features.
MANY_DOCUMENTS = 1000  # with fewer, trees may split on a feature that only one has
# Rarities double a row. They pay with pairs, most of which are rare, in a table of few columns.
FEW_FIELDS = 120
MOST_STATISTICS = 256  # label statistics in a row, one for each category and class; more would fill the memory
COUNTED_WINDOWS = 8  # of a large file; IDF from more changes no accuracy, and counting all takes a tenth of the time
_HEAPS_EXPONENT = 0.7  # by Heaps' law, the number of distinct n-grams grows as a power of the text's length
_WORTH_ALL_SLOTS = 0.25  # the share of the buckets from which all get slots, so that IDF can come from a sample

# Settings that a recipe has for some kinds of data.
_SHORT_ROW = 400  # non-zeros, or about 150 characters; with more, those for short texts help only two classes
_SMALL_CLASS = 0.1  # of the rows; every word of so few looks telling

# Storage.
DENSE_BYTES = 1 << 26  # a dense table is faster for a few classes, and up to this size it costs little
FEWEST_LISTED = 5  # classes; with fewer, a list of one weight is as large as a dense row
_SPARSE_ROWS = 20  # a row has at most one in so many of the features
_MOST_DRAFTED = 32  # classes; with more, lists learn as fast as a dense table

# Passes. A small input is repeated until the learner has seen enough rows. Rare labels are soon fitted too closely to
# be ranked against each other, and each of a table's values is in few rows, and so is learned slowly.
_ENOUGH_ROWS = {"usual": 30_000, "multi-label": 10_000, "tabular": 100_000}
_ENOUGH_ENTRIES, _MOST_PASSES = 1 << 25, 50  # bound the time that repeating takes
_MANY_LABELS = 1000  # among so many, a rare label is told from its rivals only when its rows come again
_SHORT_RUN, _LEAST_STEP = 50_000, 0.45  # rows; a longer run can afford smaller steps, which leave less noise
_FEWEST_TO_STOP_EARLY = 50  # validation rows
_ROWS_A_FEATURE = 5  # with more, rows cannot be learned by heart, and a rise in the loss is only noise
# Counting features before they are learned takes a pass, and gains less the more rows there are. By default it fades
# out between so many entries and twice as many, where doubling the rows gains more than it did.
_ALL_COUNTED = 1 << 26
_FADING = ("emphasis", "blend")

# Validation rows.
_MOST_HELD_OUT = 1 / 8  # of any class, so that the model that is calibrated is close to the final one
_MOST_LEFT_OUT, _MOST_SCORES = 1 << 19, 1 << 22  # entries and scores; leaving a row out takes a logarithm for each
_RARE = 1 / 16  # of the largest class; the probabilities of a smaller one need a shift as well as a scale
_MOST_SHIFTED = 25  # classes; of more, a sample does not keep every score
_RARE_ROWS = 200  # put the mean probability of a rare class within about 5%
_MOST_FOR_RARE = 1 << 22  # entries that are held in memory for a rare class's sake
_RESERVED, _MOST_RESERVED = 3 / 4, 1 / 32  # of the largest class's validation rows; of the class, if it has rivals
_RESERVED_FOR = 60  # no larger a share of the largest class is reserved than so many rows are of the rarest
_LARGE_UPDATE = 1 / 4  # of the rows learned before; a smaller update leaves the shifts as they are

#: How a learner can be validated: on rows that it has not yet learned, or by taking a row's counts back out.
HELD_OUT, LEFT_OUT = "held out", "left out"
#: What stands in for either where rows keep their order: each is scored as it comes.
PROGRESSIVE = "progressive"


class Needs(NamedTuple):
    """What a learner and its settings ask of a plan, and what it has learned before."""

    #: None leaves them to the data, and with `stops_early` to the validation rows.
    passes: int | None = 1
    stops_early: bool = False
    shuffle: bool = False
    seed: int = 0
    validation: str | None = None
    #: Whether a rare class's scores may be shifted.
    shifts: bool = False
    #: Whether it counts features in its training rows before it learns them: always, or if there is room.
    counts: bool = False
    would_count: bool = False
    #: The bytes for each feature in lists, or 0 if it has only dense tables, and how many such tables those are.
    list_bytes: int = 0
    tables: int = 1
    #: Whether lists learn faster in a dense table first, and whether many labels are worth a second pass.
    drafts: bool = False
    repeats_labels: bool = False
    rows_learned: float = 0
    entries_learned: float = 0
    has_lists: bool = False
    dense_bytes: int = 0
    #: For an ensemble: how many members it has, each of which needs all rows in memory, at so many bytes a non-zero.
    members: int = 0
    bytes_per_entry: int = 0
    bytes_per_thread: int = 0


@dataclass(frozen=True)
class Plan:
    """One machine, a cluster, an update and a stream all follow one of these."""

    stream: bool = False
    #: The workers that learn apart, whose copies of the learner are merged.
    copies: int = 1
    #: How the features were settled, and the settings that were chosen to suit the data.
    features: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: Whether each feature has a list of the classes that it speaks for, in place of a number for every class.
    lists: bool = False
    passes: int = 1
    #: Those before validation: most of them, so that the model that is calibrated is close to the final one.
    first_passes: int = 1
    early_stopping: bool = False
    shuffle: bool = False
    #: A factor for AdaGrad's usual step.
    step_factor: float = 1.0
    counts_features: bool = False
    #: HELD_OUT, LEFT_OUT, PROGRESSIVE or None.
    validation: str | None = None
    validation_rows: int = 0
    #: How many validation rows are never learned, so that the finished model's shifts can be fitted.
    reserved_rows: int = 0
    #: What the pilot tried and chose, if there was one.
    pilot: Mapping[str, Any] = field(default_factory=dict)

    # The fields from here on say how the plan is carried out, and are not saved.
    needs: Needs = field(default_factory=Needs)
    normalised: bool = False
    #: The share of the rows in which features are counted.
    counted_share: float = 1.0
    split: Split | None = None
    reserved: Split | None = None
    #: Which classes are shifted, if the shifts are fitted anew.
    rare: NDArray[np.bool_] | None = None
    drafts: bool = False
    short_lists: bool = False
    #: The memory for the learner's tables, and whether it must give up what does not fit.
    table_bytes: int = 0
    bounded: bool = False
    #: How many features that leaves room for, if their number is limited.
    most_features: int | None = None
    #: A stream needs a new plan once it has more features than this, or a new class.
    most_slots: float = -1

    def dump(self) -> dict[str, Any]:
        return dict(itertools.takewhile(lambda item: item[0] != "needs", vars(self).items()))

    @classmethod
    def restore(cls, state: Section) -> "Plan":
        """A record of how a model was trained. Further training makes a new plan."""
        return cls(
            **{
                name: state.value(name, str | None if usual is None else type(usual))
                for name, usual in cls().dump().items()
                if name in state or name != "pilot"
            }
        )


def make_plan(
    learner: Any,
    data: DataStats,
    budget: Budget | None = None,
    *,
    weight_bytes: int = 0,
    stream: bool = False,
    copies: int = 1,
    features: Mapping[str, Any] | None = None,
    cases: Mapping[str, Mapping[str, Any]] | None = None,
    may_fade: bool = False,
) -> Plan:
    """The learner's plan for a whole training set, or for a `stream` from this batch on.

    `data` has the width that it would have if every feature got a slot. Without a `budget`, the learner is an
    estimator on its own. `cases` has settings for some kinds of data, as `_cases_of` names them. A dense table
    takes so many `weight_bytes` for each feature and output. Counting `may_fade` unless the user asked for it.
    """
    former = learner.plan or Plan()
    chosen = {
        name: value for case in _cases_of(data, features or {}) for name, value in (cases or {}).get(case, {}).items()
    }
    settings = copy.copy(learner.settings).set_params(**chosen)
    share = min(max(2 * _ALL_COUNTED / max(data.nnz, 1) - 1, 0), 1) if may_fade and not stream else 1.0
    if share < 1:
        chosen |= {name: round(share * value, 3) for name in _FADING if (value := getattr(settings, name, 0))}
    needs: Needs = learner.needs(settings.set_params(**chosen))
    table_bytes = (budget or Budget.of(None, 1)).table
    storage = _storage(data, needs, table_bytes, stream or copies > 1)
    run = (
        {"validation": needs.validation and PROGRESSIVE}
        if stream
        else _passes(data, needs, storage["lists"], table_bytes, copies)
    )
    described: dict[str, Any] = {
        "features": {**former.features, **(features or {})},
        "settings": {**former.settings, **chosen},
        "pilot": former.pilot,
        "counted_share": 1.0 if needs.counts else share,
    }
    outputs = len(data.class_totals) if len(data.class_totals) > 2 or data.multi_label else 1
    most = budget and budget.most_features(needs.list_bytes if storage["lists"] else weight_bytes * outputs)
    memory: dict[str, Any] = {"table_bytes": table_bytes, "bounded": bool(budget), "most_features": most}
    return Plan(stream, copies, **described, **storage, **run, **memory, needs=needs, normalised=data.normalised)


def fills_buckets(buckets: int, seen: int, growth: float, most: int) -> bool:
    """Whether `growth` times the rows in which so many buckets were `seen` would fill many, and all fit in `most`."""
    return buckets <= most and seen * growth**_HEAPS_EXPONENT >= _WORTH_ALL_SLOTS * buckets


def _cases_of(data: DataStats, features: Mapping[str, Any]) -> list[str]:
    totals, is_two = data.class_totals, len(data.class_totals) == 2
    applies = {
        "short text": isinstance(features.get("char_ngrams"), list) and (is_two or data.nnz < _SHORT_ROW * data.n_rows),
        "text with a small class": features.get("input") == "text"
        and is_two
        and totals.min() < _SMALL_CLASS * totals.sum(),
        "table": data.tabular,
        "table of two classes": data.tabular and is_two,
        "label statistics": features.get("label_statistics"),
    }
    return [case for case in applies if applies[case]]


def _storage(data: DataStats, needs: Needs, table_bytes: int, in_parts: bool) -> dict[str, Any]:
    """Lists, if a dense table would be large, and a typical feature is in too few rows to fill much of it."""
    classes, room = len(data.class_totals), table_bytes // needs.tables
    if needs.has_lists or not needs.list_bytes or classes < FEWEST_LISTED:
        return {"lists": needs.has_lists, "most_slots": math.inf}
    # A dense table that is large already stays, until it has no more room.
    most_slots = (room if needs.dense_bytes > DENSE_BYTES else min(DENSE_BYTES, room)) // (8 * classes)
    is_sparse = _SPARSE_ROWS * data.nnz < data.width * data.n_rows
    lists = data.width > most_slots and is_sparse and 2 * (data.nnz + needs.entries_learned) < data.width * classes
    both = (8 * classes + needs.list_bytes // 2) * data.width + 12 * data.nnz  # about one weight stays for a non-zero
    may_draft = needs.drafts and not (in_parts or needs.rows_learned or data.multi_label) and classes <= _MOST_DRAFTED
    drafts = lists and may_draft and both <= table_bytes
    return {"lists": lists, "drafts": drafts, "most_slots": math.inf if lists else most_slots}


def _passes(data: DataStats, needs: Needs, lists: bool, table_bytes: int, copies: int) -> dict[str, Any]:
    classes, is_new = len(data.class_totals), not needs.rows_learned
    twice = needs.repeats_labels and lists and data.multi_label and classes >= _MANY_LABELS
    enough = _ENOUGH_ROWS["multi-label" if data.multi_label else "tabular" if data.tabular else "usual"]
    wanted = max(math.ceil(enough / data.n_rows), 1 + twice)
    passes = needs.passes or max(1, min(wanted, _ENOUGH_ENTRIES // (data.nnz + 1), _MOST_PASSES))
    first_passes = passes if twice else first_passes_of(passes)  # the second pass still moves the scores far
    validation = _validation(data, needs, first_passes)
    held_out = validation.get("validation_rows", 0)
    can_tell = held_out >= _FEWEST_TO_STOP_EARLY and data.width * _ROWS_A_FEATURE >= data.n_rows - held_out
    may_stop = needs.stops_early and needs.shuffle and is_new and not needs.passes and not data.multi_label
    has_room = not lists or 4 * data.width * classes <= table_bytes  # among so many classes, counts gain nothing
    return validation | {
        "passes": passes,
        "first_passes": first_passes,
        "early_stopping": may_stop and can_tell and first_passes > 1,
        "shuffle": bool(needs.shuffle),
        "step_factor": step_factor(math.ceil(passes * data.n_rows / copies) + needs.rows_learned),
        "counts_features": needs.counts or (needs.would_count and is_new and has_room),
        "short_lists": twice and passes > 1,
    }


def first_passes_of(passes: int) -> int:
    return max(1, passes - max(1, passes // 4))


def step_factor(rows: float) -> float:
    """For a model that will have learned so many rows."""
    return max(min(_SHORT_RUN / max(rows, 1), 1) ** (1 / 3), _LEAST_STEP)


def _validation(data: DataStats, needs: Needs, first_passes: int) -> dict[str, Any]:
    if needs.validation == HELD_OUT and not needs.shuffle and first_passes == 1:
        return {"validation": PROGRESSIVE}
    if not needs.validation:
        return {}
    if needs.validation == HELD_OUT:
        split = _split(data, needs.seed, SAMPLE_ROWS, _MOST_HELD_OUT)
    else:
        split = _split(data, needs.seed, rows_to_leave_out(data.n_rows, data.nnz, len(data.class_totals)), 1)
    plan = {"validation": needs.validation, "split": split, "validation_rows": round(split.chosen.sum())}
    if needs.shifts and data.n_rows >= _LARGE_UPDATE * needs.rows_learned:
        totals = data.class_totals
        plan["rare"], largest = _rare_classes(totals, data.multi_label), 1 + int(totals.argmax())
        if plan["rare"].any() and needs.validation == HELD_OUT:
            share = min(_RESERVED_FOR / split.rows[1:][plan["rare"]].min(), _MOST_RESERVED if len(totals) > 2 else 1)
            reserved = split.part(largest, min(_RESERVED, share * split.rows[largest] / max(split.chosen[largest], 1)))
            plan |= {"reserved": reserved, "reserved_rows": round(reserved.chosen.sum())}
    return plan


def rows_to_leave_out(n_rows: int, nnz: int, classes: int) -> int:
    return min(SAMPLE_ROWS, _MOST_SCORES // classes, 1 + n_rows * _MOST_LEFT_OUT // max(nnz, 1))


def _split(data: DataStats, seed: int, rows: int, most_share: float) -> Split:
    """So many different rows, in the classes' proportions, and at most a share of any class.

    A rare class gets more. So do the others if there is room, since their few high scores decide its probabilities.
    """
    census = data.take_census(seed)
    distinct = census.distinct
    shares = np.full(len(distinct), rows / distinct.sum())
    if (rare := 1 + np.flatnonzero(_rare_classes(distinct[1:], data.multi_label))).size:
        wanted, room = _RARE_ROWS / distinct[rare], _MOST_FOR_RARE / (8 + data.nnz / data.n_rows)
        shares = shares.clip(min(wanted.max(), room / distinct.sum()))
        shares[rare] = np.maximum(shares[rare], wanted)
    return census.split(shares.clip(max=most_share))


def _rare_classes(totals: NDArray[np.float64], multi_label: bool) -> NDArray[np.bool_]:
    return (totals > 0) & (totals < _RARE * totals.max(initial=0)) & (not multi_label and len(totals) <= _MOST_SHIFTED)
