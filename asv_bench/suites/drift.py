"""How a stream recovers from a change of its labels. Each batch of 64 rows is predicted, and then learned."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import fastlearn as fl

from ._inputs import generated_matrix, sized

#: The row of the change, and the rows after it.
CHANGE, AFTER = sized(quick=(128, 128), full=(40_000, 5000))
_SPANS = {"500 to 1,000": (0.1, 0.2), "2,000 to 5,000": (0.4, 1.0)}
_BURST = sized(quick=8, full=300)


def hits_of(model: Any, X: Any, y: Any) -> NDArray[np.bool_]:
    """Which rows the model got right before it learned them. It has no answer for the first batch."""
    hits = np.zeros(len(y), bool)
    for first in range(0, len(y), 64):
        part = slice(first, first + 64)
        hits[part] = model.predict(X[part]) == np.asarray(y[part]) if first else False
        model.partial_fit(X[part], y[part])
    return hits


def rotated(y: Any, first: int, stop: int, classes: int) -> NDArray[Any]:
    """The labels, of which so many take each other's places in some rows."""
    names, codes = np.unique(y, return_inverse=True)
    part = codes[first:stop]
    part[:] = np.where(part < classes, (part + 1) % classes, part)
    return names[codes]


class Recovery:
    params = (("2 of 2 classes", "4 of 20 classes", "a burst", "nothing"), tuple(_SPANS))
    param_names = ("change", "rows after it")

    def setup_cache(self) -> dict[str, NDArray[np.bool_]]:
        end, found = CHANGE + AFTER, {}
        changes = (2, 2, end), (20, 4, end), (2, 2, CHANGE + _BURST), (2, 2, CHANGE)
        for name, (classes, changed, stop) in zip(self.params[0], changes, strict=True):
            data = generated_matrix(classes)
            found[name] = hits_of(fl.LinearSVM(), data.X[:end], rotated(data.y[:end], CHANGE, stop, changed))[CHANGE:]
        return found

    def track_error_rate(self, hits: Any, change: str, span: str) -> float:
        first, stop = (round(share * AFTER) for share in _SPANS[span])
        return 1 - float(hits[change][first:stop].mean())

    track_error_rate.unit = "error rate"  # type: ignore[attr-defined]
