"""A job's workers, as the client sees them: which has which partition, and waiting for their tasks."""

import contextlib
import pickle
import subprocess
import time
import uuid
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

from fastlearn._base import check_integer, current_monitor
from fastlearn._catalog import __version__
from fastlearn._cluster._local import local_cluster
from fastlearn._cluster._worker import clear, progress, run_task
from fastlearn._system import core_count, format_size, memory_size, return_free_memory, thread_count
from fastlearn.errors import FastlearnError, ParameterError

#: Dask's handle on a result that lies on a worker. A task that is given one gets the result.
Future = Any

_CONNECT_SECONDS = 4
_SECONDS_WITHOUT_WORKERS = 30
_SECONDS_PAUSED = 10
_TICK, _POLL = 0.5, 0.002
_MOST_WARNINGS = 10


class WorkerPool:
    """There are as many partitions as there were workers at the start.

    A partition's tasks prefer one worker, which has its rows. Callers give each partition one task at a time: Dask
    moves tasks only from a worker that has a queue, and cannot know that the new worker would have to read again.
    """

    def __init__(self, client: Any, processes: Sequence[subprocess.Popen[bytes]] = ()) -> None:
        self._client, self.monitor, self._processes = client, current_monitor(), processes
        self._job = uuid.uuid4().hex
        self._shown: set[str] = set()
        self._homes: list[str] = []
        self._tasks: weakref.WeakSet[Future] = weakref.WeakSet()
        self._demand: Future = None
        self._paused_since: float | None = None
        self.partitions = self.threads = self.memory = 0

    def wait_for_workers(self, threads: int | None) -> None:
        """Wait for workers, and give each partition its threads and memory: a fair share on the least of them."""
        while len(self._workers()) < sum(process.poll() is None for process in self._processes):
            time.sleep(0.02)
        workers = self._workers()
        self._homes, self.partitions = sorted(workers), len(self._processes or workers)
        if self._processes:
            self._homes += [""] * (self.partitions - len(workers))
            self.threads, self.memory = max(1, core_count() // self.partitions), memory_size() // self.partitions
        else:
            self.threads, self.memory = self._resources(workers)
        self.threads = self.threads if threads is None or threads < 0 else thread_count(threads)

    def _resources(self, workers: dict[str, int]) -> tuple[int, int]:
        advice = f"Every worker needs fastlearn {__version__}, as this client has."
        try:
            machines = self._client.run(_describe_machine, workers=list(workers))
        except (ImportError, AttributeError) as error:
            raise FastlearnError(f"A worker cannot run fastlearn's tasks ({error}). {advice}") from None
        neighbours = Counter(address.rpartition(":")[0] for address in machines)
        threads, memory = [], []
        for address, (version, cores, size, limit) in machines.items():
            if version != __version__:
                raise FastlearnError(f"The worker at {address} has fastlearn {version}. {advice}")
            sharing = neighbours[address.rpartition(":")[0]]
            threads.append(max(1, min(workers[address], cores // sharing)))
            memory.append(min(limit or size, size // sharing))
        return min(threads), min(memory)

    def _workers(self) -> dict[str, int]:
        """The threads of each worker, once there is any."""
        deadline = time.monotonic() + _SECONDS_WITHOUT_WORKERS
        while not (workers := self._ask(self._client.nthreads)):
            if self._processes and all(process.poll() is not None for process in self._processes):
                raise FastlearnError("Every worker has died. If they ran out of memory, lower --memory or --workers.")
            if not self._processes and time.monotonic() > deadline:
                raise FastlearnError(
                    f"The scheduler has had no workers for {_SECONDS_WITHOUT_WORKERS} seconds. "
                    "Start some with `dask worker ADDRESS`."
                )
            if not self._processes and self._demand is None:
                # An adaptive cluster starts a worker only for a task, and keeps one for as long as its result is held.
                self._demand = self._ask(self._client.submit, int, key=f"fastlearn-start-{self._job}")
                self._tasks.add(self._demand)
            time.sleep(0.02 if self._processes else _TICK)
        return workers

    def _ask(self, question: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if self._client.status != "running":
            raise FastlearnError("The connection to the scheduler is closed.")
        try:
            return question(*arguments, **options)
        except OSError as error:
            raise FastlearnError(f"The connection to the scheduler was lost: {error}") from None

    def _reassign(self) -> None:
        """Give the partitions of dead workers to those that have the fewest."""
        workers = self._workers()
        for partition, home in enumerate(self._homes):
            if home not in workers:
                self._homes[partition] = min(workers, key=self._homes.count)

    def submit(self, partition: int, function: Callable[..., Any], *arguments: Any) -> Future:
        task = self._client.submit(
            run_task,
            self._job,
            self.threads,
            function,
            *arguments,
            key=f"fastlearn-{function.__name__.strip('_')}-{uuid.uuid4().hex}",
            workers=[self._homes[partition]],
            allow_other_workers=True,
        )
        self._tasks.add(task)
        return task

    def send(self, value: Any) -> Future:
        """Send something large once. The scheduler keeps it, so unlike scattered data it outlives any worker."""
        import cloudpickle

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.submit(0, pickle.loads, cloudpickle.dumps(value))

    def run(self, partition: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """A task, when it is done."""
        return self.wait([self.submit(partition, function, *arguments)])[0]

    def each(self, function: Callable[..., Any], arguments: Iterable[tuple[Any, ...]], size: int = 0) -> list[Future]:
        """A task for each of the first partitions, when all are done. If they read files, those have `size` bytes."""
        return self.wait([self.submit(partition, function, *given) for partition, given in enumerate(arguments)], size)

    def reduce(self, function: Callable[[Any, Any], Any], parts: list[Future]) -> Future:
        """Join the partitions' results two by two, in a fixed tree whose root is at partition 0."""
        stride = 1
        while len(parts) > 1:
            pairs = range(0, len(parts) - 1, 2)
            joined = self.wait([self.submit(k * stride, function, parts[k], parts[k + 1]) for k in pairs])
            parts, stride = joined + parts[2 * len(joined) :], 2 * stride
        return parts[0]

    def wait(self, futures: list[Future], size: int = 0, enough: int | None = None) -> list[Future]:
        """The futures, when all or `enough` are done. The first to fail raises without waiting for the rest."""
        while True:
            for future in futures:
                if future.status in ("error", "cancelled"):
                    self.result(future)
            self._reassign()
            pending = [future for future in futures if future.status != "finished"]
            if len(futures) - len(pending) >= (enough or len(futures)):
                return futures
            # Dask's own wait times out with an error whose cycle holds our futures, and so their results on workers.
            until = time.monotonic() + _TICK
            while not (is_done := any(future.done() for future in pending)) and time.monotonic() < until:
                time.sleep(_POLL)
            if is_done:
                self._paused_since = None
                continue
            if size:
                self._show_reading(size)
            if not self._processes:
                self._refuse_endless_pause()

    def _refuse_endless_pause(self) -> None:
        """Dask pauses a worker near its memory limit until memory is freed, and an idle one will never free any."""
        replies = self._ask(self._client.run, _pause, on_error="ignore")
        paused = {address: reply for address, reply in replies.items() if reply}
        stuck = [address for address, pause in paused.items() if pause.has_tasks or len(paused) == len(replies)]
        self._paused_since = (self._paused_since or time.monotonic()) if stuck else None
        if self._paused_since and time.monotonic() - self._paused_since > _SECONDS_PAUSED:
            raise FastlearnError(
                f"Dask has paused the worker at {stuck[0]}, which is near its memory limit of "
                f"{format_size(paused[stuck[0]].limit)}, so the job cannot go on. Start the workers with a higher "
                "--memory-limit, or with 0 for none, or give fastlearn a --memory of under 80% of that limit."
            )

    def result(self, future: Future) -> Any:
        import distributed

        if not future.done():
            self.wait([future])
        try:
            return future.result()
        except distributed.KilledWorker:
            raise FastlearnError(
                "Several workers died on the same task, probably for lack of memory. Lower --memory."
            ) from None
        except CancelledError:
            raise FastlearnError("The job was cancelled, or the connection to the scheduler was lost.") from None

    def _show_reading(self, size: int) -> None:
        replies = self._ask(self._client.run, progress, self._job, on_error="ignore")
        partitions = {partition: done for reply in replies.values() for partition, done in reply.items()}.values()
        self.monitor.reading(sum(rows for rows, _ in partitions), min(sum(done for _, done in partitions) / size, 1.0))

    def show(self, lines: Iterable[tuple[str, str]]) -> None:
        """Show the workers' messages, each once, and only so many warnings."""
        for kind, line in lines:
            if kind == "notify":
                self.monitor.notify(line)
            elif line not in self._shown:
                self._shown.add(line)
                if len(self._shown) <= _MOST_WARNINGS:
                    self.monitor.warn(line)
                elif len(self._shown) == _MOST_WARNINGS + 1:
                    self.monitor.warn("The workers have more warnings, which are not shown.")

    def release(self) -> None:
        """Leave nothing of the job on a cluster that lives on."""
        if not self._processes:
            # `Client.cancel` can fail in the scheduler, which then drops the client with all its other work.
            for task in list(self._tasks):
                task.release()
            with contextlib.suppress(FastlearnError):
                self._ask(self._client.run, clear, self._job, on_error="ignore")


class _Pause(NamedTuple):
    limit: int
    has_tasks: bool


def _pause(dask_worker: Any) -> _Pause | None:
    """None unless the worker is paused and idle. It then gives back its free memory, which may let it go on."""
    if dask_worker.status.name != "paused" or dask_worker.state.executing_count:
        return None
    return_free_memory()
    waiting = (str(key) for key, task in dask_worker.state.tasks.items() if task.state in ("waiting", "ready"))
    return _Pause(dask_worker.memory_manager.memory_limit or 0, any(key.startswith("fastlearn-") for key in waiting))


def _describe_machine(dask_worker: Any) -> tuple[str, int, int, int | None]:
    return __version__, core_count(), memory_size(), dask_worker.memory_manager.memory_limit


@dataclass(frozen=True)
class Cluster:
    """Where to do the work: on so many new local workers, at a scheduler's address, or through a Dask client."""

    workers: int | None = None
    scheduler: str | None = None
    client: Any = None
    #: For each worker, or None for a fair share of its machine.
    threads: int | None = None

    def __post_init__(self) -> None:
        check_integer("workers", self.workers, 1, 1024, optional=True)
        if sum(choice is not None for choice in (self.workers, self.scheduler, self.client)) > 1:
            raise ParameterError("Give only one of workers, scheduler and client.")
        if not find_spec("distributed"):
            raise FastlearnError("A cluster needs Dask. Install fastlearn with its `dask` extra.")

    @contextlib.contextmanager
    def connect(self) -> Iterator[WorkerPool]:
        """The workers. What is started or connected here is stopped afterwards."""
        with contextlib.ExitStack() as stack:
            if self.workers:
                pool = WorkerPool(*stack.enter_context(local_cluster(self.workers)))
            elif self.scheduler is not None:
                pool = WorkerPool(stack.enter_context(_connect(self.scheduler)))
            else:
                pool = WorkerPool(_checked(self.client))
            pool.wait_for_workers(self.threads)
            stack.callback(pool.release)
            pool.monitor.notify(f"{pool.partitions:,} worker(s), with {pool.threads:,} thread(s) each")
            yield pool


def _connect(address: str) -> Any:
    from distributed import Client

    example = "such as tcp://127.0.0.1:8786"
    if not isinstance(address, str) or not address.strip():  # given none, Dask would start a cluster of its own
        raise ParameterError(f"scheduler must be an address, {example}; got {address!r}.")
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise ParameterError(f"Cannot use {address!r} as a scheduler's address, {example}: {error}") from None
    except OSError:
        raise FastlearnError(
            f"Cannot reach a Dask scheduler at {address} within {_CONNECT_SECONDS} seconds. "
            "Check the address, and that `dask scheduler` runs there."
        ) from None


def _checked(client: Any) -> Any:
    from distributed import Client

    if not isinstance(client, Client) or client.asynchronous:
        raise ParameterError(f"client must be a dask.distributed.Client that is not asynchronous; got {client!r}.")
    return client
