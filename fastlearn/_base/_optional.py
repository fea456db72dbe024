"""Methods that an estimator may lack. scikit-learn's calibrators, ensembles and scorers choose by `hasattr`."""

from collections.abc import Callable
from typing import Any


def only_if(test: Callable[[Any], bool], advice: str) -> Callable[[Callable[..., Any]], Any]:
    """Make a method exist only for the estimators that pass the `test`. The others give the `advice`."""

    def decorate(method: Callable[..., Any]) -> property:
        def bound(estimator: Any) -> Any:
            if not test(estimator):
                raise AttributeError(f"This {type(estimator).__name__} has no {method.__name__}. {advice}")
            return method.__get__(estimator)

        return property(bound, doc=method.__doc__)

    return decorate


def without(method: Callable[..., Any], advice: str) -> Any:
    """What a subclass sets in place of a `method` that its original in scikit-learn lacks."""
    return only_if(lambda estimator: False, advice)(method)
