"""Noticing that more passes do harm. With wrong or doubtful labels they do: the second pass learns them by heart."""

from collections.abc import Callable

from fastlearn._core._schedule import Schedule, head_passes
from fastlearn._data import Examples, stack_examples

_CHECKED_PASSES = (1, 2, 4)
_FEWEST_ROWS = 50
_ROWS_A_FEATURE = 5  # with more, rows cannot be learned by heart, and a rise in the loss is only noise
_WORSE = 1.005  # a smaller rise in the loss often comes with a better accuracy


class Restraint:
    """Compares the probe's loss after some of the passes that leave it out."""

    def __init__(self, schedule: Schedule, quality_on: Callable[[Examples], tuple[float, float] | None]) -> None:
        head, most = schedule.data.n_rows - schedule.probe_rows, head_passes(schedule.passes)
        possible = most > 1 and schedule.probe_rows >= _FEWEST_ROWS and schedule.shuffle
        possible &= schedule.data.width * _ROWS_A_FEATURE >= head
        self._due = {passes * head: passes for passes in _CHECKED_PASSES if possible and passes <= most}
        self._probe = stack_examples([rows.take(order) for rows, order in schedule.probe()]) if possible else None
        self._quality_on, self._best = quality_on, (float("inf"), 0)

    def fewer_passes(self, rows_learned: int) -> int | None:
        """The passes that were best, if those since have made the model worse."""
        if self._probe is None or rows_learned not in self._due:
            return None
        (loss, _), passes = self._quality_on(self._probe) or (0, 0), self._due[rows_learned]
        self._best = min(self._best, (loss, passes))
        return self._best[1] if loss > _WORSE * self._best[0] else None
