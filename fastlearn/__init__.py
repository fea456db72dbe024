"""Turn a large labelled text file, or a sparse matrix, into an accurate classifier in one pass.

The public interface is what `__all__` lists. Each name is imported on first use, so that a program pays only for
what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastlearn._catalog import FAMILY_OF, __version__

_EXPORTS = {
    "errors": ("DataError", "FastlearnError", "ModelFileError", "NotFittedError", "ParameterError"),
    "_model": ("Model", "compare", "describe", "load", "train"),
    "_selection": ("audit", "cross_validate", "tune"),
    "_warm_up": ("warm_up",),
    "_read": ("load_svmlight", "read_batches"),
    "_trees": ("export_text",),
    "_base": ("Monitor",),
    "_data": ("Progress",),
}
_STAND_INS = ("ensemble", "feature_extraction", "linear_model", "naive_bayes", "svm", "tree")  # for scikit-learn's
_MODULES = ("errors", "metrics", "plots", *_STAND_INS)
_HOMES = FAMILY_OF | {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted([*_HOMES, "errors", "metrics"])  # `plots` needs an extra, so `import *` leaves it out

if TYPE_CHECKING:
    from fastlearn._base import Monitor
    from fastlearn._bayes import *  # noqa: F403
    from fastlearn._data import Progress
    from fastlearn._features import *  # noqa: F403
    from fastlearn._linear import *  # noqa: F403
    from fastlearn._model import *  # noqa: F403
    from fastlearn._read import *  # noqa: F403
    from fastlearn._selection import *  # noqa: F403
    from fastlearn._trees import *  # noqa: F403
    from fastlearn._warm_up import warm_up
    from fastlearn.ensemble import *  # noqa: F403
    from fastlearn.errors import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"fastlearn.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastlearn' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"fastlearn.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
