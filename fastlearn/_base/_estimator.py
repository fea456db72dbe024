"""What every estimator shares: scikit-learn's parameter protocol, and saving."""

import copy
import functools
import inspect
import math
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastlearn._base._locking import reads
from fastlearn._base._model_file import PathOrFile, Section, write_model_file
from fastlearn._base._routing import Routed
from fastlearn.errors import NotFittedError, ParameterError, ParameterWarning

EstimatorT = TypeVar("EstimatorT", bound="Estimator")


class Lacking(NamedTuple):
    """A setting of scikit-learn's that we lack: what to do instead, and the values that ask for nothing new."""

    advice: str
    harmless: tuple[Any, ...] = ()


class Estimator(Routed, ABC):
    """A subclass is a dataclass of its settings, which are stored as given. `_check_params` checks them."""

    _compress = False  # whether to deflate the file, which makes it slower to save and load
    _classifies = True
    _lacking: ClassVar[Mapping[str, Lacking]] = {}
    #: The module that has this class, if `fastlearn` itself has another class of the same name.
    _stands_in: ClassVar[str | None] = None

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:]
        return {p.name: p.default for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings; with `deep`, also those of inner estimators, as `inner__name`."""
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()) if deep else ():
            if isinstance(value, Estimator):
                params.update({f"{name}__{key}": inner for key, inner in value.get_params().items()})
        return params

    def set_params(self: EstimatorT, **params: Any) -> EstimatorT:
        """Change settings. They are checked at the next fit."""
        for key in sorted(params, key=lambda key: key not in self._defaults()):
            name, _, inner = key.partition("__")
            if key in self._defaults():
                setattr(self, key, params[key])
            elif name in self._defaults() and isinstance(getattr(self, name), Estimator):
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                self._set_other(key, params[key])
        return self

    def _set_other(self, name: str, value: Any) -> None:
        """Take a keyword that is none of the settings."""
        kind = type(self).__name__
        if name not in self._lacking:
            raise ParameterError(f"Invalid parameter {name!r} for {kind}. It has: {', '.join(self._defaults())}.")
        advice, harmless = self._lacking[name]
        if not any(isinstance(value, type(usual)) and value == usual for usual in harmless):
            raise ParameterError(f"fastlearn's {kind} does not support {name}={value!r:.60}. {advice}")

    def _idle_settings(self) -> dict[str, str]:
        """The settings that can have no effect as things are, each with the rest of a sentence that says why."""
        return {}

    def _unfit_settings(self) -> dict[str, str]:
        """As `_idle_settings`, for those that belong to another solver. `_check_params` refuses them."""
        return {}

    def _upgrade_settings(self) -> None:
        """Restate saved settings that meant something else to the release that wrote them."""

    def _warn_of_idle_settings(self, spared: Collection[str] = ()) -> None:
        for name, why in self._idle_settings().items():
            if name not in spared and (value := getattr(self, name)) != self._defaults()[name]:
                warnings.warn(f"{name}={value!r} {why}", ParameterWarning, stacklevel=4)

    @reads
    def save(self, path: PathOrFile) -> None:
        """Write what `fastlearn.load` reads, to an open binary file or to a path, which is replaced atomically."""
        self._require_fitted()
        content = dump_estimator(self)
        if "threads" in content["params"]:  # a matter of this machine, not of the model
            content["params"]["threads"] = None
        write_model_file(path, content, compress=self._compress)

    def __repr__(self) -> str:
        params = self.get_params(deep=False)
        changed = [
            f"{name}={params[name]!r}"
            for name, default in self._defaults().items()
            if repr(params[name]) != repr(default)
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags, TransformerTags

        if self._classifies:
            return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())
        return Tags(None, TargetTags(required=False), TransformerTags(preserves_dtype=[]))

    def __sklearn_is_fitted__(self) -> bool:
        return self.__dict__.get("_fitted", False)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
            error = _both_not_fitted(theirs) if theirs else NotFittedError
            raise error(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @abstractmethod
    def _check_params(self) -> None:
        """Raise `ParameterError` for a bad setting. Runs before any data is read or any kernel compiled."""

    @abstractmethod
    def _dump(self) -> dict[str, Any]:
        """All that was learned, as JSON values and numeric arrays. Its keys are part of the file format."""

    @abstractmethod
    def _restore(self, state: Section) -> None:
        """Take back what `_dump` gave, checking all that a kernel would trust."""


def takes_other_keywords(kind: type[EstimatorT]) -> type[EstimatorT]:
    """Let an estimator's constructor hand the keywords that are none of its fields to `_set_other`."""
    initialise = kind.__init__

    @functools.wraps(initialise)
    def __init__(self: EstimatorT, *arguments: Any, **keywords: Any) -> None:
        others = {name: keywords.pop(name) for name in list(keywords) if name not in kind._defaults()}
        initialise(self, *arguments, **keywords)
        for name, value in others.items():
            self._set_other(name, value)

    kind.__init__ = __init__  # type: ignore[assignment, method-assign]
    return kind


def read_only(getter: Callable[[Any], NDArray[Any]]) -> Callable[[Any], NDArray[Any]]:
    """For a property that is worked out from the model's state: writing to it would not reach the model, so raises."""

    @functools.wraps(getter)
    def frozen(self: Any) -> NDArray[Any]:
        view = getter(self).view()
        view.flags.writeable = False
        return view

    return frozen


@functools.cache
def _both_not_fitted(theirs: type) -> type[NotFittedError]:
    """An error that is also scikit-learn's, for code that catches that one."""
    return type("NotFittedError", (NotFittedError, theirs), {"__reduce__": lambda self: (NotFittedError, self.args)})


def clone(estimator: EstimatorT) -> EstimatorT:
    """An unfitted estimator with the same settings."""

    def fresh(value: Any) -> Any:
        if isinstance(value, Estimator):
            return clone(value)
        return type(value)(map(fresh, value)) if type(value) in (list, tuple) else copy.deepcopy(value)

    return type(estimator)(**{name: fresh(value) for name, value in estimator.get_params(deep=False).items()})


def dump_estimator(estimator: Estimator, learned: bool = True) -> dict[str, Any]:
    """An estimator's class and settings, and what it has `learned`, for a model file."""
    public = next(kind for kind in type(estimator).__mro__ if kind.__module__.startswith("fastlearn."))
    params = {name: _dump_value(getattr(estimator, name)) for name in public._defaults()}  # type: ignore[attr-defined]
    kind = f"{estimator._stands_in}.{public.__name__}" if estimator._stands_in else public.__name__
    return {"class": kind, "params": params, "state": estimator._dump() if learned else None}


def restore_estimator(saved: Section) -> Any:
    """The estimator that `dump_estimator` described."""
    name = saved.value("class", str)
    if (kind := saved.file.find_class(name)) is None:
        saved.refuse(f"names the unknown estimator {name!r}")
    params = saved.section("params")
    try:
        estimator = kind(**{key: _restore_value(params, key) for key in params.keys()})  # noqa: SIM118
        estimator._upgrade_settings()
        if "state" in saved:
            estimator._check_params()
    except (TypeError, ParameterError) as error:
        saved.refuse(f"has bad settings ({error})")
    if "state" in saved:
        estimator._restore(saved.section("state"))
        estimator.__dict__["_fitted"] = True
    return estimator


def _dump_value(value: Any) -> Any:
    """A setting, in a form that keeps what JSON would lose: tuples, keys that are not strings, estimators."""
    if isinstance(value, float) and value == math.inf:
        return {"infinity": True}
    if isinstance(value, type | np.dtype):
        return np.dtype(value).name
    if isinstance(value, Estimator):
        return {"estimator": dump_estimator(value, learned=False)}
    if isinstance(value, Mapping):
        return {"dict": [{"key": _dump_value(key), "value": _dump_value(item)} for key, item in value.items()]}
    if isinstance(value, set | frozenset) or (isinstance(value, np.ndarray) and value.dtype.kind in "UO"):
        value = sorted(value)
    if isinstance(value, list | tuple):
        return {"tuple" if isinstance(value, tuple) else "list": [{"value": _dump_value(item)} for item in value]}
    return None if isinstance(value, np.random.RandomState | np.random.Generator) else value


def _restore_value(parent: Section, key: str) -> Any:
    if not isinstance(parent.value(key), dict):
        return parent.value(key)
    saved = parent.section(key)
    if "estimator" in saved:
        return restore_estimator(saved.section("estimator"))
    if "infinity" in saved:
        return math.inf
    if "dict" in saved:
        return {_restore_value(pair, "key"): _restore_value(pair, "value") for pair in saved.sections("dict")}
    kind = tuple if "tuple" in saved else list
    return kind(_restore_value(item, "value") for item in saved.sections(kind.__name__))
