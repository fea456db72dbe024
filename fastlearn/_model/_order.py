"""The order in time that `--order-by` gives some rows, and cutting them into periods."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastlearn._base import Silence
from fastlearn._data import as_arrow, is_frame
from fastlearn.errors import DataError, ParameterError

_NAME = "the column"


def ranks_in_time(order_by: Any, rows: Any, reading: dict[str, Any]) -> NDArray[np.intp]:
    """Each row's place among the different times. `order_by` is a column of `rows`, or a value for each row.

    The `rows` are `Files` or a frame. The values are numbers or dates, and are read as a table's would be.
    """
    from fastlearn._read import Files

    notation = {name: reading.get(name) for name in ("decimal", "day_first")}
    try:
        with Silence():
            if not isinstance(order_by, str | int):
                values = order_by
            elif isinstance(rows, Files) or is_frame(rows):
                files = rows if isinstance(rows, Files) else Files.of(rows, {"features": order_by}, labelled=False)
                values = list(_cells(replace(files, keep=(order_by,))))
            else:
                raise ParameterError("order_by names a column, and these rows have none. Give a value for each row.")
            values = values.to_pylist() if hasattr(values, "to_pylist") else values
            column = as_arrow([{_NAME: value} for value in values] or [{_NAME: None}])
            reader = Files.of(column, {"features": _NAME, "numeric": _NAME, **notation}, labelled=False).open(1)
            times = np.concatenate([batch.inputs.numbers[:, 0] for batch in reader])  # type: ignore[attr-defined]
    except (DataError, ParameterError) as error:
        raise type(error)(_of_the_flag(error.args[0])) from None
    if (missing := np.flatnonzero(np.isnan(times))).size:
        raise DataError(f"--order-by needs a number or a date in every row, and row {missing[0] + 1:,} has none.")
    return np.unique(times, return_inverse=True)[1]


def _cells(files: Any) -> Iterator[Any]:
    for batch in files.open(1):
        if len(batch.kept.names) != 1:
            raise ParameterError("--order-by takes one column.")
        for cell, is_json in zip(batch.kept.cells, batch.kept.is_json[:, 0].tolist(), strict=True):
            yield json.loads(cell or "null") if is_json else cell


def _of_the_flag(message: str) -> str:
    """A message of the reader's, which knows neither the flag nor that the cells were a file's."""
    message = re.sub(r" If the column is a .*| To leave such rows out.*", "", message.replace("--keep", "--order-by"))
    if found := re.match(r"DataFrame(?:, position (\d+))?: ", message):
        place = f"in row {int(found[1]) + 1:,}, " if found[1] else ""
        return f"--order-by needs numbers or dates: {place}{message[found.end() :].replace(repr(_NAME), _NAME)}"
    return message


def periods(ranks: NDArray[np.intp], shares: Any) -> NDArray[np.intp]:
    """Each row's period. They end near these rising `shares` of the rows, and never within one time."""
    before, ends = np.cumsum(np.bincount(ranks))[:-1] / len(ranks), [-1]
    if len(before) < len(shares):
        raise DataError(f"--order-by needs {len(shares) + 1:,} different times, and there are {len(before) + 1:,}.")
    for done, share in enumerate(shares):
        ends.append(int(np.clip(np.abs(before - share).argmin(), ends[-1] + 1, len(before) - len(shares) + done)))
    return np.searchsorted(ends[1:], ranks)
