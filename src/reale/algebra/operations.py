"""The operations of relational algebra, as expressions that evaluate on sets of facts.

A relation's facts are an array [facts, arity] of distinct rows. Positions count from 0.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np

from reale.data.facts import first_rows, row_ids

Tables = Mapping[str, np.ndarray]


def distinct(rows: np.ndarray) -> np.ndarray:
    return rows[first_rows(row_ids(rows.T))]


@dataclass(frozen=True)
class Expression:
    operation: ClassVar[str]

    def evaluate(self, tables: Tables) -> np.ndarray:
        raise NotImplementedError

    def operands(self) -> list[Expression]:
        return [value for value in vars(self).values() if isinstance(value, Expression)]

    def __str__(self) -> str:
        return f"{self.operation}({', '.join(str(getattr(self, field.name)) for field in fields(self))})"


@dataclass(frozen=True)
class Relation(Expression):
    operation = "elementary"
    name: str

    def evaluate(self, tables: Tables) -> np.ndarray:
        return tables[self.name]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Projection(Expression):
    """Position i of the result is `positions[i]` of the source."""

    operation = "projection"
    source: Expression
    positions: tuple[int, ...]

    def evaluate(self, tables: Tables) -> np.ndarray:
        return distinct(self.source.evaluate(tables)[:, self.positions])


@dataclass(frozen=True)
class Renaming(Projection):
    """A projection that keeps every position."""

    operation = "renaming"


@dataclass(frozen=True)
class EqualSelection(Expression):
    """The facts whose `position` equals their `other` position, without `position`."""

    operation = "selection"
    source: Expression
    position: int
    other: int

    def evaluate(self, tables: Tables) -> np.ndarray:
        rows = self.source.evaluate(tables)
        return np.delete(rows[rows[:, self.position] == rows[:, self.other]], self.position, axis=1)

    def __str__(self) -> str:
        return f"selection({self.source}, #{self.position} = #{self.other})"


@dataclass(frozen=True)
class ConstantSelection(Expression):
    """The facts that have `entity` at `position`, without that position."""

    operation = "selection"
    source: Expression
    position: int
    entity: int

    def evaluate(self, tables: Tables) -> np.ndarray:
        rows = self.source.evaluate(tables)
        return np.delete(rows[rows[:, self.position] == self.entity], self.position, axis=1)

    def __str__(self) -> str:
        return f"selection({self.source}, #{self.position} = e{self.entity})"


@dataclass(frozen=True)
class Union(Expression):
    operation = "union"
    left: Expression
    right: Expression

    def evaluate(self, tables: Tables) -> np.ndarray:
        return distinct(np.r_[self.left.evaluate(tables), self.right.evaluate(tables)])


@dataclass(frozen=True)
class Difference(Expression):
    operation = "difference"
    left: Expression
    right: Expression

    def evaluate(self, tables: Tables) -> np.ndarray:
        left = self.left.evaluate(tables)
        ids = row_ids(np.r_[left, self.right.evaluate(tables)].T)
        return left[~np.isin(ids[: len(left)], ids[len(left) :])]
