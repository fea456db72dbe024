"""The latest figures of every benchmark, gathered from asv's results, with the machine that they came from.

They are kept in the repository, so that one file's benchmarks can be run again, anywhere, without the others.
"""

import contextlib
import itertools
import json
import math
import platform
import re
from ast import literal_eval
from collections.abc import Iterator
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from fastlearn._system import core_count, memory_size

FOLDER = Path(__file__).resolve().parent
LATEST = FOLDER / "results.json"
_PACKAGES = ("fastlearn", "numba", "numpy", "scipy", "pyarrow")
_PEERS = ("scikit-learn", "vowpalwabbit", "fasttext-community", "lightgbm", "distributed")

#: Benchmark → {"hardware": text, "versions": text, "figures": workload → figure → number}
Results = dict[str, dict[str, Any]]


def benchmark_files() -> list[str]:
    """The names of the modules that hold benchmarks."""
    return sorted(path.stem for path in FOLDER.glob("[!_]*.py"))


def declared() -> Iterator[tuple[str, Any]]:
    """Every benchmark's asv name and function, in the order of the source."""
    for file in benchmark_files():
        for name, function in vars(import_module(f"asv_bench.{file}")).items():
            if name.startswith("track_"):
                yield f"{file}.{name}", function


def from_asv(folder: Path, since: float) -> Results:
    """What asv has measured on this machine since the time `since`. Skipped and failed figures are left out."""
    results: Results = {}
    for path in folder.glob("*/*-*.json"):
        saved = json.loads(path.read_text())
        for name, cells in saved["results"].items():
            result = dict(zip(saved["result_columns"], cells, strict=False))
            if result.get("started_at", 0) >= since * 1000 and (figures := _figures(result)):
                results[name] = {"hardware": _hardware(), "versions": _versions(), "figures": figures}
    return results


def update_latest(new: Results) -> Results:
    """Put `new` among the kept results, drop those of benchmarks that are gone, and return them all."""
    results = (json.loads(LATEST.read_text()) if LATEST.exists() else {}) | new
    results = {name: results[name] for name, _ in declared() if name in results}
    LATEST.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    return results


def _figures(result: dict[str, Any]) -> dict[str, dict[str, float]]:
    figures: dict[str, dict[str, float]] = {}
    for (workload, name), number in zip(itertools.product(*result["params"]), result["result"] or (), strict=False):
        if number is not None and not math.isnan(number):
            figures.setdefault(literal_eval(workload), {})[literal_eval(name)] = float(f"{number:.6g}")
    return figures


def _hardware() -> str:
    processor, vectors = platform.processor() or platform.machine(), ""
    with contextlib.suppress(OSError):
        facts = Path("/proc/cpuinfo").read_text()
        processor = next(iter(re.findall(r"model name\s*: (.*)", facts)), processor)
        vectors = " with AVX-512" if "avx512f" in facts else " with AVX2" if "avx2" in facts else ""
    return f"{core_count()} cores of {processor}{vectors}, {memory_size() / 2**30:.0f} GiB, {platform.system()}"


def _versions() -> str:
    versions = [f"Python {platform.python_version()}"]
    for package in (*_PACKAGES, *_PEERS):
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return ", ".join(versions)
