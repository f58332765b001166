"""How well a column's predictor does, beside the simplest guess."""

from typing import Any, NamedTuple

import numpy as np

from reale.tables.column import DATE
from reale.tables.learning.target import Target
from reale.tables.spelling import DAY


class HeldOut(NamedTuple):
    """Filled cells, each asked as if it were empty."""

    rows: np.ndarray
    ranks: np.ndarray  # of the true value; infinite if it was not listed
    values: np.ndarray  # the first answers

    def summary(self, target: Target) -> dict[str, Any]:
        truth = target.codes[self.rows]
        summary = {"held_out": len(truth), "accuracy": np.mean(self.ranks == 1)}
        summary["commonest"] = np.mean(truth == target.commonest[0])
        if target.is_a_quantity:
            numbers = np.r_[target.own.column.values.numbers, np.nan] / (
                DAY if target.own.column.style.kind == DATE else 1
            )
            summary["error"] = np.nanmedian(np.abs(numbers[self.values] - numbers[truth]))
            summary["median_error"] = np.nanmedian(np.abs(np.nanmedian(numbers[truth]) - numbers[truth]))
        return summary
