"""Training on a cluster: read, agree on the features, take the learner to the rows, and bring back the model."""

from dataclasses import replace

from fastlearn._core import PartialLearner, Plan, run_passes
from fastlearn._data import KEY_BINS, DataStats
from fastlearn.cluster._exchange import Parcel, exchange, own_rows, received_rows
from fastlearn.cluster._partitions import Job, Shared, Summary, finish, read_stats, share_space, summarise
from fastlearn.cluster._pool import Cluster, Future, WorkerPool
from fastlearn.cluster._rounds import ClusterRunner
from fastlearn.cluster._sampling import fetch_sample
from fastlearn.cluster._shards import cut, deal, shareable
from fastlearn.cluster._worker import worker_cache
from fastlearn.inference import Predictor
from fastlearn.read import Files
from fastlearn.training import CorpusStats, Settings

_BYTES_A_ROW = 80
_PARCEL_BYTES = 8  # for an entry, at most


def train_on_cluster(cluster: Cluster, files: Files, settings: Settings) -> Predictor:
    merging, files = settings.new_learner(on_cluster=True).merging, shareable(files)
    settings = replace(settings, budget=settings.budget.for_cluster())
    with cluster.connect() as pool:
        files = cut(files, pool)
        # Sums are exact, so their rows need the numbers that one machine gives them. The others want fair samples.
        partitions = deal(files, pool.partitions, in_order=merging == "sum")
        job, readers = pool.send(Job(settings, files, partitions)), range(len(partitions))
        stats = pool.reduce(CorpusStats.merged, pool.each(read_stats, [(job, k) for k in readers], files.size))
        shared = pool.run(0, share_space, job, stats)
        summaries = [pool.result(task) for task in pool.each(summarise, [(shared, k) for k in readers])]
        pool.show(line for summary in summaries for line in summary.lines)
        data, plan = pool.result(pool.submit(0, _plan, shared))
        if merging == "sum":
            learner = _sum(pool, shared, plan, summaries, settings.seed)
        elif merging == "join":
            budget = settings.budget
            memory = budget.in_memory * 3 // 4 if budget.limit else budget.stated or pool.memory // 2  # and the trees
            learner = _join(pool, shared, plan, data, len(readers), memory)
        else:
            runner = ClusterRunner(pool, shared, data, plan, summaries, settings.budget)
            run_passes(plan, runner)
            learner = runner.learner
        return pool.result(pool.submit(0, finish, shared, stats, learner))


def _plan(shared: Shared) -> tuple[DataStats, Plan]:
    return shared.space.data, shared.start().plan


def _sum(pool: WorkerPool, shared: Future, plan: Plan, summaries: list[Summary], seed: int) -> Future:
    """Each worker learns its own rows once."""
    learner = pool.reduce(PartialLearner.merge, pool.each(_learn_own, [(shared, k) for k in range(len(summaries))]))
    if plan.sampled is None:
        return learner
    sample = fetch_sample(pool, shared, plan.sampled, [int(summary.bin_starts[-1]) for summary in summaries], seed)
    return pool.run(0, PartialLearner.calibrate_on_sample, learner, sample)


def _learn_own(shared: Shared, partition: int) -> PartialLearner:
    data = own_rows(shared, partition)
    data.class_totals = shared.class_totals(partition)
    return shared.start().learn(data)


def _join(pool: WorkerPool, shared: Future, plan: Plan, data: DataStats, readers: int, memory: int) -> Future:
    """Each worker fits some of an ensemble's members, on all the rows if they fit in its memory."""
    workers = min(pool.partitions, plan.members)
    size = (
        plan.bytes_per_entry + plan.bytes_per_thread * pool.threads + _PARCEL_BYTES
    ) * data.nnz + _BYTES_A_ROW * data.n_rows
    bins = min(max(memory * KEY_BINS // size, 1), KEY_BINS)
    if bins < KEY_BINS:
        pool.monitor.notify(f"To bound memory, each worker grows its trees on a random {bins / KEY_BINS:.1%} of rows.")
    firsts = [(KEY_BINS - bins) * k // max(workers - 1, 1) for k in range(workers)]
    parcels = exchange(pool, shared, readers, [range(first, first + bins) for first in firsts])
    parts = pool.each(_learn_members, [(shared, own, k, workers) for k, own in enumerate(parcels)])
    return pool.reduce(PartialLearner.merge, parts)


def _learn_members(shared: Shared, parcels: list[Parcel], part: int, parts: int) -> PartialLearner:
    return shared.start().learn_members(received_rows(shared, parcels), part, parts, worker_cache().threads)
