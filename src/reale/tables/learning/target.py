"""A column to predict, with all that may be used to predict it."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from reale.data.facts import ABSENT
from reale.tables.database import Database
from reale.tables.learning.attributes import Attribute, attributes_of, own_attribute


class Target:
    """Whatever is said about a row is said without that row's own value, so a filled cell can be asked too."""

    def __init__(self, database: Database, table: str, column: str, given: Collection[str] | None = None) -> None:
        self.database, self.table = database, database.tables[table]
        self.own = own_attribute(self.table, column)
        self.given = set(self.table.columns if given is None else given) - {column}
        self.codes, self.size = self.own.codes, len(self.own.column.values.labels)
        self.known = np.flatnonzero(self.codes != ABSENT)
        self.counts = np.bincount(self.codes[self.known], minlength=self.size)

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        return attributes_of(self.database, self.table, self.given)

    @property
    def is_a_quantity(self) -> bool:
        return self.own.is_a_quantity

    @cached_property
    def commonest(self) -> np.ndarray:
        return np.argsort(-self.counts, kind="stable")

    def other_uses(self, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """How many other rows have each of the candidates [rows, places]."""
        return np.where(candidates == ABSENT, 0, self.counts[candidates] - (candidates == self.codes[rows, None]))

    def allows(self, rows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """A candidate is a value of another row, and breaks no foreign key."""
        is_allowed = self.other_uses(rows, candidates) > 0
        for link in self.table.foreign_keys:
            if self.own.name in link.columns:
                width = candidates.shape[1]
                codes = {name: self.table.columns[name].codes[rows].repeat(width) for name in link.columns}
                codes[self.own.name] = candidates.ravel()
                is_open = np.min(list(codes.values()), axis=0) == ABSENT
                is_linked = self.database.parent_rows(self.table, link, codes) != ABSENT
                is_allowed &= (is_open | is_linked).reshape(-1, width)
        return is_allowed

    def shown(self, code: int) -> str:
        return self.own.shown(self.database, code)
