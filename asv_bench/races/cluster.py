"""Training on a local cluster of worker processes, on loopback."""

import sys
from pathlib import Path

import fastlearn as fl
from asv_bench._data import text_file
from asv_bench._measure import Run, Trial, call, command, in_turns
from asv_bench._race import Row, Rows, race
from asv_bench.races.files import accuracy, held_out, in_page_cache
from fastlearn._cluster import local_cluster

# A process's usual peak takes in its children's, so the client prints its own.
_CLIENT = """
import atexit, resource, sys
from fastlearn.cli import main
unit = 1 if sys.platform == "darwin" else 1024
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit))
main()
"""


def _train(size: float, workers: int) -> Trial:
    def trial() -> Run:
        flags = (in_page_cache(text_file(size)), "--workers", workers, "--threads", 1, "-o", "model.fl")
        run = command(sys.executable, "-c", _CLIENT, "train", *flags, stdout="peak")()
        return Run(run.seconds, float(Path("peak").read_text()), accuracy("model.fl", held_out()))

    return trial


def _train_on_running(size: float, workers: int) -> Trial:
    def trial() -> Run:
        with local_cluster(workers) as (client, _):
            client.wait_for_workers(workers)
            fl.train(held_out(), client=client, threads=1)  # the workers import and load the kernels
            return Run(call(fl.train, in_page_cache(text_file(size)), client=client, threads=1)().seconds)

    return trial


@race(
    "Clusters",
    "The generated text, on loopback, with one thread a worker. The commands are whole processes, which also "
    "start the cluster and save the model; their memory is the client's alone, with its scheduler.",
)
def workers() -> Rows:
    two, one = in_turns(_train_on_running(2e9, 2), _train_on_running(2e9, 1), tries=3)
    yield Row("`fl.train` on 2 GB, two running workers", "one running worker", two, one, rival=False)
    two, one, half = in_turns(_train(2e9, 2), _train(2e9, 1), _train(1e9, 2), tries=3)
    yield Row("`train --workers 2` on 2 GB", "`--workers 1`", two, one, rival=False)
    yield Row("the same", "the same on 1 GB", two, half, rival=False)
