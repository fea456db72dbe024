"""Run asv, then write docs/benchmarks.md from its results: `python -m asv_bench [--profile NAME] [FILE...]`."""

import argparse
import compileall
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from asv_bench import _page, _plot, _results
from asv_bench._profile import PROFILES

ROOT = _results.FOLDER.parent
_ASV = (sys.executable, "-m", "asv")


def run_asv(patterns: list[str], profile: str, scratch: Path) -> tuple[_results.Results, int]:
    """Run the benchmarks whose names match, and return their results and asv's exit status."""
    # The quick profile's figures mean nothing, so they stay out of asv's history.
    folder = scratch / "results" if profile == "quick" else ROOT / ".asv/results"
    settings = json.loads((_results.FOLDER / "asv.conf.json").read_text())
    settings |= {"repo": str(ROOT), "benchmark_dir": str(_results.FOLDER), "results_dir": str(folder)}
    settings |= {"env_dir": str(scratch / "env")}
    (scratch / "asv.conf.json").write_text(json.dumps(settings))
    start = time.time()
    subprocess.run([*_ASV, "machine", "--yes"], cwd=scratch, check=True, stdout=subprocess.DEVNULL)
    command = [*_ASV, "run", "--python=same", "--set-commit-hash=HEAD", "--show-stderr", "--durations=10"]
    command += [f"--bench={pattern}" for pattern in patterns]
    status = subprocess.run(command, cwd=scratch, env=os.environ | {"FASTLEARN_BENCH_PROFILE": profile}).returncode
    return _results.from_asv(folder, start), status


def compile_bytecode() -> None:
    """As an installation does. Without bytecode, start-up times would measure Python's compiler."""
    for folder in (ROOT / "fastlearn", sysconfig.get_path("purelib")):
        compileall.compile_dir(folder, quiet=2)


def main() -> int:
    """Do what the command line asks, and return the exit status."""
    parser = argparse.ArgumentParser(prog="python -m asv_bench", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="FILE[.track_NAME]", help="run these alone; the rest keep theirs")
    parser.add_argument("--profile", choices=PROFILES, default="full", help="quick only checks that all of them run")
    parser.add_argument("--no-run", action="store_true", help="only write the docs again, from the kept results")
    options = parser.parse_args()
    results: _results.Results = {}
    status = 0
    with tempfile.TemporaryDirectory() as scratch:
        if not options.no_run:
            compile_bytecode()
            patterns = [rf"^{name.removesuffix('.py')}\b" for name in options.only]
            results, status = run_asv(patterns, options.profile, Path(scratch))
            print(_page.tables(results))
        if options.profile == "quick":
            docs = Path(scratch)
        else:
            docs, results = ROOT / "docs", _results.update_latest(results)
            _page.write_measured(ROOT / "README.md", _page.headlines(results))
        (docs / "benchmarks.md").write_text(_page.page(results), encoding="utf-8")
        _plot.draw(results, docs / _plot.FILE)
    return status


if __name__ == "__main__":
    sys.exit(main())
