"""The first stage of training: each lane is read once, and what the lanes have counted becomes one feature space."""

import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._core import Classifier, LabelIndex
from fastlearn._data import KEY_RANGES, Spool
from fastlearn.cluster._cache import Lines, Notes, desk
from fastlearn.cluster._shards import Share
from fastlearn.features import MOST_DOCUMENTS, NumericFeatures, TextFeatures
from fastlearn.inference._predictor import Predictor
from fastlearn.inference._words import Words
from fastlearn.training._corpus import Corpus
from fastlearn.training._duplicates import DuplicateCounter
from fastlearn.training._fit import Trainer

_LANE_BITS = 40  # lane `k` numbers its rows from k << 40, as it cannot know how many come before


@dataclass(frozen=True)
class Job:
    """All that is needed to read any lane."""

    trainer: Trainer
    whole: Share
    shares: list[Share]


class Lane(NamedTuple):
    corpus: Corpus
    layout: dict[str, Any]
    warnings: Lines


def first_row(lane: int) -> int:
    return lane << _LANE_BITS


def piece_starts(spool: Spool) -> NDArray[np.int64]:
    """How many rows come before each piece."""
    return sum((run.row_starts for run in spool.runs), np.zeros(KEY_RANGES + 1, np.int64))


def lane_of(job: Job, lane: int) -> Lane:
    """A lane's rows, which are read unless this worker has them."""
    return desk().keep(lane, lambda: _read(job, lane))


def _read(job: Job, lane: int) -> Lane:
    trainer, share = job.trainer, job.shares[lane]
    # Every lane looks at the start of the whole input, as one machine would, and so all choose the same features.
    features, _ = trainer.new_features(iter(job.whole.files(Notes()).open(1)))
    budget = trainer.budget._replace(threads=desk().threads)
    corpus = Corpus(features, LabelIndex(), trainer.new_words(features), budget, trainer.seed)
    corpus.rows = first_row(lane)
    notes = Notes(lane, share.size)
    files = share.files(notes)
    reader = files.open(budget.threads)
    corpus.read(files.shown(reader))
    return Lane(corpus, reader.layout, notes.warnings)


@dataclass
class Census:
    """What some lanes hold."""

    #: For text, the rules and the weighting. For numeric rows, None.
    text: tuple[Any, Any] | None
    #: For text, each bucket's documents. For numeric rows, the columns that occur.
    counts: NDArray[np.uint32]
    books: list[LabelIndex]
    words: Words | None
    layout: dict[str, Any]
    lane_rows: list[int]
    piece_starts: NDArray[np.int64]
    nnz: int
    total_weight: float
    negative: bool
    warnings: Lines
    duplicates: DuplicateCounter


def count_lane(job: Job, lane: int) -> Census:
    corpus, layout, warnings = lane_of(job, lane)
    features, spool = corpus.features, corpus.spool
    if isinstance(features, TextFeatures):
        text, counts = (features.rules, features.weighting), features.frequencies.table.copy()
    else:
        text, counts = None, features.ids
    sizes = [spool.n_rows], piece_starts(spool), spool.nnz, corpus.total_weight
    return Census(
        text, counts, [corpus.book], corpus.words, layout, *sizes, corpus.negative, warnings, corpus.duplicates
    )


def join(one: Census, other: Census) -> Census:
    words = one.words and one.words.copy()
    if words and other.words:
        words.merge(other.words)
    duplicates = copy.copy(one.duplicates)
    duplicates.merge(other.duplicates)
    summed = ("books", "lane_rows", "piece_starts", "nnz", "total_weight", "warnings")
    layout = one.layout or other.layout
    return replace(
        one,
        counts=np.minimum(one.counts + other.counts, MOST_DOCUMENTS)
        if one.text
        else np.union1d(one.counts, other.counts),
        words=words,
        duplicates=duplicates,
        layout=layout | ({"multi_label": True} if other.layout.get("multi_label") else {}),
        negative=one.negative or other.negative,
        **{name: getattr(one, name) + getattr(other, name) for name in summed},
    )


@dataclass(frozen=True)
class Outline:
    """The size of the whole input. This much the client gets, to plan the learning."""

    n_rows: int
    nnz: int
    width: int
    multi_label: bool
    lane_rows: list[int]
    #: Rows have random keys, and a *piece* is a range of keys. This is how many rows come before each piece.
    piece_starts: NDArray[np.int64]
    #: The most that a lane's mix of classes differs from the mix of all, from 0 to 1.
    skew: float
    lines: Lines


@dataclass(frozen=True)
class Space:
    """What all lanes learn in."""

    job: Job
    outline: Outline
    features: TextFeatures | NumericFeatures
    classes: NDArray[Any]
    class_totals: NDArray[np.float64]
    #: For each lane, the position among the classes of each of its label codes.
    positions: list[NDArray[np.int32]]
    #: The fields of the `Trained` to come, but for its features, learner and words.
    facts: dict[str, Any]


def settle(job: Job, census: Census) -> Space:
    """Decide the features and classes as one machine would have, by presenting the census as a corpus."""
    notes, n_rows = Notes(), sum(census.lane_rows)
    trainer = replace(job.trainer, monitor=notes)
    book, codes = _one_book(census.books)
    corpus = Corpus(_features(census, n_rows), book, None, trainer.budget, trainer.seed)
    corpus.rows, corpus.total_weight, corpus.negative = n_rows, census.total_weight, census.negative
    corpus.duplicates = census.duplicates
    corpus.spool.n_rows, corpus.spool.nnz = n_rows, census.nnz
    predictor = Predictor(corpus.features, trainer.new_learner(), layout=census.layout)
    classes, data = trainer._finish_reading(predictor, corpus, trainer.is_multi_label(book, census.layout))
    predictor.learner._check_training(data, classes)

    mix = book.totals / (book.totals.sum() or 1)
    owns = (np.bincount(own, lane.totals, len(mix)) for own, lane in zip(codes, census.books, strict=True))
    skew = max(float(np.abs(own / (own.sum() or 1) - mix).sum()) / 2 for own in owns)
    lines = census.warnings + notes.lines
    outline = Outline(
        n_rows, census.nnz, data.width, data.multi_label, census.lane_rows, census.piece_starts, skew, lines
    )
    facts = {name: value for name, value in vars(predictor).items() if name not in ("features", "learner", "words")}
    positions = book.sorted()[1].astype(np.int32)
    by_lane = [positions[own] for own in codes]
    return Space(job, outline, corpus.features, classes, data.class_totals, by_lane, facts)


def _one_book(books: list[LabelIndex]) -> tuple[LabelIndex, list[NDArray[np.int32]]]:
    """A book of all the classes, and its code for each code of each lane."""
    book, codes = LabelIndex(), []
    for lane in books:
        codes.append(np.array([book.code(name) for name in lane.names], np.int32))
        book.count(np.bincount(codes[-1], lane.totals).astype(float))
        book.several, book.none = book.several or lane.several, book.none or lane.none
    return book, codes


def _features(census: Census, n_rows: int) -> TextFeatures | NumericFeatures:
    if census.text is None:
        numeric = NumericFeatures()
        numeric.columns.add(census.counts)
        return numeric
    features = TextFeatures(*census.text)
    features.frequencies.add(slice(None), census.counts, n_rows)
    return features


def outline_of(space: Space) -> Outline:
    return space.outline


def words_of(census: Census) -> Words | None:
    return census.words


def finish(space: Space, words: Words | None, learner: Classifier) -> Predictor:
    """The model. Its words are named here, so that the sample of text stays on the workers."""
    predictor = Predictor(space.features, learner, words=words and words.copy(), **space.facts)
    predictor.settle_words()
    return predictor
