"""Training on a local cluster of worker processes, on loopback."""

import sys
from pathlib import Path

from asv_bench._data import text_file
from asv_bench._declare import Comparisons, Row, benchmark
from asv_bench._measure import Run, measure_process
from asv_bench._profile import QUICK
from asv_bench.files import TEST_SIZE, accuracy, in_page_cache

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


@benchmark(
    "Clusters",
    Row("`train --workers 2 --threads 1` on 2 GB", "`--workers 1 --threads 1`", rival=False),
    Row("the same", "the same on 1 GB", rival=False),
    note="Whole processes on the generated text, with the start of the cluster. Memory is the client's alone, with "
    "its scheduler.",
)
def track_workers() -> Comparisons:
    if not QUICK:
        _train(text_file(TEST_SIZE, test=True), 2)  # compiles the kernels
    two = _train(text_file(2e9), 2)
    yield two, _train(text_file(2e9), 1)
    yield two, _train(text_file(1e9), 2)
