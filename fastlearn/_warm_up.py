"""Compiling kernels ahead of their first use."""

import pkgutil
from collections.abc import Iterable
from importlib import import_module

from fastlearn._catalog import FAMILIES, FAMILY_OF
from fastlearn._compile import Kernel
from fastlearn.training import recipe_for

_ALWAYS = ("read", "features", "inference", "training", "metrics")


def warm_up(models: str | Iterable[str] = ()) -> None:
    """Compile every kernel that the named models can need, or every kernel there is."""
    names = [models] if isinstance(models, str) else models
    families = [FAMILY_OF[recipe_for(name).estimator] for name in names] or FAMILIES
    for package in (*_ALWAYS, *families):
        for module in pkgutil.walk_packages(import_module(f"fastlearn.{package}").__path__, f"fastlearn.{package}."):
            import_module(module.name)
    for kernel in list(Kernel.all):
        kernel.compile()
