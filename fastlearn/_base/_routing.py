"""scikit-learn's metadata routing, by which its pipelines and searches learn who wants `sample_weight`."""

import copy
import inspect
from typing import Any, TypeVar

from fastlearn.errors import ParameterError

RoutedT = TypeVar("RoutedT", bound="Routed")

_METHODS, _METADATA = ("fit", "partial_fit", "score"), ("classes", "sample_weight")


class Routed:
    """Only a program that uses scikit-learn calls these methods, so they may import it."""

    _metadata_request: Any  # scikit-learn's `clone` copies the attribute of this name

    def get_metadata_routing(self) -> Any:
        """What each method has asked a pipeline or a search to pass on, as scikit-learn's `MetadataRequest`."""
        from sklearn.utils.metadata_routing import MetadataRequest

        if "_metadata_request" in self.__dict__:
            return copy.deepcopy(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in _METHODS:
            for name in self._metadata_of(method):
                getattr(request, method).add_request(param=name, alias=None)
        return request

    def set_fit_request(self: RoutedT, **aliases: Any) -> RoutedT:
        """Say whether `fit` wants `sample_weight`: True, False, or the name under which it will be given."""
        return self._request("fit", aliases)

    def set_partial_fit_request(self: RoutedT, **aliases: Any) -> RoutedT:
        """As `set_fit_request`, for `partial_fit`."""
        return self._request("partial_fit", aliases)

    def set_score_request(self: RoutedT, **aliases: Any) -> RoutedT:
        """As `set_fit_request`, for `score`."""
        return self._request("score", aliases)

    def _metadata_of(self, method: str) -> list[str]:
        parameters = inspect.signature(getattr(self, method)).parameters if hasattr(self, method) else ()
        return [name for name in _METADATA if name in parameters]

    def _request(self: RoutedT, method: str, aliases: dict[str, Any]) -> RoutedT:
        from sklearn import get_config
        from sklearn.utils.metadata_routing import UNCHANGED

        if not get_config()["enable_metadata_routing"]:
            raise ParameterError(f"set_{method}_request needs sklearn.set_config(enable_metadata_routing=True).")
        request = self.get_metadata_routing()
        for name, alias in aliases.items():
            if name not in self._metadata_of(method):
                raise ParameterError(f"{type(self).__name__}.{method} takes no {name}.")
            if alias is not UNCHANGED:
                getattr(request, method).add_request(param=name, alias=alias)
        self._metadata_request = request
        return self
