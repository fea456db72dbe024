"""Training on a cluster: read, agree on the features, take the learner to the rows, and bring back the model."""

from dataclasses import replace

from fastlearn._cluster import _steps as steps
from fastlearn._cluster._exchange import Parcel, exchange, own_rows, received_rows
from fastlearn._cluster._grading import graded
from fastlearn._cluster._partitions import Job, Shared, finish, read_stats, share_space, summarise
from fastlearn._cluster._piloting import settled, train_on_first, useful_columns
from fastlearn._cluster._pool import Cluster, Future, WorkerPool
from fastlearn._cluster._rounds import ClusterRunner
from fastlearn._cluster._shards import cut, deal, shareable
from fastlearn._cluster._worker import worker_cache
from fastlearn._data import KEY_BINS, DataStats
from fastlearn._inference import Predictor
from fastlearn._learning import Learner, Plan, Schedule, run_passes
from fastlearn._read import Files
from fastlearn._training import CorpusStats, Settings, recorded, warn_if_useless
from fastlearn.errors import ParameterError

_BYTES_A_ROW = 80
_PARCEL_BYTES = 8  # for an entry, at most


def train_on_cluster(cluster: Cluster, files: Files, settings: Settings) -> Predictor:
    if len(settings.members) > 1:
        raise ParameterError(f"The mean {settings.model} cannot scale out. Train it on one machine.")
    settings.new_learner(on_cluster=True)
    files = shareable(files)
    settings = replace(settings, budget=settings.budget.for_cluster())
    with cluster.connect() as pool:
        files = cut(useful_columns(pool, graded(files, pool), settings), pool)
        partitions = deal(files, pool.partitions, in_order=False)
        settings = settled(pool, Job(settings, files, partitions))
        if settings.most_rows:
            return train_on_first(pool, Job(settings, files, partitions))
        merging = settings.new_learner().merging
        job, readers = pool.send(Job(settings, files, partitions)), range(len(partitions))
        stats = pool.reduce(CorpusStats.merged, pool.each(read_stats, [(job, k) for k in readers], files.size))
        shared = pool.run(0, share_space, job, stats, pool.partitions)
        summaries = [pool.result(task) for task in pool.each(summarise, [(shared, k) for k in readers])]
        pool.show(line for summary in summaries for line in summary.lines)
        data, plan = pool.result(pool.submit(0, _plan, shared))
        if merging == "sum":
            learner = _sum(pool, shared, plan, len(readers))
        elif merging == "join":
            budget = settings.budget
            memory = budget.in_memory * 3 // 4 if budget.limit else budget.stated or pool.memory // 2  # and the trees
            learner = _join(pool, shared, plan, data, len(readers), memory)
        else:
            runner = ClusterRunner(pool, shared, data, plan, summaries, settings.budget)
            run_passes(plan, runner)
            learner = runner.learner
        predictor = pool.result(pool.submit(0, finish, shared, stats, learner))
    warn_if_useless(predictor)
    return recorded(predictor, settings)


def _plan(shared: Shared) -> tuple[DataStats, Plan]:
    return shared.space.data, shared.space.plan


def _sum(pool: WorkerPool, shared: Future, plan: Plan, readers: int) -> Future:
    """Each worker learns its own rows once."""
    learner = pool.reduce(steps.merged, pool.each(_learn_own, [(shared, k) for k in range(readers)]))
    if not plan.split:
        return learner
    return pool.run(0, steps.validate, learner, steps.find_sample(pool, shared, learner, readers))


def _learn_own(shared: Shared, partition: int) -> Learner:
    learner, data = shared.start(), own_rows(shared, partition)
    learner.class_totals = shared.class_totals(partition)  # the copies' are summed too
    learner.measure(data, data)
    learner.learn(Schedule(data, learner.plan).all_rows(0))
    return learner


def _join(pool: WorkerPool, shared: Future, plan: Plan, data: DataStats, readers: int, memory: int) -> Future:
    """Each worker fits some of an ensemble's members, on all the rows if they fit in its memory."""
    workers = min(pool.partitions, plan.needs.members)
    size = (
        plan.needs.bytes_per_entry + plan.needs.bytes_per_thread * pool.threads + _PARCEL_BYTES
    ) * data.nnz + _BYTES_A_ROW * data.n_rows
    bins = min(max(memory * KEY_BINS // size, 1), KEY_BINS)
    if bins < KEY_BINS:
        pool.monitor.notify(f"To bound memory, each worker grows its trees on a random {bins / KEY_BINS:.1%} of rows.")
    firsts = [(KEY_BINS - bins) * k // max(workers - 1, 1) for k in range(workers)]
    parcels = exchange(pool, shared, readers, [range(first, first + bins) for first in firsts])
    parts = pool.each(_learn_members, [(shared, own, k, workers) for k, own in enumerate(parcels)])
    return pool.reduce(steps.merged, parts)


def _learn_members(shared: Shared, parcels: list[Parcel], part: int, parts: int) -> Learner:
    learner, data = shared.start(), received_rows(shared, parcels)
    learner.weigh_classes(data)
    learner.fit_members(data, part, parts, worker_cache().threads)
    return learner
