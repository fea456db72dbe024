"""The first stage of training: each partition is read once, and their statistics become one feature space."""

import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastlearn._cluster._worker import Lines, Messages, worker_cache
from fastlearn._inference import Predictor
from fastlearn._learning import Learner
from fastlearn._read import Files
from fastlearn._system import free_memory_at_once
from fastlearn._training import Corpus, CorpusStats, FeatureSpace, Settings, choose_features, prepare, settle_space

_ROW_BITS = 40  # partition `k` numbers its rows from k << 40, as it cannot know how many come before


@dataclass(frozen=True)
class Job:
    """All that is needed to read any partition."""

    settings: Settings
    whole: Files
    partitions: list[Files]

    @property
    def worker_settings(self) -> Settings:
        threads = worker_cache().threads
        return replace(self.settings, budget=self.settings.budget._replace(threads=threads).for_training())

    def corpus(self, partition: int) -> tuple[Corpus, Lines]:
        """A partition's rows and warnings. It is read unless this worker has it."""
        return worker_cache().get(partition, lambda: self._read(partition))

    def _read(self, partition: int) -> tuple[Corpus, Lines]:
        settings, files = self.worker_settings, self.partitions[partition]
        if settings.budget.limit:
            free_memory_at_once()
        with Messages(), settings.budget.applied():
            # Every worker looks at the start of the whole input, and so all choose the same features.
            features, _ = choose_features(iter(self.whole.open(1)), settings)
        with Messages(partition, files.size) as messages, settings.budget.applied():
            reader = files.open(settings.budget.threads)
            return prepare(reader, settings, features=features, first_row=first_row(partition)), messages.warnings


def first_row(partition: int) -> int:
    return partition << _ROW_BITS


class Shared(NamedTuple):
    """What every worker learns in. It leaves out the sample of text, which only the last step needs."""

    job: Job
    space: FeatureSpace
    lines: Lines

    def start(self) -> Any:
        """A learner that knows the classes and features of all the rows, and follows the plan."""
        learner = self.job.settings.new_learner()
        learner.follow(self.space.plan)
        learner.begin(self.space.data, self.space.classes)
        return learner

    def class_totals(self, partition: int) -> NDArray[np.float64]:
        labels = self.job.corpus(partition)[0].stats.labels
        return np.bincount(self.space.positions_of(labels), labels.totals, len(self.space.classes)).astype(float)


class Summary(NamedTuple):
    """What the client gets to know of a partition."""

    #: Rows have random keys, and a bin is a range of keys. This is how many rows come before each bin.
    bin_starts: NDArray[np.int64]
    class_totals: NDArray[np.float64]
    lines: Lines


def read_stats(job: Job, partition: int) -> CorpusStats:
    return job.corpus(partition)[0].stats


def share_space(job: Job, stats: CorpusStats, workers: int) -> Shared:
    with Messages() as messages:
        space = settle_space(stats, job.settings, job.settings.new_learner(), workers=workers)
    space.features.names = None
    return Shared(job, space, messages.lines)


def summarise(shared: Shared, partition: int) -> Summary:
    corpus, warnings = shared.job.corpus(partition)
    return Summary(
        corpus.spool.bin_starts, shared.class_totals(partition), warnings + ([] if partition else shared.lines)
    )


def finish(shared: Shared, stats: CorpusStats, learner: Learner) -> Predictor:
    """The model. Its features are named here, so that the sample of text stays on the workers."""
    features = copy.copy(shared.space.features)
    features.names = copy.copy(stats.features.names)
    predictor = replace(shared.space, features=features).predictor(learner)
    predictor.find_names()
    return predictor
