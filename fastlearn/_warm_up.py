"""Compiling kernels ahead of their first use."""

import pkgutil
from importlib import import_module

from fastlearn._compile import Kernel
from fastlearn.training._recipes import RECIPES, recipe_for

_ALWAYS = ("read", "features", "inference", "training")
_FAMILIES = ("linear", "bayes", "trees", "ensemble", "metrics")


def warm_up(models: list[str] | None = None) -> None:
    """Compile every kernel that the named models can need, or every kernel there is."""
    package = import_module("fastlearn")
    homes = [getattr(package, recipe_for(name).estimator).__module__.split(".")[1] for name in models or RECIPES]
    for folder in (*_ALWAYS, *(dict.fromkeys(homes) if models else _FAMILIES)):
        for module in pkgutil.walk_packages(import_module(f"fastlearn.{folder}").__path__, f"fastlearn.{folder}."):
            import_module(module.name)
    for kernel in list(Kernel.all):
        kernel.compile()
