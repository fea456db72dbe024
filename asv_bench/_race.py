"""Declaring a race, and keeping its latest rows with the method and the machine that they came from."""

import json
import math
import platform
import re
from collections.abc import Callable, Iterable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import fastlearn as fl
from asv_bench._measure import Run
from fastlearn._system import core_count, memory_size

RESULTS = Path(__file__).with_name("results.json")
_PACKAGES = ("numba", "numpy", "scipy", "pyarrow", "distributed")
_PEERS = ("scikit-learn", "vowpalwabbit", "fasttext-community", "lightgbm", "omikuji", "catboost", "river")


class Row(NamedTuple):
    """A line of a table in docs/benchmarks.md."""

    workload: str
    peer: str
    ours: Run
    theirs: Run = Run()
    #: The name of the runs' score. Accuracy is shown as a percentage.
    score: str = "accuracy"
    lower_is_better: bool = False
    #: False where the other side is a floor or another setting of ours, and so not a peer that could win.
    rival: bool = True


Rows = Iterable[Row]


class Race(NamedTuple):
    run: Callable[[], Rows]
    section: str
    note: str


#: By `file.function`, in the order of the source.
RACES: dict[str, Race] = {}


def race(section: str, note: str) -> Callable[[Callable[[], Rows]], Callable[[], Rows]]:
    """Declare a function that yields rows for the heading `section`. `note` says how they are measured."""

    def declare(run: Callable[[], Rows]) -> Callable[[], Rows]:
        RACES[f"{run.__module__.rpartition('.')[2]}.{run.__name__}"] = Race(run, section, note)
        return run

    return declare


def record(race: Race, rows: Rows) -> dict[str, Any]:
    """A race's entry in results.json. It holds its own note, which stays true if the race is changed later."""

    def figures(run: Run) -> dict[str, Any]:
        numbers = {name: float(f"{x:.6g}") for name, x in zip(Run._fields, run[:5], strict=False) if not math.isnan(x)}
        return numbers | {"timing": run.timing}

    saved = [row._asdict() | {"ours": figures(row.ours), "theirs": figures(row.theirs)} for row in rows]
    return {"section": race.section, "note": race.note, "hardware": hardware(), "versions": _versions(), "rows": saved}


def rows_of(entry: dict[str, Any]) -> list[Row]:
    return [Row(**row | {side: Run(**row[side]) for side in ("ours", "theirs")}) for row in entry["rows"]]


def update(new: dict[str, Any], path: Path = RESULTS) -> dict[str, Any]:
    """Put `new` among the kept entries, drop those of races that are gone, and return them all."""
    results = json.loads(path.read_text(encoding="utf-8")) | new
    results = {name: results[name] for name in RACES if name in results}
    path.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    return results


def hardware() -> str:
    facts = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    processor = next(iter(re.findall(r"model name\s*: (.*)", facts)), platform.machine())
    vectors = " with AVX-512" if "avx512f" in facts else " with AVX2" if "avx2" in facts else ""
    return f"{core_count()} cores of {processor}{vectors}, {memory_size() / 2**30:.0f} GiB, {platform.system()}"


def _versions() -> str:
    others = (f"{package} {metadata.version(package)}" for package in (*_PACKAGES, *_PEERS))
    return ", ".join([f"Python {platform.python_version()}", f"fastlearn {fl.__version__}", *others])
