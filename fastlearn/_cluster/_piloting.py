"""The pilot on a cluster. Each worker samples its partition, and the first races the candidates."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from fastlearn._cluster._partitions import Job, first_row
from fastlearn._cluster._pool import WorkerPool
from fastlearn._cluster._worker import Lines, Messages
from fastlearn._inference import Predictor
from fastlearn._read import Files
from fastlearn._training import FairSample, Settings, is_open, settle, train_afresh, with_useful_columns


def useful_columns(pool: WorkerPool, files: Files, settings: Settings) -> Files:
    return replace(files, options=_on_first(pool, _options, Job(settings, files, [])))


def settled(pool: WorkerPool, job: Job) -> Settings:
    sent = pool.send(job)
    if not pool.result(pool.submit(0, _is_open, sent)):
        return job.settings
    samples = pool.each(_sample, [(sent, k) for k in range(len(job.partitions))], job.whole.size)
    return replace(_on_first(pool, _settle, sent, pool.reduce(FairSample.merged, samples)), budget=job.settings.budget)


def train_on_first(pool: WorkerPool, job: Job) -> Predictor:
    """For the trees that a pilot has chosen, which need all their rows in one place."""
    pool.monitor.notify("Trees need their rows together, so one worker trains this model.")
    return _on_first(pool, _train, pool.send(job))


def _on_first(pool: WorkerPool, task: Callable[..., Any], job: Any, *arguments: Any) -> Any:
    result, lines = pool.result(pool.submit(0, _with_messages, task, job, *arguments))
    pool.show(lines)
    return result


def _with_messages(task: Callable[..., Any], job: Job, *arguments: Any) -> tuple[Any, Lines]:
    with Messages() as messages, job.worker_settings.budget.applied():
        return task(job, *arguments), messages.lines


def _options(job: Job) -> Any:
    return with_useful_columns(job.whole, job.worker_settings).options


def _is_open(job: Job) -> bool:
    with Messages(), job.worker_settings.budget.applied():
        return is_open(job.settings, next(iter(job.whole.open(1))).inputs)


def _sample(job: Job, partition: int) -> FairSample:
    sample, files, budget = FairSample(first_row(partition)), job.partitions[partition], job.worker_settings.budget
    with Messages(partition, files.size), budget.applied():
        for batch in files.open(budget.threads):
            sample.add(batch)
    return sample


def _settle(job: Job, sample: FairSample) -> Settings:
    return settle(job.worker_settings, sample, sample.n_rows)


def _train(job: Job) -> Predictor:
    settings = job.worker_settings
    predictor = train_afresh(job.whole.open(settings.budget.threads), settings)[0]
    predictor.find_names()
    return predictor
