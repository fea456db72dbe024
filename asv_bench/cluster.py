"""Training on a local cluster of worker processes, on loopback."""

import sys
from pathlib import Path

import fastlearn as fl
from asv_bench._data import text_file
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import Run, measure, measure_process
from asv_bench._profile import sized
from asv_bench.files import TEST_SIZE, accuracy, in_page_cache
from fastlearn.cluster import local_cluster

# A process's usual peak takes in its children's, so the client prints its own.
_CLIENT = """
import atexit, resource, sys
from fastlearn.cli import main
unit = 1 if sys.platform == "darwin" else 1024
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit))
main()
"""


def _train(data: Path, workers: int) -> Run:
    flags = ("--workers", workers, "--threads", 1, "-o", "model.fl")
    run = measure_process(sys.executable, "-c", _CLIENT, "train", in_page_cache(data), *flags, stdout="peak")
    return run._replace(memory=float(Path("peak").read_text())).scored(accuracy("model.fl", classes=2))


def _train_on_running(data: Path, workers: int) -> Run:
    with local_cluster(workers) as (client, _):
        client.wait_for_workers(workers)
        fl.train(text_file(TEST_SIZE, test=True), client=client, threads=1)  # the workers import and load the kernels
        in_page_cache(data)
        return Run(measure(lambda: fl.train(data, client=client, threads=1))[0].seconds)


@benchmark(
    "Clusters",
    Row("`fl.train` on 2 GB, two running workers", "one running worker", rival=False),
    Row("`train --workers 2` on 2 GB", "`--workers 1`", rival=False),
    Row("the same", "the same on 1 GB", rival=False),
    note="The generated text, on loopback, with one thread a worker. The commands are whole processes, which also "
    "start the cluster and save the model; their memory is the client's alone, with its scheduler.",
)
def track_workers() -> Comparisons:
    turns = [[_train_on_running(text_file(2e9), workers) for workers in (2, 1)] for _ in range(sized(quick=1, full=2))]
    yield min(turn[0] for turn in turns), min(turn[1] for turn in turns)
    two = _train(text_file(2e9), 2)
    yield two, _train(text_file(2e9), 1)
    yield two, _train(text_file(1e9), 2)
