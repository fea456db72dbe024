"""Run races, and rewrite their rows in the docs: `python -m asv_bench [--tries N] [RACE...]`."""

import argparse
import compileall
import gc
import os
import pkgutil
import sysconfig
import tempfile
import time
from importlib import import_module

import fastlearn as fl
from asv_bench import _measure, _page, races
from asv_bench._race import RACES, record, update
from asv_bench.suites._inputs import QUICK, ROOT, Skip


def run(name: str) -> None:
    """Run a race in a folder of its own, print its rows and, except in a quick run, record them."""
    start, home = time.perf_counter(), os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            result = {name: record(RACES[name], RACES[name].run())}
        except Skip as reason:
            return print(f"{name} is skipped: {reason}")
        finally:
            os.chdir(home)
    print(f"{_page.tables(result)}\n\n{name} took {time.perf_counter() - start:.1f} s.\n", flush=True)
    if not QUICK:
        _page.write(update(result))


def main() -> None:
    for module in pkgutil.iter_modules(races.__path__):
        import_module(f"{races.__name__}.{module.name}")
    parser = argparse.ArgumentParser(prog="python -m asv_bench", description=__doc__, epilog=", ".join(RACES))
    parser.add_argument("only", nargs="*", metavar="FILE[.RACE]", help="run these alone; the rest keep their rows")
    parser.add_argument("--tries", type=int, choices=range(1, 100), metavar="N", help="turns for each side")
    parser.add_argument("--no-run", action="store_true", help="only write the docs again, from the kept rows")
    options = parser.parse_args()
    if options.no_run:
        return _page.write(update({}))
    chosen = {only: [name for name in RACES if only in (name, name.partition(".")[0])] for only in options.only}
    if unknown := [only for only, names in chosen.items() if not names]:
        parser.error(f"no race is called {unknown[0]}; --help lists them")
    _measure.forced_tries = options.tries or _measure.forced_tries
    if not QUICK:  # as an installation does, so that no race times a compiler
        fl.warm_up()
        for folder in (ROOT / "fastlearn", sysconfig.get_path("purelib")):
            compileall.compile_dir(folder, quiet=2)
    gc.freeze()  # each try starts with a collection, which need not walk the libraries again
    for name in [name for names in chosen.values() for name in names] or RACES:
        run(name)


if __name__ == "__main__":
    main()
