"""Compiling kernels ahead of their first use."""

import contextlib
import gc
import pkgutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from importlib import import_module

from fastlearn._catalog import FAMILIES, FAMILY_OF, estimator_class
from fastlearn._compile import Kernel, compile_listeners
from fastlearn._system import core_count
from fastlearn._training import recipe_for

_ALWAYS = ("_read", "_features", "_inference", "_training", "metrics")
# The kernels that a usual training needs once it has tokenised some rows: the slowest, and then the last needed,
# so that the two processes meet in the middle.
_NEEDED_LATE = (
    "_kernels._one_by_adagrad",
    "_kernels._score_one_output",
    "_kernels.read_weights",
    "_spans._find",
    "_naming._hash_letters",
    "_top_features._keep_largest",
    "_linear_form.multiply",
    "_multinomial._fill_shares",
    "_leave_one_out._left_out",
    "_smoothing._shrink",
    "_count_kernel._add",
    "_link_fit._softmax_sums",
    "_best_scores._fill_all",
    "_class_counts._fill_divergences",
    "_class_counts._add_columns",
    "_class_counts.add_counts",
    "_weighting._by_slots",
    "_matrix._take",
    "_records._decode",
    "_records._find_records",
    "_records._encode",
)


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


def _needed_late() -> list[Kernel]:
    for estimator in ("LinearSVM", "MultinomialNB"):
        estimator_class(estimator)  # imports its kernels
    named = {f"{k.__module__.rpartition('.')[2]}.{k.py_func.__name__}": k for k in Kernel.all}
    return [named[name] for name in _NEEDED_LATE]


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
