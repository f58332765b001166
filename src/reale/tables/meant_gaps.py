"""Not every empty cell lacks its value. Only filled cells teach a predictor, so it cannot tell which do."""

import numpy as np

from reale.data.facts import ABSENT
from reale.tables.column import Column
from reale.tables.learning.target import Target

EXPECTED_VALUES = 7  # where so many rows of a group should have a value and none has, that is no chance


def why_gaps_may_be_meant(column: Column) -> str | None:
    if np.mean(column.codes == ABSENT) > 0.5:
        return "is mostly empty"
    return "has only one value" if len(column.values.labels) == 1 else None


def accidental_gaps(target: Target) -> np.ndarray:
    """The empty cells, but for groups of rows that never have a value, as German addresses have no state."""
    is_empty = target.codes == ABSENT
    is_meant = np.zeros(len(is_empty), bool)
    for attribute in target.attributes.values():
        group = attribute.codes - ABSENT
        sizes, gaps = np.bincount(group), np.bincount(group, is_empty)
        filled_elsewhere = len(target.known) / (len(is_empty) - sizes).clip(1)
        is_meant |= ((gaps == sizes) & (sizes * filled_elsewhere >= EXPECTED_VALUES))[group] & (group > 0)
    return np.flatnonzero(is_empty & ~is_meant)
