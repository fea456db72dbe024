"""Compiling kernels ahead of their first use."""

import contextlib
import gc
import pkgutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module

from fastlearn._catalog import FAMILIES, FAMILY_OF
from fastlearn._compile import Kernel, compile_listeners
from fastlearn._system import core_count
from fastlearn._training import recipe_for

_ALWAYS = ("_read", "_features", "_inference", "_training", "metrics")
# The kernels that a usual training needs once it has tokenised some rows, by module. The slowest come first, and then
# the last needed, so that the two processes meet in the middle.
_NEEDED_LATE = {
    "_linear.online._kernels": ("_one_by_adagrad", "_score_one_output", "read_weights"),
    "_features._spans": ("_find",),
    "_features._naming": ("_hash_letters",),
    "_inference._top_features": ("_keep_largest",),
    "_scores._linear_form": ("multiply",),
    "_bayes._multinomial": ("_fill_shares",),
    "_bayes._leave_one_out": ("_left_out",),
    "_bayes._smoothing": ("_shrink",),
    "_bayes._count_kernel": ("_add",),
    "_scores._link_fit": ("_softmax_sums",),
    "_scores._best_scores": ("_fill_all",),
    "_linear.online._class_counts": ("_fill_divergences", "_add_columns", "add_counts"),
    "_features._weighting": ("_by_slots",),
    "_data._matrix": ("_take",),
    "_data._records": ("_decode", "_find_records", "_encode"),
}


def _kernels(models: Iterable[str]) -> list[Kernel]:
    families = [FAMILY_OF[recipe_for(name).estimator] for name in models] or FAMILIES
    for package in (*_ALWAYS, *families):
        for module in pkgutil.walk_packages(import_module(f"fastlearn.{package}").__path__, f"fastlearn.{package}."):
            import_module(module.name)
    return list(Kernel.all)


def warm_up(models: str | Iterable[str] = ()) -> None:
    """Compile every kernel that the named models can need, or every kernel there is."""
    for kernel in _kernels([models] if isinstance(models, str) else models):
        kernel.compile()


def _needed_late() -> Iterator[Kernel]:
    for module, names in _NEEDED_LATE.items():
        yield from (getattr(import_module(f"fastlearn.{module}"), name) for name in names)


@contextlib.contextmanager
def compiling_ahead() -> Iterator[None]:
    """Once a kernel has to be compiled, have a second process put the later ones in the cache meanwhile."""
    helpers: list[subprocess.Popen[bytes]] = []
    job = f"import gc, sys; gc.set_threshold(*{gc.get_threshold()}); sys.path[:] = {sys.path!r}\n"
    job += f"from {__name__} import _needed_late\nfor kernel in _needed_late(): kernel.compile()"

    def start() -> None:
        if not helpers and core_count() > 1:
            with contextlib.suppress(OSError):
                null = subprocess.DEVNULL
                helpers.append(subprocess.Popen([sys.executable, "-c", job], stdin=null, stdout=null, stderr=null))

    compile_listeners.append(start)
    try:
        yield
    finally:
        compile_listeners.remove(start)
        for helper in helpers:
            helper.kill()
            helper.wait()
